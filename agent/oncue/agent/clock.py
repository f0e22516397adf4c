"""The clock for leases."""

import sys
import time
from functools import partial

SECOND = 1_000_000

# A lease runs down on the server while this machine sleeps, so the clock must count suspends.
if sys.platform == "win32":
    _nanoseconds = time.monotonic_ns
else:
    _nanoseconds = partial(time.clock_gettime_ns, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def now() -> int:
    """Microseconds since some fixed moment, the same in every process of this machine."""
    return _nanoseconds() // 1000
