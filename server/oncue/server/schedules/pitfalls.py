"""Schedules and calendars that have a meaning, but probably not the one that their author had in mind.

New definitions are refused for these. Stored ones still compile, so that they keep their instants.
"""

import re

from oncue.server.schedules.calendars import usual_weekend
from oncue.server.schedules.kinds import Kind, kind_of
from oncue.taskfile.values.cron import DAY, FIELDS, HOUR, MINUTE, MONTH, WEEKDAY, CronField
from oncue.taskfile.wall_time.errors import ScheduleError
from oncue.v1.schedule_pb2 import Calendar, Schedule

_SHORTEST_MONTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_UNITS = {MINUTE: "m", HOUR: "h", DAY: "d", MONTH: "mo", WEEKDAY: "d"}


def refuse_schedule_pitfalls(schedule: Schedule) -> None:
    """Raises ScheduleError. The schedule must have compiled."""
    if schedule.cron and not schedule.cron.lstrip().startswith("@"):
        for field, text in zip(FIELDS, schedule.cron.lower().split(), strict=True):
            for term in text.split(","):
                _check_cron_term(field, term)
    elif schedule.every.months and kind_of(schedule) is Kind.CALENDAR:
        _check_day_of_start(schedule)


def refuse_calendar_pitfalls(calendar: Calendar) -> None:
    """Raises ScheduleError. The calendar must have compiled."""
    country = calendar.country.upper()
    if country in ("GB", "GBR", "UK") and not calendar.region:
        raise ScheduleError(
            "country",
            "the bank holidays of all of GB leave out some, such as Easter Monday; add `region: ENG`, NIR, SCT or WLS",
        )
    if country and not calendar.HasField("weekend") and (usual := usual_weekend(country)) != [6, 7]:
        days = ", ".join(WEEKDAY.names[day % 7] for day in usual)
        raise ScheduleError(
            "country", f"the weekend of {country} is not Saturday and Sunday; add `weekend: [{days}]`, or your own"
        )


def _check_cron_term(field: CronField, term: str) -> None:
    if field.runs_backward(term):
        first, last, step = re.split("-|(?=/)", term if "/" in term else f"{term}/")
        around, forward = field.write(field.expand(term), star=False), f"{last}-{first}{step.rstrip('/')}"
        raise ScheduleError(
            "cron",
            f"the {field.name} range {term} runs backward, so cron matches nothing with it; "
            f"write {around} to go from {first} to {last}, or {forward} for the other way",
        )
    step = term.partition("/")[2]
    if term.startswith("*/") and int(step) > field.size:
        raise ScheduleError(
            "cron",
            f"{term} in the {field.name} field matches only {field.write([field.lowest])}, because a step begins "
            f"again after {field.highest}; for an even interval write `every: {int(step)}{_UNITS[field]}`",
        )


def _check_day_of_start(schedule: Schedule) -> None:
    if schedule.HasField("days") or schedule.HasField("weekdays") or schedule.HasField("workdays"):
        return
    start, step = schedule.start.date, schedule.every.months
    if schedule.restart == Schedule.RESTART_YEARLY:
        months = set(range(1, 13, step))
    else:
        months = {(start.month - 1 + turn * step) % 12 + 1 for turn in range(12)}
    if schedule.HasField("months"):
        months &= set(schedule.months.items)
    if any(_SHORTEST_MONTHS[month - 1] < start.day for month in months):
        raise ScheduleError(
            "start",
            f"not every month has a day {start.day}; add `days: [last]` for the end of each month, "
            f"or `days: [{start.day}]` to skip the shorter ones",
        )
