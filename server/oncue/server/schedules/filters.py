"""The keys `weekdays`, `days`, `months` and `workdays`, of a schedule or of a trigger's `only`."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from oncue.server.schedules.calendars import OnWorkdays, OpenDays, find_calendar, read_weekdays
from oncue.server.schedules.days import Days, days_of
from oncue.server.schedules.rules import LAST, InMonths, OnDays, Rule
from oncue.taskfile.wall_time.errors import ScheduleError
from oncue.taskfile.wall_time.units import DAY_SECONDS, FIRST_MOMENT, LAST_MOMENT, MICROS
from oncue.taskfile.wall_time.zones import Zone, find_zone
from oncue.v1.schedule_pb2 import Calendar, DayFilter, Schedule


def read_filters(message: Schedule | DayFilter, calendar: OpenDays | None) -> list[Rule]:
    rules: list[Rule] = []
    if message.HasField("weekdays"):
        rules.append(read_weekdays(message.weekdays, "weekdays"))
    if message.HasField("days"):
        rules.append(OnDays(_numbers(message.days.items, "days", 31, last=True)))
    if message.HasField("months"):
        rules.append(InMonths(_numbers(message.months.items, "months", 12, last=False)))
    if message.HasField("workdays"):
        if calendar is None:
            raise ScheduleError("workdays", "`workdays` needs a `calendar` that says which days are open")
        rules.append(OnWorkdays(calendar, _numbers(message.workdays.items, "workdays", 31, last=True)))
    return rules


def _numbers(items: Iterable[int], key: str, highest: int, *, last: bool) -> tuple[int, ...]:
    numbers = tuple(sorted(set(items)))
    for number in numbers:
        if not (1 <= number <= highest or (last and number == LAST)):
            raise ScheduleError(key, f"`{key}` takes 1 to {highest}{' or last' if last else ''}, not {number}")
    return numbers


def compile_day_filter(only: DayFilter, *, timezone: str, calendars: Mapping[str, Calendar]) -> Callable[[int], bool]:
    """A test of whether a time, in microseconds, falls on one of the filter's days."""
    calendar = find_calendar(only.calendar, calendars)
    return _test(days_of(read_filters(only, calendar), calendar), find_zone(timezone))


@lru_cache(maxsize=4096)
def _test(days: Days, zone: Zone) -> Callable[[int], bool]:
    def holds(micros: int) -> bool:
        moment = micros // MICROS
        return FIRST_MOMENT <= moment <= LAST_MOMENT and zone.wall(moment) // DAY_SECONDS in days

    return holds
