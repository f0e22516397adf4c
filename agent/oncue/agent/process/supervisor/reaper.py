"""Stops process trees, and waits for the last output of those whose first process has ended.

All trees share one survey of the machine's processes. It takes milliseconds, so it has a thread of its own.
"""

import threading
import time
from collections.abc import Callable

from oncue.agent import clock
from oncue.agent.process import system
from oncue.agent.process.loop import Loop

KILL_PATIENCE = 5 * clock.SECOND
"""A process that outlives being killed for this long is stuck in the kernel, and will run no more of its own code."""

# How long a run waits for more output after its first process: while nothing comes, and in all.
_FILTER_QUIET, _FILTER_LIMIT = 5 * clock.SECOND, 60 * clock.SECOND
_OTHER_QUIET, _OTHER_LIMIT = clock.SECOND // 10, clock.SECOND


class Stopping:
    """Asks a tree to stop, kills it at `kill_at`, and is done when it is gone."""

    def __init__(self, tree: system.Tree, kill_at: int, on_done: Callable[[], None]) -> None:
        self.tree = tree
        self.kill_at = kill_at
        self.on_done = on_done
        self._asked = False
        self._killed_at = 0

    def step(self, now: int) -> bool:
        if not self.tree.members:
            return True
        if now >= self.kill_at:
            self._killed_at = self._killed_at or now
            self.tree.kill()
            return now > self._killed_at + KILL_PATIENCE
        if not self._asked:
            self._asked = True
            self.tree.terminate()
        return False


class Lingering:
    """Decides how long to go on reading a pipe that the first process's children still hold.

    A filter such as `tee` has the job's last lines, and is waited for. A daemon may hold the pipe for ever, and is not.
    """

    def __init__(self, tree: system.Tree, on_done: Callable[[], None]) -> None:
        self.tree = tree
        self.on_done = on_done
        self.cancelled = False
        self.active_at = self._began = self._filter_at = clock.now()

    def step(self, now: int) -> bool:
        if self.cancelled or now - self._began > _FILTER_LIMIT:
            return True
        if self.tree.busy():
            self.active_at = now
        if self.tree.has_draining_filter():
            self._filter_at = now
            return now - self.active_at > _FILTER_QUIET
        return now - max(self.active_at, self._filter_at) > _OTHER_QUIET or now - self._filter_at > _OTHER_LIMIT


class Reaper:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._pending: dict[Stopping | Lingering, None] = {}
        self._added = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def add(self, item: Stopping | Lingering) -> None:
        self._pending[item] = None
        self._added.set()

    def _run(self) -> None:
        pause = 0.0
        while True:
            if self._added.wait(pause if self._pending else None):
                self._added.clear()
                pause = 0.0025
            pause = min(pause * 2, 0.1)
            batch = list(self._pending)
            system.survey({item.tree for item in batch})
            now = clock.now()
            for item in batch:
                if item.step(now):
                    del self._pending[item]
                    self._loop.post(item.on_done)
            time.sleep(0.002)
