"""Stops process trees: SIGTERM, then SIGKILL. However many are stopping, they share one survey of the machine."""

import asyncio
import os
import signal
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from oncue.agent.process import trees
from oncue.agent.threads import in_thread

GRACE = 10.0


@dataclass(eq=False)
class _Stopping:
    tree: trees.Tree
    kill_at: float
    on_gone: Callable[[], None]
    asked: bool = False


_stopping: dict[asyncio.AbstractEventLoop, list[_Stopping]] = {}
_tasks: set[asyncio.Task[None]] = set()


def stop(tree: trees.Tree, grace: float, on_gone: Callable[[], None]) -> None:
    loop = asyncio.get_running_loop()
    if loop not in _stopping:
        _stopping[loop] = []
        task = loop.create_task(_reap(loop))
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)
    _stopping[loop].append(_Stopping(tree, loop.time() + grace, on_gone))


async def _reap(loop: asyncio.AbstractEventLoop) -> None:
    stopping = _stopping[loop]
    pause = 0.005
    try:
        while stopping:
            batch = stopping.copy()
            now = loop.time()
            await in_thread(partial(_signal, batch, now))
            for each in batch:
                if not each.tree.members or now > each.kill_at + trees.KILL_PATIENCE:
                    stopping.remove(each)
                    each.on_gone()
            if stopping:
                await asyncio.sleep(pause)
                pause = min(pause * 2, 0.1)
    finally:
        del _stopping[loop]


def _signal(batch: list[_Stopping], now: float) -> None:
    trees.survey([each.tree for each in batch], os.getpid())
    for each in batch:
        if now >= each.kill_at:
            trees.send(each.tree, signal.SIGKILL)
        elif not each.asked:
            each.asked = True
            trees.send(each.tree, signal.SIGTERM)
            trees.send(each.tree, signal.SIGCONT)  # A stopped process cannot act on SIGTERM.
