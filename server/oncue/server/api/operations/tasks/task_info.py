"""Looking at tasks, and switching and resetting their triggers."""

import heapq
from collections.abc import Callable
from functools import partial

from oncue.server import views
from oncue.server.access import OPERATOR, VIEWER, Caller
from oncue.server.api.operations import lookups
from oncue.server.api.operations.fleet.queues import ask_agent
from oncue.server.api.operations.registry import operation
from oncue.server.engine.state import Task, Watch
from oncue.server.engine.statuses import FAILED, LOST
from oncue.server.engine.triggers import index
from oncue.server.engine.watches import assignment, readings, watermarks
from oncue.server.errors import Invalid, WrongState
from oncue.server.names import bare_name, full_name, relative_name
from oncue.server.runtime import job_specs
from oncue.server.runtime.core import Core
from oncue.server.store import chains, history
from oncue.server.times import stamp
from oncue.v1 import agent_service_pb2
from oncue.v1 import task_service_pb2 as pb

STATES: dict[str, Callable[[Task], object]] = {
    "failing": lambda task: task.last.status in (FAILED, LOST),
    "late": lambda task: task.late,
    "unreadable": lambda task: any(trigger.watch and trigger.watch.error for trigger in task.every_trigger()),
    "running": lambda task: task.running,
    "disabled": lambda task: not task.active,
}


@operation("ListTasks")
async def list_tasks(core: Core, caller: Caller, request: pb.ListTasksRequest) -> pb.ListTasksResponse:
    caller.require_anywhere(VIEWER)
    if request.state and request.state not in STATES:
        raise Invalid(f"a task's state is one of {', '.join(STATES)}")
    size, search, after = lookups.page_size(request.page_size), request.search.casefold(), request.page_token
    total, first = 0, list[tuple[int, str]]()
    async for tasks in lookups.in_slices(core.state.tasks.values()):
        tasks = visible_tasks(caller, tasks, request.project or caller.project)
        if request.queue:
            tasks = [task for task in tasks if task.definition.queue == request.queue]
        if request.state:
            tasks = list(filter(STATES[request.state], tasks))
        if search:
            tasks = [
                t for t in tasks if search in t.definition.name.casefold() or search in t.definition.title.casefold()
            ]
        if request.by_next_firing:
            places = [(at, task.definition.name) for task in tasks if (at := views.next_firing(task))]
            total += len(places)
        else:
            names = [task.definition.name for task in tasks if task.definition.name > after]
            places = [(0, name) for name in heapq.nsmallest(size + 1, names)]
            total += len(tasks)
        first = heapq.nsmallest(size + 1, first + places)
    state = core.advance()
    infos = [views.task_info(state, task) for _, name in first[:size] if (task := state.tasks.get(name))]
    more = len(first) > size and not request.by_next_firing
    await _add_failed_days(core, caller, infos)
    return pb.ListTasksResponse(tasks=infos, total=total, next_page_token=first[size - 1][1] if more else "")


def visible_tasks(caller: Caller, tasks: list[Task], project: str = "") -> list[Task]:
    projects = caller.projects(VIEWER)
    if project:
        projects = frozenset([project] if caller.may(VIEWER, project) else [])
    return tasks if projects is None else [task for task in tasks if task.definition.project in projects]


@operation("GetTask")
async def get_task(core: Core, caller: Caller, request: pb.GetTaskRequest) -> pb.TaskInfo:
    return await _describe(core, caller, lookups.find_task(core, caller, request.task, VIEWER))


async def _describe(core: Core, caller: Caller, task: Task) -> pb.TaskInfo:
    state = core.advance()
    info = views.task_info(state, task)
    info.definition.MergeFromString(task.definition.body)
    followers = visible_tasks(caller, [trigger.task for trigger in state.followers.get(task.definition.name, ())])
    info.downstream.extend(sorted({relative_name(info.project, follower.definition.name) for follower in followers}))
    await _add_failed_days(core, caller, [info])
    return info


async def _add_failed_days(core: Core, caller: Caller, infos: list[pb.TaskInfo]) -> None:
    await core.sync()
    failed = await core.read(partial(chains.failed_backfill_days, projects=caller.projects(VIEWER)))
    for info in infos if failed else ():
        days = failed.get(full_name(info.project, info.name), ())
        info.MergeFrom(pb.TaskInfo(failed_backfill_days=map(stamp, days)))


@operation("SetEnabled")
async def set_enabled(core: Core, caller: Caller, request: pb.SetEnabledRequest) -> pb.TaskInfo:
    task = lookups.find_task(core, caller, request.task, OPERATOR)
    subject = lookups.find_trigger(task, request.trigger) if request.trigger else task
    if request.enabled and subject is task and task.definition.suspended:
        raise WrongState(f"{request.task} is suspended, being no longer in its file; apply a file that has it")
    with core.command() as state:
        index.switch(state, subject, request.enabled, caller.user)
        assignment.hand_out(state)
        action = "enable" if request.enabled else "disable"
        core.audit(caller, task.definition.project, action, f"{bare_name(request.task)} {request.trigger}".strip())
    await core.commit()
    return await _describe(core, caller, task)


@operation("ResetTrigger")
async def reset_trigger(core: Core, caller: Caller, request: pb.TriggerRequest) -> pb.TaskInfo:
    task = lookups.find_task(core, caller, request.task, OPERATOR)
    trigger = lookups.find_trigger(task, request.trigger)
    with core.command() as state:
        index.reset(state, trigger, caller.user)
        assignment.hand_out(state)
        core.audit(caller, task.definition.project, "reset", f"{bare_name(request.task)} {trigger.definition.name}")
    await core.commit()
    return await _describe(core, caller, task)


@operation("Probe")
async def probe(core: Core, caller: Caller, request: pb.TriggerRequest) -> pb.ProbeResponse:
    trigger = lookups.find_trigger(lookups.find_task(core, caller, request.task, OPERATOR), request.trigger, ["watch"])
    assert trigger.definition.watch
    watch = trigger.watch or Watch(assignment.watch_id(trigger), trigger.definition.watch)
    agent = watch.agent or assignment.reader(core.state, watch)
    question = agent_service_pb2.Question(probe=job_specs.watch_job(core.state, core.access, watch))
    seconds = watch.definition.message.timeout.ToSeconds()
    reading = (await ask_agent(core, agent, watch.definition.queue, question, seconds)).reading
    assert agent
    core.advance()
    reading.error, would_fire = readings.preview(core.state, trigger, agent, reading)
    level = None if reading.error else watermarks.of(reading.value)
    return pb.ProbeResponse(
        reading=reading,
        value=watermarks.as_text(level),
        stored_value=watermarks.as_text(watermarks.stored(trigger)),
        would_fire=would_fire,
        agent=agent.name,
    )


@operation("ListDecisions")
async def list_decisions(core: Core, caller: Caller, request: pb.ListDecisionsRequest) -> pb.ListDecisionsResponse:
    task = lookups.find_task(core, caller, request.task, VIEWER).definition
    size, before = lookups.page_size(request.page_size), lookups.page_number(request.page_token)
    await core.sync()
    rows = await core.read(
        partial(history.newest_decisions, task=task.name, project=task.project, before=before, limit=size + 1)
    )
    token = str(rows[size - 1].id) if len(rows) > size else ""
    return pb.ListDecisionsResponse(decisions=map(views.decision, rows[:size]), next_page_token=token)
