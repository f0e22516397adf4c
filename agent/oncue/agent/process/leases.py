"""When work is ended for want of heartbeats. Times are microseconds since the last answered heartbeat was sent."""

from functools import lru_cache

from oncue.agent.clock import SECOND


@lru_cache(64)  # Each job asks twice.
def stop_after(lease: int) -> int:
    """When it is asked to stop."""
    return lease - min(lease * 3 // 10, 12 * SECOND)


def kill_after(lease: int) -> int:
    """When it is killed."""
    return lease - min(lease * 3 // 20, 2 * SECOND)
