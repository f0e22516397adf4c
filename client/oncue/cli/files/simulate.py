"""The command that plays a task file over virtual time."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import click

from oncue.cli.arguments import (
    LENGTH,
    WHEN,
    Parsed,
    from_micros,
    moment,
    parse_length,
    parse_when,
    show_in_zone,
    split_pair,
    to_micros,
)
from oncue.cli.command import command, json_option
from oncue.cli.files.reading import file_argument, read_file
from oncue.cli.output import count, harmless, print_json, progress, with_reason
from oncue.v1.values_pb2 import DateTime

if TYPE_CHECKING:
    from oncue.server.explain.simulate import Entry

_MICROSECOND = timedelta(microseconds=1)


def _parse_takes(text: str) -> tuple[str, int]:
    task, length = split_pair(text, "TASK=LENGTH")
    return task, parse_length(length) // _MICROSECOND


def _parse_event(text: str) -> tuple[str, DateTime]:
    name, when = split_pair(text, "NAME@WHEN")
    return name, parse_when(when)


@command(
    "simulate",
    "oncue simulate tasks.yaml --from 2027-01-04 --for 7d",
    "oncue simulate tasks.yaml --takes extract=20m --fails load --event 'fx-rates@2027-01-04 05:00'",
)
@file_argument
@click.option("--from", "start", type=WHEN, default="now", help="In the file's zone. Default: now.")
@click.option("--for", "length", type=LENGTH, default="1d", help="Default: 1d.")
@click.option("--takes", metavar="TASK=LENGTH", multiple=True, type=Parsed("pair", _parse_takes), help="Default: 1s.")
@click.option("--fails", metavar="TASK", multiple=True, help="Each of its attempts fails.")
@click.option(
    "--event", "events", metavar="NAME@WHEN", multiple=True, type=Parsed("event", _parse_event), help="Fire it."
)
@click.option("--task", "shown", metavar="TASK", multiple=True, help="Print only what concerns this task.")
@json_option
def simulate(
    file: str,
    start: DateTime,
    length: timedelta,
    takes: tuple[tuple[str, int], ...],
    fails: tuple[str, ...],
    events: tuple[tuple[str, DateTime], ...],
    shown: tuple[str, ...],
    as_json: bool,
) -> None:
    """Play a task file over virtual time: every run, wait and skip. Nothing is executed, and no server is needed."""
    from oncue.cli.files.offline import plan_file, require_tasks
    from oncue.server.errors import Refusal
    from oncue.server.explain.simulate import simulate as play
    from oncue.taskfile.zones import machine_zone

    source = read_file(file)
    catalog, _ = plan_file(source)
    require_tasks([*dict(takes), *fails, *shown], catalog.tasks, file)
    zone = source.definitions.timezone or machine_zone()
    begin = moment(start, zone)
    entries: list[Entry] = []
    try:
        with progress("Simulating") as set_text:
            played = play(
                source.definitions,
                start=to_micros(begin),
                length=length // _MICROSECOND,
                takes=dict(takes),
                fails=set(fails),
                events=[(name, to_micros(_event_time(when, zone, begin))) for name, when in events],
                timezone=zone,
            )
            for number, entry in enumerate(played):
                if number % 5000 == 0:
                    set_text(f"Simulating {show_in_zone(from_micros(entry.at), zone)}")
                if not shown or entry.task in shown:
                    entries.append(entry)
    except Refusal as error:
        raise click.UsageError(str(error)) from None
    _print_entries(entries, zone, as_json)


def _event_time(when: DateTime, zone: str, begin: datetime) -> datetime:
    """A time with no date is the first such time in the simulation."""
    from oncue.server.schedules import local_time

    day = local_time(to_micros(begin), zone).date()
    first = moment(when, zone, day=day)
    return first if first >= begin else moment(when, zone, day=day + timedelta(days=1))


def _print_entries(entries: list["Entry"], zone: str, as_json: bool) -> None:
    from oncue.server.schedules import show_time

    if as_json:
        print_json([entry._asdict() | {"at": from_micros(entry.at)} for entry in entries])
        return
    times = {at: show_time(at, zone) for at in {entry.at for entry in entries}}
    width = max((len(entry.task) for entry in entries), default=0)
    lines = [harmless(f"{times[entry.at]}  {entry.task:{width}}  {_describe(entry)}") for entry in entries]
    runs = {entry.run_id for entry in entries if entry.run_id}
    click.echo("\n".join([*lines, f"{count(len(runs), 'run')}."]))


def _describe(entry: "Entry") -> str:
    run = f"run {entry.run_id} " if entry.run_id else ""
    return run + with_reason(entry.what, entry.text)
