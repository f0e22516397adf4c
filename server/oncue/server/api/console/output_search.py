"""Finds the lines of a run's output that hold a text, in any letter case."""

import asyncio
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from oncue.server.explain.records import TERMINAL_CODES
from oncue.v1.run_service_pb2 import Output

MAX_LINES = 200
CONTEXT = 200  # characters on each side of a match


@dataclass(slots=True)
class Line:
    attempt: int
    number: int
    before: str
    match: str
    after: str


@dataclass(slots=True)
class Matches:
    count: int = 0
    lines: list[Line] = field(default_factory=list)


async def search(pieces: AsyncIterator[Output], text: str) -> Matches:
    pattern, found = re.compile(f"({re.escape(text)})(.*)", re.IGNORECASE), Matches()
    attempt, first_line, pending = 1, 1, bytearray()
    async for piece in pieces:
        if piece.attempt != attempt:
            _scan(pattern, pending, attempt, first_line, found)
            attempt, first_line, pending = piece.attempt, 1, bytearray()
        whole, newline, rest = piece.data.rpartition(b"\n")
        if newline:
            pending += whole
            await asyncio.to_thread(_scan, pattern, pending, attempt, first_line, found)
            first_line, pending = first_line + pending.count(b"\n") + 1, bytearray()
        pending += rest
    _scan(pattern, pending, attempt, first_line, found)
    return found


def _scan(pattern: re.Pattern[str], data: bytearray, attempt: int, number: int, found: Matches) -> None:
    text, counted = TERMINAL_CODES.sub("", data.decode(errors="replace")), 0
    for match in pattern.finditer(text):
        found.count += 1
        if len(found.lines) < MAX_LINES:
            start = match.start()
            number, counted = number + text.count("\n", counted, start), start
            before = text[max(0, start - CONTEXT) : start].rpartition("\n")[2]
            found.lines.append(Line(attempt, number, before, match[1], match[2][:CONTEXT]))
