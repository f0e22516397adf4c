"""Lays out how long a task's recent runs took."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from oncue.server.api.console.rendering import duration
from oncue.server.times import DAY
from oncue.v1.run_pb2 import Run

BARS = 40
MIN_PLACES = 16
# Tops of the axis, in milliseconds, whose halves are round too.
TOPS = [10, 20, 50, 100, 200, 500, 1000, 2000, 4000, 10_000, 20_000, 30_000]
TOPS += [60_000 * minutes for minutes in (1, 2, 4, 6, 10, 20, 30, 60, 120, 240, 360, 720)]


@dataclass(slots=True)
class Chart:
    bars: list[tuple[Run, int]]  # oldest first, each with its duration
    places: int
    top: int
    median: int


def draw(newest_first: Sequence[Run], now: int) -> Chart | None:
    bars = [(run, took) for run in reversed(newest_first) if (took := duration(run, now))]
    if not bars:
        return None
    longest = max(took for _, took in bars)
    top = next((1000 * top for top in TOPS if 1000 * top >= longest), (longest // DAY + 1) * DAY)
    return Chart(bars, max(len(bars), MIN_PLACES), top, int(statistics.median(took for _, took in bars)))
