"""Business calendars: which days are open."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b

from oncue.server.schedules.rules import LAST, OnWeekdays
from oncue.taskfile.wall_time.errors import ScheduleError
from oncue.taskfile.wall_time.units import Month, day_number, month_of, positions
from oncue.taskfile.wall_time.values import read_date
from oncue.v1.schedule_pb2 import Calendar, Weekdays


def read_weekdays(weekdays: Weekdays, key: str) -> OnWeekdays:
    items = {(item.day, item.nth) for item in weekdays.items}
    for day, nth in items:
        if not 1 <= day <= 7:
            raise ScheduleError(key, f"`{key}` takes days from 1 (Monday) to 7 (Sunday), not {day}")
        if not LAST <= nth <= 4:
            raise ScheduleError(key, f"`{key}` takes the first to the fourth of a weekday, or the last, not {nth}")
    return OnWeekdays(tuple(sorted(items)))


class OpenDays:
    def __init__(self, calendar: Calendar) -> None:
        self._sources = _sources(calendar)
        has_weekend = calendar.HasField("weekend")
        self._weekend = read_weekdays(calendar.weekend, "weekend") if has_weekend else OnWeekdays(((6, 0), (7, 0)))
        self._closed = _by_month(read_date(day, "closed") for day in calendar.closed)
        self._open = _by_month(read_date(day, "open") for day in calendar.open)
        content = (self._sources, self._weekend, sorted(self._closed.items()), sorted(self._open.items()))
        self._digest = blake2b(repr(content).encode(), digest_size=16).hexdigest()

    def __repr__(self) -> str:
        return f"OpenDays({self._digest})"

    def knows(self, month: Month) -> bool:
        """Whether there is holiday data for it."""
        return all(_holidays(source, month.year) is not None for source in self._sources)

    def mask(self, month: Month) -> int:
        """Without holiday data, only the days listed as open count: a guess could run a job on a holiday."""
        closed = self._weekend.mask(month) | self._closed.get(month.serial, 0)
        for source in self._sources:
            holidays = _holidays(source, month.year)
            closed |= month.every_day if holidays is None else holidays.get(month.serial, 0)
        return month.every_day & ~closed | self._open.get(month.serial, 0)


@dataclass(frozen=True, slots=True)
class OnWorkdays:
    calendar: OpenDays
    items: tuple[int, ...]

    def mask(self, month: Month) -> int:
        days = positions(self.calendar.mask(month))
        return sum({1 << days[-1 if nth == LAST else nth - 1] for nth in self.items if abs(nth) <= len(days)})


def check_calendar(calendar: Calendar) -> None:
    """Raises ScheduleError if it has no meaning."""
    _compile(calendar.SerializeToString())


def usual_weekend(country: str) -> list[int]:
    """Its weekdays, from 1 (Monday) to 7."""
    import holidays

    return sorted(day + 1 for day in holidays.country_holidays(country).weekend)


def find_calendar(name: str, calendars: Mapping[str, Calendar]) -> OpenDays | None:
    if not name:
        return None
    if name not in calendars:
        raise ScheduleError("calendar", f"unknown calendar {name!r}; define it under `calendars`")
    try:
        return _compile(calendars[name].SerializeToString())
    except ScheduleError as error:
        raise ScheduleError("calendar", f"calendar {name!r} cannot be used: {error.message}") from None


@lru_cache(maxsize=1024)
def _compile(calendar: bytes) -> OpenDays:
    return OpenDays(Calendar.FromString(calendar))


def _by_month(days: Iterable[int]) -> dict[int, int]:
    masks: dict[int, int] = defaultdict(int)
    for day in days:
        month = month_of(day)
        masks[month.serial] |= 1 << day - month.first_day
    return dict(masks)


@dataclass(frozen=True, slots=True)
class _Source:
    code: str
    region: str | None = None
    is_market: bool = False


def _sources(calendar: Calendar) -> list[_Source]:
    if calendar.region and not calendar.country:
        raise ScheduleError("region", "`region` needs a `country`")
    if not calendar.country and not calendar.market:
        return []
    from holidays import registry

    sources = []
    if calendar.country:
        country = calendar.country.upper()
        # Each entry is a class name, then its codes.
        if not any(country in entry[1:] for entry in registry.COUNTRIES.values()):
            raise ScheduleError("country", f"no holidays are known for country {country!r}; use a code such as DE")
        sources.append(_Source(country, _region(country, calendar.region) if calendar.region else None))
    if calendar.market:
        market = calendar.market.upper()
        if not any(market in entry[1:] for entry in registry.FINANCIAL.values()):
            raise ScheduleError("market", f"no holidays are known for market {market!r}; use a code such as NYSE")
        sources.append(_Source(market, is_market=True))
    return sources


def _region(country: str, region: str) -> str:
    import holidays

    data = holidays.country_holidays(country)
    codes = {code: code for code in data.subdivisions} | dict(data.subdivisions_aliases)
    for name, code in codes.items():
        if name.casefold() == region.casefold():
            return code
    known = ", ".join(data.subdivisions) or "none"
    raise ScheduleError("region", f"unknown region {region!r}; {country} has {known}")


@lru_cache(maxsize=4096)
def _holidays(source: _Source, year: int) -> dict[int, int] | None:
    """A mask for each month, or None if the library has no data for the year, or only part of it."""
    import holidays

    load = holidays.financial_holidays if source.is_market else holidays.country_holidays
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # how it says that some holidays are missing
        try:
            data = load(source.code, subdiv=source.region, years=year)
        except UserWarning:
            return None
    return _by_month(map(day_number, data)) if data.start_year <= year <= data.end_year else None
