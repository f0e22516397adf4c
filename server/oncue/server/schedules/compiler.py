"""From a Schedule message to its Timetable."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from hashlib import blake2b

from oncue.server.schedules.calendars import OpenDays, find_calendar
from oncue.server.schedules.cron import read_cron
from oncue.server.schedules.days import Days, days_of
from oncue.server.schedules.filters import read_filters
from oncue.server.schedules.instants import Elapsed, Instants, Once, OnTheWall
from oncue.server.schedules.kinds import Kind, check_keys, kind_of, read_interval, read_length
from oncue.server.schedules.rules import EveryNthDay, EveryNthMonth, EveryNthWeek, InMonths, OnDays, OnWeekdays, Rule
from oncue.server.schedules.times import WHOLE_DAY, Times, past_the_hour, restarting_daily, restarting_hourly, times_of
from oncue.server.schedules.timetable import Missed, Timetable
from oncue.taskfile.wall_time.errors import ScheduleError
from oncue.taskfile.wall_time.units import (
    DAY_SECONDS,
    FIRST_MOMENT,
    HOUR_SECONDS,
    LAST_MOMENT,
    MICROS,
    day_number,
    month_of,
    week_of,
    weekday_of,
)
from oncue.taskfile.wall_time.values import read_moment, read_time, read_wall, read_window
from oncue.taskfile.wall_time.zones import Zone, find_zone
from oncue.v1.schedule_pb2 import Calendar, Schedule

_DEFAULT_START = day_number(date(2001, 1, 1)) * DAY_SECONDS  # a Monday, and the first of a month and of a year
_MISSED: dict[int, Missed] = {
    Schedule.MISSED_SKIP: "skip",
    Schedule.MISSED_LATEST: "latest",
    Schedule.MISSED_ALL: "all",
    Schedule.MISSED_OVERDUE: "overdue",
}
_MOVES = {Schedule.IF_CLOSED_NEXT: 1, Schedule.IF_CLOSED_PREVIOUS: -1}
_DROPPED_PASS = {Schedule.IN_FOLD_FIRST: "last", Schedule.IN_FOLD_LAST: "first", Schedule.IN_FOLD_BOTH: None}
# For each `restart`: the unit of interval that it allows, the longest such interval, and the error for any other.
_RESTARTS = {
    Schedule.RESTART_HOURLY: ("seconds", HOUR_SECONDS, "`restart: hourly` is for clock intervals up to 1h"),
    Schedule.RESTART_DAILY: ("seconds", DAY_SECONDS, "`restart: daily` is for clock intervals up to 24h"),
    Schedule.RESTART_MONTHLY: ("days", 31, "`restart: monthly` is for intervals from 1d to 31d"),
    Schedule.RESTART_YEARLY: ("months", 12, "`restart: yearly` is for intervals from 1mo to 12mo"),
}


def compile_schedule(schedule: Schedule, *, timezone: str, calendars: Mapping[str, Calendar], task: str) -> Timetable:
    """Raises ScheduleError if it has no meaning. One that can never fire is no error: its `next_after` is None."""
    delay = 0
    if schedule.HasField("spread"):
        digest = blake2b(task.encode(), digest_size=8).digest()
        delay = int.from_bytes(digest) % read_length(schedule.spread, "spread")
    zone = find_zone(schedule.timezone or timezone)
    return _compile(schedule.SerializeToString(), zone, find_calendar(schedule.calendar, calendars), delay)


@lru_cache(maxsize=4096)
def _compile(serialized: bytes, zone: Zone, calendar: OpenDays | None, delay: int) -> Timetable:
    schedule = Schedule.FromString(serialized)
    kind = kind_of(schedule)
    check_keys(schedule, kind)
    builder = _Builder(schedule, zone, calendar)
    start, end = builder.bounds()
    return Timetable(
        builder.instants(kind),
        start,
        end - delay,
        delay,
        timezone=zone.name,
        missed=_MISSED.get(schedule.missed, "latest" if kind is Kind.ONCE else "skip"),
        max_runs=schedule.max_runs or None,
        once=kind is Kind.ONCE,
        pause=builder.pause(kind),
    )


@dataclass(slots=True)
class _Builder:
    schedule: Schedule
    zone: Zone
    calendar: OpenDays | None

    def bounds(self) -> tuple[int, int]:
        schedule, start, end = self.schedule, FIRST_MOMENT, LAST_MOMENT
        if schedule.HasField("start"):
            start = read_moment(schedule.start, self.zone, "start")
        if schedule.HasField("expire"):
            end = read_moment(schedule.expire, self.zone, "expire", end_of_day=True)
            if schedule.HasField("start") and end < start:
                raise ScheduleError("expire", "`expire` is before `start`")
        return max(start, FIRST_MOMENT), min(end, LAST_MOMENT)

    def pause(self, kind: Kind) -> int | None:
        if kind is Kind.COMPLETION:
            return read_length(self.schedule.every, "every") * MICROS
        return 0 if kind is Kind.CONTINUOUS else None

    def instants(self, kind: Kind) -> Instants:
        match kind:
            case Kind.ONCE:
                return Once(read_moment(self.schedule.once, self.zone, "once"))
            case Kind.CRON:
                cron = read_cron(self.schedule.cron)
                return self._on_the_wall(cron.times, cron.rules, follows_clock=cron.follows_clock)
            case Kind.CLOCK:
                return self._clock_interval()
            case Kind.CALENDAR:
                return self._calendar_interval()
            case Kind.COMPLETION | Kind.CONTINUOUS:
                return self._allowed_seconds() or Elapsed(1, 0, None)

    def _clock_interval(self) -> Instants:
        schedule, (_, step), window = self.schedule, self._interval(), self._window()
        if schedule.at:
            return self._on_the_wall(
                past_the_hour(self._minutes(step), step, window), follows_clock=step <= HOUR_SECONDS
            )
        restart = schedule.restart
        if not restart:
            fits_a_day = DAY_SECONDS % step == 0 or (schedule.HasField("between") and step < DAY_SECONDS)
            restart = (
                Schedule.RESTART_DAILY if fits_a_day and not schedule.HasField("start") else Schedule.RESTART_NEVER
            )
        if restart == Schedule.RESTART_NEVER:
            return self._elapsed(step)
        restarting = restarting_hourly if restart == Schedule.RESTART_HOURLY else restarting_daily
        return self._on_the_wall(restarting(step, window), follows_clock=step <= HOUR_SECONDS)

    def _minutes(self, step: int) -> set[int]:
        if step % HOUR_SECONDS or step > DAY_SECONDS:
            raise ScheduleError("at", "`at` goes with a clock interval only if that is whole hours, up to 24h")
        if any(time.HasField("hour") for time in self.schedule.at):
            raise ScheduleError("at", 'with a clock interval `at` names a minute, such as ":15"; or use `every: 1d`')
        if self.schedule.restart == Schedule.RESTART_NEVER:
            raise ScheduleError("restart", "`restart: never` has no meaning with `at`; put the minute in `start`")
        return {read_time(time, "at", needs_hour=False) for time in self.schedule.at}

    def _elapsed(self, step: int) -> Instants:
        schedule = self.schedule
        if schedule.in_gap or schedule.in_fold:
            key = "in_gap" if schedule.in_gap else "in_fold"
            raise ScheduleError(
                key, f"`{key}` has no meaning: this interval counts elapsed time unless it has `restart: daily`"
            )
        has_start = schedule.HasField("start")
        origin = read_moment(schedule.start, self.zone, "start") if has_start else self.zone.moment(_DEFAULT_START)
        return Elapsed(step, origin % step, self._allowed_seconds())

    def _calendar_interval(self) -> Instants:
        schedule, (unit, step) = self.schedule, self._interval()
        start = read_wall(schedule.start, self.zone, "start") if schedule.HasField("start") else _DEFAULT_START
        day, time = divmod(start, DAY_SECONDS)
        rules: list[Rule] = []
        if unit == "days":
            monthly = schedule.restart == Schedule.RESTART_MONTHLY
            rules.append(OnDays(tuple(range(1, 32, step))) if monthly else EveryNthDay(step, day % step))
        elif unit == "weeks":
            rules.append(EveryNthWeek(step, week_of(day) % step))
            if not schedule.HasField("weekdays"):
                rules.append(OnWeekdays(((weekday_of(day), 0),)))
        else:
            if not FIRST_MOMENT <= start <= LAST_MOMENT:
                raise ScheduleError("start", "`start` must be in the years 3 to 9997")
            month, yearly = month_of(day), schedule.restart == Schedule.RESTART_YEARLY
            rules.append(InMonths(tuple(range(1, 13, step))) if yearly else EveryNthMonth(step, month.serial % step))
            if not (schedule.HasField("days") or schedule.HasField("weekdays") or schedule.HasField("workdays")):
                rules.append(OnDays((day - month.first_day + 1,)))
        times = times_of([read_time(at, "at") for at in schedule.at] or [time])
        return self._on_the_wall(times, rules, follows_clock=False)

    def _interval(self) -> tuple[str, int]:
        unit, step = read_interval(self.schedule.every, "every") if self.schedule.HasField("every") else ("days", 1)
        if self.schedule.restart in _RESTARTS:
            its_unit, longest, message = _RESTARTS[self.schedule.restart]
            if unit != its_unit or step > longest:
                raise ScheduleError("restart", message)
        return unit, step

    def _window(self) -> range:
        return read_window(self.schedule.between) if self.schedule.HasField("between") else WHOLE_DAY

    def _days(self, rules: Iterable[Rule] = ()) -> Days:
        filters = read_filters(self.schedule, self.calendar)
        return days_of([*rules, *filters], self.calendar, _MOVES.get(self.schedule.if_closed, 0))

    def _allowed_seconds(self) -> OnTheWall | None:
        days, window = self._days(), self._window()
        return None if days.unrestricted and len(window) == DAY_SECONDS else OnTheWall(self.zone, days, window)

    def _on_the_wall(self, times: Times, rules: Iterable[Rule] = (), *, follows_clock: bool) -> OnTheWall:
        in_gap = self.schedule.in_gap or (Schedule.IN_GAP_SKIP if follows_clock else Schedule.IN_GAP_AFTER)
        in_fold = self.schedule.in_fold or (Schedule.IN_FOLD_BOTH if follows_clock else Schedule.IN_FOLD_FIRST)
        return OnTheWall(self.zone, self._days(rules), times, in_gap == Schedule.IN_GAP_AFTER, _DROPPED_PASS[in_fold])
