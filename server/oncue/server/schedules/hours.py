"""Recurring hours on the wall clock, such as those in which a limit is closed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from oncue.server.schedules.calendars import find_calendar
from oncue.server.schedules.days import Days, days_of
from oncue.server.schedules.filters import read_filters
from oncue.taskfile.wall_time.errors import ScheduleError
from oncue.taskfile.wall_time.units import DAY_SECONDS, MICROS
from oncue.taskfile.wall_time.values import read_window
from oncue.taskfile.wall_time.zones import find_zone
from oncue.v1.limit_pb2 import ClosedHours
from oncue.v1.schedule_pb2 import Calendar, DayFilter

LOOK_AHEAD = 400 * DAY_SECONDS


class Hours(NamedTuple):
    days: Days
    seconds: range  # from the midnight of such a day; they may pass the next


def day_filter(message: ClosedHours) -> DayFilter:
    return DayFilter(**{field.name: value for field, value in message.ListFields() if field.name != "between"})


def compile_hours(message: ClosedHours, calendars: Mapping[str, Calendar]) -> Hours:
    calendar = find_calendar(message.calendar, calendars)
    days = days_of(read_filters(day_filter(message), calendar), calendar)
    if not message.HasField("between"):
        return Hours(days, range(DAY_SECONDS))
    # A schedule's window includes its last second, but hours that end at 18:00 are over at 18:00:00.
    seconds = read_window(message.between)[:-1]
    if not seconds:
        raise ScheduleError("between", "`between` ends as it begins; leave it out to mean the whole day")
    return Hours(days, seconds)


def end_of_hours(hours: Sequence[Hours], timezone: str, micros: int) -> int | None:
    """The first moment from this one that is in none of them, or None if there is none for over a year."""
    zone, start = find_zone(timezone), micros // MICROS
    moment = start
    while moment < start + LOOK_AHEAD:
        stretch = zone.stretch_at(moment)
        wall = moment + stretch.offset
        ends = [
            day * DAY_SECONDS + seconds.stop
            for days, seconds in hours
            for day in (wall // DAY_SECONDS - 1, wall // DAY_SECONDS)
            if wall - day * DAY_SECONDS in seconds and day in days
        ]
        if not ends:
            return max(micros, moment * MICROS)
        # At a clock change the wall time jumps, perhaps out of the hours.
        moment = min(max(ends) - stretch.offset, stretch.end)
    return None
