"""Waits out a full disk, while the agent starts and before a job does."""

import asyncio
import errno
import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

_PAUSE = 0.5
# A disk that stays full should reach someone, and a failed run does.
JOB_PATIENCE_SECONDS = 60.0


def with_room(step: Callable[[], T]) -> T:
    """Repeats a step that writes to the state folder for as long as its disk is full."""
    said = False
    while True:
        try:
            return step()
        except (OSError, sqlite3.OperationalError) as error:
            if not is_full(error):
                raise
            if not said:
                log.warning("Waiting to start, since the state folder has no room: %s", error)
            said = True
        time.sleep(_PAUSE)


async def with_room_for_job(step: Callable[[], Awaitable[None]], tell_delay: Callable[[str], None]) -> None:
    """Repeats a step that writes a job's files, for a while, so that a disk that is briefly full fails no run."""
    give_up_at = time.monotonic() + JOB_PATIENCE_SECONDS
    try:
        while True:
            try:
                return await step()
            except OSError as error:
                if not is_full(error) or time.monotonic() > give_up_at:
                    raise
            tell_delay("for room for its files on the agent's disk")
            await asyncio.sleep(_PAUSE)
    finally:
        tell_delay("")


def is_full(error: OSError | sqlite3.OperationalError) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return error.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)  # a quota gives the second
