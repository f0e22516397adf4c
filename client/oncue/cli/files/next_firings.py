"""The command that lists coming firings."""

import os
from datetime import UTC, datetime
from typing import NamedTuple

import click

from oncue.cli.arguments import (
    WHEN,
    from_micros,
    moment,
    show_in_zone,
    to_micros,
)
from oncue.cli.command import command, connect, json_option
from oncue.cli.files.reading import read_file, var_options
from oncue.cli.output import note, print_json, print_trees, say, shown_names
from oncue.v1.values_pb2 import DateTime


class _Coming(NamedTuple):
    timezone: str
    summaries: list[str]
    times: list[datetime]


@command("next", "oncue next backup --count 10", "oncue next --file tasks.yaml --after '2027-03-27 12:00'")
@click.argument("task", default="")
@click.option("--file", type=click.Path(allow_dash=True, readable=False), help="Read this task file, with no server.")
@click.option("--after", type=WHEN, help="Strictly after this, in the task's zone. Default: now.")
@click.option("--count", "-n", "number", metavar="N", type=click.IntRange(1, 1000), default=5, help="Default: 5.")
@var_options
@json_option
def next_firings(task: str, file: str | None, after: DateTime | None, number: int, as_json: bool) -> None:
    """List when a task, or each scheduled one, fires next."""
    if file is None and task.endswith((".yaml", ".yml", ".json")) and os.path.isfile(task):
        task, file = "", task
    coming = _from_server(task, after, number) if file is None else _from_file(file, task, after, number)
    if as_json:
        print_json({name: one.times for name, one in coming.items()})
        return
    if not coming:
        note("No task has a schedule.")
    for name, one in coming.items():
        say(f"{name}: {'; '.join(one.summaries) or 'no schedule'}")
        lines = [f"{_weekday(time, one.timezone)} {show_in_zone(time, one.timezone)}" for time in one.times]
        print_trees([(line, []) for line in lines or ["no coming firing"]])


def _from_server(task: str, after: DateTime | None, number: int) -> dict[str, _Coming]:
    client = connect()
    found = {(one.project, one.task): one for one in client.next_firings(task, count=number)}
    if after is not None:
        # A time without an offset is a different instant in each task's zone.
        instants = {zone: moment(after, zone) for zone in {one.timezone for one in found.values()}}
        for instant in set(instants.values()):
            again = client.next_firings(task, after=instant, count=number)
            found |= {(one.project, one.task): one for one in again if instants.get(one.timezone) == instant}
    named = zip(shown_names(list(found)), found.values(), strict=True)
    return {name: _Coming(one.timezone, one.summaries, one.times) for name, one in named}


def _from_file(file: str, name: str, after: DateTime | None, number: int) -> dict[str, _Coming]:
    from oncue.cli.files.offline import plan_file, require_tasks
    from oncue.server import definitions

    catalog, warnings = plan_file(read_file(file))
    for warning in warnings:
        note(warning)
    require_tasks([name] if name else [], catalog.tasks, file)
    coming = {}
    for task in [catalog.tasks[name]] if name else sorted(catalog.tasks.values(), key=lambda task: task.name):
        summaries = [trigger.summary for trigger in task.triggers if trigger.timetable]
        if summaries or name:
            zone = next((trigger.timetable.timezone for trigger in task.triggers if trigger.timetable), task.timezone)
            start = datetime.now(UTC) if after is None else moment(after, zone)
            times = definitions.next_firings(task, to_micros(start), number)
            coming[task.name] = _Coming(zone, summaries, list(map(from_micros, times)))
    return coming


def _weekday(time: datetime, zone_name: str) -> str:
    from oncue.taskfile.zones import load_zone

    return f"{time.astimezone(load_zone(zone_name)):%a}"
