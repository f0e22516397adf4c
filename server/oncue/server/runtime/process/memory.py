"""Keeps garbage collection from stalling a server with millions of objects, and returns freed memory to the system."""

import asyncio
import ctypes
import gc
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

LONG_COLLECTION_SECONDS = 0.03
# Memory is returned at this interval, and as soon as work has ended: after some seconds at under this share of a core.
TRIM_INTERVAL_SECONDS = 10
QUIET_SECONDS, QUIET_LOAD = 2, 0.02


def tune_gc() -> None:
    # By default Python looks for cycles after every 700 new objects, and one large commit makes far more.
    gc.set_threshold(10_000, 10, 10)
    began = 0.0

    def freeze_after_long_collection(phase: str, info: dict[str, int]) -> None:
        nonlocal began
        if phase == "start":
            began = time.thread_time()
        elif info["generation"] == 2 and time.thread_time() - began > LONG_COLLECTION_SECONDS:
            # Most survivors are tasks and waiting runs. Reference counting still frees them once they are frozen.
            gc.freeze()

    gc.callbacks.append(freeze_after_long_collection)


@contextmanager
def new_term() -> Iterator[None]:
    """For loading a term's state. It first frees the last term's, whose frozen objects form cycles."""
    if gc.get_freeze_count():
        gc.unfreeze()
        gc.collect()
    with long_lived():
        yield


@contextmanager
def long_lived() -> Iterator[None]:
    """For making many objects that will last the whole term: the collector never scans them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


async def trim_for_ever() -> None:
    """glibc keeps freed memory, so without this one large `apply` would set the server's size for good."""
    if platform.libc_ver()[0] != "glibc":
        await asyncio.Future()
    trim = ctypes.CDLL(None).malloc_trim
    quiet_for = 0
    for second in count(1):
        used = time.process_time()
        await asyncio.sleep(1)
        quiet_for = quiet_for + 1 if time.process_time() - used < QUIET_LOAD else 0
        if quiet_for == QUIET_SECONDS or second % TRIM_INTERVAL_SECONDS == 0:
            await asyncio.to_thread(trim, 0)
