"""Sets of moments. `OnTheWall` is the one place where wall times become moments, by the rules for clock changes."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from oncue.server.schedules.days import Days
from oncue.server.schedules.times import Times
from oncue.taskfile.wall_time.units import DAY_SECONDS, LAST_MOMENT
from oncue.taskfile.wall_time.zones import Stretch, Zone

# Bounds the search for a time that the clocks skip every year. Each year takes about three tries.
_WALL_TRIES = 300
# Bounds the search for an interval that never meets its window, such as every 24 h from 03:00 between 08:00 and 09:00.
_GRID_TRIES = 3000
_GRID_HORIZON = 100 * 366 * DAY_SECONDS


class Instants(Protocol):
    def first(self, start: int) -> int | None:
        """The first x >= start."""

    def count(self, start: int, end: int) -> int:
        """How many there are with start <= x < end."""

    def identity(self) -> str: ...


@dataclass(frozen=True, slots=True)
class Once:
    moment: int

    def first(self, start: int) -> int | None:
        return self.moment if start <= self.moment else None

    def count(self, start: int, end: int) -> int:
        return int(start <= self.moment < end)

    def identity(self) -> str:
        return f"once {self.moment}"


@dataclass(slots=True)
class OnTheWall:
    """Certain times of certain days."""

    zone: Zone
    days: Days
    times: Times
    after_gap: bool = False  # a time that is left out fires when the gap ends
    dropped_pass: str | None = None  # the pass of a fold that does not fire

    def first(self, start: int) -> int | None:
        if not self.times:
            return None
        for _ in range(_WALL_TRIES):
            if start > LAST_MOMENT:
                break
            stretch = self.zone.stretch_at(start)
            if stretch.fold == self.dropped_pass:
                start = stretch.end
                continue
            if start == stretch.start and self._fires_for_gap(stretch):
                return start
            wall = self._first_wall(start + stretch.offset)
            if wall is not None and wall - stretch.offset < stretch.end:
                return wall - stretch.offset
            if stretch.end - start <= DAY_SECONDS:  # the clocks may be about to go back over earlier times
                start = stretch.end
            elif wall is None:
                break
            else:
                start = max(stretch.end, wall - DAY_SECONDS)
        return None

    def count(self, start: int, end: int) -> int:
        gaps = sum(
            start <= stretch.start and self._fires_for_gap(stretch) for stretch in self.zone.stretches(start, end)
        )
        return gaps + sum(high - low for _, low, high in self.by_day(start, end))

    def by_day(self, start: int, end: int) -> Iterator[tuple[int, int, int]]:
        """Yields (base, low, high): the moments base + times[low:high]. Those made for gaps are left out."""
        for stretch in self.zone.stretches(start, end):
            if stretch.fold == self.dropped_pass:
                continue
            since, until = max(start, stretch.start) + stretch.offset, min(end, stretch.end) + stretch.offset
            day = self.days.first(since // DAY_SECONDS - 1)
            while day is not None and (midnight := day * DAY_SECONDS) < until:
                low = bisect_left(self.times, since - midnight) if since > midnight else 0
                high = (
                    bisect_left(self.times, until - midnight) if until < midnight + 2 * DAY_SECONDS else len(self.times)
                )
                if low < high:
                    yield midnight - stretch.offset, low, high
                day = self.days.first(day + 1)

    def identity(self) -> str:
        return f"{self.zone.name} {self.days.identity} {self.times} {self.after_gap} {self.dropped_pass}"

    def _fires_for_gap(self, stretch: Stretch) -> bool:
        """Whether the stretch's first moment fires for a time that was left out, and not in its own right."""
        if not (stretch.gap and self.after_gap and self.times):
            return False
        resumes = stretch.start + stretch.offset
        wall = self._first_wall(resumes - stretch.gap)
        return wall is not None and wall < resumes and self._first_wall(resumes) != resumes

    def _first_wall(self, wall: int) -> int | None:
        times = self.times
        earliest = -((times[-1] - wall) // DAY_SECONDS)  # the first day whose last time has not passed
        day = self.days.first(earliest)
        if day is None:
            return None
        return day * DAY_SECONDS + times[bisect_left(times, wall - day * DAY_SECONDS) if day == earliest else 0]


@dataclass(frozen=True, slots=True)
class Elapsed:
    """Even steps of real time, whatever the clocks do."""

    step: int
    phase: int
    allowed: OnTheWall | None  # every second of the window on the chosen days

    def first(self, start: int) -> int | None:
        moment = start + (self.phase - start) % self.step
        if self.allowed is None:
            return moment
        horizon = moment + _GRID_HORIZON
        for _ in range(_GRID_TRIES):
            opening = self.allowed.first(moment)
            if opening == moment:
                return moment
            if opening is None or opening > horizon:
                break
            moment = opening + (self.phase - opening) % self.step
        return None

    def count(self, start: int, end: int) -> int:
        if self.allowed is None:
            return self._steps(start, end)
        seconds = self.allowed.times
        return sum(
            self._steps(base + seconds[low], base + seconds[high - 1] + 1)
            for base, low, high in self.allowed.by_day(start, end)
        )

    def identity(self) -> str:
        return f"elapsed {self.step} {self.phase} {self.allowed and self.allowed.identity()}"

    def _steps(self, start: int, end: int) -> int:
        return (self.phase - start) // self.step - (self.phase - end) // self.step
