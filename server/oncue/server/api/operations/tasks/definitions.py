"""DefinitionService: applying, exporting and deleting definitions."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import replace

from oncue.server import definitions
from oncue.server.access import ADMIN, EDITOR, VIEWER, Caller
from oncue.server.api.operations import inputs, lookups
from oncue.server.api.operations.registry import operation
from oncue.server.api.operations.tasks import installing, last_applied, revisions, shipping
from oncue.server.definitions import Author, Catalog, Options, Plan, Stored
from oncue.server.definitions.model import KINDS, Kind
from oncue.server.definitions.planning.planner import Planning
from oncue.server.definitions.validation.names import quote, suggestion
from oncue.server.engine import renaming
from oncue.server.engine.apply import check_removal
from oncue.server.engine.state import State
from oncue.server.errors import Invalid, NotFound, OverLimit, WrongState
from oncue.server.names import bare_name
from oncue.server.notify import notifier
from oncue.server.runtime.chores import renames
from oncue.server.runtime.core import Core
from oncue.taskfile.repository.manifests import MAX_APPLY_BYTES
from oncue.v1 import definition_service_pb2 as pb
from oncue.v1.definitions_pb2 import Definitions

MAX_BYTES = 16 * 1024 * 1024
CHANGES_PER_PART = 1000
BYTES_PER_PART = 1 << 20
PROBLEMS_PER_PART = 200
CHANGES_AUDITED = 20


@operation("Apply")
async def apply(core: Core, caller: Caller, parts: AsyncIterator[pb.ApplyRequest]) -> AsyncIterator[pb.ApplyResponse]:
    plan = await apply_definitions(core, caller, await _gather(caller, parts))
    for start in range(0, len(plan.problems), PROBLEMS_PER_PART):
        yield pb.ApplyResponse(problems=plan.problems[start : start + PROBLEMS_PER_PART])
    part, size = pb.ApplyResponse(), 0
    for change in plan.changes:
        part.changes.append(change)
        size += change.ByteSize()
        if len(part.changes) == CHANGES_PER_PART or size > BYTES_PER_PART:
            yield part
            part, size = pb.ApplyResponse(), 0
    if part.changes:
        yield part
    yield pb.ApplyResponse(unchanged=plan.unchanged, unlisted=plan.unlisted)


async def _gather(caller: Caller, parts: AsyncIterator[pb.ApplyRequest]) -> pb.ApplyRequest:
    whole, size, shipped = None, 0, 0
    async for part in parts:
        size += part.ByteSize()
        shipped += sum(len(piece.data) for piece in part.definitions.shipped)
        if shipped > MAX_APPLY_BYTES:
            raise OverLimit(f"the shipped files are over the limit of {MAX_APPLY_BYTES >> 20} MiB")
        if size - shipped > MAX_BYTES:
            raise OverLimit("the definitions are over the limit of 16 MiB")
        if whole is None:
            _require_role(caller, part)
            whole = part
        else:
            whole.definitions.shipped.extend(part.definitions.shipped)
            for kind in KINDS:
                getattr(whole.definitions, f"{kind}s").extend(getattr(part.definitions, f"{kind}s"))
    if whole is None:
        raise Invalid("no definitions were sent")
    return whole


async def apply_definitions(
    core: Core,
    caller: Caller,
    request: pb.ApplyRequest,
    also: Callable[[], None] | None = None,
    *,
    partial: bool = False,
) -> Plan:
    """Stores the definitions unless the plan has failed, and then calls `also`, whose changes share the commit.

    With `partial` they are not a whole file, so nothing counts as missing from them.
    """
    _require_role(caller, request)
    project, label = request.definitions.project or "default", inputs.line(request.label, "a label", 500)
    may_edit = caller.may(EDITOR, project)
    fingerprint = await last_applied.fingerprint(request) if request.owner and may_edit and not partial else ""
    moving = None
    async with core.definitions_lock:
        keeping = request.keep_edits and await last_applied.matches(core, request.owner, fingerprint)
        deleted_revisions = await revisions.of_deleted_tasks(core, request.definitions)
        state = core.begin()
        options = Options(
            state.now,
            _author(caller) if may_edit else _reviewer(caller, project),
            prune=request.prune,
            owner=request.owner,
            source=inputs.line(request.source, "the name of a file", 1000),
            partial=partial,
            apps=frozenset(request.apps),
            apps_only=request.apps_only,
            task_versions=request.task_versions,
            secret=core.access.secret,
            held_secrets=installing.held_secrets(core),
            users=core.access.users if may_edit else None,
            compares_secrets=may_edit,
            differences=request.dry_run,
            deleted_revisions=deleted_revisions,
            is_served=functools.partial(_is_served, core, caller),
            runs_made=lambda name: {one.definition.identity: one.runs for one in state.tasks[name].triggers},
            switches=functools.partial(_switches, state),
        )
        plan = await _finish_planning(definitions.plan(state.catalog, request.definitions, options))
        if keeping:
            last_applied.list_as_kept(plan)
            return plan
        await notifier.check_addresses(core, plan)
        content = await shipping.check(core, plan, request.definitions)
        prepared = None
        if not request.dry_run and not plan.failed:
            await shipping.store(core, plan.project, content)
            prepared = await installing.prepare(core, plan, caller.user, label)
        with core.command() as state:
            check_removal(state, plan.revision)
            renaming.check(state, plan.renames)
            if prepared:
                installing.install(core, prepared)
                if fingerprint:
                    last_applied.record(core, request.owner, fingerprint)
                if summary := _summarize(plan):
                    core.audit(caller, plan.project, "apply", f"{summary} [{label}]" if label else summary)
                if also:
                    also()
                if plan.renames:
                    moving = core.start_background(renames.finish(core))  # it goes on if the caller does not wait
    while state.unsaved:
        await core.commit()
    await core.commit()
    if moving:
        await asyncio.wait([moving])
    return plan


@operation("Delete")
async def delete(core: Core, caller: Caller, request: pb.DeleteRequest) -> pb.DeleteResponse:
    caller.require_anywhere(EDITOR)
    kind = next((kind for kind in KINDS if kind == request.kind.lower()), None)
    if kind is None:
        raise Invalid(f"the kind must be one of {', '.join(KINDS)}, not {quote(request.kind)}")
    if not request.names:
        raise Invalid(f"name a {kind} to delete")
    async with core.definitions_lock:
        state = core.begin()
        rows = _find_all(core, caller, kind, request.names)
        for row in rows:
            caller.require(EDITOR, row.project)
        options = Options(
            state.now, _author(caller), secret=core.access.secret, held_secrets=installing.held_secrets(core)
        )
        plan = await _finish_planning(definitions.plan_deletion(state.catalog, rows, options))
        plan.raise_errors(WrongState)
        prepared = await installing.prepare(core, plan, caller.user, "")
        with core.command() as state:
            check_removal(state, plan.revision)
            installing.install(core, prepared)
            for row in rows:
                core.audit(caller, row.project, "delete", f"{kind} {bare_name(row.name)}")
    await core.commit()
    return pb.DeleteResponse()


@operation("Export")
async def export(core: Core, caller: Caller, request: pb.ExportRequest) -> AsyncIterator[Definitions]:
    caller.require_anywhere(VIEWER)
    catalog = core.state.catalog
    caller = replace(caller, project=request.project or caller.project)
    if request.revision:
        if len(request.tasks) != 1:
            raise Invalid("a revision belongs to one task; name it")
        yield await revisions.export_one(core, caller, request.tasks[0], request.revision)
        return
    tasks = _find_all(core, caller, "task", request.tasks)
    await core.sync()
    projects = {row.project for row in tasks}
    if request.project or (caller.project and not tasks):
        projects.add(caller.project)
    if len(projects) > 1:
        raise Invalid(f"an export holds one project, and these are of {' and '.join(sorted(projects))}")
    project = projects.pop() if projects else _only_project(catalog, caller)
    caller.require(VIEWER, project)
    if caller.project and project not in (in_use := _projects(catalog) | {"default"}):
        hint = suggestion(project, (other for other in in_use if caller.may(VIEWER, other)))
        raise NotFound(f"nothing is defined in the project {quote(project)}{hint}")
    for part in definitions.export(
        catalog, project, [row.name for row in tasks], functools.partial(_switches, core.state)
    ):
        yield part


def _switches(state: State, name: str) -> dict[str, bool]:
    task = state.tasks.get(name)
    if task is None:
        return {}
    found = {t.definition.name: t.enabled for t in task.every_trigger() if t.enabled != t.definition.enabled}
    return found if task.enabled == task.definition.enabled else found | {"": task.enabled}


def _projects(catalog: Catalog) -> set[str]:
    return {row.project for rows in catalog.stored.values() for row in rows.values()}


def _only_project(catalog: Catalog, caller: Caller) -> str:
    seen = {each for each in _projects(catalog) if caller.may(VIEWER, each)} or caller.projects(VIEWER) or {"default"}
    if len(seen) > 1 and "default" not in seen:
        raise Invalid(f"name the project to export: {', '.join(sorted(seen))}")
    return "default" if "default" in seen else min(seen)


def _find_all(core: Core, caller: Caller, kind: Kind, names: Iterable[str]) -> list[Stored]:
    rows, found = core.state.catalog.stored[kind], {}
    for name in names:
        row = rows.get(name if kind == "queue" else lookups.resolve_name(core, caller, kind, name))
        if row is None or not caller.may(VIEWER, row.project):
            known = (bare_name(other.name) for other in rows.values() if caller.may(VIEWER, other.project))
            raise NotFound(f"there is no {kind} {quote(name)}{suggestion(name, known)}")
        found[row.name] = row
    return list(found.values())


def _is_served(core: Core, caller: Caller, queue: str) -> bool:
    """Whether defining a queue of this name would let the caller run commands on a machine that is not yet theirs."""
    state = core.state
    if queue in state.claimed or any(queue in (agent.wanted or ()) for agent in state.agents.values()):
        return True
    # The agent of `oncue up` serves every queue that no token names, the default one among them.
    serves_all = any(agent.wanted is None for agent in state.agents.values())
    return serves_all and not lookups.may_use(caller, state.queues["default"], EDITOR)


def _author(caller: Caller) -> Author:
    views, edits, administers = (functools.partial(caller.may, role) for role in (VIEWER, EDITOR, ADMIN))
    return Author(caller.user, caller.is_admin, views, edits, administers)


def _reviewer(caller: Caller, project: str) -> Author:
    """A viewer's dry run asks what would happen if an admin of the project applied the file."""
    return Author("", False, functools.partial(caller.may, VIEWER), project.__eq__, project.__eq__)


def _require_role(caller: Caller, request: pb.ApplyRequest) -> None:
    caller.require(VIEWER if request.dry_run else EDITOR, request.definitions.project or "default")


async def _finish_planning(planning: Planning) -> Plan:
    while True:
        try:
            next(planning)
        except StopIteration as stop:
            plan: Plan = stop.value
            return plan
        await asyncio.sleep(0)


def _summarize(plan: Plan) -> str:
    made = [change for change in plan.changes if change.action != "missing"]
    said = ", ".join(
        f"{change.action} {change.kind} {change.name}" + (f" ({'; '.join(change.notes)[:300]})" if change.notes else "")
        for change in made[:CHANGES_AUDITED]
    )
    return f"{said} and {len(made) - CHANGES_AUDITED:,} more" if len(made) > CHANGES_AUDITED else said
