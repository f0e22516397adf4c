"""A choice of times by calendar fields, which most foreign syntaxes come down to, and how a task file writes it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

from oncue.server.schedules.rules import LAST
from oncue.taskfile.values.cron import DAY, HOUR, MINUTE, MONTH, SECOND, WEEKDAY

Keys = dict[str, str]  # the keys of a schedule, each with its value as YAML
MAX_TIMES = 24  # a longer `at` would not fit an error message
_NTH = {1: "first", 2: "second", 3: "third", 4: "fourth", LAST: "last"}


def advice(translate: Callable[[], Keys]) -> str:
    """`translate` raises ValueError with the reason if there is no such schedule."""
    try:
        keys = translate()
    except ValueError as error:
        return f"no schedule gives the same times, because {error}"
    return f"write `schedule: {{{', '.join(f'{key}: {value}' for key, value in keys.items())}}}`"


@dataclass(slots=True)
class Pattern:
    """A time must match every field. An empty list of days, months or weekdays matches all."""

    seconds: list[int]
    minutes: list[int]
    hours: list[int]
    days: list[int] = field(default_factory=list)  # 1 to 31, or LAST
    months: list[int] = field(default_factory=list)
    weekdays: list[tuple[int, int]] = field(default_factory=list)  # 0 is Sunday; then which in the month, 0 for each

    def schedule(self) -> Keys:
        # Cron has no seconds, and takes a day and a weekday to mean either.
        if self.seconds == [0] and not self.filters().keys() >= {"days", "weekdays"}:
            return {"cron": f'"{self._cron()}"'}
        return (self._interval() or {"at": self.times()}) | self.filters()

    def times(self) -> str:
        if len(self.hours) * len(self.minutes) * len(self.seconds) > MAX_TIMES:
            raise ValueError("its times of day are many and uneven; list them under `at`")
        times = (f"{h:02}:{m:02}" + (f":{s:02}" if s else "") for h, m, s in self._each_time())
        return _listed([f'"{time}"' for time in times])

    def filters(self) -> Keys:
        keys = {}
        if self.days and len(set(self.days) - {LAST}) < DAY.size:
            keys["days"] = _listed(["last" if day == LAST else str(day) for day in self.days])
        if self.weekdays and sum(not nth for _, nth in self.weekdays) < WEEKDAY.size:
            if any(nth and nth not in _NTH for _, nth in self.weekdays):
                raise ValueError("`weekdays` takes only the first to the fourth of a weekday, or the last")
            words = [f"{_NTH.get(nth, '')} {WEEKDAY.names[day]}".lstrip() for day, nth in self.weekdays]
            keys["weekdays"] = _listed(words)
        if 0 < len(self.months) < MONTH.size:
            keys["months"] = _listed([MONTH.names[month - 1] for month in self.months])
        return keys

    def _each_time(self) -> "product[tuple[int, int, int]]":
        return product(self.hours, self.minutes, self.seconds)

    def _cron(self) -> str:
        plain_days, plain_weekdays = set(self.days) - {LAST}, {day for day, nth in self.weekdays if not nth}
        days = [DAY.write(plain_days), "L" * (LAST in self.days)]
        weekdays = [WEEKDAY.write(plain_weekdays)]
        weekdays += [f"{day}L" if nth == LAST else f"{WEEKDAY.names[day]}#{nth}" for day, nth in self.weekdays if nth]
        day, weekday = (",".join(filter(None, terms)) or "*" for terms in (days, weekdays))
        return (
            f"{MINUTE.write(self.minutes)} {HOUR.write(self.hours)} {day} {MONTH.write(self.months) or '*'} {weekday}"
        )

    def _interval(self) -> Keys:
        """For times that are evenly spaced through the day, or through a window of it."""
        times = [(hour * MINUTE.size + minute) * SECOND.size + second for hour, minute, second in self._each_time()]
        if len(times) <= MAX_TIMES or times != list(range(times[0], times[-1] + 1, step := times[1] - times[0])):
            return {}
        keys = {"every": f"{step}s" if step % 60 else f"{step // 60}m"}
        if times[0] or times[-1] + step != 86_400:
            ends = (f"{time // 3600:02}:{time // 60 % 60:02}:{time % 60:02}" for time in (times[0], times[-1]))
            keys["between"] = "-".join(ends)
        return keys


def year_bounds(text: str) -> Keys:
    """A field of years as `start` and `expire`."""
    if text in ("*", "?", ""):
        return {}
    first, _, last = text.partition("-")
    if not all(year.isdecimal() and len(year) == 4 for year in (first, last or first)):
        raise ValueError("`start` and `expire` give only one range of years")
    return {"start": f"{first}-01-01", "expire": f"{last or first}-12-31"}


def bounded(keys: Keys, years: str) -> Keys:
    bounds = year_bounds(years)
    # With a `start`, an interval would count elapsed time and drift at each clock change.
    return keys | bounds | ({"restart": "daily"} if bounds and "every" in keys else {})


def _listed(words: list[str]) -> str:
    return f"[{', '.join(words)}]"
