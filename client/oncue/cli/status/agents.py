"""The command that lists agents and steers them."""

import click

from oncue.cli.command import command, connect, json_option
from oncue.cli.output import count, print_json, print_table, report
from oncue.client import Client


@command(
    "agents",
    "oncue agents",
    "oncue agents --drain web-3",
    "oncue agents --restart web-3",
    "oncue agents --forget old-host",
)
@click.option("--drain", metavar="AGENT", help="Give it no new work until --resume. Its runs go on.")
@click.option("--resume", metavar="AGENT", help="Give it work again.")
@click.option("--restart", metavar="AGENT", help="Restart it on the code now installed, while its runs go on.")
@click.option("--forget", metavar="AGENT", help="Forget one that is gone for good. What it held is lost at once.")
@json_option
def agents(as_json: bool, **steps: str | None) -> None:
    """List agents with their queues, labels and load, or steer one by its name or id."""
    asked = [(step, name) for step, name in steps.items() if name is not None]
    if len(asked) > 1:
        raise click.UsageError("Give only one of --drain, --resume, --restart and --forget")
    if asked:
        report(*_steer(connect(), *asked[0]), as_json)
        return
    found = connect().agents()
    if as_json:
        print_json(found)
        return
    rows = (
        (
            agent.name,
            agent.status + (", drained" if agent.drained and not agent.status.startswith("drain") else ""),
            f"{agent.running}/{agent.slots}",
            agent.heard_at,
            agent.version,
            agent.id,
            agent.queues,
            " ".join(f"{label}={value}" for label, value in agent.labels.items() if label != "name"),
        )
        for agent in found
    )
    headings = "AGENT STATUS RUNNING HEARD VERSION ID QUEUES LABELS"
    print_table(headings, rows, empty="No agents. Start one with `oncue agent`.")


def _steer(client: Client, step: str, name: str) -> tuple[object, str]:
    if step == "forget":
        client.forget_agent(name)
        return {"forgotten": name}, f"Forgot agent {name}."
    if step == "restart":
        agent = client.restart_agent(name)
        return agent, f"Agent {agent.name} is back, on version {agent.version}, with {count(agent.running, 'run')}."
    if step == "resume":
        agent = client.resume_agent(name)
        return agent, f"Agent {agent.name} is resumed, and {agent.status}."
    agent = client.drain_agent(name)
    return agent, f"Agent {agent.name} gets no new work until it is resumed. It has {count(agent.running, 'run')}."
