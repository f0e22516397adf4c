"""The agent process that `up` keeps beside its server."""

import asyncio
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from oncue.cli.serving.live import Screen

_DRAIN_SECONDS = 5
_ABORT_SECONDS = 12  # the agent gives a process 10 s between SIGTERM and SIGKILL


class LocalAgent:
    def __init__(self, folder: Path, flags: Sequence[str]) -> None:
        self._folder = folder
        self._flags = flags
        self._process: subprocess.Popen[bytes] | None = None

    async def run(self, after: asyncio.Event | None) -> None:
        """Starts it, and raises if it ever ends by itself."""
        if after:
            await after.wait()
        # In its own session Ctrl-C reaches it only through this process. It exits when its standard input closes.
        # -P keeps files in the folder from standing in for Python's own modules.
        line = [sys.executable, "-P", "-m", "oncue.cli", "agent", "--for-up", *self._flags]
        self._process = subprocess.Popen(line, cwd=self._folder, stdin=subprocess.PIPE, start_new_session=True)
        while self._process.poll() is None:
            await asyncio.sleep(0.5)
        raise click.ClickException(f"the agent stopped with exit code {self._process.returncode}")

    async def stop(self, screen: Screen) -> None:
        if not (process := self._process):
            return
        try:
            process.terminate()
            # A second Ctrl-C cuts the wait short.
            with suppress(asyncio.CancelledError):
                if not await _exited(process, 1):
                    with suppress(OSError):  # The terminal may have closed.
                        await screen.say(f"Giving runs {_DRAIN_SECONDS} s to finish. Ctrl-C aborts them now.", err=True)
                    await _exited(process, _DRAIN_SECONDS)
            # A different signal from the first, because two pending signals of one kind are delivered as one.
            process.send_signal(signal.SIGINT)
            await _exited(process, _ABORT_SECONDS)
        finally:
            process.kill()
            process.wait()


async def _exited(process: subprocess.Popen[bytes], seconds: float) -> bool:
    # Not asyncio.timeout: before Python 3.11.3 it raises CancelledError in a task that has been cancelled before.
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
    return process.poll() is not None
