"""Reads arguments. Times and lengths are written as in a task file, whose parsers are imported only when needed."""

from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

import click

from oncue.v1.values_pb2 import DateTime

RUN_ID = click.IntRange(1, 2**63 - 1)
RUN_ID.name = "run id"
PRIORITY = click.IntRange(1, 9)
PRIORITY.name = "priority"
STATUSES = ("held", "ready", "running", "completed", "failed", "aborted", "lost", "cancelled")


class Parsed(click.ParamType[Any]):
    """A type made of a function that raises ValueError with a message for the user."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


def split_pair(text: str, form: str = "NAME=VALUE") -> tuple[str, str]:
    name, found, value = text.partition("@" if "@" in form else "=")
    if not found or not name:
        raise ValueError(f"{text!r} is not of the form {form}")
    return name, value


def split_list(texts: Sequence[str]) -> list[str]:
    """The values of an option that may be repeated, and may hold commas."""
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]


def parse_module(text: str) -> str:
    """Refuses a path, and the MODULE:NAME that other tools take."""
    name = text.partition(":")[0] if "\\" not in text else text
    name = name.removesuffix(".py").replace("\\", ".").replace("/", ".").strip(".")
    if name != text:
        raise ValueError(f"give the name that Python imports it by, such as {name or 'jobs'}")
    return text


def parse_length(text: str) -> timedelta:
    from oncue.taskfile import values

    return values.parse_duration(text).ToTimedelta()


def parse_when(text: str) -> DateTime:
    """A date, a time or both, as written. Whoever knows the zone fills in the rest."""
    from oncue.taskfile import values

    return values.parse_when(datetime.now(UTC).isoformat() if text.strip().lower() == "now" else text)


def parse_past(text: str) -> DateTime:
    """A moment as `parse_when` reads it, or a length such as 2h, which counts back from now."""
    try:
        return parse_when(text)
    except ValueError as error:
        try:
            return parse_when((datetime.now(UTC) - parse_length(text.removesuffix(" ago"))).isoformat())
        except (ValueError, OverflowError):
            raise ValueError(f"{error}; or give a length, such as 2h") from None


def moment(when: DateTime, zone_name: str, *, day: date | None = None, end_of_day: bool = False) -> datetime:
    """The instant that `when` names in a zone. Without a date it is on `day`, or today there."""
    from oncue.taskfile.wall_time import values, zones
    from oncue.taskfile.wall_time.errors import ScheduleError

    try:
        whole = DateTime()
        if not when.HasField("date"):
            day = day or datetime.now(zones.zone(zone_name))
            whole.date.year, whole.date.month, whole.date.day = day.year, day.month, day.day
        whole.MergeFrom(when)
        return from_micros(values.instant(whole, zone_name, end_of_day=end_of_day))
    except (ScheduleError, OverflowError) as error:
        raise click.UsageError(str(error)) from None


def from_micros(micros: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=micros)


def to_micros(time: datetime) -> int:
    return (time - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)


def show_in_zone(time: datetime, zone_name: str) -> str:
    from oncue.taskfile.wall_time.values import show_time

    return show_time(to_micros(time), zone_name)


WHEN = Parsed("when", parse_when)
PAST = Parsed("when", parse_past)
MODULE = Parsed("module", parse_module)
LENGTH = Parsed("length", parse_length)

run_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True, type=RUN_ID)
key_option = click.option("--key", help="A repeat with the same key within 24 h makes nothing new.")
param_option = click.option(
    "--param",
    "-p",
    "params",
    metavar="NAME=VALUE",
    multiple=True,
    type=Parsed("pair", split_pair),
    callback=lambda ctx, param, pairs: dict(pairs),
    help="Set a parameter. Repeatable.",
)
status_option = click.option(
    "--status",
    metavar="STATUS",
    multiple=True,
    callback=lambda ctx, param, texts: split_list(texts),
    help=f"Only with one of these, given with commas: {', '.join(STATUSES)}.",
)
