"""The days on which a schedule fires: those that all its rules choose, kept or moved by its calendar."""

from collections.abc import Iterable
from functools import lru_cache

from oncue.server.schedules.calendars import OpenDays
from oncue.server.schedules.rules import ALWAYS, Either, InMonths, OnDays, OnWeekdays, Rule
from oncue.taskfile.wall_time.units import DAY_SECONDS, LAST_MOMENT, Month, lowest, month_at, month_of, positions

_CYCLE_MONTHS = 400 * 12  # after which the Gregorian calendar repeats itself
_SHAPES_MONTHS = 28 * 12  # in which each month has begun on each weekday, in common and in leap years
_MAX_MOVE_MONTHS = 12
_NONE_VALID_FOR_DAYS = 50 * 366  # for how long a search that found nothing is not repeated
_LAST_MONTH = month_of(LAST_MOMENT // DAY_SECONDS).serial


class Days:
    __slots__ = ("_answer", "_calendar", "_move", "_possible", "_rules", "identity", "unrestricted")

    def __init__(self, rules: frozenset[Rule], calendar: OpenDays | None, move: int) -> None:
        self._rules, self._calendar, self._move = rules, calendar, move
        self.unrestricted = not rules and calendar is None
        self.identity = repr((sorted(map(repr, rules)), calendar, move))
        plain = [rule for rule in rules if isinstance(rule, OnWeekdays | OnDays | InMonths | Either)]
        self._possible = any(_common(plain, month_at(serial)) for serial in range(_SHAPES_MONTHS))
        self._answer: tuple[int, int | None] = (1, 0)

    def __contains__(self, day: int) -> bool:
        month = month_of(day)
        return bool(_mask(self, month.serial) >> day - month.first_day & 1)

    def first(self, day: int) -> int | None:
        """The first firing day that is not before `day`, looking 400 years ahead."""
        if self.unrestricted:
            return day
        if not self._possible:
            return None
        month = month_of(day)
        if rest := _mask(self, month.serial) >> day - month.first_day:
            return day + lowest(rest)
        asked, found = self._answer
        if not (asked <= day and day <= (asked + _NONE_VALID_FOR_DAYS if found is None else found)):
            found = self._search(month.serial + 1)
            self._answer = day, found
        return found

    def _search(self, start: int) -> int | None:
        for serial in range(start, min(start + _CYCLE_MONTHS, _LAST_MONTH + 1)):
            if mask := _mask(self, serial):
                return month_at(serial).first_day + lowest(mask)
        return None

    def compute_mask(self, month: Month) -> int:
        chosen = _common(self._rules, month)
        if self._calendar is None or not (chosen or self._move):
            return chosen
        open_days = self._calendar.mask(month)
        if not self._move or not open_days or not self._calendar.knows(month):
            return chosen & open_days
        mask = 0
        for position in positions(chosen):
            mask |= self._landing(position, open_days)
        if self._receives(month, self._calendar):
            mask |= self._landing(0 if self._move > 0 else month.length - 1, open_days)
        return mask

    def _landing(self, position: int, open_days: int) -> int:
        """The bit of the open day on which a day's firings land, or 0 if that is in another month."""
        if self._move > 0:
            later = open_days >> position << position
            return later & -later
        return 1 << (open_days & (2 << position) - 1).bit_length() >> 1

    def _receives(self, month: Month, calendar: OpenDays) -> bool:
        """Whether firings of other months move into this one."""
        for distance in range(1, _MAX_MOVE_MONTHS + 1):
            other = month_at(month.serial - self._move * distance)
            if not calendar.knows(other):
                break
            open_days = calendar.mask(other)
            if any(not self._landing(position, open_days) for position in positions(_common(self._rules, other))):
                return True
            if open_days:
                break
        return False


def _common(rules: Iterable[Rule], month: Month) -> int:
    mask = month.every_day
    for rule in rules:
        mask &= rule.mask(month)
    return mask


@lru_cache(maxsize=8192)
def _mask(days: Days, serial: int) -> int:
    return days.compute_mask(month_at(serial))


_shared = lru_cache(maxsize=4096)(Days)


def days_of(rules: Iterable[Rule], calendar: OpenDays | None, move: int = 0) -> Days:
    """`move` is where a closed day's firings go: 1 to the next open day, -1 to the previous one, 0 nowhere."""
    return _shared(frozenset(rules) - ALWAYS, calendar, move)
