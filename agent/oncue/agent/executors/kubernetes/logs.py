"""Copies a pod's log to its attempt's output, once, over any number of connections and agents."""

import asyncio
import re
from datetime import UTC, datetime
from typing import NamedTuple

from oncue.agent.attempts.attempt import Attempt
from oncue.agent.executors.kubernetes.cluster import Cluster
from oncue.agent.executors.kubernetes.pods import Pod

_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT[\d:]{8})(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d) ")
_MAX_STAMP = 40


class Position(NamedTuple):
    """A node rotates its logs, so a place in one is known by time and not by offset."""

    time_ns: int = 0  # of the newest line that has been copied
    copied: int = 0  # bytes of the lines with that very time
    offset: int = 0  # the length of the attempt's output by then

    @classmethod
    def parse(cls, text: str) -> "Position":
        return cls(*map(int, text.split()))

    def __str__(self) -> str:
        return " ".join(map(str, self))


class Log:
    def __init__(self, cluster: Cluster, attempt: Attempt, start: Position) -> None:
        self._cluster, self._attempt = cluster, attempt
        self._output = attempt.open_output(start.offset)
        self._time_ns, self._copied = start.time_ns, start.copied
        self._sent: Position | None = None

    def stored_position(self) -> Position | None:
        """A place from which another agent could go on, if the server has all output up to one."""
        stored = None if self._attempt.token in self._attempt.host.uploads.unstored else self._sent
        if (stored or not self._sent) and (offset := self._output.checkpoint()) is not None:
            self._sent = Position(self._time_ns, self._copied, offset)
        return stored

    async def copy(self, pod: Pod, *, follow: bool) -> None:
        """Returns at the end of the log, or of the connection."""
        options = {"container": pod.container, "timestamps": "true"} | ({"follow": "true"} if follow else {})
        if self._time_ns:
            options["sinceTime"] = datetime.fromtimestamp(self._time_ns // 10**9, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        start_ns, to_skip = self._time_ns, self._copied
        time_ns, at_line_start, rest = start_ns, True, b""
        async for data in self._cluster.log(pod.name, options):
            *lines, rest = (rest + data).split(b"\n")
            pieces = [line + b"\n" for line in lines]
            if (
                len(rest) > _MAX_STAMP or not (at_line_start or lines) or _STAMP.match(rest)
            ):  # It is no half of a stamp.
                pieces, rest = [*pieces, rest], b""
            for piece in filter(None, pieces):
                if at_line_start and (stamp := _STAMP.match(piece)):
                    time_ns, piece = _nanoseconds(stamp), piece[stamp.end() :]
                at_line_start = piece.endswith(b"\n")
                if time_ns == start_ns and to_skip:
                    piece, to_skip = piece[to_skip:], max(to_skip - len(piece), 0)
                if time_ns >= start_ns:
                    self._write(time_ns, piece)
            while self._attempt.host.uploads.full:
                await asyncio.sleep(0.1)

    def _write(self, time_ns: int, piece: bytes) -> None:
        self._output.write(piece)
        if time_ns > self._time_ns:
            self._time_ns, self._copied = time_ns, 0
        if time_ns == self._time_ns:  # Lines of the two streams can be slightly out of order.
            self._copied += len(piece)


def _nanoseconds(stamp: re.Match[bytes]) -> int:
    seconds = datetime.fromisoformat((stamp[1] + stamp[3]).decode()).timestamp()
    return int(seconds) * 10**9 + int((stamp[2] or b"").ljust(9, b"0"))
