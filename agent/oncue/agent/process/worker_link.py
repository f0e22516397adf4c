"""A worker process's side of its channel to the supervisor."""

import os
import threading
from typing import Any

from oncue.agent.process.protocol import WORKER_READY, Decoder, Message, encode


class WorkerLink:
    """Make it before anything prints. It takes over standard input and output, and points output at standard error.

    Requests and replies may hold None, booleans, numbers, text, bytes, and tuples, lists and dicts of those.
    """

    def __init__(self) -> None:
        self.fd = os.dup(0)
        """Readable when `receive` has something."""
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

    def receive(self) -> list[Message] | None:
        """Waits for ("call", key, request) and ("cancel", key) messages. None means that it is time to exit."""
        data = os.read(self.fd, 1 << 16)
        return list(self._decoder.feed(data)) if data else None

    def output(self, key: int, data: bytes) -> None:
        """Adds to a call's output. A worker with a capacity of 1 can simply print instead."""
        with self._lock:
            self._messages.append(("output", key, data))

    def done(self, key: int, reply: Any, cpu_micros: int = 0, peak_bytes: int = 0, wall_micros: int = 0) -> None:
        with self._lock:
            self._messages.append(("done", key, cpu_micros, peak_bytes, reply, wall_micros))

    def leave(self) -> None:
        """Asks for no more calls. Call it before `done`; `receive` then gives None."""
        with self._lock:
            self._messages.append(("leave", 0))

    def flush(self) -> None:
        """Sends what `output` and `done` have gathered. Any thread may call these."""
        with self._lock:
            if self._messages:
                messages, self._messages = self._messages, []
                self._out.write(encode(messages))
                self._out.flush()
