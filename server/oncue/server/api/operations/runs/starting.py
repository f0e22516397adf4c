"""Runs that people ask for: of a task, or for past instants."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from oncue.server import views
from oncue.server.access import OPERATOR, Caller
from oncue.server.api.operations import inputs, lookups
from oncue.server.api.operations.registry import operation
from oncue.server.api.operations.runs import from_jobs, start_times
from oncue.server.engine import loop
from oncue.server.engine.chains import backfills
from oncue.server.engine.details import NO_DETAILS, Details
from oncue.server.engine.runs import firing, lifecycle, lineage
from oncue.server.engine.state import Run, State, Task
from oncue.server.engine.statuses import READY
from oncue.server.errors import Invalid, WrongState
from oncue.server.names import bare_name
from oncue.server.runtime import idempotency
from oncue.server.runtime.core import Core
from oncue.server.times import stamp
from oncue.v1 import run_pb2
from oncue.v1 import run_service_pb2 as pb


class _Wanted(NamedTuple):
    task: Task
    due_at: int  # 0 is now, here and in `not_before`
    not_before: int
    priority: int  # 0 is the task's
    hold: bool


@operation("RunTask")
async def run_task(core: Core, caller: Caller, request: pb.RunTaskRequest) -> run_pb2.Run:
    try:
        return await begin_run_task(core, caller, request)
    finally:
        await core.commit()


async def begin_run_task(core: Core, caller: Caller, request: pb.RunTaskRequest) -> run_pb2.Run:
    """Does not commit, so that the calls of a batch can share one commit."""
    project = lookups.find_task(core, caller, request.task, OPERATOR).definition.project
    key = idempotency.key_of(request, f"run {project} {bare_name(request.task)}")
    if earlier := await core.keys.earlier_answer(key):
        return await repeated_run(core, earlier)
    job = from_jobs.run_of(core, caller)
    wanted, details = _want(core, caller, job, request)
    task, details = wanted.task, _with_params(wanted.task, details, request.params)
    with core.command() as state:
        made = _make(state, job, wanted, details)
        if isinstance(made, str):
            beyond_force = firing.obstacle(state, task, force=True) or task.runs or task.definition.suspended
            advice = "" if request.force or beyond_force or job else "; force it to run anyway"
            raise WrongState(f"{request.task} was not run: {made}{advice}")
        core.keys.put(state, key, made.id)
        core.audit(caller, task.definition.project, "run", f"{bare_name(request.task)} as run {made.id}")
        loop.settle(state)
    return views.live_run(state, made)


async def repeated_run(core: Core, run_id: int) -> run_pb2.Run:
    """The run that an earlier call with the same key made. If it has been purged since, only its id is left."""
    found = await lookups.describe_runs(core, [run_id])
    return found.get(run_id) or run_pb2.Run(id=run_id, reason="it has finished and been purged")


@operation("RunTasks")
async def run_tasks(core: Core, caller: Caller, request: pb.RunTasksRequest) -> pb.RunTasksResponse:
    caller.require_anywhere(OPERATOR)
    lookups.check_count(len(request.requests), "runs")
    key = idempotency.key_of(request, f"runs {caller.user}")
    answer = await core.keys.earlier_answer(key)
    if answer is None:
        job = from_jobs.run_of(core, caller)
        wanted = _want_each(core, caller, job, request.requests)
        with core.command() as state:
            first, refusals = state.next_run_id, []
            for place, (each, details) in enumerate(wanted):
                if isinstance(made := _make(state, job, each, details), str):
                    refusals.append((place, made))
            answer = {"first": first, "count": len(wanted), "refusals": refusals}
            if state.next_run_id > first:
                core.keys.put(state, key, answer)
                for project in {each.task.definition.project for each, _ in wanted}:
                    core.audit(caller, project, "run", f"runs {first} to {state.next_run_id - 1}")
    await core.commit()
    refused = dict(answer["refusals"])
    ids = list(range(answer["first"], answer["first"] + answer["count"] - len(refused)))
    for place in refused:
        ids.insert(place, 0)
    return pb.RunTasksResponse(ids=ids, refusals=refused)


def _want_each(
    core: Core, caller: Caller, job: Run | None, requests: Iterable[pb.RunTaskRequest]
) -> list[tuple[_Wanted, Details]]:
    """Requests usually differ only in their parameters, so the rest is checked once. Equal ones share their details.

    It uses the requests up: taking the parameters out of one is the quickest way to compare the rest.
    """
    by_request: dict[bytes, tuple[_Wanted, Details]] = {}
    by_rest: dict[bytes, tuple[_Wanted, Details]] = {}
    found = []
    for request in requests:
        whole = request.SerializeToString()
        if whole not in by_request:
            params = request.params
            given = {name: params[name] for name in params}
            params.clear()
            rest = request.SerializeToString()
            if rest not in by_rest:
                by_rest[rest] = _want(core, caller, job, request)
            wanted, details = by_rest[rest]
            by_request[whole] = wanted, _with_params(wanted.task, details, given)
        found.append(by_request[whole])
    return found


def _with_params(task: Task, details: Details, given: Mapping[str, str]) -> Details:
    if given or task.definition.param_rules:
        return details | {"params": inputs.task_params(task.definition, given)}
    return details


def _want(core: Core, caller: Caller, job: Run | None, request: pb.RunTaskRequest) -> tuple[_Wanted, Details]:
    """Checks all but the parameters. `job` is the run whose job is calling, if one is."""
    task, due_at, details = _check(core, caller, request)
    not_before = 0
    if request.HasField("at"):
        now = core.advance().now
        at = start_times.moment(request.at, task.definition.timezone, now)
        not_before = at if at > now else 0
    if job:
        from_jobs.check_start(job, task.definition, force=request.force)
    priority = inputs.priority(request.priority) if request.HasField("priority") else 0
    due_at = due_at or not_before or (job.due_at if job else 0)
    return _Wanted(task, due_at, not_before, priority, request.hold), details


def _make(state: State, job: Run | None, wanted: _Wanted, details: Details) -> Run | str:
    task, due_at, not_before, priority, hold = wanted
    if job:
        whole = job.whole or job  # a chain does not show parts
        details = details | lineage.passed_on(whole)
        details["job"] = whole.id
    chain = job.chain if job else 0
    made = firing.request(state, task, "manual", due_at or state.now, details, chain=chain, params_checked=True)
    if isinstance(made, str):
        return made
    if not_before or priority:
        made.not_before, made.priority = not_before, priority or made.priority
        lifecycle.requeue(state, made)
    if hold and made.status == READY:
        lifecycle.hold(state, made)
    return made


def _check(core: Core, caller: Caller, request: pb.RunTaskRequest) -> tuple[Task, int, Details]:
    task = lookups.find_task(core, caller, request.task, OPERATOR)
    details = lineage.started_by(core.state, task, "" if caller.attempt else caller.user)
    if request.no_downstream:
        details["no_downstream"] = True
    if request.force:
        details["force"] = True
    if request.dry_run:
        if task.definition.action != "update":
            raise Invalid(f"only an `update` can be run dry, and {request.task} is not one")
        details["dry_run"] = True
    due_at = inputs.micros(request.due_at, "the due time") if request.HasField("due_at") else 0
    if due_at:
        details["dated"] = core.advance().now
    return task, due_at, details or NO_DETAILS


@operation("Backfill")
async def backfill(core: Core, caller: Caller, request: pb.BackfillRequest) -> pb.BackfillResponse:
    project = lookups.find_task(core, caller, request.task, OPERATOR).definition.project
    key = idempotency.key_of(request, f"backfill {project} {bare_name(request.task)}")
    instants = await core.keys.earlier_answer(key)
    if instants is None:
        task = lookups.find_task(core, caller, request.task, OPERATOR)
        with core.command() as state:
            if request.cancel:
                instants = backfills.remaining(task)
                backfills.cancel(state, task)
            else:
                instants = _begin_backfill(state, task, request, caller.user)
            core.keys.put(state, key, instants)
            action = "cancel backfill" if request.cancel else "backfill"
            core.audit(caller, task.definition.project, action, bare_name(request.task))
    await core.commit()
    return pb.BackfillResponse(due_at=[stamp(instant) for instant in instants])


def _begin_backfill(state: State, task: Task, request: pb.BackfillRequest, user: str) -> list[int]:
    if not (request.since.HasField("date") and request.until.HasField("date")):
        raise Invalid("a backfill needs a first and a last date")
    details = lineage.started_by(state, task, user) | {"params": inputs.task_params(task.definition, request.params)}
    if request.no_downstream:
        details["no_downstream"] = True
    since = inputs.moment(request.since, task.definition.timezone)
    until = inputs.moment(request.until, task.definition.timezone, end_of_day=True)
    return backfills.begin(state, task, since, until, details)
