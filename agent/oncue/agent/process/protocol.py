"""What the agent, its supervisor and Python workers say to each other.

A frame is a length and a list of messages. A message is a tuple: the name of a method of the receiver, then its
arguments. An upgraded agent meets the supervisor that the old one started, so any change here needs a new VERSION.
"""

import json
import marshal
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

VERSION = 1

GRACE = 10.0
"""Seconds between asking a process tree to stop and killing it."""

# Why work was ended early, in Exit.cause.
ABORTED = "aborted"
TIMED_OUT = "timed out"
LAPSED = "lapsed"  # Its lease was about to run out.
NOT_STARTED = "not started"  # Its lease was too nearly over for it to begin.
CANNOT_START = "cannot start"
ORPHANED = "orphaned"  # Its supervisor died, so the agent killed it.

WORKER_READY = b"\0oncue worker 1\0"
"""A worker's first words. What it printed before them is ordinary output."""

POWERSHELL_OPTIONS = ("-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File")

_RECORD_SIZE = 512
_KEY_BITS = 36

Message = tuple[Any, ...]
Environment = dict[bytes, bytes]


class Account(NamedTuple):
    """A system user other than the agent's own."""

    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str


class Command(NamedTuple):
    """How to start a process."""

    argv: list[str]
    env: Environment | None = None
    """The whole environment. Default: what jobs inherit from the agent."""
    cwd: str = ""
    account: Account | None = None
    cwd_within: str = ""
    """A folder that `cwd` must lie in, with links resolved, at the moment of starting."""
    stdin: str = ""
    """A file to read. Default: nothing."""
    script: tuple[str, bytes] | None = None
    """The name and content of a private file that lasts as long as the process. Its path is added to `argv`."""
    cleanup: list[str] | None = None
    """Runs after the process has failed or been stopped, before that is reported. It ends what the process started
    outside its own tree, such as a container."""


class Exit(NamedTuple):
    """How a process or a call ended."""

    code: int | None = None
    """The exit code, or minus the signal. For a call, that of its worker if the worker died under it."""
    cause: str = ""
    detail: str = ""
    """The reason for ABORTED and CANNOT_START."""
    at: int = 0
    """When, by `clock.now`."""
    cpu_micros: int = 0
    peak_bytes: int = 0
    output_offset: int = 0
    output: bytes = b""
    """The end of the output, which comes after all its chunks."""
    reply: Any = None
    """What a call's worker answered."""
    wall_micros: int = 0
    """How long a call's function ran, if its worker says."""


class Record(NamedTuple):
    """What a running supervisor writes in its lock file, so that the next agent can find it."""

    version: int
    pid: int
    generation: int
    """Random. It is part of the mark of each process that this supervisor starts."""
    inode: int
    """Of the lock file. A copy of the state folder has another, and must leave the original's processes alone."""
    address: str
    password: str
    """The first half is the agent's greeting, and the second the supervisor's answer."""

    def write(self, fd: int) -> None:
        _overwrite(fd, json.dumps(self._asdict()).encode())

    @classmethod
    def read(cls, fd: int) -> "Record | None":
        os.lseek(fd, 0, os.SEEK_SET)
        try:
            fields = json.loads(os.read(fd, _RECORD_SIZE))
            return cls(*(fields[name] for name in cls._fields))
        except (ValueError, KeyError):
            return None

    @staticmethod
    def clear(fd: int) -> None:
        """Keeps the file's size, so that the next record can be written on a full disk."""
        _overwrite(fd, b"")


def _overwrite(fd: int, data: bytes) -> None:
    os.lseek(fd, 0, os.SEEK_SET)
    os.write(fd, data.ljust(_RECORD_SIZE))


def mark_of(generation: int, key: int) -> int:
    """The number that every process of one tree carries."""
    return generation << _KEY_BITS | key


def generation_of(mark: int) -> int:
    return mark >> _KEY_BITS


def encode(messages: list[Message]) -> bytes:
    data = marshal.dumps(messages, 4)
    return len(data).to_bytes(4) + data


def decode(data: bytes | bytearray, start: int = 0) -> tuple[list[Message], int] | None:
    """The messages of the frame at `start`, and where it ends. None if part of it is still to come."""
    body = start + 4
    end = body + int.from_bytes(data[start:body])
    return (marshal.loads(data[body:end]), end) if len(data) >= end else None


class Decoder:
    """Turns a stream of bytes, however it is cut, back into messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Message]:
        buffer = self._buffer
        buffer += data
        while buffer and (frame := decode(buffer)):
            messages, end = frame
            del buffer[:end]
            yield from messages
