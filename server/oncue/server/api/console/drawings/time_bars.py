"""Lays out when each run of a chain waited and ran. Places are in percent of the width."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from oncue.server.api.console.rendering import duration
from oncue.server.times import SECOND
from oncue.v1.run_pb2 import Run

MAX_BARS = 200
MIN_WIDTH = 0.5
# A night's wait for an approval or a retry would squeeze the work into a sliver, so it is drawn this short.
PAUSE_SHARE = 0.12
MIN_PAUSE = 10 * SECOND
TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
TICK_SPACE = 12  # room for a label


@dataclass(slots=True)
class Bar:
    run: Run
    made: float
    start: float
    width: float  # 0 until it has started


@dataclass(slots=True)
class TimeBars:
    bars: list[Bar]
    pauses: list[tuple[float, float, int]]  # place, width and true length
    ticks: list[tuple[float, int]]  # place and moment
    began: int
    ended: int


def draw(runs: Sequence[Run], now: int) -> TimeBars | None:
    if not (runs := runs[:MAX_BARS]):
        return None
    busy = {
        run.id: (start := run.started_at.ToMicroseconds(), start + took) for run in runs if (took := duration(run, now))
    }
    began = min(run.created_at.ToMicroseconds() for run in runs)
    ended = max(began + 1, *(run.finished_at.ToMicroseconds() or now for run in runs))
    idle, covered = [], began
    for start, end in [*sorted(busy.values()), (ended, ended)]:
        if start > covered:
            idle.append((covered, start))
        covered = max(covered, end)
    working = ended - began - sum(end - start for start, end in idle)
    pauses = [(start, end) for start, end in idle if working and end - start > max(working, MIN_PAUSE)]

    def shortened(moment: int) -> float:
        saved = (
            min(1, max(0, (moment - start) / (end - start))) * (end - start - PAUSE_SHARE * working)
            for start, end in pauses
        )
        return moment - began - sum(saved)

    def place(moment: int) -> float:
        return round(100 * shortened(moment) / shortened(ended), 2)

    bars = []
    for run in runs:
        start, end = busy.get(run.id) or (run.finished_at.ToMicroseconds() or now,) * 2
        width = max(MIN_WIDTH, round(place(end) - place(start), 2)) if run.id in busy else 0
        bars.append(Bar(run, place(run.created_at.ToMicroseconds()), min(place(start), 100 - width), width))
    shaded = [(place(start), place(end) - place(start), end - start) for start, end in pauses]
    borders = [began, *(moment for pause in pauses for moment in pause), ended]
    borders[-1] -= ended % SECOND  # the end has its own label
    ticks = _ticks(zip(borders[::2], borders[1::2], strict=True), shortened(ended), place)
    return TimeBars(bars, shaded, ticks, began, ended)


def _ticks(spans: Iterable[tuple[int, int]], length: float, place: Callable[[int], float]) -> list[tuple[float, int]]:
    """Round times inside the spans that are drawn to scale."""
    least = length * TICK_SPACE / 100
    step = next((each * SECOND for each in TICK_SECONDS if each * SECOND >= least), 0)
    moments = (moment for start, end in spans if step for moment in range(start + -start % step, end, step))
    return [(place(moment), moment) for moment in moments if TICK_SPACE <= place(moment) <= 100 - TICK_SPACE]
