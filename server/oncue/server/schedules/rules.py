"""Rules that choose days. Each gives the mask of its days in a month.

Their `repr` is part of a timetable's identity, so renaming one resets the state of the triggers that use it.
"""

from dataclasses import dataclass
from typing import Protocol

from oncue.taskfile.wall_time.units import Month, week_of, weekday_of

LAST = -1
_EVERY_SEVENTH = sum(1 << position for position in range(0, 31, 7))


class Rule(Protocol):
    def mask(self, month: Month) -> int: ...


@dataclass(frozen=True, slots=True)
class OnWeekdays:
    items: tuple[tuple[int, int], ...]  # the weekday, and which one of the month: 0 for each

    def mask(self, month: Month) -> int:
        mask = 0
        for weekday, nth in self.items:
            first = (weekday - weekday_of(month.first_day)) % 7
            if nth == 0:
                mask |= _EVERY_SEVENTH << first
            else:
                mask |= 1 << first + 7 * ((month.length - 1 - first) // 7 if nth == LAST else nth - 1)
        return mask & month.every_day


@dataclass(frozen=True, slots=True)
class OnDays:
    items: tuple[int, ...]

    def mask(self, month: Month) -> int:
        return sum({1 << (month.length if day == LAST else day) - 1 for day in self.items}) & month.every_day


@dataclass(frozen=True, slots=True)
class InMonths:
    items: tuple[int, ...]

    def mask(self, month: Month) -> int:
        return month.every_day if month.number in self.items else 0


@dataclass(frozen=True, slots=True)
class Either:
    one: Rule
    other: Rule

    def mask(self, month: Month) -> int:
        return self.one.mask(month) | self.other.mask(month)


@dataclass(frozen=True, slots=True)
class EveryNthDay:
    step: int
    phase: int

    def mask(self, month: Month) -> int:
        first = (self.phase - month.first_day) % self.step
        return sum(1 << position for position in range(first, month.length, self.step))


@dataclass(frozen=True, slots=True)
class EveryNthWeek:
    step: int
    phase: int

    def mask(self, month: Month) -> int:
        first = (self.phase - week_of(month.first_day)) % self.step
        weeks = sum(0b1111111 << 7 * week for week in range(first, 6, self.step))
        return weeks >> weekday_of(month.first_day) - 1 & month.every_day


@dataclass(frozen=True, slots=True)
class EveryNthMonth:
    step: int
    phase: int

    def mask(self, month: Month) -> int:
        return month.every_day if month.serial % self.step == self.phase else 0


# Rules that leave no day out. They are dropped, so that two spellings of one schedule have one identity.
ALWAYS: frozenset[Rule] = frozenset(
    {
        OnWeekdays(tuple((weekday, 0) for weekday in range(1, 8))),
        OnDays(tuple(range(1, 32))),
        InMonths(tuple(range(1, 13))),
        EveryNthDay(1, 0),
        EveryNthWeek(1, 0),
        EveryNthMonth(1, 0),
    }
)
