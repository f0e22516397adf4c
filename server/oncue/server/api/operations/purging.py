"""Deleting finished runs on request."""

from collections.abc import Iterable

from google.protobuf.text_format import MessageToString

from oncue.server.access import EDITOR, Caller
from oncue.server.api.operations import lookups
from oncue.server.api.operations.registry import operation
from oncue.server.definitions.validation.scope import MAX_SPAN
from oncue.server.engine.runs import commands
from oncue.server.errors import Invalid
from oncue.server.runtime import pruner
from oncue.server.runtime.core import Core
from oncue.v1 import run_pb2
from oncue.v1 import run_service_pb2 as pb


@operation("Purge")
async def purge(core: Core, caller: Caller, request: pb.PurgeRequest) -> pb.PurgeResponse:
    caller.require_anywhere(EDITOR)
    lookups.check_count(len(request.ids), "runs")
    if not any(field.name != "all" for field, _ in request.ListFields()) and not request.all:
        raise Invalid("say which runs to purge, or ask for all")
    if not 0 <= request.older_than.ToMicroseconds() <= MAX_SPAN:
        raise Invalid("the age of runs to purge must lie between zero and 100 years")
    found = await lookups.describe_runs(core, request.ids)
    for run_id in request.ids:
        run = found.get(run_id)
        lookups.check_run(caller, run_id, run and run.project, EDITOR)
        commands.check_step("purge", run_id, found[run_id].status)
    state = core.begin()
    before = state.now - request.older_than.ToMicroseconds()
    filters = pruner.Filters(
        request.ids, request.task, request.queue, request.statuses, before, caller.projects(EDITOR)
    )
    chosen = MessageToString(request, as_one_line=True, use_short_repeated_primitives=True)[:1000]
    for project in _projects_purged(core, caller, request, found.values()):
        core.audit(caller, project, "purge", chosen)
    purged = await pruner.purge(core, filters)
    await core.commit()
    return pb.PurgeResponse(purged=purged)


def _projects_purged(core: Core, caller: Caller, request: pb.PurgeRequest, named: Iterable[run_pb2.Run]) -> list[str]:
    """Whose admins must find the purge in their audit trail. "" stands for the whole server."""
    task = core.state.tasks.get(request.task)
    if task and caller.may(EDITOR, task.definition.project):
        return [task.definition.project]
    return sorted({run.project for run in named} or caller.projects(EDITOR) or [""])
