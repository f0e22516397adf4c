"""One attempt's output: masked, capped, and sent while it runs."""

import asyncio
import threading

from oncue.agent.attempts.masking import Masker, Secrets
from oncue.agent.outbox.uploads import Uploads

HEAD = 15 << 20
TAIL = 1 << 20
IN_REPORT = 16 << 10
_LINGER = 0.05  # A run that ends within this of its first write needs no message but its report.
_CHUNK = 256 << 10


class Output:
    """Any thread may write."""

    def __init__(
        self, loop: asyncio.AbstractEventLoop, uploads: Uploads, run_id: int, token: int, secrets: Secrets
    ) -> None:
        self._loop = loop
        self._uploads = uploads
        self._attempt = run_id, token
        self._masker = Masker(secrets) if secrets.needles else None
        self._lock = threading.RLock()
        self._pending = bytearray()
        self._tail = bytearray()
        self._seen = 0
        self._sent = 0
        self._flush_due = self._flush_urgent = self._closed = False

    @property
    def streaming(self) -> bool:
        """Whether what is written now goes to the server now."""
        return self._seen < HEAD

    def write(self, data: bytes) -> None:
        with self._lock:
            if self._closed:
                return
            self._keep(self._masker.feed(data) if self._masker else data)
            if len(self._pending) >= _CHUNK and not self._flush_urgent:
                self._flush_urgent = True
                self._loop.call_soon_threadsafe(self._flush)
            elif self._pending and not self._flush_due:
                self._flush_due = True
                self._loop.call_soon_threadsafe(self._loop.call_later, _LINGER, self._flush)

    def close(self) -> tuple[int, bytes]:
        """Returns the position and bytes of the end, if that is small enough to go with the report."""
        with self._lock:
            self._closed = True
            if self._masker:
                self._keep(self._masker.feed(b"", last=True))
            if (cut := self._seen - HEAD - TAIL) > 0:
                self._pending += f"\n[oncue: {cut:,} bytes of output were cut here]\n".encode()
            self._pending += self._tail
            self._tail.clear()
            if len(self._pending) > IN_REPORT:
                self._flush()
            end = bytes(self._pending)
            self._pending.clear()
            return self._sent, end

    def _keep(self, data: bytes) -> None:
        room = max(HEAD - self._seen, 0)
        self._seen += len(data)
        self._pending += data[:room]
        if len(data) > room:
            self._tail += data[room:]
            del self._tail[:-TAIL]

    def _flush(self) -> None:
        with self._lock:
            self._flush_due = self._flush_urgent = False
            if self._pending:
                self._uploads.add(*self._attempt, self._sent, bytes(self._pending))
                self._sent += len(self._pending)
                self._pending.clear()
