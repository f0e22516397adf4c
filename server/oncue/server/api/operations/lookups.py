"""Finds what a request names, for a caller who may see it. To anyone else it does not exist."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import islice
from typing import TypeVar

from oncue.server import views
from oncue.server.access import ADMIN, VIEWER, Caller
from oncue.server.definitions.validation.names import nearest
from oncue.server.engine.changes import RunRow
from oncue.server.engine.state import Queue, Task, Trigger
from oncue.server.errors import Invalid, NotFound, OverLimit
from oncue.server.runtime.core import Core
from oncue.server.store import history
from oncue.v1 import run_pb2

T = TypeVar("T")

DEFAULT_PAGE = 100
LARGEST_PAGE = 1000
LARGEST_BATCH = 10_000
NAMES_COMPARED = 2000
SLICE = 4000


def find_task(core: Core, caller: Caller, name: str, role: int) -> Task:
    task = core.state.tasks.get(name)
    if task and caller.may(role, task.definition.project):
        return task
    if task and caller.may(VIEWER, task.definition.project):
        caller.require(role, task.definition.project)
    caller.require_anywhere(role)
    tasks = islice(core.state.tasks.items(), NAMES_COMPARED)
    raise _unknown("task", name, (other for other, task in tasks if caller.may(VIEWER, task.definition.project)))


def find_trigger(task: Task, name: str, kinds: Sequence[str] = ()) -> Trigger:
    """With no name, the task's only trigger of those kinds."""
    fitting = {t.definition.name: t for t in task.every_trigger() if not kinds or t.definition.kind in kinds}
    if name in fitting:
        return fitting[name]
    own = [trigger for trigger in fitting.values() if not (trigger.parent and trigger.parent in fitting.values())]
    if not name and len(own) == 1:
        return own[0]
    what = " or ".join(kinds) or "trigger"
    if not fitting:
        raise NotFound(f"task {task.definition.name} has no {what}")
    choices = ", ".join(fitting)
    if not name:
        raise Invalid(f"name a trigger of {task.definition.name}: {choices}")
    raise NotFound(f'task {task.definition.name} has no {what} "{name}"; it has: {choices}')


def may_use(caller: Caller, queue: Queue, role: int) -> bool:
    return any(caller.may(role, project) for project in (queue.definition.project, *queue.definition.projects))


def admits(caller: Caller, queue: Queue, project: str) -> bool:
    definition = queue.definition
    by_admin = definition.name == "default" and caller.may(ADMIN, definition.project)
    return by_admin or project == definition.project or project in definition.projects


def find_queue(core: Core, caller: Caller, name: str, role: int) -> Queue:
    """The caller has the role somewhere; in which project it must be is left to the operation."""
    caller.require_anywhere(role)
    queue = core.state.queues.get(name)
    if queue and may_use(caller, queue, VIEWER):
        return queue
    queues = islice(core.state.queues.items(), NAMES_COMPARED)
    raise _unknown("queue", name, (other for other, queue in queues if may_use(caller, queue, VIEWER)))


async def stored_rows(core: Core, ids: Sequence[int]) -> dict[int, RunRow]:
    await core.commit()
    return await core.read(lambda connection: history.runs_by_id(connection, ids))


async def describe_runs(core: Core, ids: Sequence[int]) -> dict[int, run_pb2.Run]:
    """The runs that exist, as committed, whoever asks."""
    state = core.advance()
    found = {run_id: views.live_run(state, run) for run_id in ids if (run := state.runs.get(run_id))}
    if finished := [run_id for run_id in ids if run_id not in found]:
        return found | {run_id: views.stored_run(row) for run_id, row in (await stored_rows(core, finished)).items()}
    await core.commit()
    return found


async def find_run(core: Core, caller: Caller, run_id: int) -> run_pb2.Run:
    caller.require_anywhere(VIEWER)
    run = (await describe_runs(core, [run_id])).get(run_id)
    check_run(caller, run_id, run and run.project, VIEWER)
    assert run
    return run


def check_run(caller: Caller, run_id: int, project: str | None, role: int) -> None:
    """`project` is None if there is no such run."""
    if project is None or not caller.may(VIEWER, project):
        raise NotFound(f"there is no run {run_id}")
    caller.require(role, project)


def check_count(count: int, what: str) -> None:
    if count > LARGEST_BATCH:
        raise OverLimit(f"a call is limited to {LARGEST_BATCH:,} {what}")


def page_size(asked: int) -> int:
    if asked < 0:
        raise Invalid("page_size cannot be negative")
    return min(asked or DEFAULT_PAGE, LARGEST_PAGE)


def page_number(token: str) -> int:
    if token and not (token.isascii() and token.isdigit() and len(token) < 19):
        raise Invalid("the page token is not one that this list gave")
    return int(token or 0)


async def in_slices(items: Iterable[T]) -> AsyncIterator[list[T]]:
    """Goes through a copy of a large collection without holding up firings."""
    everything = list(items)
    for start in range(0, len(everything), SLICE):
        if start:
            await asyncio.sleep(0)
        yield everything[start : start + SLICE]


def _unknown(kind: str, name: str, known: Iterable[str]) -> NotFound:
    name = name[:200]
    near = nearest(name, known)
    return NotFound(f'there is no {kind} "{name}"' + (f'; did you mean "{near}"?' if near else ""))
