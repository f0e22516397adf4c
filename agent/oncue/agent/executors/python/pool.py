"""Decides when the workers of one pool start and leave. The supervisor hands them the calls."""

import asyncio
import logging
import os
import secrets
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from oncue.agent.attempts.attempt import Attempt
from oncue.agent.executors.python import worker
from oncue.agent.executors.python.modules import import_failure, worker_argv
from oncue.agent.process import protocol
from oncue.agent.process.client import Handle, Supervisor
from oncue.agent.process.output import Masker
from oncue.agent.process.protocol import Command, Exit

log = logging.getLogger(__name__)

CORES = os.cpu_count() or 1
GROW_EVERY = 0.05
"""While calls wait for a worker, the pool looks this often whether it needs more."""
SHORT_CALL = 1_000
"""Microseconds. Calls that take less gain nothing from more workers than there are cores."""
IDLE_SECONDS = 120.0
"""A worker leaves when it has not been needed for between one and two of these."""
RETRY_IMPORT_AFTER = 5.0

_MAX_IMPORT_OUTPUT = 64 << 10


class Pool:
    def __init__(
        self, supervisor: Supervisor, modules: Sequence[str], *, shared: bool, on_grow: Callable[[], None]
    ) -> None:
        """A `shared` pool has one worker, which takes every call at once."""
        self.name = secrets.token_hex(8)  # The supervisor may still have the pools of an earlier agent.
        self.needles: list[bytes] = []
        """Masked in what its workers print outside any call."""
        self.stays = False
        """Whether its worker stays when it is idle."""
        self._supervisor, self._modules, self._shared, self._on_grow = supervisor, modules, shared, on_grow
        self._loop = asyncio.get_running_loop()
        self._calls: set[Attempt] = set()  # The unfinished ones.
        self._ready: list[Handle] = []
        self._starting: dict[Handle, bytes] = {}  # What each has printed so far.
        self._ended = self._ended_micros = 0  # The calls since the grow timer was set, and how long they took.
        self._peak_calls = 0
        self._grow_timer: asyncio.TimerHandle | None = None
        self._idle_timer: asyncio.TimerHandle | None = None
        self._import_output = ""
        self._import_failed_at = -RETRY_IMPORT_AFTER

    @property
    def size(self) -> int:
        return len(self._ready) + len(self._starting)

    def add(self, attempt: Attempt) -> None:
        """Call it once the attempt has been queued with the supervisor."""
        self._calls.add(attempt)
        if len(self._calls) > self._peak_calls:
            self._peak_calls = len(self._calls)
        if not self._grow_timer or not self._ready:
            self._grow()

    def discard(self, attempt: Attempt, took_micros: int) -> None:
        self._calls.discard(attempt)
        self._ended += 1
        self._ended_micros += took_micros

    def shrink(self, keep: int | None = None) -> None:
        """By default it keeps as many workers as it has calls."""
        keep = len(self._calls) if keep is None else keep
        while len(self._ready) > keep:
            self._ready.pop().retire()

    def _grow(self, *, calls_are_long: bool = False, stalled: bool = False) -> None:
        lacking = (min(len(self._calls), 1) if self._shared else len(self._calls)) - self.size
        if lacking <= 0:
            return
        if time.monotonic() < self._import_failed_at + RETRY_IMPORT_AFTER:
            if not self.size:
                self._fail_calls()
                return
            room = 0
        elif self._import_output:
            room = 1 - len(self._starting)  # To see whether the modules have been mended.
        else:
            # Only so many import at once, or a burst would take the processors from the calls themselves.
            room = 2 * CORES - len(self._starting) if calls_are_long else CORES - self.size
        for _ in range(min(room, lacking)):
            self._start_worker()
        if room < lacking and not self._grow_timer:
            self._ended = self._ended_micros = 0
            self._grow_timer = self._loop.call_later(GROW_EVERY, self._on_grow_timer, stalled)

    def _on_grow_timer(self, was_stalled: bool) -> None:
        self._grow_timer = None
        if self._ended:
            self._grow(calls_are_long=self._ended_micros >= self._ended * SHORT_CALL)
        else:  # Every worker is held up by one call. If only once, this agent may have been too busy to hear from them.
            self._grow(calls_are_long=was_stalled, stalled=bool(self._ready))

    def _start_worker(self) -> None:
        command = Command(worker_argv(worker.SHARED if self._shared else worker.SINGLE, self._modules))
        handle = self._supervisor.worker(command, self.name, shared=self._shared)
        self._starting[handle] = b""
        masker = Masker(self.needles)
        handle.on_ready = partial(self._on_ready, handle)
        handle.on_printed = partial(self._on_printed, handle, masker)
        handle.on_exit = partial(self._on_exit, handle, masker)
        self._idle_timer = self._idle_timer or self._loop.call_later(IDLE_SECONDS, self._on_idle_timer)
        self._on_grow()

    def _on_ready(self, handle: Handle) -> None:
        _show(self._starting.pop(handle))
        self._ready.append(handle)
        self._import_output = ""
        self._grow()

    def _on_printed(self, handle: Handle, masker: Masker, stream: int, data: bytes) -> None:
        if handle in self._starting:
            self._starting[handle] = (self._starting[handle] + masker.feed(data))[-_MAX_IMPORT_OUTPUT:]
        else:
            _show(masker.feed(data))

    def _on_exit(self, handle: Handle, masker: Masker, exit: Exit) -> None:
        rest = masker.feed(b"", last=True)
        if (printed := self._starting.pop(handle, None)) is None:
            _show(rest)
            self._ready = [other for other in self._ready if other is not handle]
        elif exit.cause != protocol.ORPHANED:
            output = (printed + rest).decode(errors="replace").strip() or exit.detail or f"exit code {exit.code}"
            if output != self._import_output:
                log.error("A worker %s\n%s", import_failure(self._modules, output), output)
            self._import_output, self._import_failed_at = output, time.monotonic()
        self._grow()

    def _fail_calls(self) -> None:
        """No worker is left to make them."""
        calls, self._calls = self._calls, set()
        for attempt in calls:
            if attempt.handle:
                attempt.write(f"{self._import_output}\n".encode())
                attempt.handle.stop(protocol.CANNOT_START, import_failure(self._modules, self._import_output))

    def _on_idle_timer(self) -> None:
        self.shrink(max(self._peak_calls, self.stays))
        self._peak_calls = len(self._calls)
        self._idle_timer = self._loop.call_later(IDLE_SECONDS, self._on_idle_timer) if self.size else None


def _show(data: bytes) -> None:
    """Passes on, as the agent's own output, what belongs to no run."""
    with suppress(OSError):
        sys.stderr.buffer.write(data)
        sys.stderr.buffer.flush()
