"""Commands that look at queues, and steer them."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import click

from oncue.cli.arguments import Parsed, moment, parse_length, parse_when
from oncue.cli.command import command, connect, group, json_option
from oncue.cli.output import cell, note, print_json, print_table, report, say
from oncue.client.results import Queue
from oncue.v1.values_pb2 import DateTime


def _parse_end(text: str) -> DateTime | timedelta:
    try:
        return parse_when(text)
    except ValueError:
        with suppress(ValueError):
            return parse_length(text)
        raise


_END = Parsed("when", _parse_end)


def _state(queue: Queue) -> str:
    return queue.state + (f" until {cell(queue.paused_until)}" if queue.paused_until else "")


@command("queues", "oncue queues")
@json_option
def queues(as_json: bool) -> None:
    """List queues with their state and load."""
    found = connect().queues()
    if as_json:
        print_json(found)
        return
    rows = (
        (q.name, _state(q), q.concurrency or "unlimited", q.running, q.ready, q.held, q.agents, q.project, q.folder)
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
_add_state("disable", "disabled", "Refuse new runs and start none.")


@queue.command("pause", examples=["oncue queue pause warehouse", "oncue queue pause warehouse --until 06:00"])
@click.argument("name", metavar="QUEUE")
@click.option("--until", type=_END, help="Open it again at this time, in the server's zone, or after a length: 2h.")
@json_option
def pause(name: str, until: DateTime | timedelta | None, as_json: bool) -> None:
    """Take runs and start none."""
    client = connect()
    end = None
    if isinstance(until, timedelta):
        end = datetime.now(UTC) + until
    elif until is not None:
        zone = client.server().timezone
        end = moment(until, zone)
        if not until.HasField("date") and end <= datetime.now(UTC):
            end = moment(until, zone, day=datetime.now(ZoneInfo(zone)).date() + timedelta(days=1))
    paused = client.set_queue_state(name, "paused", until=end)
    report(paused, f"Queue {name} is {_state(paused)}.", as_json)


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
