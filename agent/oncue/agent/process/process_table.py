"""What the guardian must end, in memory that it shares with the agent: enrolling a run costs no system call."""

import mmap
import os
import secrets
import tempfile
from collections.abc import Iterator
from itertools import count

from oncue.agent.clock import SECOND, now

_SIZE = 32 << 20  # Only the pages in use take memory.
_BASE, _END, _FIRST_ENTRY = 0, 1, 2
_MARK, _PID, _LEASE, _CONDEMNED, _ENTRY = 0, 1, 2, 3, 4

THE_AGENT = -1
"""In place of a process id: the work is a function, which only the agent's own death is sure to end."""


def stop_after(lease: int) -> int:
    """How long after the last answered heartbeat the agent asks an attempt to stop."""
    return lease - min(lease * 3 // 10, 12 * SECOND)


def kill_after(lease: int) -> int:
    """How long after the last answered heartbeat the guardian kills it."""
    return lease - min(lease * 3 // 20, 2 * SECOND)


def life_of(mark: int) -> int:
    return mark >> 36


class Roster:
    def __init__(self, fd: int | None = None) -> None:
        self.fd = _shared_file() if fd is None else fd
        self._cells = memoryview(mmap.mmap(self.fd, _SIZE)).cast("q")
        self._free: list[int] = []
        self.life = (1 << 25) + secrets.randbelow(1 << 25)
        self._marks = count(self.life << 36)

    @property
    def base(self) -> int:
        """When the last answered heartbeat was sent."""
        return self._cells[_BASE]

    @base.setter
    def base(self, sent: int) -> None:
        self._cells[_BASE] = sent

    def enrol(self, lease: int, pid: int = 0) -> tuple[int, int]:
        """Returns the place and the mark of a new entry."""
        cells = self._cells
        if self._free:
            place = self._free.pop()
        else:
            place = cells[_END] or _FIRST_ENTRY
            cells[_END] = place + _ENTRY
        cells[place + _PID] = pid
        cells[place + _LEASE] = lease
        cells[place + _MARK] = mark = next(self._marks)
        return place, mark

    def too_late(self, lease: int) -> bool:
        """Ask this after enrolling, so that the guardian sees any freeze that comes after the answer."""
        silence = now() - self._cells[_BASE]
        return 0 < lease < 2 * silence and silence >= kill_after(lease)  # The first test is the quick one.

    def set_pid(self, place: int, pid: int) -> None:
        self._cells[place + _PID] = pid

    def release(self, place: int) -> bool:
        """Removes an entry, and tells whether the guardian had condemned it."""
        cells = self._cells
        condemned = cells[place + _CONDEMNED] == cells[place + _MARK]
        cells[place + _MARK] = 0
        self._free.append(place)
        return condemned

    def condemn(self, place: int, mark: int) -> bool:
        """Tells whether it was condemned before."""
        again = self._cells[place + _CONDEMNED] == mark
        self._cells[place + _CONDEMNED] = mark
        return again

    def entries(self) -> Iterator[tuple[int, int, int, int]]:
        """Yields each entry's place, mark, process id and lease."""
        cells = self._cells
        for place in range(_FIRST_ENTRY, cells[_END], _ENTRY):
            if mark := cells[place + _MARK]:
                pid, lease = cells[place + _PID], cells[place + _LEASE]
                if cells[place + _MARK] == mark:  # The agent may have reused the place meanwhile.
                    yield place, mark, pid, lease


def _shared_file() -> int:
    if hasattr(os, "memfd_create"):
        fd = os.memfd_create("oncue-roster")
    else:
        fd, path = tempfile.mkstemp()
        os.unlink(path)
    os.ftruncate(fd, _SIZE)
    return fd
