"""Failures that nobody has retried, and dismissing those that need no retry."""

from functools import partial

from oncue.server import views
from oncue.server.access import OPERATOR, VIEWER, Caller
from oncue.server.api.operations import inputs, lookups
from oncue.server.api.operations.registry import operation
from oncue.server.engine.statuses import FAILED, LOST, WORDS
from oncue.server.errors import Invalid, WrongState
from oncue.server.runtime.core import Core
from oncue.server.store import failures
from oncue.v1 import run_service_pb2 as pb

# Dismissed in one commit, so that no firing waits long.
BATCH = 500


@operation("ListFailures")
async def list_failures(core: Core, caller: Caller, request: pb.ListFailuresRequest) -> pb.ListFailuresResponse:
    caller.require_anywhere(VIEWER)
    size, before = lookups.page_size(request.page_size), lookups.page_number(request.page_token)
    await core.sync()
    projects = lookups.chosen_projects(caller, VIEWER, request.task)
    task = await lookups.resolve_past_task(core, caller, request.task)
    rows, total = await core.read(
        lambda store: (failures.newest(store, task, projects, before, size + 1), failures.count(store, task, projects))
    )
    token = str(rows[size - 1].id) if len(rows) > size else ""
    return pb.ListFailuresResponse(runs=map(views.stored_run, rows[:size]), next_page_token=token, total=total)


@operation("DismissRuns")
async def dismiss_runs(core: Core, caller: Caller, request: pb.DismissRunsRequest) -> pb.DismissRunsResponse:
    caller.require_anywhere(OPERATOR)
    lookups.check_count(len(request.ids), "runs")
    if not (request.ids or request.task or request.all):
        raise Invalid("say which failures to dismiss, or ask for all")
    named = await lookups.describe_runs(core, request.ids)
    for run_id in request.ids:
        run = named.get(run_id)
        lookups.check_run(caller, run_id, run and run.project, OPERATOR)
        if named[run_id].status not in (FAILED, LOST):
            raise WrongState(f"cannot dismiss run {run_id}: it is {WORDS[named[run_id].status]}, which is no failure")
    await core.commit()
    until = inputs.micros(request.finished_by, "the moment") if request.HasField("finished_by") else core.advance().now
    projects = {run.project for run in named.values()} or lookups.chosen_projects(caller, OPERATOR, request.task)
    task = await lookups.resolve_past_task(core, caller, request.task)
    found = await core.read(partial(failures.ids_by_project, task=task, projects=projects, until=until))
    if task and not found:
        lookups.find_task(core, caller, request.task, OPERATOR)  # refuses a mistyped name
    dismissed = 0
    for project, open_ids in found.items():
        ids = sorted(run_id for run_id in open_ids if not named or run_id in named)
        for start in range(0, len(ids), BATCH):
            batch = ids[start : start + BATCH]
            core.begin()
            core.write(partial(failures.dismiss, batch, caller.user))
            which = f"run {batch[0]}" if len(batch) == 1 else f"{len(batch)} runs from {batch[0]} to {batch[-1]}"
            core.audit(caller, project, "dismiss", which)
            await core.commit()
        dismissed += len(ids)
    return pb.DismissRunsResponse(dismissed=dismissed)
