"""The cron lines with six or seven fields: Quartz, Spring and AWS EventBridge. Also AWS's rate() and Go's @every."""

import re
from functools import partial

from oncue.server.schedules.foreign.pattern import Keys, Pattern, advice, bounded
from oncue.server.schedules.rules import LAST
from oncue.taskfile.values import format_interval, parse_interval
from oncue.taskfile.values.cron import DAY, HOUR, MINUTE, MONTH, SECOND, WEEKDAY, CronField

_FIELD = re.compile(r"(?:[0-9*?,/#LW-]|[A-Z]{3}(?![A-KM-Z]))++")
_WEEKDAY_FROM_SUNDAY = CronField("weekday", 1, 7, WEEKDAY.names)


def advise(text: str) -> str:
    line = text.upper()
    if match := re.fullmatch(r"RATE ?\((.*)\)", line):
        return f"this is an AWS rate expression; {advice(partial(_every, match[1]))}"
    if match := re.fullmatch(r"@EVERY (.*)", line):
        return f"this is the syntax of Go's cron library; {advice(partial(_every, match[1]))}"
    wrapped = re.fullmatch(r"CRON ?\((.*)\)", line)
    fields = (wrapped[1] if wrapped else line).split()
    if len(fields) not in (6, 7) or not all(_FIELD.fullmatch(each) and each[-1] != "," for each in fields):
        return ""
    if len(fields) == 6 and (wrapped or "?" in (fields[2], fields[4]) or re.match("[0-9]{4}", fields[5])):
        aws = advice(lambda: _schedule(["0", *fields], _WEEKDAY_FROM_SUNDAY) | {"timezone": "UTC"})
        return f"this is an AWS cron line, which ends in a year and is in UTC unless its schedule names a zone; {aws}"
    quartz, spring = (advice(partial(_schedule, fields, each)) for each in (_WEEKDAY_FROM_SUNDAY, WEEKDAY))
    if len(fields) == 7:
        return f"this is a Quartz cron line, which begins with seconds and ends in a year; {quartz}"
    if "?" not in fields:  # Quartz insists on one
        return f"this is a Spring cron line, which begins with seconds; {spring}"
    if quartz == spring:
        return f"this is a Quartz or Spring cron line, which begins with seconds; {quartz}"
    return f"this line begins with seconds. From Quartz, where 1 is Sunday, {quartz}. From Spring, {spring}"


def _every(length: str) -> Keys:
    # Their days are 24 hours long.
    hours = re.sub(r"^([0-9]{1,9}) ?DAYS?$", lambda match: f"{int(match[1]) * 24}h", length)
    return {"every": format_interval(parse_interval(hours.lower()))}


def _schedule(fields: list[str], weekday_field: CronField) -> Keys:
    second, minute, hour, day, month, weekday, *year = ("*" if each == "?" else each for each in fields)
    if "W" in day:
        raise ValueError("W is a working day; for that, use a `calendar` with `if_closed` or `workdays`")
    if "L-" in day:
        raise ValueError("`days` counts only from the start of the month, or takes `last`")
    pattern = Pattern(SECOND.expand(second), MINUTE.expand(minute), HOUR.expand(hour), months=MONTH.expand(month))
    pattern.days = sorted({number for term in day.split(",") for number in _days(term)})
    pattern.weekdays = sorted({pair for term in weekday.split(",") for pair in _weekdays(term, weekday_field)})
    return bounded(pattern.schedule(), "".join(year))


def _days(term: str) -> list[int]:
    return [LAST] if term == "L" else DAY.expand(term)


def _weekdays(term: str, field: CronField) -> list[tuple[int, int]]:
    days, nth = "7" if term == "L" else term, 0
    if match := re.fullmatch(r"(\w+)(?:L|#([1-5]))", term):
        days, nth = match[1], int(match[2] or LAST)
    if field is WEEKDAY:
        days = days.replace("*/", "1/")  # Spring's steps count from Monday
    return [(number - field.lowest, nth) for number in field.expand(days)]
