"""Puts a plan into effect.

That is one command and one commit, and all other work waits for both. So whatever can be made beforehand is, in slices.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import TypeVar

from oncue.server.api.operations.tasks import revisions
from oncue.server.definitions import Plan
from oncue.server.engine import apply
from oncue.server.engine.changes import Changes
from oncue.server.engine.state import Task
from oncue.server.runtime.chores import renames
from oncue.server.runtime.core import Core
from oncue.server.runtime.process import memory

T = TypeVar("T")

SLICE = 1000


@dataclass(slots=True)
class Prepared:
    plan: Plan
    new_tasks: dict[str, Task] = field(default_factory=dict)
    changes: Changes = field(default_factory=Changes)


async def prepare(core: Core, plan: Plan, user: str, label: str) -> Prepared:
    """Changes nothing. Hold the definitions' lock from planning until the plan is installed."""
    state, prepared = core.begin(), Prepared(plan)
    async for tasks in _slices(plan.revision.tasks):
        prepared.new_tasks |= {
            each.name: apply.with_triggers(state, each) for each in tasks if each.name not in state.tasks
        }
    changes, now, renamed = prepared.changes, state.now, {each.new for each in plan.renames}
    async for rows in _slices(plan.deletes):
        for row in rows:
            changes.delete("definitions", (row.kind, row.name))
            if row.kind == "task":
                revisions.record_deletion(changes, row, now, user, label)
    async for rows in _slices(plan.writes):
        for row in rows:
            changes.put("definitions", (row.kind, row.name), *row.row())
            if row.kind == "task":
                old = state.catalog.stored["task"].get(row.name)
                revisions.record(changes, old, row, now, user, label, renamed=row.name in renamed)
    return prepared


async def _slices(items: Sequence[T]) -> AsyncIterator[Sequence[T]]:
    for start in range(0, len(items), SLICE):
        if start:
            await asyncio.sleep(0)
        yield items[start : start + SLICE]


def install(core: Core, prepared: Prepared) -> None:
    """Call it in a command."""
    state, changes, plan = core.state, core.changes, prepared.plan
    if not plan.writes and not plan.deletes:
        return
    renames.begin(core, plan.renames)
    changes.take_rows(prepared.changes)
    for name, value in plan.secrets.items():
        core.access.put_secret(changes, plan.project, name, value, state.now)
    # A run may have ended while the plan was made, and its notification needs the old address.
    for project, name in set(plan.spent_secrets) - held_secrets(core) if plan.spent_secrets else ():
        core.access.delete_secret(changes, project, name)
    with memory.long_lived() if len(plan.revision.tasks) > apply.NEW_TASKS_AT_ONCE else nullcontext():
        apply.install(state, plan.revision, prepared.new_tasks)
    # Installing renews the jobs of the revision's tasks. Other jobs hold only secrets and their queue's settings.
    if plan.secrets or plan.revision.queues:
        core.refresh_jobs()


def held_secrets(core: Core) -> set[tuple[str, str]]:
    """A deleted task's last notifications are still sent."""
    return {(outbox.project, outbox.secret) for outbox in core.state.outboxes.values() if outbox.waiting}
