"""Prints runs, with their output, as they happen."""

import asyncio
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import click

from oncue.cli.output import coloured, harmless
from oncue.cli.runs.summaries import detail, title, took
from oncue.client import AsyncClient, Run
from oncue.client.results import RunChanges, RunOutput

_MAX_FOLLOWED = 1000
_MAX_UNWRITTEN_LINES = 5000
_WRITE_INTERVAL_SECONDS = 0.03  # each write wakes a thread, so lines are gathered
_MAX_LINES = 1000  # of one run
_MAX_LINE_BYTES = 4000
_AGENT_START_SECONDS = 5


class Screen:
    """Writes from its own thread: the server shares the event loop, and a stalled terminal must not stop it."""

    def __init__(self) -> None:
        self._writer = ThreadPoolExecutor(1)

    async def write(self, lines: Iterable[str], *, err: bool = False) -> None:
        if text := "\n".join(lines):
            await asyncio.wrap_future(self._writer.submit(click.echo, text, err=err))

    async def say(self, *lines: str, err: bool = False) -> None:
        await self.write(map(harmless, lines), err=err)


class _Followed:
    """A run that has begun, with the part of its output that is not yet a whole line."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.may_have_ended = False  # changes have been skipped since it began
        self._attempt = self._offset = 0
        self._rest = b""
        self._room = _MAX_LINES

    def lines(self, piece: RunOutput) -> list[str]:
        lines = []
        if piece.attempt != self._attempt:
            lines, self._attempt, self._offset = self.flush(), piece.attempt, 0
        if not self._room:
            return lines
        data, follows_on = piece.data, piece.offset <= self._offset
        if follows_on:
            *whole, self._rest = (self._rest + data[self._offset - piece.offset :]).split(b"\n", self._room)
            lines += [_output_line(self.run, line) for line in whole]
            self._rest, self._room = self._rest[:_MAX_LINE_BYTES], self._room - len(whole)
            self._offset = max(self._offset, piece.offset + len(data))
        if piece.cut or not follows_on or not self._room:
            lines += self.flush() if self._room else []
            self._rest, self._room = f"... `oncue logs {self.run.id}` has it all".encode(), 0
            lines += self.flush()
        return lines

    def flush(self) -> list[str]:
        rest, self._rest = self._rest, b""
        return [_output_line(self.run, rest)] if rest else []


class LiveRuns:
    """One stream brings the changes and the output of every run, so a run costs no call of its own."""

    def __init__(self, client: AsyncClient, screen: Screen) -> None:
        self._client = client
        self._screen = screen
        self._began = time.monotonic()
        self._followed: dict[int, _Followed] = {}
        self._unwritten: list[str] = []
        self._has_lines = asyncio.Event()
        self._has_room = asyncio.Event()

    async def show(self) -> None:
        """Goes on until it is cancelled."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._write())
            async for changes in self._client.watch_runs(output=True):
                self._unwritten += self._lines(changes)
                self._has_lines.set()
                if len(self._unwritten) > _MAX_UNWRITTEN_LINES:
                    self._has_room.clear()
                    await self._has_room.wait()

    async def _write(self) -> None:
        while await self._has_lines.wait():
            self._has_lines.clear()
            count = len(self._unwritten)
            await self._screen.write(self._unwritten[:count])
            del self._unwritten[:count]
            self._has_room.set()
            await asyncio.sleep(_WRITE_INTERVAL_SECONDS)

    def _lines(self, changes: RunChanges) -> list[str]:
        lines = []
        if changes.skipped:
            lines.append(f"... {changes.skipped:,} changes came too fast to show")
            for followed in self._followed.values():
                followed.may_have_ended = True
        output: dict[int, list[RunOutput]] = {}
        for piece in changes.output:
            output.setdefault(piece.run_id, []).append(piece)
        for run in changes.runs:
            is_new = run.id not in self._followed
            if is_new and (run.status == "running" or (run.finished and run.attempt)):
                self._follow(run)
                lines.append(_line(run, f"{coloured('running')} ({harmless(run.trigger)})"))
            if run.status != "running" and (current := self._followed.get(run.id)):
                lines += [line for piece in output.pop(run.id, ()) for line in current.lines(piece)] + current.flush()
            if not (is_new and run.status == "running") and self._is_news(run):
                lines.append(_status_line(run))
            if run.finished:
                self._followed.pop(run.id, None)
        for run_id in output.keys() & self._followed.keys():
            lines += [line for piece in output[run_id] for line in self._followed[run_id].lines(piece)]
        return lines

    def _follow(self, run: Run) -> None:
        if len(self._followed) == _MAX_FOLLOWED:
            del self._followed[next(iter(self._followed))]  # its end was most likely skipped
        self._followed[run.id] = _Followed(run)

    def _is_news(self, run: Run) -> bool:
        if (run.status == "running" and run.parts) or (run.status == "ready" and run.part_of and not run.attempt):
            return False  # Each part has lines of its own once it starts.
        if run.status != "ready":
            return True
        agent_is_starting = time.monotonic() < self._began + _AGENT_START_SECONDS
        return bool(run.reason) and not (agent_is_starting and run.reason.startswith("waiting for an agent: none"))

    async def settle(self) -> None:
        """Returns when each run that is being followed has been printed to its end."""
        while self._unwritten or not all(followed.may_have_ended for followed in self._followed.values()):
            await asyncio.sleep(0.02)


def _line(run: Run, text: str) -> str:
    # By itself time.strftime reads a coarse clock, by which a run can seem to start before its second.
    return f"{_heading(int(time.time()), run.task if run.task and not run.part_of else title(run))} #{run.id} {text}"


@lru_cache(256)
def _heading(second: int, name: str) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(second))
    return f"{click.style(clock, dim=True)} {click.style(harmless(name), bold=True)}"


def _status_line(run: Run) -> str:
    span = f" after {length}" if run.finished and (length := took(run)) else ""
    return _line(run, coloured(run.status) + span + (f": {harmless(text)}" if (text := detail(run)) else ""))


def _output_line(run: Run, line: bytes) -> str:
    text = click.unstyle(line[:_MAX_LINE_BYTES].decode(errors="replace")).rstrip("\r").expandtabs()
    return _line(run, f"| {harmless(text)}")
