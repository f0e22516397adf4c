"""Deletes history, in batches so small that no firing waits long behind one."""

import asyncio
import logging
import math
import time
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, delete, func, literal_column, select

from oncue.server.errors import Unavailable
from oncue.server.runtime.chores import old_revisions
from oncue.server.runtime.core import Core
from oncue.server.runtime.idempotency import KEY_LIFETIME
from oncue.server.store import chains, history, tables
from oncue.server.times import MINUTE, SECOND

log = logging.getLogger(__name__)

Filter = ColumnElement[bool]

BATCH = 500
BATCH_BYTES = 16 << 20
TICK_SECONDS = 1.0
KEY_PAUSE_SECONDS = 60.0
MAX_PAUSE_SECONDS = 3600.0
# Nothing is pruned by a clock until it has run this long, in case it is wrong and someone puts it right.
CLOCK_PROBATION = 65 * MINUTE

runs = tables.runs.c
decisions = tables.decisions.c
WHOLE = tables.TASK_RUN  # parts go with their run, and never without it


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
    query = select(func.count()).select_from(tables.runs).where(*_conditions(filters), runs.finished_at != 0, WHOLE)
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
    finished: list[Any] = [*filters, runs.finished_at != 0, WHOLE, runs.id < core.state.next_run_id]
    purged = after = 0
    while ids := await core.read(partial(_next_runs, [*finished, runs.id > after])):
        while parts := await core.read(
            partial(_next_runs, [runs.part_of.in_(ids), runs.part_of != literal_column("0")], in_order=False)
        ):
            await _delete(core, parts)
        await _delete(core, ids)
        purged += len(ids)
        after = ids[-1]
    return purged


async def _delete(core: Core, ids: Sequence[int]) -> None:
    await core.make_room()
    core.begin()
    core.write(partial(_delete_runs, ids))
    await core.commit()


def _next_runs(filters: list[Filter], connection: Connection, in_order: bool = True) -> Sequence[int]:
    chosen = select(runs.id).where(*filters).order_by(runs.id if in_order else None)
    ids: Sequence[int] = connection.scalars(chosen.limit(BATCH)).all()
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
    chains.forget_runs(connection, ids)
    listed = ",".join(map(str, ids))  # integers from the store; binding each would cost more than the deletion
    for table in ("attempts", "output", "attachments", "run_params"):
        connection.exec_driver_sql(f"DELETE FROM {table} WHERE run_id IN ({listed})")
    connection.exec_driver_sql(f"DELETE FROM runs WHERE id IN ({listed})")


async def prune_for_ever(core: Core, audit_keep: int = 0, revision_keep: int = 0) -> None:
    """Applies each `keep`, ten times within that span but at least hourly, and forgets old call keys."""
    pruned_at: dict[tuple[str, int], float] = {}  # by queue and `keep`; no queue's name has a space

    def is_due(name: str, keep: int, longest: float = MAX_PAUSE_SECONDS) -> bool:
        return time.monotonic() - pruned_at.get((name, keep), -math.inf) >= min(keep / SECOND / 10, longest)

    may_have_unused_files = True  # An `apply` that was cut short leaves some.
    while True:
        await asyncio.sleep(TICK_SECONDS)
        try:
            if is_due(" keys", KEY_LIFETIME, KEY_PAUSE_SECONDS):
                old = tables.call_keys.c.created_at < await trusted_now(core) - KEY_LIFETIME
                await _delete_where(core, tables.call_keys.c.key, old)
                pruned_at[" keys", KEY_LIFETIME] = time.monotonic()
            if audit_keep and is_due(" audit", audit_keep):
                await apply_audit_keep(core, audit_keep)
                pruned_at[" audit", audit_keep] = time.monotonic()
            if revision_keep and is_due(" revisions", revision_keep):
                cutoff = await trusted_now(core) - revision_keep
                may_have_unused_files |= await old_revisions.delete_replaced(core, cutoff)
                pruned_at[" revisions", revision_keep] = time.monotonic()
            if may_have_unused_files:
                await old_revisions.delete_unused_files(core)
                may_have_unused_files = False
            for name, keep in [(name, q.keep) for name, q in core.state.catalog.queues.items() if q.keep]:
                if is_due(name, keep):
                    await apply_keep(core, name, keep)
                    pruned_at[name, keep] = time.monotonic()
        except Unavailable:
            pass  # the core reports a failing store, and the next pass catches up
        except Exception:
            log.exception("pruning failed; runs go on, and it is tried again in an hour")
            await asyncio.sleep(MAX_PAUSE_SECONDS)


async def trusted_now(core: Core) -> int:
    """A time that has surely come, even if the clock was set far ahead during the last hour.

    What such a clock stamped lies within that hour. So the newest stamp from before it is a true time.
    """
    now, steady_for = core.advance().now, core.clock_steady_for
    if steady_for >= CLOCK_PROBATION:
        return now
    true_time = await core.read(partial(history.last_activity_before, moment=now - CLOCK_PROBATION))
    return min(now, true_time + steady_for) if true_time else now


async def apply_audit_keep(core: Core, keep: int) -> None:
    audit, now = tables.audit.c, await trusted_now(core)
    # Ids rise with time, so nothing after the first young entry need be looked at.
    young = select(audit.id).where(audit.at.between(now - keep, core.state.now)).order_by(audit.id).limit(1)
    first_young = await core.read(lambda connection: connection.scalar(young))
    await _delete_where(core, audit.id, audit.at < now - keep, *([audit.id < first_young] if first_young else []))


async def apply_keep(core: Core, name: str, keep: int) -> None:
    now = await trusted_now(core)
    cutoff = now - keep
    # Ids rise with time, so nothing after the first young run need be looked at.
    young = (
        select(runs.id)
        .where(runs.queue == name, runs.created_at.between(cutoff, core.state.now))
        .order_by(runs.id)
        .limit(1)
    )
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
