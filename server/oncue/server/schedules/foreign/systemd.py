"""The calendar events of systemd timers, as in OnCalendar=Mon..Fri *-*-* 09:00."""

import re
from functools import partial

from oncue.server.schedules.foreign.pattern import Keys, Pattern, advice, bounded
from oncue.server.schedules.rules import LAST
from oncue.taskfile.values.cron import DAY, HOUR, MINUTE, MONTH, SECOND, WEEKDAY

_SHORTHANDS = {
    "minutely": "*:*:00",
    "hourly": "*:00:00",
    "daily": "00:00",
    "weekly": "mon 00:00",
    "monthly": "*-*-01",
    "quarterly": "*-01,04,07,10-01",
    "semiannually": "*-01,07-01",
    "yearly": "*-01-01",
    "annually": "*-01-01",
}
_VALUES = r"[0-9*][0-9*,./]*+"
_EVENT = re.compile(
    r"(?:(?P<weekdays>(?:mon|tue|wed|thu|fri|sat|sun)[a-z,.-]*+) )?"
    rf"(?:(?:(?P<year>{_VALUES})-)?(?P<month>{_VALUES})(?P<separator>[-~])(?P<day>{_VALUES}) )?"
    rf"(?:(?P<hour>{_VALUES}):(?P<minute>{_VALUES})(?::(?P<second>{_VALUES}))? )?"
    r"(?:(?P<zone>utc|[a-z_]+/[a-z_/+0-9-]+) )?",
    re.IGNORECASE,
)


def advise(text: str) -> str:
    word, _, rest = re.sub(r"(?i)^OnCalendar ?= ?", "", text).partition(" ")
    event = _EVENT.fullmatch(f"{_SHORTHANDS.get(word.lower(), word)} {rest}".rstrip() + " ")
    if not event or not (event["weekdays"] or event["day"] or event["hour"]):
        return ""
    return f"this is a systemd calendar event; {advice(partial(_schedule, event))}"


def _schedule(event: re.Match[str]) -> Keys:
    def part(name: str, default: str) -> str:
        return (event[name] or default).replace("..", "-")

    pattern = Pattern(
        SECOND.expand(part("second", "0")),
        MINUTE.expand(part("minute", "0")),
        HOUR.expand(part("hour", "0")),
        months=MONTH.expand(part("month", "*")),
        weekdays=[(day, 0) for day in WEEKDAY.expand(part("weekdays", "*").rstrip(","))],
    )
    if event["separator"] != "~":
        pattern.days = DAY.expand(part("day", "*"))
    elif event["day"].lstrip("0") == "1":
        pattern.days = [LAST]
    elif event["day"].lstrip("0") == "7/1" and event["weekdays"]:  # the month's last seven days
        pattern.weekdays = [(day, LAST) for day, _ in pattern.weekdays]
    else:
        raise ValueError("`days` counts only from the start of the month, or takes `last`")
    return bounded(pattern.schedule(), part("year", "*")) | ({"timezone": event["zone"]} if event["zone"] else {})
