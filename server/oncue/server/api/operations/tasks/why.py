"""Why something did or did not run."""

from functools import partial

from oncue.server import views
from oncue.server.access import VIEWER, Caller
from oncue.server.api.operations import inputs, lookups
from oncue.server.api.operations.registry import operation
from oncue.server.engine.changes import RunRow
from oncue.server.errors import Invalid
from oncue.server.explain import moments, sentences, tasks
from oncue.server.explain.records import Records
from oncue.server.runtime.core import Core
from oncue.server.store import history
from oncue.v1 import task_service_pb2 as pb


@operation("Why")
async def why(core: Core, caller: Caller, request: pb.WhyRequest) -> pb.WhyResponse:
    caller.require_anywhere(VIEWER)
    records = Records(core.advance(), core.read, lambda project: caller.may(VIEWER, project))
    if request.run_id:
        said = await tasks.explain_run(records, await lookups.find_run(core, caller, request.run_id))
    elif request.task and (last := await _last_run_if_deleted(core, caller, request.task)):
        said = await tasks.explain_deleted(records, views.stored_run(last))
    elif request.task:
        task = lookups.find_task(core, caller, request.task, VIEWER)
        await core.sync()
        if request.HasField("at"):
            until = inputs.micros(request.until, "the end") if request.HasField("until") else 0
            said = await moments.explain_moment(records, task, inputs.micros(request.at, "the moment"), until)
        else:
            said = await tasks.explain_task(records, task)
    else:
        raise Invalid("name a task or a run")
    await core.sync()
    return pb.WhyResponse(sentences=map(sentences.printable, said))


async def _last_run_if_deleted(core: Core, caller: Caller, name: str) -> RunRow | None:
    name = await lookups.resolve_past_task(core, caller, name)
    if name in core.state.tasks:
        return None
    rows = await core.read(partial(history.newest_runs, task=name, projects=caller.projects(VIEWER), limit=1))
    return rows[0] if rows else None
