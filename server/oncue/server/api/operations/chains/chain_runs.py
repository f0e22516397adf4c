"""Lists the runs of a chain, the parts of a run, or the runs that await approval."""

from collections.abc import AsyncIterator
from functools import partial

from oncue.server import views
from oncue.server.access import VIEWER, Caller
from oncue.server.api.operations import lookups
from oncue.server.api.operations.chains import reading
from oncue.server.engine.changes import RunRow
from oncue.server.engine.details import from_json
from oncue.server.engine.statuses import HELD
from oncue.server.runtime.core import Core
from oncue.server.store import chains, history
from oncue.v1 import run_pb2
from oncue.v1 import run_service_pb2 as pb


async def listed(
    core: Core, caller: Caller, request: pb.ListRunsRequest, narrowing: history.Narrowing, token: int, limit: int
) -> list[run_pb2.Run]:
    """`token` is the id of the last run of the page before."""
    projects = lookups.chosen_projects(caller, VIEWER, request.task)
    task = await lookups.resolve_past_task(core, caller, request.task)

    def fits(row: RunRow) -> bool:
        live = core.state.runs.get(row.id)
        return (
            task in ("", row.task)
            and request.queue in ("", row.queue)
            and (not request.statuses or row.status in request.statuses)
            and (not request.awaiting_approval or bool(live and live.awaits_approval))
            and narrowing.admits(row.created_at, row.agent, from_json(row.details) if narrowing.params else {})
        )

    if request.parts_of:
        rows = _parts(core, caller, request, token)
    elif request.chain:
        rows = _of_chain(core, caller, request.chain, token)
    else:
        rows = _held(core, task, projects, token)
    found = []
    async for row in rows:
        if fits(row):
            found.append(views.current_run(core.state, row))
            if len(found) == limit:
                break
    return found


async def _of_chain(core: Core, caller: Caller, run_id: int, before: int) -> AsyncIterator[RunRow]:
    for row in reversed((await reading.find(core, caller, run_id)).rows):
        if not before or row.id < before:
            yield row


async def _parts(core: Core, caller: Caller, request: pb.ListRunsRequest, after: int) -> AsyncIterator[RunRow]:
    whole = (await lookups.stored_rows(core, [request.parts_of])).get(request.parts_of)
    lookups.check_run(caller, request.parts_of, whole.project if whole else None, VIEWER)
    assert whole
    earlier, statuses = from_json(whole.details).get("earlier", ()), list(request.statuses)
    query = partial(chains.parts, whole=whole.id, earlier=earlier, statuses=statuses, limit=history.ROWS_AT_ONCE)
    while rows := await core.read(partial(query, after=after)):
        for row in rows:
            yield row
        after = rows[-1].id


async def _held(core: Core, task: str, projects: frozenset[str] | None, before: int) -> AsyncIterator[RunRow]:
    await core.sync()
    query = partial(history.newest_runs, task=task, status=HELD, projects=projects, limit=history.IDS_AT_ONCE)
    while rows := await core.read(partial(query, before=before)):
        for row in rows:
            yield row
        before = rows[-1].id
