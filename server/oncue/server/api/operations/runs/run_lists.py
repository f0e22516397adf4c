"""Pages of runs, from memory and from the store."""

import heapq
from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Literal

from oncue.server import views
from oncue.server.access import VIEWER, Caller
from oncue.server.api.operations import inputs, lookups
from oncue.server.api.operations.chains import chain_runs
from oncue.server.api.operations.registry import operation
from oncue.server.engine.dispatch.waiting import is_in_line
from oncue.server.engine.state import Run, State
from oncue.server.engine.statuses import HELD, READY, RUNNING, WORDS
from oncue.server.errors import Invalid
from oncue.server.runtime.core import Core
from oncue.server.store import history
from oncue.v1 import run_pb2
from oncue.v1 import run_service_pb2 as pb

# Runs with large results must not make a page too large for a client to take.
PAGE_BYTES = 3 << 20
MAX_LISTED_RESULT = 512 << 10
MAX_PARAM_FILTERS = 20


@operation("ListRuns")
async def list_runs(core: Core, caller: Caller, request: pb.ListRunsRequest) -> pb.ListRunsResponse:
    caller.require_anywhere(VIEWER)
    size, token = lookups.page_size(request.page_size), lookups.page_number(request.page_token)
    if any(not WORDS.get(status) for status in request.statuses):
        raise Invalid("that is not a status")
    narrowing = _narrowing(core, request)
    if request.parts_of or request.chain or request.awaiting_approval:
        if request.in_start_order:
            raise Invalid("a list of parts, of a chain or of approvals cannot be put in start order")
        found, more = await chain_runs.listed(core, caller, request, narrowing, token, size + 1), False
    elif request.in_start_order:
        if narrowing != history.NO_NARROWING:
            raise Invalid("a list in start order cannot be filtered by time, agent or parameter")
        found, more = await _in_start_order(core, caller, request.queue, token, size + 1), False
    else:
        found, more = await _newest(core, caller, request, narrowing, token, size + 1)
    response, room = pb.ListRunsResponse(), PAGE_BYTES
    for run in found:
        if len(response.runs) == size or room < 0:
            response.next_page_token = str(
                token + len(response.runs) if request.in_start_order else response.runs[-1].id
            )
            break
        if len(run.result) > MAX_LISTED_RESULT:
            run.result, run.result_omitted = "", True
        response.runs.append(run)
        room -= run.ByteSize()
    if more and not response.next_page_token:
        response.next_page_token = str(found[-1].id)
    await core.sync()
    return response


def _narrowing(core: Core, request: pb.ListRunsRequest) -> history.Narrowing:
    def bound(field: Literal["since", "until"]) -> int:
        if not request.HasField(field):
            return 0
        return inputs.list_bound(core.advance(), getattr(request, field), end_of_day=field == "until")

    since, until = bound("since"), bound("until")
    if until and since > until:
        raise Invalid("`since` is after `until`")
    if len(request.params) > MAX_PARAM_FILTERS:
        raise Invalid(f"a list can be filtered by at most {MAX_PARAM_FILTERS} parameters")
    return history.Narrowing(since, until, request.agent, inputs.params(request.params, None, ""))


async def _newest(
    core: Core, caller: Caller, request: pb.ListRunsRequest, narrowing: history.Narrowing, before: int, limit: int
) -> tuple[list[run_pb2.Run], bool]:
    """The runs, and whether there may be more although they are fewer than the limit.

    Ready and running runs are found in memory, because the store has no index of them.
    """
    floor = 0  # a query that was cut short has seen nothing below this id
    projects, statuses, found = lookups.chosen_projects(caller, VIEWER, request.task), set(request.statuses), {}
    await core.sync()
    task = await lookups.resolve_past_task(core, caller, request.task)
    for status in sorted(statuses - {READY, RUNNING}) if statuses else [0]:
        query = partial(
            history.newest_runs,
            task=task,
            queue=request.queue,
            status=status,
            projects=projects,
            before=before,
            narrowing=narrowing,
            limit=limit,
        )
        if history.is_cut(rows := await core.read(query)):
            floor = max(floor, rows[-1].id)
        for row in rows:
            live = core.state.runs.get(row.id)
            fits = live and (not status or live.status == status)
            found[row.id] = views.live_run(core.state, live) if live and fits else views.stored_run(row)
    state = core.advance()
    for status in statuses & {READY, RUNNING} if statuses or not narrowing.agent else [RUNNING]:
        fitting = (
            run
            for run in _live_newest_first(state, task, request.queue, status)
            if run.status == status
            and (not run.part_of or narrowing.agent)
            and (not before or run.id < before)
            and task in ("", run.task.definition.name)
            and request.queue in ("", run.queue.definition.name)
            and (projects is None or run.task.definition.project in projects)
            and narrowing.admits(run.created_at, run.agent, run.details)
        )
        found |= {run.id: views.live_run(state, run) for run in islice(fitting, limit)}
    if not found and not before and not statuses:
        _check_filters(core, caller, request)
    return [found[run_id] for run_id in heapq.nlargest(limit, found) if run_id >= floor], floor > 0


def _check_filters(core: Core, caller: Caller, request: pb.ListRunsRequest) -> None:
    """A deleted task or queue keeps its history, so an unknown name is an error only if it has no runs."""
    if request.task and not request.queue:
        lookups.find_task(core, caller, request.task, VIEWER)
    if request.queue and not request.task:
        lookups.find_queue(core, caller, request.queue, VIEWER)


def _live_newest_first(state: State, task_name: str, queue_name: str, status: int) -> Iterable[Run]:
    if status == RUNNING:
        running = {run_id: run for agent in state.agents.values() for run_id, run in agent.runs.items()}
        if any(queue.wholes for queue in state.queues.values()):
            running |= {
                run.id: run for task in state.tasks.values() if task.twin for run in task.runs.values() if run.parts
            }
        return (running[run_id] for run_id in sorted(running, reverse=True))
    if task_name:
        task = state.tasks.get(task_name)
        return reversed(task.runs.values()) if task else ()
    if queue_name:
        queue = state.queues.get(queue_name)
        return reversed(queue.in_order().values()) if queue else ()
    return reversed(state.runs.values())


async def _in_start_order(core: Core, caller: Caller, name: str, skip: int, limit: int) -> list[run_pb2.Run]:
    queue = lookups.find_queue(core, caller, name, VIEWER)
    projects, state = caller.projects(VIEWER), core.advance()

    def order(run: Run) -> tuple[int, int, int]:
        """Running, in line, waiting for something other than its turn, and held."""
        stage = 0 if run.status == RUNNING else 3 if run.status == HELD else 1 if is_in_line(state, run) else 2
        return stage, run.not_before if run.not_before > state.now else 0, run.rank

    first: list[Run] = []
    async for runs in lookups.in_slices(queue.runs.values()):
        visible = runs if projects is None else [run for run in runs if run.task.definition.project in projects]
        first = heapq.nsmallest(skip + limit, first + visible, key=order)
    in_line = (run.id for run in first if run.status == READY and is_in_line(state, run))
    places = {run_id: place for place, run_id in enumerate(in_line, 1)}
    found = [views.live_run(state, run) for run in first[skip:]]
    for message in found:
        message.place = places.get(message.id, 0)
    return found
