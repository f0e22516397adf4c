"""Deletes history, in batches so small that no firing waits long behind one."""

import asyncio
import logging
import time
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, delete, func, select

from oncue.server.errors import Unavailable
from oncue.server.runtime.core import Core
from oncue.server.runtime.idempotency import KEY_LIFETIME
from oncue.server.store import history, tables
from oncue.server.times import SECOND

log = logging.getLogger(__name__)

Filter = ColumnElement[bool]

BATCH = 500
BATCH_BYTES = 16 << 20
TICK = 1.0
KEY_PAUSE = 60.0
LONGEST_PAUSE = 3600.0

runs = tables.runs.c
decisions = tables.decisions.c


class Filters(NamedTuple):
    """A run must pass each that is set."""

    ids: Sequence[int] = ()
    task: str = ""
    queue: str = ""
    statuses: Sequence[int] = ()
    finished_before: int | None = None
    projects: Collection[str] | None = None


async def purge(core: Core, filters: Filters) -> int:
    """Deletes finished runs with their attempts, output and attachments, and counts them. Their ids stay spent."""
    return await _purge(core, _conditions(filters))


async def count(core: "Core", filters: Filters) -> int:
    """How many runs `purge` would delete."""
    query = select(func.count()).select_from(tables.runs).where(*_conditions(filters), runs.finished_at != 0)
    return await core.read(lambda connection: connection.scalar(query)) or 0


def _conditions(filters: Filters) -> list[Filter]:
    where = history.run_filters(filters.task, filters.queue, filters.projects)
    if filters.ids:
        where.append(runs.id.in_(list(filters.ids)))
    if filters.statuses:
        where.append(runs.status.in_(list(filters.statuses)))
    if filters.finished_before is not None:
        where.append(runs.finished_at <= filters.finished_before)
    return where


async def _purge(core: Core, filters: Sequence[Filter]) -> int:
    finished = [*filters, runs.finished_at != 0, runs.id < core.state.next_run_id]
    purged = after = 0
    while ids := await core.read(partial(_next_runs, [*finished, runs.id > after])):
        core.begin()
        core.write(partial(_delete_runs, ids))
        await core.commit()
        purged += len(ids)
        after = ids[-1]
    return purged


def _next_runs(filters: list[Filter], connection: Connection) -> Sequence[int]:
    ids: Sequence[int] = connection.scalars(select(runs.id).where(*filters).order_by(runs.id).limit(BATCH)).all()
    sizes = dict.fromkeys(ids, 0)
    for parts in (tables.output.c, tables.attachments.c):
        query = select(parts.run_id, func.sum(func.length(parts.data))).where(parts.run_id.in_(ids))
        for run_id, size in connection.execute(query.group_by(parts.run_id)):
            sizes[run_id] += size
    total = 0
    for count, size in enumerate(sizes.values(), 1):
        total += size
        if total > BATCH_BYTES:
            return ids[:count]
    return ids


def _delete_runs(ids: Sequence[int], connection: Connection) -> None:
    listed = ",".join(map(str, ids))  # integers from the store; binding each would cost more than the deletion
    for table in ("attempts", "output", "attachments"):
        connection.exec_driver_sql(f"DELETE FROM {table} WHERE run_id IN ({listed})")
    connection.exec_driver_sql(f"DELETE FROM runs WHERE id IN ({listed})")


async def prune_for_ever(core: Core) -> None:
    """Applies each queue's `keep`, ten times within that span but at least hourly, and forgets old call keys."""
    pruned_at: dict[tuple[str, int], float] = {}
    keys_due = 0.0
    while True:
        await asyncio.sleep(TICK)
        now = time.monotonic()
        try:
            if now >= keys_due:
                keys_due = now + KEY_PAUSE
                old = tables.call_keys.c.created_at < core.state.now - KEY_LIFETIME
                await _delete_where(core, tables.call_keys.c.key, old)
            for name, keep in [(name, q.keep) for name, q in core.state.catalog.queues.items() if q.keep]:
                if now - pruned_at.get((name, keep), -LONGEST_PAUSE) >= min(keep / SECOND / 10, LONGEST_PAUSE):
                    await apply_keep(core, name, keep)
                    pruned_at[name, keep] = now
        except Unavailable:
            pass  # the core reports a failing store, and the next pass catches up
        except Exception:
            log.exception("pruning failed; runs go on, and it is tried again in an hour")
            await asyncio.sleep(LONGEST_PAUSE)


async def apply_keep(core: Core, name: str, keep: int) -> None:
    now = core.state.now
    cutoff = now - keep
    # Ids rise with time, so nothing after the first young run need be looked at.
    young = select(runs.id).where(runs.queue == name, runs.created_at.between(cutoff, now)).order_by(runs.id).limit(1)
    first_young = await core.read(lambda connection: connection.scalar(young)) or core.state.next_run_id
    if purged := await _purge(core, [runs.queue == name, runs.id < first_young, runs.finished_at < cutoff]):
        log.debug("purged %d runs of queue %s", purged, name)
    tasks = [task.name for task in core.state.catalog.tasks.values() if task.queue == name]
    for start in range(0, len(tasks), BATCH):
        theirs = decisions.task.in_(tasks[start : start + BATCH])
        await _delete_where(core, decisions.id, decisions.last_at < cutoff, theirs)


async def _delete_where(core: Core, key: Column[Any], old: Filter, *others: Filter) -> None:
    query = select(key).where(old, *others).limit(BATCH)
    while keys := await core.read(lambda connection: connection.scalars(query).all()):
        core.begin()
        # A row may have been renewed since it was read.
        core.write(partial(Connection.execute, statement=delete(key.table).where(key.in_(keys), old)))
        await core.commit()
