"""Finds what a request names, for a caller who may see it. To anyone else it does not exist."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import TypeVar

from oncue.server import views
from oncue.server.access import ADMIN, VIEWER, Caller
from oncue.server.definitions.model import Kind
from oncue.server.definitions.validation.names import nearest
from oncue.server.engine.changes import RunRow
from oncue.server.engine.state import Queue, Task, Trigger
from oncue.server.errors import Invalid, NotFound, OverLimit
from oncue.server.names import DEFAULT_PROJECT, absolute_name, bare_name, full_name, project_of, relative_name
from oncue.server.runtime.core import Core
from oncue.server.store import history
from oncue.v1 import run_pb2

T = TypeVar("T")

DEFAULT_PAGE = 100
MAX_PAGE_SIZE = 1000
MAX_BATCH_SIZE = 10_000
NAMES_COMPARED = 2000
SLICE = 4000


def find_task(core: Core, caller: Caller, name: str, role: int) -> Task:
    if task := core.state.tasks.get(resolve_name(core, caller, "task", name)):
        caller.require(role, task.definition.project)
        return task
    caller.require_anywhere(role)
    raise unknown_name(core, caller, "task", name)


def resolve_name(core: Core, caller: Caller, kind: Kind, name: str) -> str:
    """The full name of the definition that the caller means, or "" if they may see none of that name."""
    catalog = core.state.catalog
    rows = catalog.stored[kind]
    return only_match(caller, kind, [key for key in meanings(caller, kind, name, catalog.projects) if key in rows])


def meanings(caller: Caller, kind: Kind, name: str, projects: Iterable[str]) -> list[str]:
    if "/" in name:
        # A connection's bare name may hold a slash too.
        meanings = [absolute_name(DEFAULT_PROJECT, name)]
        if kind == "connection":
            meanings += [full_name(project, name) for project in ([caller.project] if caller.project else projects)]
        return [key for key in meanings if caller.may(VIEWER, project_of(key))]
    if caller.project:
        projects = [caller.project]
    return [full_name(project, name) for project in projects if caller.may(VIEWER, project)]


def only_match(caller: Caller, kind: str, matches: Sequence[str]) -> str:
    """Refuses a bare name that several projects have."""
    if len(matches) < 2:
        return matches[0] if matches else ""
    name = bare_name(matches[0])
    if caller.prefers_default and name in matches:
        return name
    choices = ", ".join(sorted(relative_name("", key) for key in matches))
    raise Invalid(f'several projects have the {kind} "{name}"; name one of {choices}, or give --project')


async def resolve_past_task(core: Core, caller: Caller, name: str) -> str:
    """Like `resolve_name`, but also for a deleted task whose runs are kept. An unknown name matches no run."""
    if not name or (found := resolve_name(core, caller, "task", name)):
        return name and found
    keys = meanings(caller, "task", name, await core.read(history.projects_with_runs))
    with_runs = await core.read(partial(history.tasks_with_runs, names=keys))
    return only_match(caller, "task", with_runs) or f"/{name}"


def chosen_projects(caller: Caller, role: int, task: str = "") -> frozenset[str] | None:
    """The projects that a list or a purge covers: `--project` narrows it, unless it names a task. None is all."""
    if caller.project and not task:
        return frozenset([caller.project] if caller.may(role, caller.project) else [])
    return caller.projects(role)


def unknown_name(core: Core, caller: Caller, kind: Kind, name: str) -> NotFound:
    rows = islice(core.state.catalog.stored[kind].values(), NAMES_COMPARED)
    known = (row for row in rows if caller.may(VIEWER, row.project))
    # A suggestion must work as it stands, so it has its project wherever a bare name would not find it.
    is_bare = "/" not in name
    names = (
        bare_name(row.name) if is_bare and caller.project in ("", row.project) else relative_name("", row.name)
        for row in known
    )
    return _unknown(kind, name, names)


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
    """Checks only that the caller has the role in some project. The operation must check in which."""
    caller.require_anywhere(role)
    queue = core.state.queues.get(name)
    if queue and may_use(caller, queue, VIEWER):
        return queue
    queues = islice(core.state.queues.items(), NAMES_COMPARED)
    raise _unknown("queue", name, (other for other, queue in queues if may_use(caller, queue, VIEWER)))


async def stored_rows(core: Core, ids: Sequence[int]) -> dict[int, RunRow]:
    await core.sync()
    return await core.read(lambda connection: history.runs_by_id(connection, ids))


async def describe_runs(core: Core, ids: Sequence[int]) -> dict[int, run_pb2.Run]:
    """The committed state of those runs that exist. It does not check the caller's rights."""
    state = core.advance()
    found = {run_id: views.live_run(state, run) for run_id in ids if (run := state.runs.get(run_id))}
    if finished := [run_id for run_id in ids if run_id not in found]:
        return found | {run_id: views.stored_run(row) for run_id, row in (await stored_rows(core, finished)).items()}
    await core.sync()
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
    if count > MAX_BATCH_SIZE:
        raise OverLimit(f"a call is limited to {MAX_BATCH_SIZE:,} {what}")


def page_size(asked: int) -> int:
    if asked < 0:
        raise Invalid("page_size cannot be negative")
    return min(asked or DEFAULT_PAGE, MAX_PAGE_SIZE)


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
