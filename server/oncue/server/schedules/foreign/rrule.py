"""The recurrence rules of iCalendar (RFC 5545), as in FREQ=WEEKLY;BYDAY=MO."""

import re
from functools import partial

from oncue.server.schedules.foreign.pattern import Keys, Pattern, advice
from oncue.server.schedules.rules import LAST
from oncue.taskfile.values import format_datetime, parse_datetime, parse_int
from oncue.taskfile.values.cron import DAY, HOUR, MINUTE, MONTH, SECOND, WEEKDAY
from oncue.v1.values_pb2 import TimeOfDay

_UNITS = {"SECONDLY": "s", "MINUTELY": "m", "HOURLY": "h", "DAILY": "d", "WEEKLY": "w", "MONTHLY": "mo", "YEARLY": "y"}
_TIME_PARTS = ("BYSECOND", "BYMINUTE", "BYHOUR")
_PARTS = {"FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", "BYMONTHDAY", "BYMONTH", "BYSETPOS", *_TIME_PARTS}
_WEEKDAYS = [name[:2].upper() for name in WEEKDAY.names]
_START = re.compile(r"DTSTART(?:;VALUE=[A-Z-]+)?(?:;TZID=(?P<zone>[\w/+-]+))?[:=](?P<start>[0-9TZ]+)", re.IGNORECASE)


def advise(text: str) -> str:
    if "FREQ=" not in text.upper():
        return ""
    start = _START.search(text)
    parts = dict(re.findall(r"([A-Z]+)=([^;\s\\]+)", _START.sub("", text).upper()))
    found = advice(partial(_schedule, parts, start))
    hint = "" if start or not found.startswith("write") else ", with its DTSTART as `start` if it has one"
    return f"this is an iCalendar RRULE; {found}{hint}"


def _schedule(parts: dict[str, str], start: re.Match[str] | None) -> Keys:
    if unknown := sorted(parts.keys() - _PARTS):
        raise ValueError(f"no key matches {unknown[0]}")
    if parts.get("FREQ") not in _UNITS:
        raise ValueError("its FREQ is not valid")
    unit, count = _UNITS[parts["FREQ"]], parse_int(parts.get("INTERVAL", "1"), 1)
    begins = parse_datetime(start["start"]) if start else None
    pattern = _pattern(parts, begins.time if begins else TimeOfDay())
    if unit in ("s", "m", "h"):
        keys = _clock_keys(parts, pattern, unit, count)
    else:
        keys = _calendar_keys(parts, pattern, unit, count)
    if start and begins:
        keys["start"] = format_datetime(begins)
        if zone := start["zone"] or ("UTC" if begins.HasField("utc_offset") else ""):
            keys["timezone"] = zone
    if "UNTIL" in parts:
        keys["expire"] = format_datetime(parse_datetime(parts["UNTIL"]))
    if "COUNT" in parts:
        keys["max_runs"] = str(parse_int(parts["COUNT"], 1))
    return keys


def _pattern(parts: dict[str, str], start: TimeOfDay) -> Pattern:
    pattern = Pattern(
        SECOND.expand(parts.get("BYSECOND", str(start.second))),
        MINUTE.expand(parts.get("BYMINUTE", str(start.minute))),
        HOUR.expand(parts.get("BYHOUR", str(start.hour))),
        months=MONTH.expand(parts["BYMONTH"]) if "BYMONTH" in parts else [],
    )
    for day in filter(None, parts.get("BYMONTHDAY", "").split(",")):
        if day.startswith("-") and day != "-1":
            raise ValueError("`days` counts only from the start of the month, or takes `last`")
        pattern.days.append(LAST if day == "-1" else DAY.number(day))
    for weekday in filter(None, parts.get("BYDAY", "").split(",")):
        if weekday[-2:] not in _WEEKDAYS:
            raise ValueError(f"{weekday!r} is not a weekday")
        pattern.weekdays.append((_WEEKDAYS.index(weekday[-2:]), parse_int(weekday[:-2] or "0")))
    if "BYSETPOS" in parts:
        is_one_weekday = len(pattern.weekdays) == 1 and not pattern.weekdays[0][1] and not pattern.days
        is_one_time = len(pattern.hours) == len(pattern.minutes) == len(pattern.seconds) == 1
        if parts["FREQ"] != "MONTHLY" or not is_one_weekday or not is_one_time:
            raise ValueError("no key matches BYSETPOS; for the first or last working day, use `workdays`")
        pattern.weekdays = [(pattern.weekdays[0][0], parse_int(nth)) for nth in parts["BYSETPOS"].split(",")]
    return pattern


def _clock_keys(parts: dict[str, str], pattern: Pattern, unit: str, count: int) -> Keys:
    if not parts.keys() & _TIME_PARTS:
        return {"every": f"{count}{unit}"} | pattern.filters()
    if count > 1:
        raise ValueError("an interval cannot be combined with a list of times; use `every` with `between`, or `at`")
    if "BYHOUR" not in parts:
        pattern.hours = HOUR.expand("*")
    if "BYMINUTE" not in parts and unit != "h":
        pattern.minutes = MINUTE.expand("*")
    if "BYSECOND" not in parts and unit == "s":
        pattern.seconds = SECOND.expand("*")
    keys = pattern.schedule()
    return keys | ({"restart": "daily"} if "every" in keys else {})


def _calendar_keys(parts: dict[str, str], pattern: Pattern, unit: str, count: int) -> Keys:
    filters = pattern.filters()
    if unit == "w" and count > 1 and parts.get("WKST", "MO") != "MO":
        raise ValueError("weeks begin on Monday here")
    if unit == "y" and (pattern.months or pattern.days or pattern.weekdays):
        if count > 1:
            raise ValueError("`every` counts years from the month of `start`; put the first date there")
        if not pattern.months and any(nth for _, nth in pattern.weekdays):
            raise ValueError("`weekdays` counts within a month, not a year")
        unit = "mo"
    # Left out, a list of all weekdays would fall back to the day of `start`.
    if pattern.weekdays and "weekdays" not in filters:
        filters["weekdays"] = "[mon-sun]"
    return {"every": f"{count}{unit}"} | ({"at": pattern.times()} if parts.keys() & _TIME_PARTS else {}) | filters
