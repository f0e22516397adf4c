"""Commands that look at queues and agents, and steer them."""

import click

from oncue.cli.command import command, connect, group, json_option
from oncue.cli.output import note, print_json, print_table, report, say


@command("queues", "oncue queues")
@json_option
def queues(as_json: bool) -> None:
    """List queues with their state and load."""
    found = connect().queues()
    if as_json:
        print_json(found)
        return
    rows = (
        (q.name, q.state, q.concurrency or "unlimited", q.running, q.ready, q.held, q.agents, q.project, q.folder)
        for q in found
    )
    print_table("QUEUE STATE LIMIT RUNNING READY HELD AGENTS PROJECT FOLDER", rows, empty="No queues.")


@group("queue", "oncue queue pause warehouse", "oncue queue open warehouse")
def queue() -> None:
    """Open, pause, disable or delete a queue."""


def _add_state(verb: str, state: str, text: str) -> None:
    @queue.command(verb, help=text, examples=[f"oncue queue {verb} warehouse"])
    @click.argument("name", metavar="QUEUE")
    @json_option
    def set_state(name: str, as_json: bool) -> None:
        report(connect().set_queue_state(name, state), f"Queue {name} is {state}.", as_json)


_add_state("open", "open", "Take runs and start them.")
_add_state("pause", "paused", "Take runs and start none.")
_add_state("disable", "disabled", "Refuse new runs and start none.")


@queue.command("delete", examples=["oncue queue delete warehouse"])
@click.argument("names", metavar="QUEUE...", nargs=-1, required=True)
@json_option
def delete(names: tuple[str, ...], as_json: bool) -> None:
    """Delete queues that no task or unfinished run uses."""
    connect().delete("queue", names)
    report({"deleted": list(names)}, f"Deleted {', '.join(names)}.", as_json)


@command("scripts", "oncue scripts warehouse")
@click.argument("name", metavar="QUEUE")
@json_option
def scripts(name: str, as_json: bool) -> None:
    """List the executables in a queue's task folder."""
    found = connect().scripts(name)
    if as_json:
        print_json(found)
    elif not found:
        note(f"The task folder of queue {name} has no executable files.")
    else:
        for script in found:
            say(script)


@command("agents", "oncue agents", "oncue agents --forget old-host")
@click.option("--forget", metavar="AGENT", help="Forget one that is gone for good. What it held is lost at once.")
@json_option
def agents(forget: str | None, as_json: bool) -> None:
    """List agents with their queues and load."""
    if forget is not None:
        connect().forget_agent(forget)
        report({"forgotten": forget}, f"Forgot agent {forget}.", as_json)
        return
    found = connect().agents()
    if as_json:
        print_json(found)
        return
    rows = ((a.name, a.status, f"{a.running}/{a.slots}", a.heard_at, a.version, a.id, a.queues) for a in found)
    print_table("AGENT STATUS RUNNING HEARD VERSION ID QUEUES", rows, empty="No agents. Start one with `oncue agent`.")
