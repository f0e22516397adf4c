"""Time zones, seen as stretches of time in which the wall clock runs evenly."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from difflib import get_close_matches
from functools import cache
from typing import Literal, NamedTuple

from oncue.taskfile.wall_time.errors import ScheduleError
from oncue.taskfile.wall_time.units import DAY_SECONDS, FIRST_MOMENT, LAST_MOMENT
from oncue.taskfile.zones import load_zone, zone_names

_BLOCK = 128 * DAY_SECONDS
_SECOND = timedelta(seconds=1)


class Stretch(NamedTuple):
    """The moments start <= x < end, whose wall time is x + offset."""

    start: int
    end: int
    offset: int
    gap: int  # how many seconds of wall time were left out just before `start`
    fold: Literal["first", "last", ""]  # which pass this is, if its wall times occur twice


class Zone:
    def __init__(self, name: str) -> None:
        self.name = name
        self.info = load_zone(name)
        self._blocks: dict[int, list[Stretch]] = {}

    def stretch_at(self, moment: int) -> Stretch:
        block = moment // _BLOCK
        stretches = self._blocks.get(block)
        if stretches is None:
            stretches = self._blocks[block] = self._survey(block * _BLOCK, (block + 1) * _BLOCK)
        for stretch in stretches:
            if moment < stretch.end:
                break
        return stretch

    def stretches(self, start: int, end: int) -> Iterator[Stretch]:
        """Those that overlap start <= x < end, in order."""
        while start < end:
            stretch = self.stretch_at(start)
            yield stretch
            start = stretch.end

    def wall(self, moment: int) -> int:
        return moment + self.stretch_at(moment).offset

    def moment(self, wall: int) -> int:
        """The first moment at which the clocks show this time or a later one."""
        stretch = self.stretch_at(wall - DAY_SECONDS)
        while wall - stretch.offset >= stretch.end:
            stretch = self.stretch_at(stretch.end)
        return max(wall - stretch.offset, stretch.start)

    def _offset(self, moment: int) -> int:
        offset = datetime.fromtimestamp(min(max(moment, FIRST_MOMENT), LAST_MOMENT), self.info).utcoffset()
        assert offset is not None
        return offset // _SECOND

    def _changes(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Each moment at which the offset changes, and by how much. zoneinfo has no list, so look at every day."""
        before = self._offset(start)
        for day in range(start, end, DAY_SECONDS):
            after = self._offset(day + DAY_SECONDS)
            if after != before:
                seconds = range(day, day + DAY_SECONDS + 1)
                yield day + bisect_left(seconds, True, key=lambda x: self._offset(x) == after), after - before
                before = after

    def _survey(self, start: int, end: int) -> list[Stretch]:
        gaps: dict[int, int] = {}
        folds: dict[int, Literal["first", "last", ""]] = {}  # what holds from each edge on
        for moment, shift in self._changes(start - 2 * DAY_SECONDS, end + 2 * DAY_SECONDS):
            if shift > 0:
                gaps[moment], folds[moment] = shift, ""
            else:
                folds[moment + shift], folds[moment], folds[moment - shift] = "first", "last", ""
        folds[start] = folds.get(max((edge for edge in folds if edge <= start), default=start), "")
        edges = sorted(edge for edge in folds if start <= edge < end)
        return [
            Stretch(edge, following, self._offset(edge), gaps.get(edge, 0), folds[edge])
            for edge, following in zip(edges, [*edges[1:], end], strict=True)
        ]


_load = cache(Zone)


def find_zone(name: str) -> Zone:
    known = zone_names().get(name.lower())
    if known is None:
        near = _near(name[:64].lower())
        hint = f"did you mean {zone_names()[near[0]]}?" if near else "use a name such as Europe/Berlin or UTC"
        raise ScheduleError("timezone", f"unknown timezone {name[:64]!r}; {hint}")
    return _load(known)


def _near(name: str) -> list[str]:
    # An abbreviation or an offset that is spelled much like another, such as CEST or UTC+2, is another time.
    if len(name) <= 4 or any(map(str.isdigit, name)):
        return []
    city = f"/{name.replace(' ', '_')}"
    return [known for known in zone_names() if known.endswith(city)] or get_close_matches(name, zone_names(), 1, 0.7)


def zone(name: str) -> tzinfo:
    """The IANA zone of that name, in any letter case."""
    return find_zone(name).info
