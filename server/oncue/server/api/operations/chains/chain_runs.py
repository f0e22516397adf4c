"""Lists the runs of a chain, the parts of a run, or the runs that await approval."""

from functools import partial
from itertools import islice

from oncue.server import views
from oncue.server.access import VIEWER, Caller
from oncue.server.api.operations import lookups
from oncue.server.api.operations.chains import reading
from oncue.server.engine.details import from_json
from oncue.server.engine.state import HELD
from oncue.server.runtime.core import Core
from oncue.server.store import chains, history
from oncue.v1 import run_pb2
from oncue.v1 import run_service_pb2 as pb


async def listed(core: Core, caller: Caller, request: pb.ListRunsRequest, token: int, limit: int) -> list[run_pb2.Run]:
    """`token` is the id of the last run of the page before."""
    if request.parts_of:
        return await _parts(core, caller, request, token, limit)
    task = await lookups.resolve_past_task(core, caller, request.task)
    if not request.chain:
        return await _awaiting_approval(core, caller, request, task, token, limit)
    rows = [
        row
        for row in reversed((await reading.find(core, caller, request.chain)).rows)
        if task in ("", row.task)
        and (not token or row.id < token)
        and (not request.statuses or row.status in request.statuses)
    ]
    runs = (views.current_run(core.state, row) for row in rows)
    return list(islice((run for run in runs if run.approval.awaited or not request.awaiting_approval), limit))


async def _parts(core: Core, caller: Caller, request: pb.ListRunsRequest, after: int, limit: int) -> list[run_pb2.Run]:
    whole = (await lookups.stored_rows(core, [request.parts_of])).get(request.parts_of)
    lookups.check_run(caller, request.parts_of, whole.project if whole else None, VIEWER)
    assert whole
    earlier, statuses = from_json(whole.details).get("earlier", ()), list(request.statuses)
    query = partial(chains.parts, whole=whole.id, earlier=earlier, statuses=statuses, after=after, limit=limit)
    return [views.current_run(core.state, row) for row in await core.read(query)]


async def _awaiting_approval(
    core: Core, caller: Caller, request: pb.ListRunsRequest, task: str, before: int, limit: int
) -> list[run_pb2.Run]:
    await core.sync()
    projects, found = lookups.chosen_projects(caller, VIEWER, request.task), list[run_pb2.Run]()
    query = partial(history.newest_runs, task=task, status=HELD, projects=projects, limit=history.IDS_AT_ONCE)
    while len(found) < limit and (rows := await core.read(partial(query, before=before))):
        live = (core.state.runs.get(row.id) for row in rows)
        found += [views.live_run(core.state, run) for run in live if run and run.awaits_approval]
        before = rows[-1].id
    return found[:limit]
