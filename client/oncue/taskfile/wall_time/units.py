"""Inside this package a moment is whole seconds, a day is days and a month is months, all counted from 1970.

A *wall* time is what a zone's clocks show, counted as if it were UTC.
"""

from calendar import monthrange
from datetime import date
from functools import lru_cache
from typing import NamedTuple

MICROS = 1_000_000
MINUTE_SECONDS = 60
HOUR_SECONDS = 3600
DAY_SECONDS = 86_400

_EPOCH = date(1970, 1, 1).toordinal()


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH


def date_of(day: int) -> date:
    return date.fromordinal(day + _EPOCH)


def weekday_of(day: int) -> int:
    """1 is Monday, 7 Sunday."""
    return (day + 3) % 7 + 1


def week_of(day: int) -> int:
    """The number of the week, Monday first, that holds the day."""
    return (day + 3) // 7


# Repeating schedules stay a year inside the range of `date`, so that looking at neighbouring days is always safe.
FIRST_MOMENT = day_number(date(3, 1, 1)) * DAY_SECONDS
LAST_MOMENT = day_number(date(9998, 1, 1)) * DAY_SECONDS - 1


class Month(NamedTuple):
    """A set of its days is a *mask*: an integer whose lowest bit is the 1st."""

    serial: int
    year: int
    number: int
    first_day: int
    length: int

    @property
    def every_day(self) -> int:
        return (1 << self.length) - 1


@lru_cache(maxsize=2048)
def month_at(serial: int) -> Month:
    year, number = 1970 + serial // 12, serial % 12 + 1
    return Month(serial, year, number, day_number(date(year, number, 1)), monthrange(year, number)[1])


@lru_cache(maxsize=2048)
def month_of(day: int) -> Month:
    when = date_of(day)
    return month_at((when.year - 1970) * 12 + when.month - 1)


def positions(mask: int) -> list[int]:
    """The bits that are set, lowest first."""
    return [position for position in range(mask.bit_length()) if mask >> position & 1]


def lowest(mask: int) -> int:
    return (mask & -mask).bit_length() - 1
