"""Times of day: ascending seconds since a midnight. They span less than a day, but may pass the next midnight."""

from array import array
from collections.abc import Iterable, Sequence
from functools import lru_cache

from oncue.taskfile.wall_time.units import DAY_SECONDS, HOUR_SECONDS

Times = Sequence[int]
WHOLE_DAY = range(DAY_SECONDS)


def times_of(seconds: Iterable[int]) -> Times:
    """In the smallest form, which is the same for equal times."""
    ordered = sorted(set(seconds))
    if not ordered:
        return range(0)
    even = _even(range(ordered[0], ordered[-1] + 1, ordered[1] - ordered[0] if len(ordered) > 1 else 1))
    return even if len(even) == len(ordered) and list(even) == ordered else array("i", ordered)


def restarting_daily(step: int, window: range) -> Times:
    return _even(window[::step])


@lru_cache(maxsize=256)
def restarting_hourly(step: int, window: range) -> Times:
    if HOUR_SECONDS % step == 0:
        return _even(window[-window.start % step :: step])
    hours = range(window.start // HOUR_SECONDS * HOUR_SECONDS, window.stop, HOUR_SECONDS)
    return times_of(second for hour in hours for second in range(hour, hour + HOUR_SECONDS, step) if second in window)


def past_the_hour(offsets: Iterable[int], step: int, window: range) -> Times:
    """Each offset into an hour, first as soon as the window is open and then every `step`."""
    return times_of(second for offset in offsets for second in window[(offset - window.start) % HOUR_SECONDS :: step])


def _even(seconds: range) -> range:
    return range(seconds[0], seconds[-1] + 1, seconds.step if len(seconds) > 1 else 1) if seconds else range(0)
