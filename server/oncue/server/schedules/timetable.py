"""A compiled schedule, as the rest of the server sees it. Times here are microseconds."""

from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from typing import Literal

from oncue.server.schedules.instants import Instants
from oncue.taskfile.wall_time.units import DAY_SECONDS, MICROS

Missed = Literal["skip", "latest", "all", "overdue"]
JUST_PASSED = 5 * 60 * MICROS  # a start time that was typed no longer ago than this still means now
_Answer = tuple[int, int, int | None]  # a cached lookup: for any time in [since, until), the next firing
_NO_ANSWER: _Answer = (0, 0, None)
_NONE_VALID_FOR = 366 * DAY_SECONDS * MICROS  # a search has a horizon, so a cached "no more firings" must expire


@dataclass(slots=True, eq=False)
class Timetable:
    """Shared between equal schedules, so never change one.

    With a `pause`, firings depend on when runs end: use `earliest` and `after_run`. `next_after` then forecasts as
    if runs took no time, and there is nothing for `count_between` and `last_between` to find.
    """

    _instants: Instants  # with a pause, every second in which a run may be made
    _start: int  # the first and last of `_instants` that count
    _end: int
    _delay: int  # seconds added to each
    timezone: str
    missed: Missed
    max_runs: int | None
    once: bool
    pause: int | None
    # Two lookups are cached, because each task that shares a timetable asks for the due firing and then the next.
    _newer: _Answer = field(default=_NO_ANSWER, init=False)
    _older: _Answer = field(default=_NO_ANSWER, init=False)
    _identity: str = field(default="", init=False)

    @property
    def identity(self) -> str:
        """Changes only when the instants do, and is the same in every process."""
        if not self._identity:
            text = f"{self._instants.identity()} {self._start} {self._end} {self._delay} {self.pause}"
            self._identity = blake2b(text.encode(), digest_size=12).hexdigest()
        return self._identity

    def next_after(self, after: int) -> int | None:
        """The first firing strictly after that time, or None if there is no more."""
        if self.pause is not None:
            return self.earliest(after + (max(self.pause, MICROS) if after >= self._start * MICROS else 0))
        for since, until, found in (self._newer, self._older):
            if since <= after < until:
                return found
        found = self._first(after // MICROS + 1 - self._delay)
        self._older, self._newer = self._newer, (after, after + _NONE_VALID_FOR if found is None else found, found)
        return found

    def upcoming(self, after: int, count: int, made: int = 0) -> list[int]:
        """The next `count` firings, or as many as `max_runs` leaves once that many runs are `made`."""
        if self.max_runs is not None:
            count = min(count, self.max_runs - made)
        found: list[int] = []
        while len(found) < count and (at := self.next_after(after)) is not None:
            found.append(after := at)
        return found

    def count_between(self, after: int, until: int) -> int:
        """How many firings there are with after < x <= until."""
        few = self._at_most_one(after, until)
        return _count(self, *self._range(after, until)) if few is None else len(few)

    def last_between(self, after: int, until: int, count: int) -> list[int]:
        """The newest `count` firings with after < x <= until, oldest first."""
        if count <= 0:
            return []
        few = self._at_most_one(after, until)
        return list(_newest(self, *self._range(after, until), count)) if few is None else few

    def earliest(self, time: int) -> int | None:
        """The first moment from then on that `start`, `expire`, the window and the filters allow, to the second."""
        found = self._first(time // MICROS)
        return None if found is None else max(found, time)

    def after_run(self, ended: int) -> int | None:
        """When to fire after a run that ended then."""
        return self.earliest(ended + (self.pause or 0))

    def _first(self, start: int) -> int | None:
        if start > self._end:
            return None
        found = self._instants.first(max(start, self._start))
        return None if found is None or found > self._end else (found + self._delay) * MICROS

    def _at_most_one(self, after: int, until: int) -> list[int] | None:
        """The firings in the range, unless there are several."""
        first = self.next_after(after) if self.pause is None else None
        if first is None or first > until:
            return []
        second = self.next_after(first)
        return [first] if second is None or second > until else None

    def _range(self, after: int, until: int) -> tuple[int, int]:
        start, last = after // MICROS + 1 - self._delay, until // MICROS - self._delay
        return max(start, self._start), min(last, self._end) + 1


# After an outage, all the tasks that share a timetable ask about the same range.
@lru_cache(maxsize=256)
def _count(timetable: Timetable, start: int, end: int) -> int:
    return timetable._instants.count(start, end)


@lru_cache(maxsize=16)
def _newest(timetable: Timetable, start: int, end: int, count: int) -> tuple[int, ...]:
    # Look back in growing steps until enough are passed, then halve the last step: the oldest one wanted is at `low`.
    low, high, wanted, step = start, end, count, 16
    while high - low > 1:
        middle = max(high - step, (low + high) // 2)
        found = timetable._instants.count(middle, high)
        if found >= wanted:
            low = middle
        else:
            high, wanted, step = middle, wanted - found, step * 4
    firings = []
    while (moment := timetable._instants.first(low)) is not None and moment < end:
        firings.append((moment + timetable._delay) * MICROS)
        low = moment + 1
    return tuple(firings)
