"""Cron expressions. cronsim parses the terms, and this module corrects it where it differs from Debian's cron."""

import re
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from cronsim import CronSim, CronSimError
from cronsim.cronsim import FIELD_NAMES, Field

from oncue.server.schedules import foreign
from oncue.server.schedules.rules import ALWAYS, LAST, Either, InMonths, OnDays, OnWeekdays, Rule
from oncue.server.schedules.times import Times, times_of
from oncue.taskfile.wall_time.errors import ScheduleError
from oncue.taskfile.wall_time.units import HOUR_SECONDS, MINUTE_SECONDS

_MAX_LENGTH = 1000
_NICKNAMES = {
    "@YEARLY": "0 0 1 1 *",
    "@ANNUALLY": "0 0 1 1 *",
    "@MONTHLY": "0 0 1 * *",
    "@WEEKLY": "0 0 * * 0",
    "@DAILY": "0 0 * * *",
    "@MIDNIGHT": "0 0 * * *",
    "@HOURLY": "0 * * * *",
}
_VALUE = "(?:[0-9]+|[A-Z]{3})"
# Unlike cronsim, Debian has no step after a single value, as in 5/10.
_TERM = re.compile(rf"(?:\*|(?P<low>{_VALUE})-(?P<high>{_VALUE}))(?:/[0-9]+)?|{_VALUE}(?:#[0-9]|L)?|L")
_TAKES = {
    Field.MINUTE: "it takes 0 to 59",
    Field.HOUR: "it takes 0 to 23",
    Field.DAY: "it takes 1 to 31, or L",
    Field.MONTH: "it takes 1 to 12, or three letters such as jan",
    Field.DOW: "it takes 0 to 7, or three letters such as mon",
}
# Habits from Quartz and Jenkins.
_HINTS = {
    "[0-9]+/[0-9]+": "a step follows * or a range, as in 5-20/5",
    r"\?": "write * for any day",
    r"H([(/].*)?": "write a number, and add `spread`",
    "([0-9]+|L)W": "for working days, use a `calendar` with `if_closed` or `workdays`",
}


class Cron(NamedTuple):
    times: Times
    rules: tuple[Rule, ...]
    follows_clock: bool  # its minute or hour starts with *


def read_cron(text: str) -> Cron:
    minute, hour, day, month, weekday = _fields(text)
    times, days, months, weekdays = _times(minute, hour), _days(day), _months(month), _weekdays(weekday)
    rules = (months, Either(days, weekdays)) if _is_either(day, weekday) else (months, days, weekdays)
    return Cron(times, rules, minute.startswith("*") or hour.startswith("*"))


def explain_cron(text: str) -> str:
    fields = _fields(text)
    for field, part in zip(_TAKES, fields, strict=True):
        if empty := [term.lower() for term in part.split(",") if not _items(field, term)]:
            return f"by the cron line {' '.join(text.split())} (the backward range {empty[0]} matches nothing)"
    for place, field in enumerate((Field.MINUTE, Field.HOUR)):
        # */90 is minute 0 of each hour, which cronsim would call every 90th minute.
        if len(values := _numbers(field, fields[place])) == 1:
            fields[place] = str(values[0])
    try:
        words = CronSim(" ".join(fields), datetime.min).explain()
    except CronSimError:  # 30 February, which Debian accepts
        return f"by the cron line {' '.join(text.split())}"
    if _is_either(fields[2], fields[4]):
        # cronsim says "on the 13th day of month and on Friday", which reads as Friday the 13th.
        words = words.replace(" and on ", " or on ", 1) + " (either day is enough)"
    return words[0].lower() + words[1:]


def _fields(text: str) -> list[str]:
    if len(text) > _MAX_LENGTH:
        raise ScheduleError("cron", f"`cron` may be at most {_MAX_LENGTH:,} characters long")
    line = text.strip().upper()
    if advice := foreign.advise(text):
        raise ScheduleError("cron", f"`cron` takes the five fields of a crontab, but {advice}")
    if line.startswith("@") and line not in _NICKNAMES:
        raise ScheduleError("cron", f"`cron` has no nickname {text.strip()!r}; use {', '.join(_NICKNAMES).lower()}")
    fields = _NICKNAMES.get(line, line).split()
    if len(fields) != 5:
        count = f"{len(fields)}{_why_too_many(fields) if len(fields) > 5 else ''}"
        raise ScheduleError("cron", f"`cron` takes five fields (minute, hour, day, month, weekday), not {count}")
    day, weekday = fields[2], fields[4]
    if _is_either(day, weekday) and ALWAYS & {_days(day), _weekdays(weekday)}:
        fields[2] = fields[4] = "*"  # cronsim would explain "1-31 or Monday" as Monday
    return fields


def _why_too_many(fields: list[str]) -> str:
    if "=" in fields[0]:
        return "; a zone goes in `timezone`"
    if any(field.endswith(",") for field in fields):
        return "; put no space after a comma"
    return "" if all(map(_TERM.fullmatch, fields[5].split(","))) else "; the command goes in `run`"


def _is_either(day: str, weekday: str) -> bool:
    """Whether a date need match only one of the two fields."""
    return not day.startswith("*") and not weekday.startswith("*")


def _items(field: Field, text: str) -> set[int | tuple[int, int]]:
    items: set[int | tuple[int, int]] = set()
    for term in text.split(","):
        try:
            if not (match := _TERM.fullmatch(term)):
                raise CronSimError
            # To Debian a backward range, such as 22-2, is valid and empty.
            if not (match["low"] and field.int(match["low"]) > field.int(match["high"])):
                items |= field.parse(term)
        except CronSimError:
            hint = next((hint for sign, hint in _HINTS.items() if re.fullmatch(sign, term)), _TAKES[field])
            raise ScheduleError("cron", f"`cron` has a bad {FIELD_NAMES[field]}: {term!r}; {hint}") from None
    return items


@lru_cache(maxsize=1024)
def _numbers(field: Field, text: str) -> tuple[int, ...]:
    numbers = (item for item in _items(field, text) if isinstance(item, int))
    return tuple(sorted(LAST if number == CronSim.LAST else number for number in numbers))


@lru_cache(maxsize=2048)
def _times(minute: str, hour: str) -> Times:
    minutes, hours = _numbers(Field.MINUTE, minute), _numbers(Field.HOUR, hour)
    return times_of(h * HOUR_SECONDS + m * MINUTE_SECONDS for h in hours for m in minutes)


def _days(text: str) -> OnDays:
    return OnDays(_numbers(Field.DAY, text))


def _months(text: str) -> InMonths:
    return InMonths(_numbers(Field.MONTH, text))


@lru_cache(maxsize=256)
def _weekdays(text: str) -> OnWeekdays:
    pairs = ((item, 0) if isinstance(item, int) else item for item in _items(Field.DOW, text))
    return OnWeekdays(tuple(sorted({(day or 7, LAST if nth == CronSim.LAST else nth) for day, nth in pairs})))
