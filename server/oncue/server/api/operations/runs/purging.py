"""Deleting finished runs on request."""

from collections.abc import Iterable
from functools import partial

from oncue.server.access import EDITOR, VIEWER, Caller
from oncue.server.api.operations import inputs, lookups
from oncue.server.api.operations.registry import operation
from oncue.server.definitions.validation.scope import MAX_SPAN
from oncue.server.engine.runs import commands
from oncue.server.engine.statuses import FINAL, WORDS
from oncue.server.errors import Invalid
from oncue.server.names import project_of
from oncue.server.runtime.chores import pruner
from oncue.server.runtime.core import Core
from oncue.server.schedules import show_span
from oncue.server.store import history
from oncue.v1 import run_pb2
from oncue.v1 import run_service_pb2 as pb


@operation("Purge")
async def purge(core: Core, caller: Caller, request: pb.PurgeRequest) -> pb.PurgeResponse:
    caller.require_anywhere(EDITOR)
    lookups.check_count(len(request.ids), "runs")
    if (
        not any(field.name not in ("all", "dry_run", "finished_by") for field, _ in request.ListFields())
        and not request.all
    ):
        raise Invalid("say which runs to purge, or ask for all")
    if not 0 <= request.older_than.ToMicroseconds() <= MAX_SPAN:
        raise Invalid("the age of runs to purge must lie between zero and 100 years")
    for status in request.statuses:
        if status not in FINAL:
            raise Invalid(
                f"only finished runs are purged, and not {WORDS.get(status) or 'such'} ones; cancel them first"
            )
    task = await lookups.resolve_past_task(core, caller, request.task)
    await _check_names(core, caller, request, task)
    found = await lookups.describe_runs(core, request.ids)
    for run_id in request.ids:
        run = found.get(run_id)
        lookups.check_run(caller, run_id, run and run.project, EDITOR)
        commands.check_step("purge", run_id, found[run_id].status)
    await core.make_room()
    projects = lookups.chosen_projects(caller, EDITOR, request.task)
    state = core.begin()
    before = state.now - request.older_than.ToMicroseconds()
    if request.HasField("finished_by"):
        before = min(before, inputs.micros(request.finished_by, "the moment"))
    filters = pruner.Filters(request.ids, task, request.queue, request.statuses, before, projects)
    if request.dry_run:
        await core.commit()
        return pb.PurgeResponse(purged=await pruner.count(core, filters))
    for project in _projects_purged(caller, task, projects, found.values()):
        core.audit(caller, project, "purge", _in_words(request))
    purged = await pruner.purge(core, filters)
    await core.commit()
    return pb.PurgeResponse(purged=purged)


async def _check_names(core: Core, caller: Caller, request: pb.PurgeRequest, task: str) -> None:
    """A mistyped name is refused. That of a deleted task or queue is known by its runs."""
    projects = caller.projects(VIEWER)
    if request.task and not await core.read(partial(history.newest_runs, task=task, projects=projects, limit=1)):
        lookups.find_task(core, caller, request.task, VIEWER)
    if request.queue and not await core.read(
        partial(history.newest_runs, queue=request.queue, projects=projects, limit=1)
    ):
        lookups.find_queue(core, caller, request.queue, VIEWER)


def _in_words(request: pb.PurgeRequest) -> str:
    ids, age = request.ids, request.older_than.ToMicroseconds()
    kind = " or ".join(WORDS[status] for status in request.statuses) or "finished"
    words = [f"run{'s' * (len(ids) > 1)} {', '.join(map(str, ids))}" if ids else f"all {kind} runs"]
    words += [f"of task {request.task}"] * bool(request.task) + [f"in queue {request.queue}"] * bool(request.queue)
    return " ".join([*words, f"older than {show_span(age)}"] if age else words)[:1000]


def _projects_purged(
    caller: Caller, task: str, projects: frozenset[str] | None, named: Iterable[run_pb2.Run]
) -> list[str]:
    """Whose admins must find the purge in their audit trail. "" stands for the whole server."""
    if task and caller.may(EDITOR, project_of(task)):
        return [project_of(task)]
    return sorted({run.project for run in named} or projects or [""])
