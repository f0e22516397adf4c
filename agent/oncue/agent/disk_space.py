"""Waits out a full disk while the agent starts."""

import errno
import logging
import sqlite3
import time
from collections.abc import Callable
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

_PAUSE = 0.5


def with_room(step: Callable[[], T]) -> T:
    """Repeats a step that writes to the state folder for as long as its disk is full."""
    said = False
    while True:
        try:
            return step()
        except (OSError, sqlite3.OperationalError) as error:
            if not _is_full(error):
                raise
            if not said:
                log.warning("Waiting to start, since the state folder has no room: %s", error)
            said = True
        time.sleep(_PAUSE)


def _is_full(error: OSError | sqlite3.OperationalError) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return error.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)  # a quota gives the second
