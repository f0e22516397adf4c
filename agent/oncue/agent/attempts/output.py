"""The output of work that the agent does itself. The supervisor handles that of processes."""

import asyncio
import threading

from oncue.agent.outbox.uploads import Uploads
from oncue.agent.process.output import CHUNK, FLUSH_SECONDS, MAX_IN_REPORT, OutputBuffer


class Output:
    """Any thread may write."""

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        uploads: Uploads,
        run_id: int,
        token: int,
        needles: list[bytes],
        offset: int = 0,
    ) -> None:
        self._loop = loop
        self._uploads = uploads
        self._attempt = run_id, token
        self._buffer = OutputBuffer(needles, offset)
        self._lock = threading.RLock()
        self._flush_due = self._flush_urgent = self._closed = False

    def write(self, data: bytes) -> None:
        with self._lock:
            if self._closed:
                return
            self._buffer.write(data)
            if len(self._buffer.pending) >= CHUNK and not self._flush_urgent:
                self._flush_urgent = True
                self._loop.call_soon_threadsafe(self._flush)
            elif self._buffer.pending and not self._flush_due:
                self._flush_due = True
                self._loop.call_soon_threadsafe(lambda: self._loop.call_later(FLUSH_SECONDS, self._flush))

    def checkpoint(self) -> int | None:
        """Sends what is pending. Gives the offset that follows, unless some of what was written is still held back."""
        with self._lock:
            self._flush()
            return self._buffer.whole_offset

    def close(self) -> tuple[int, bytes]:
        """Returns the offset and bytes of the end, which is small enough to go with the report."""
        with self._lock:
            self._closed = True
            self._buffer.close()
            self._flush(leave=MAX_IN_REPORT)
            return self._buffer.take()

    def _flush(self, leave: int = 0) -> None:
        with self._lock:
            self._flush_due = self._flush_urgent = False
            while len(self._buffer.pending) > leave:
                self._uploads.add(*self._attempt, *self._buffer.take())
