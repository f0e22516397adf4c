"""A worker process's side of its channel to the supervisor."""

import os
import threading
import time
from collections.abc import Iterator
from typing import Any

from oncue.agent.process.protocol import WORKER_READY, Decoder, Message, encode

_ATOMIC_WRITE = 512  # Every Unix keeps a write of this size to a pipe in one piece.


class WorkerLink:
    """Make it before anything prints. It takes over standard input and output, and points output at standard error.

    Requests and replies may hold None, booleans, numbers, text, bytes, and tuples, lists and dicts of those.
    """

    def __init__(self) -> None:
        self._in, self._errors = os.dup(0), os.dup(2)
        self._out = open(os.dup(1), "wb")  # noqa: SIM115
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)
        self._decoder = Decoder()
        self._lock = threading.Lock()
        self._messages: list[Message] = []

    def ready(self) -> None:
        """No call comes before this."""
        self._out.write(WORKER_READY)
        self._out.flush()

    def one_by_one(self) -> Iterator[tuple[int, Any]]:
        """For a worker that is not shared: the key and request of each call. Use `done` before asking for the next.

        The supervisor's `SingleWorker` says why a batch is safe.
        """
        while (messages := self.receive()) is not None:
            for _, calls, until, mark in messages:
                for call in calls:
                    yield call
                    # The clock must be read after the write.
                    if call is calls[-1] or not self._send_marked(mark) or time.monotonic() >= until:
                        break
                self._messages = [("last", 0), *self._messages, ("next", 0)]
                self.flush()

    def receive(self) -> list[Message] | None:
        """For a shared worker: waits for ("call", key, request) and ("cancel", key, None). None means: exit."""
        data = os.read(self._in, 1 << 16)
        return list(self._decoder.feed(data)) if data else None

    def output(self, key: int, data: bytes) -> None:
        """Adds to a call's output. A worker that is not shared can simply print instead."""
        with self._lock:
            self._messages.append(("output", key, data))

    def done(self, key: int, reply: Any, cpu_micros: int = 0, peak_bytes: int = 0, wall_micros: int = 0) -> None:
        with self._lock:
            self._messages.append(("done", key, cpu_micros, peak_bytes, reply, wall_micros))

    def leave(self) -> None:
        """Asks for no more calls. Call it before `done`; the calls then come to an end."""
        with self._lock:
            self._messages.append(("leave", 0))

    def flush(self) -> None:
        """Sends what `output` and `done` have gathered. Any thread may call these."""
        with self._lock:
            if self._messages:
                messages, self._messages = self._messages, []
                self._out.write(encode(messages))
                self._out.flush()

    def _send_marked(self, mark: bytes) -> bool:
        """Sends a lone short `done` among what is printed, and tells whether it did."""
        data = mark + encode(self._messages)
        if len(self._messages) > 1 or len(data) > _ATOMIC_WRITE:
            return False
        try:
            os.write(self._errors, data)
        except BlockingIOError:  # The function's programs can make the pipe non-blocking.
            return False
        self._messages.clear()
        return True
