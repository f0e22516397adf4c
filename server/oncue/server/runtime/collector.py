"""Keeps Python's cycle collector from stalling a server that holds millions of objects."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

LONG_PAUSE = 0.03


def tune() -> None:
    # By default it looks for cycles after every 700 new objects, and one large commit makes far more.
    gc.set_threshold(10_000, 10, 10)
    began = 0.0

    def watch(phase: str, info: dict[str, int]) -> None:
        nonlocal began
        if phase == "start":
            began = time.thread_time()
        elif info["generation"] == 2 and time.thread_time() - began > LONG_PAUSE:
            # So many survivors are tasks and waiting runs. Counting references still frees them when they go.
            gc.freeze()

    gc.callbacks.append(watch)


@contextmanager
def new_term() -> Iterator[None]:
    """Frees the last term."""
    if gc.get_freeze_count():
        gc.unfreeze()
        gc.collect()
    with lasting():
        yield


@contextmanager
def lasting() -> Iterator[None]:
    """For making much that mostly lives as long as the term, and so need never be looked at."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
