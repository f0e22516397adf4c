"""Schedules and day filters in plain English. They must have compiled without an error."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import groupby

from oncue.server.schedules.cron import explain_cron
from oncue.server.schedules.kinds import Kind, kind_of, read_interval
from oncue.server.schedules.rules import LAST
from oncue.taskfile.wall_time.units import HOUR_SECONDS, MINUTE_SECONDS, weekday_of
from oncue.taskfile.wall_time.values import read_date
from oncue.v1.schedule_pb2 import DayFilter, Interval, Schedule, Weekdays
from oncue.v1.values_pb2 import DateTime, TimeOfDay

# Not from the calendar module, whose names follow the locale.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_NTH = {1: "first", 2: "second", 3: "third", 4: "fourth", LAST: "last"}
_RESTART = {
    Schedule.RESTART_NEVER: "counted without a restart",
    Schedule.RESTART_HOURLY: "counted afresh each hour",
    Schedule.RESTART_DAILY: "counted afresh each day",
    Schedule.RESTART_MONTHLY: "counted afresh each month",
    Schedule.RESTART_YEARLY: "counted afresh each year",
}
_MOVED = {Schedule.IF_CLOSED_NEXT: "next", Schedule.IF_CLOSED_PREVIOUS: "previous"}
_IN_GAP = {
    Schedule.IN_GAP_AFTER: "right after a time that the clocks skip",
    Schedule.IN_GAP_SKIP: "not if the clocks skip the time",
}
_IN_FOLD = {
    Schedule.IN_FOLD_FIRST: "the first time if the clocks repeat it",
    Schedule.IN_FOLD_LAST: "the second time if the clocks repeat it",
    Schedule.IN_FOLD_BOTH: "twice if the clocks repeat the time",
}
_MISSED = {
    Schedule.MISSED_LATEST: "making up the latest missed firing",
    Schedule.MISSED_OVERDUE: "running late if need be",
    Schedule.MISSED_ALL: "making up missed firings",
}


def summarize(schedule: Schedule) -> str:
    """Such as "every 45 minutes between 09:00 and 10:30 on Monday and Wednesday"."""
    return _summarize(schedule.SerializeToString())


def summarize_day_filter(only: DayFilter) -> str:
    """Such as "on Monday to Friday in December"."""
    return " ".join(_days(only, name_calendar=True)) or "on any day"


@lru_cache(maxsize=4096)
def _summarize(serialized: bytes) -> str:
    schedule = Schedule.FromString(serialized)
    main = " ".join(_main(schedule)) + (f" ({schedule.timezone})" if schedule.timezone else "")
    return ", ".join([main, *_remarks(schedule)])


def _main(schedule: Schedule) -> Iterator[str]:
    days = list(_days(schedule, name_calendar=schedule.if_closed not in _MOVED))
    match kind_of(schedule):
        case Kind.ONCE:
            yield f"once {'at' if schedule.once.HasField('time') else 'on'} {_date_time(schedule.once)}"
        case Kind.CRON:
            yield explain_cron(schedule.cron) + (", but only" if days else "")
        case Kind.CONTINUOUS:
            yield "continuously"
        case Kind.COMPLETION:
            yield f"{_length(schedule.every)} after each run ends"
        case Kind.CLOCK:
            yield _every(schedule.every)
            if schedule.at:
                yield f"at {_times(schedule.at)}"
        case Kind.CALENDAR:
            yield from _calendar_interval(schedule, days)
            return
    if schedule.HasField("between"):
        yield f"between {_time(schedule.between.opens)} and {_time(schedule.between.closes)}"
    yield from days


def _calendar_interval(schedule: Schedule, days: list[str]) -> Iterator[str]:
    every, start = schedule.every, schedule.start
    picks_days = schedule.HasField("weekdays") or schedule.HasField("days") or schedule.HasField("workdays")
    # The day and time of a start with an offset depend on the zone, which is not known here.
    as_written = not start.HasField("utc_offset")
    if every.weeks or every.months or every.days > 1:
        yield _every(every)
    elif not picks_days:
        yield "every day"
    if every.weeks and not schedule.HasField("weekdays") and as_written:
        yield f"on {_WEEKDAYS[weekday_of(read_date(start.date, 'start')) - 1 if schedule.HasField('start') else 0]}"
    if every.months and not picks_days and as_written:
        yield f"on the {_ordinal(start.date.day or 1)}"
    yield from days
    if schedule.at:
        yield f"at {_times(schedule.at)}"
    elif as_written:
        yield f"at {_time(start.time if start.HasField('time') else TimeOfDay(hour=0))}"


def _remarks(schedule: Schedule) -> Iterator[str]:
    if schedule.restart:
        yield _RESTART[schedule.restart]
    if schedule.if_closed in _MOVED:
        yield f"moved to the {_MOVED[schedule.if_closed]} open day when {schedule.calendar} is closed"
    if schedule.HasField("start"):
        yield f"from {_date_time(schedule.start)}"
    if schedule.HasField("expire"):
        yield f"until {_date_time(schedule.expire)}"
    if schedule.max_runs:
        yield f"for {_count(schedule.max_runs, 'run')}"
    if schedule.HasField("spread"):
        yield f"delayed by up to {_length(schedule.spread)}"
    if schedule.in_gap:
        yield _IN_GAP[schedule.in_gap]
    if schedule.in_fold:
        yield _IN_FOLD[schedule.in_fold]
    if schedule.missed in _MISSED:
        yield _MISSED[schedule.missed]


def _days(message: Schedule | DayFilter, *, name_calendar: bool) -> Iterator[str]:
    choices = []
    if message.HasField("days"):
        choices.append(_numbered(message.days.items, "day"))
    if message.HasField("workdays"):
        choices.append(_numbered(message.workdays.items, "working day"))
    if message.HasField("weekdays"):
        choices.append(_weekdays(message.weekdays, "or" if choices else "and"))
    if choices:
        yield "on " + " if that is ".join(choices)
    if message.HasField("months"):
        yield "in " + (_join(_runs(message.months.items, lambda month: _MONTHS[month - 1])) or "no month")
    if message.calendar and name_calendar:
        yield f"by calendar {message.calendar}" if message.HasField("workdays") else f"when {message.calendar} is open"


def _numbered(numbers: Iterable[int], noun: str) -> str:
    words = _runs((number for number in numbers if number != LAST), _ordinal) + ["last"] * (LAST in numbers)
    return f"the {_join(words)} {noun} of the month" if words else f"no {noun}"


def _weekdays(weekdays: Weekdays, conjunction: str) -> str:
    each = _runs((item.day for item in weekdays.items if not item.nth), lambda day: _WEEKDAYS[day - 1])
    nth = dict.fromkeys(f"the {_NTH[item.nth]} {_WEEKDAYS[item.day - 1]}" for item in weekdays.items if item.nth)
    return (_join([*each, *nth], conjunction) or "no weekday") + (" of the month" if nth else "")


def _runs(numbers: Iterable[int], name: Callable[[int], str]) -> list[str]:
    """Names in order, with three or more in a row as "Monday to Friday"."""
    words = []
    for _, group in groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0]):
        names = [name(number) for _, number in group]
        words += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return words


def _join(words: list[str], conjunction: str = "and") -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def _ordinal(number: int) -> str:
    suffix = "th" if 11 <= number <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _every(interval: Interval) -> str:
    return f"every {_length(interval).removeprefix('1 ')}"


def _length(interval: Interval) -> str:
    unit, count = read_interval(interval, "")
    if unit == "seconds":
        for size, name in ((HOUR_SECONDS, "hour"), (MINUTE_SECONDS, "minute")):
            if count % size == 0:
                return _count(count // size, name)
    return _count(count, unit.removesuffix("s"))


def _time(time: TimeOfDay) -> str:
    hour = f"{time.hour:02}" if time.HasField("hour") else ""
    return f"{hour}:{time.minute:02}" + (f":{time.second:02}" if time.second else "")


def _times(times: Iterable[TimeOfDay]) -> str:
    return _join(sorted({_time(time) for time in times}))


def _date_time(value: DateTime) -> str:
    text = f"{value.date.year:04}-{value.date.month:02}-{value.date.day:02}"
    if value.HasField("time"):
        text += f" {_time(value.time)}"
    if value.HasField("utc_offset"):
        hours, minutes = divmod(abs(value.utc_offset) // MINUTE_SECONDS, 60)
        text += f" {'-' if value.utc_offset < 0 else '+'}{hours:02}:{minutes:02}" if value.utc_offset else " UTC"
    return text
