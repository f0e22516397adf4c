"""Which kind a schedule is, and which keys have a meaning for it."""

from enum import Enum

from oncue.taskfile.wall_time.errors import ScheduleError
from oncue.taskfile.wall_time.units import DAY_SECONDS
from oncue.v1.schedule_pb2 import Interval, Schedule


class Kind(Enum):
    ONCE = "`once`"
    CRON = "`cron`"
    CLOCK = "a clock interval"
    CALENDAR = "a schedule of days, weeks or months"
    COMPLETION = "`from: completion`"
    CONTINUOUS = "`continuously`"


_REPEATING = {
    "timezone",
    "start",
    "expire",
    "max_runs",
    "weekdays",
    "days",
    "months",
    "workdays",
    "calendar",
    "if_closed",
}
_TIMED = _REPEATING | {"spread", "missed", "in_gap", "in_fold"}
_KEYS = {
    Kind.ONCE: {"once", "timezone", "spread", "missed"},
    Kind.CRON: _TIMED | {"cron"},
    Kind.CLOCK: _TIMED | {"every", "from", "at", "restart", "between"},
    Kind.CALENDAR: _TIMED | {"every", "from", "at", "restart"},
    Kind.COMPLETION: _REPEATING | {"every", "from", "between"},
    Kind.CONTINUOUS: _REPEATING | {"continuously", "from", "between"},
}
_MAX_COUNT = {"seconds": 36_525 * DAY_SECONDS, "days": 36_525, "weeks": 5218, "months": 1200}


def kind_of(schedule: Schedule) -> Kind:
    if schedule.HasField("once"):
        return Kind.ONCE
    if schedule.cron:
        return Kind.CRON
    if schedule.continuously:
        return Kind.CONTINUOUS
    if schedule.counted_from == Schedule.FROM_COMPLETION:
        return Kind.COMPLETION
    return Kind.CLOCK if schedule.every.HasField("seconds") else Kind.CALENDAR


def check_keys(schedule: Schedule, kind: Kind) -> None:
    keys = []
    for field, value in schedule.ListFields():
        key = "from" if field.name == "counted_from" else field.name
        if field.enum_type and value not in field.enum_type.values_by_number:
            raise ScheduleError(key, f"`{key}` has no choice numbered {value}")
        keys.append(key)
    kinds = [key for key in keys if key in ("once", "cron", "every", "continuously")]
    if len(kinds) > 1:
        raise ScheduleError(kinds[1], f"`{kinds[0]}` and `{kinds[1]}` cannot share a schedule; make two triggers")
    for key in keys:
        if key not in _KEYS[kind]:
            raise ScheduleError(key, f"`{key}` has no meaning with {kind.value}")
    if kind is Kind.COMPLETION and "every" not in keys:
        raise ScheduleError("from", "`from: completion` needs `every`, the pause after each run")
    if kind is Kind.CONTINUOUS and schedule.counted_from == Schedule.FROM_START:
        raise ScheduleError("from", "`from: start` has no meaning with `continuously`")
    if "max_runs" in keys and schedule.max_runs == 0:
        raise ScheduleError("max_runs", "`max_runs` must be at least 1")
    if "if_closed" in keys and "calendar" not in keys:
        raise ScheduleError("if_closed", "`if_closed` needs a `calendar` that says which days are closed")
    if "workdays" in keys and schedule.if_closed in (Schedule.IF_CLOSED_NEXT, Schedule.IF_CLOSED_PREVIOUS):
        raise ScheduleError("if_closed", "`if_closed` has no meaning with `workdays`, which are always open")


def read_interval(interval: Interval, key: str) -> tuple[str, int]:
    """Its unit, and how many of them."""
    unit = interval.WhichOneof("length")
    count: int = getattr(interval, unit) if unit else 0
    if unit is None or count == 0:
        raise ScheduleError(key, f"`{key}` must be at least 1 s")
    if count > _MAX_COUNT[unit]:
        raise ScheduleError(key, f"`{key}` may be at most 100 years")
    return unit, count


def read_length(interval: Interval, key: str) -> int:
    """In seconds, where a day can only mean 24 hours."""
    unit, count = read_interval(interval, key)
    if unit == "months":
        raise ScheduleError(key, f"`{key}` is a length of time here, and months differ in length; use days")
    return count * {"seconds": 1, "days": DAY_SECONDS, "weeks": 7 * DAY_SECONDS}[unit]
