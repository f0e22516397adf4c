"""Prints runs, with their output, as they happen."""

import asyncio
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from datetime import datetime

import click

from oncue.cli.output import coloured, harmless
from oncue.cli.runs.show import took
from oncue.client import AsyncClient, OncueError, Run

_MAX_FOLLOWED = 100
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


class LiveRuns:
    def __init__(self, client: AsyncClient, screen: Screen) -> None:
        self._client = client
        self._screen = screen
        self._began = time.monotonic()
        self._following = 0
        # Runs whose follower prints their end, after their output.
        self._followed: set[int] = set()

    async def show(self) -> None:
        """Goes on until it is cancelled."""
        async with asyncio.TaskGroup() as followers:
            async for changes in self._client.watch_runs():
                lines = [f"... {changes.skipped:,} changes came too fast to show"] if changes.skipped else []
                for run in changes.runs:
                    has_begun = run.status == "running" or (run.finished and run.attempt)
                    if has_begun and run.id not in self._followed and self._following < _MAX_FOLLOWED:
                        self._following += 1
                        self._followed.add(run.id)
                        followers.create_task(self._follow(run))
                        lines.append(_line(run, f"{coloured('running')} ({harmless(run.trigger)})"))
                    elif not (run.finished and run.id in self._followed) and self._is_news(run):
                        lines.append(_status_line(run))
                    if run.finished:
                        self._followed.discard(run.id)
                await self._screen.write(lines)

    def _is_news(self, run: Run) -> bool:
        if run.status != "ready":
            return True
        agent_is_starting = time.monotonic() < self._began + _AGENT_START_SECONDS
        return bool(run.reason) and not (agent_is_starting and run.reason.startswith("waiting for an agent: none"))

    async def settle(self) -> None:
        """Returns when each run that is being followed has been printed to its end."""
        while self._following:
            await asyncio.sleep(0.02)

    async def _follow(self, run: Run) -> None:
        # A run that is purged meanwhile has nothing more to show.
        with suppress(OncueError):
            await self._print_output(run)
            await self._screen.write([_status_line(await self._client.wait(run.id))])
        self._following -= 1

    async def _print_output(self, run: Run) -> None:
        rest, room = b"", _MAX_LINES
        async with aclosing(self._client.stream_output(run.id)) as pieces:
            async for piece in pieces:
                *lines, rest = (rest + piece).split(b"\n", room)
                await self._screen.write(_output_line(run, line) for line in lines)
                rest, room = rest[:_MAX_LINE_BYTES], room - len(lines)
                if not room:
                    rest = f"... `oncue logs {run.id}` has it all".encode()
                    break
        if rest:
            await self._screen.write([_output_line(run, rest)])


def _line(run: Run, text: str) -> str:
    # time.strftime reads a coarse clock, by which a run can seem to start before its second.
    name = click.style(harmless(run.task or run.title), bold=True)
    return f"{click.style(datetime.now().strftime('%H:%M:%S'), dim=True)} {name} #{run.id} {text}"


def _status_line(run: Run) -> str:
    span = f" after {took(run)}" if run.finished and took(run) else ""
    return _line(run, coloured(run.status) + span + (f": {harmless(run.reason)}" if run.reason else ""))


def _output_line(run: Run, line: bytes) -> str:
    text = click.unstyle(line[:_MAX_LINE_BYTES].decode(errors="replace")).rstrip("\r").expandtabs()
    return _line(run, f"| {harmless(text)}")
