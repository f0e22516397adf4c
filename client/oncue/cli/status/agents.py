"""The command that lists agents and steers them."""

import click

from oncue.cli.command import command, connect, json_option
from oncue.cli.output import count, print_json, print_table, report
from oncue.client import Client


@command(
    "agents",
    "oncue agents",
    "oncue agents --drain web-3",
    "oncue agents --restart web-1 web-2 web-3",
    "oncue agents --forget old-host",
)
@click.option("--drain", multiple=True, metavar="AGENT", help="Give them no new work until --resume. Their runs go on.")
@click.option("--resume", multiple=True, metavar="AGENT", help="Give them work again.")
@click.option(
    "--restart",
    multiple=True,
    metavar="AGENT",
    help="Restart them in turn on the code now installed, while their runs go on.",
)
@click.option(
    "--forget",
    multiple=True,
    metavar="AGENT",
    help="Forget those that are gone for good. What they held is lost at once.",
)
@click.argument("more", nargs=-1, metavar="[AGENT]...")
@json_option
def agents(more: tuple[str, ...], as_json: bool, **steps: tuple[str, ...]) -> None:
    """List agents, or drain, restart or forget some. Give their names or ids; more may follow the first."""
    asked = [step for step, given in steps.items() if given]
    if len(asked) > 1 or (more and not asked):
        raise click.UsageError("Give exactly one of --drain, --resume, --restart and --forget")
    if asked:
        client = connect()
        for name in (*steps[asked[0]], *more):
            report(*_steer(client, asked[0], name), as_json)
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
