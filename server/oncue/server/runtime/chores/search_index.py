"""Indexes runs in the background, so that they pay nothing for `runs --param` or the failed chains of a task.

A search reads the index, and scans the runs that are newer than it.
"""

import asyncio
import logging
from collections.abc import Iterable, Mapping
from functools import partial

from oncue.server.engine.changes import Changes
from oncue.server.errors import Unavailable
from oncue.server.runtime.core import Core
from oncue.server.store import failed_chains, search

log = logging.getLogger(__name__)

RUNS_AT_ONCE = 2000
CHECK_SECONDS = 10.0
# Indexing a run costs about as much as running it, so it waits for a burst to pass, unless it has fallen far behind.
BURST_RUNS_A_SECOND = 1000
MAX_RUNS_BEHIND = 1_000_000
PAUSE_SECONDS = 0.02  # between two batches, for firings to get their commits


async def index_for_ever(core: Core) -> None:
    next_id = 0
    while True:
        earlier_id = core.state.next_run_id
        await asyncio.sleep(CHECK_SECONDS)
        made, behind = core.state.next_run_id - earlier_id, core.state.next_run_id - next_id
        try:
            if behind >= (MAX_RUNS_BEHIND if made > BURST_RUNS_A_SECOND * CHECK_SECONDS else RUNS_AT_ONCE):
                next_id = await catch_up(core)
        except Unavailable:
            pass  # the core reports a failing store
        except Exception:
            log.exception("runs are no longer indexed, so `runs --param` and `chains --status failed` will get slower")
            await asyncio.Future()


async def catch_up(core: Core) -> int:
    """Indexes all but the newest runs, and gives the id from which they are not indexed."""
    first_id, end = await core.read(search.indexed_until), core.state.next_run_id
    while end - first_id >= RUNS_AT_ONCE:
        keys, next_id = await core.read(partial(search.params_to_index, first_id=first_id, count=RUNS_AT_ONCE))
        if next_id == first_id:
            break
        suspects = await core.read(partial(failed_chains.suspects, ids=range(first_id, next_id)))
        changes = core.begin().changes
        if suspects:
            core.write(partial(failed_chains.add_suspects, suspects))
        _put(changes, keys)
        changes.put("settings", (search.INDEXED_UNTIL,), str(first_id := next_id))
        await core.commit()
        await asyncio.sleep(PAUSE_SECONDS)
    return first_id


def add(changes: Changes, run_id: int, params: Mapping[str, str]) -> None:
    """For an edit, since the run may already be indexed under its old values."""
    _put(changes, search.param_keys(run_id, params))


def _put(changes: Changes, keys: Iterable[tuple[int, int]]) -> None:
    for key in keys:
        changes.put("run_params", key)
