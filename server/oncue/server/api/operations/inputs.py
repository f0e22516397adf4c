"""Checks what callers supply with a run."""

import re
from collections.abc import Collection, Mapping

from google.protobuf.timestamp_pb2 import Timestamp

from oncue.server.definitions.model import TaskDef
from oncue.server.definitions.params import read_all, read_given
from oncue.server.engine.state import State
from oncue.server.errors import Invalid, OverLimit
from oncue.server.names import bare_name
from oncue.server.schedules import ScheduleError, instant, local_time
from oncue.server.times import SECOND
from oncue.v1 import values_pb2

MAX_PARAM_BYTES = 64 << 10
MAX_TITLE_LENGTH = 500
MAX_PATH_LENGTH = 4096
VARIABLE = re.compile(r"(?!ONCUE_)[A-Za-z_][A-Za-z0-9_]*")
YEAR_9000 = 221_845_392_000


def params(given: Mapping[str, str], declared: Collection[str] | None, owner: str) -> dict[str, str]:
    """With `declared` None, any name that is fit for a variable will do."""
    values, size = dict(given), 0
    for name, text in values.items():
        size += len(name) + len(text.encode())
        if size > MAX_PARAM_BYTES:
            raise OverLimit("parameters are limited to 64 KiB in all; send more as a payload")
        if declared is None and not VARIABLE.fullmatch(name):
            raise Invalid(f'"{name}" cannot name a parameter: use letters, digits and _, and do not begin with ONCUE_')
        if declared is not None and name not in declared:
            known = f"it has: {', '.join(sorted(declared))}" if declared else "it declares none under `params`"
            raise Invalid(f'{owner} has no parameter "{name}"; {known}')
        if "\0" in text:
            raise Invalid(f"parameter {name} holds a NUL character, which a process cannot be given")
    return values


def task_params(task: TaskDef, given: Mapping[str, str], *, whole: bool = True) -> dict[str, str]:
    """The values as the job gets them. Unless they are the `whole` of a run's, a required one may be absent."""
    owner = f"task {bare_name(task.name)}"
    values = params(given, task.params, owner)
    try:
        return (
            (read_all if whole else read_given)(task.param_rules, task.params, values) if task.param_rules else values
        )
    except ValueError as error:
        raise Invalid(f"{owner}: {error}") from None


def priority(number: int) -> int:
    if not 1 <= number <= 9:
        raise Invalid(f"priority is 1 (first) to 9 (last), not {number}")
    return number


def line(text: str, what: str, longest: int) -> str:
    if len(text) > longest:
        raise OverLimit(f"{what} is limited to {longest:,} characters")
    if "\0" in text:
        raise Invalid(f"{what} cannot hold a NUL character")
    return text


def micros(stamp: Timestamp, what: str) -> int:
    if not (0 < stamp.seconds < YEAR_9000 and 0 <= stamp.nanos < 1_000_000_000):
        raise Invalid(f"{what} must lie between the years 1970 and 9000")
    return stamp.ToMicroseconds()


def moment(written: values_pb2.DateTime, timezone: str, *, end_of_day: bool = False) -> int:
    try:
        at = instant(written, timezone, end_of_day=end_of_day)
    except ScheduleError as error:
        raise Invalid(error.message) from None
    # Clamped to what a Timestamp can hold. No caller cares how far outside that range a moment is.
    return min(max(at, 1), YEAR_9000 * SECOND)


def list_bound(state: State, given: values_pb2.DateTime, *, end_of_day: bool = False) -> int:
    """The `since` or `until` of a list, in the server's zone. A time alone is today."""
    zone, written = state.catalog.timezone, values_pb2.DateTime()
    written.CopyFrom(given)
    if not written.HasField("date"):
        today = local_time(state.now, zone)
        written.date.year, written.date.month, written.date.day = today.year, today.month, today.day
    return moment(written, zone, end_of_day=end_of_day)
