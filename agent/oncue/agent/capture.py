"""Sends what a Python function prints to the output of its own run."""

import io
import logging
import sys
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from oncue.agent.attempts.attempt import Attempt

current: "ContextVar[Attempt | None]" = ContextVar("attempt", default=None)


class _Router(io.BufferedIOBase):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, data: Any) -> int:
        if attempt := current.get():
            attempt.write(bytes(data))
        else:
            self._stream.buffer.write(data)
            self._stream.buffer.flush()
        return len(data)


def install() -> None:
    handlers = [h for h in logging.root.handlers if isinstance(h, logging.StreamHandler) and h.stream is sys.stderr]
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(_Router(stream), "utf-8", "backslashreplace", write_through=True)  # type: ignore[type-var]
        for stream in (sys.stdout, sys.stderr)
    )
    for handler in handlers:
        handler.setStream(sys.stderr)


def variables() -> dict[str, str]:
    """Inside a `call`: the variables that a process of this run would be given, the task's `env` among them."""
    attempt = current.get()
    if attempt is None:
        raise RuntimeError("variables() works only inside a function that oncue has called")
    return attempt.job.variables | attempt.variables()
