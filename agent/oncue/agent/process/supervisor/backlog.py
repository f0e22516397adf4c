"""Keeps attempts' output until an agent has put it somewhere safe."""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from oncue.agent.process.loop import Loop
from oncue.agent.process.output import CHUNK, FLUSH_SECONDS, MAX_IN_REPORT, OutputBuffer
from oncue.agent.process.supervisor.link import Link

_MAX_MEMORY = 4 << 20  # Beyond this, chunks go to files.
_MAX_IN_FLIGHT = 8 << 20


class Backlogs:
    """What the backlogs of all attempts share."""

    def __init__(self, loop: Loop, link: Link, folder: str) -> None:
        self.loop = loop
        self.link = link
        self.folder = folder
        self.memory = 0
        self.in_flight = 0
        self.waiting: dict[Backlog, None] = {}
        """Those with chunks to send. They take turns."""

    @property
    def full(self) -> bool:
        """True only when the disk is full too. Jobs then have to wait."""
        return self.memory > 2 * _MAX_MEMORY

    def send_some(self) -> None:
        while self.waiting and self.in_flight < _MAX_IN_FLIGHT and self.link.attached:
            backlog = next(iter(self.waiting))
            del self.waiting[backlog]
            backlog.send_next()


class Backlog:
    """One attempt's output. A chunk never changes, so it does no harm if a second agent sends it again."""

    def __init__(self, shared: Backlogs, key: int, needles: list[bytes], on_sent: Callable[[], None]) -> None:
        self._shared = shared
        self._key = key
        self._on_sent = on_sent
        self._buffer = OutputBuffer(needles)
        self._chunks: dict[int, bytes | int] = {}  # By offset: the bytes, or their number if they are in the file.
        self._flush_due = self._has_file = False
        self.unsent: deque[int] = deque()

    def write(self, data: bytes) -> None:
        self._buffer.write(data)
        self._cut(leave=CHUNK - 1)
        if self._buffer.pending and not self._flush_due:
            self._flush_due = True
            self._shared.loop.call_later(FLUSH_SECONDS, self._flush)

    def close(self) -> tuple[int, bytes]:
        """Returns the offset and bytes of the end, which is small enough to go with the report."""
        self._buffer.close()
        self._cut(leave=MAX_IN_REPORT)
        return self._buffer.take()

    def send_next(self) -> None:
        offset = self.unsent.popleft()
        data = self._chunks[offset]
        if isinstance(data, int):
            data = self._load(offset, data)
        self._shared.in_flight += len(data)
        self._shared.link.send(("chunk", self._key, offset, data))
        if self.unsent:
            self._shared.waiting[self] = None
        else:
            self._on_sent()

    def rewind(self) -> None:
        """For a new agent: all that the last one did not acknowledge is sent again."""
        self.unsent = deque(self._chunks)
        if self.unsent:
            self._shared.waiting[self] = None

    def acknowledge(self, offset: int) -> None:
        data = self._chunks.pop(offset, 0)
        self._shared.in_flight -= data if isinstance(data, int) else len(data)
        self._shared.memory -= 0 if isinstance(data, int) else len(data)

    def discard(self) -> None:
        self._shared.waiting.pop(self, None)
        for offset in self.unsent:
            if isinstance(data := self._chunks.pop(offset), bytes):
                self._shared.memory -= len(data)
        for offset in list(self._chunks):
            self.acknowledge(offset)
        if self._has_file:
            with suppress(OSError):
                os.unlink(self._path())

    def _flush(self) -> None:
        self._flush_due = False
        self._cut(leave=0)

    def _cut(self, leave: int) -> None:
        shared = self._shared
        while len(self._buffer.pending) > leave:
            offset, data = self._buffer.take()
            if shared.memory > _MAX_MEMORY and self._save(offset, data):
                self._chunks[offset] = len(data)
            else:
                self._chunks[offset] = data
                shared.memory += len(data)
            self.unsent.append(offset)
            shared.waiting[self] = None

    def _path(self) -> str:
        return os.path.join(self._shared.folder, f"{self._key}.out")

    def _save(self, offset: int, data: bytes) -> bool:
        try:
            with open(self._path(), "r+b" if self._has_file else "wb") as file:
                self._has_file = True
                file.seek(offset)
                file.write(data)
        except OSError:
            return False
        return True

    def _load(self, offset: int, size: int) -> bytes:
        try:
            with open(self._path(), "rb") as file:
                file.seek(offset)
                return file.read(size).ljust(size)
        except OSError as error:
            return f"\n[oncue: output was lost here: {error}]\n".encode()[:size].ljust(size)
