"""One-off commands and scripts, and the tasks that are made of those that repeat."""

import re
import unicodedata
from itertools import count

from oncue.server import views
from oncue.server.access import EDITOR, VIEWER, Caller
from oncue.server.api.operations import inputs, lookups
from oncue.server.api.operations.registry import operation
from oncue.server.api.operations.runs import start_times
from oncue.server.api.operations.runs.starting import repeated_run
from oncue.server.api.operations.tasks.definitions import apply_definitions
from oncue.server.definitions import TaskDef, one_off
from oncue.server.engine import loop, one_offs
from oncue.server.engine.details import Details, shared_details
from oncue.server.engine.runs import firing, lifecycle
from oncue.server.engine.statuses import DISABLED, HELD, READY
from oncue.server.errors import Denied, Invalid, OverLimit, WrongState
from oncue.server.names import full_name
from oncue.server.runtime import idempotency
from oncue.server.runtime.core import Core
from oncue.server.times import SECOND
from oncue.v1 import definition_service_pb2, task_pb2
from oncue.v1 import run_service_pb2 as pb

MAX_COMMAND_BYTES = 128 << 10


@operation("Submit")
async def submit(core: Core, caller: Caller, request: pb.SubmitRequest) -> pb.SubmitResponse:
    response = await begin_submit(core, caller, request)
    await core.commit()
    return response


async def begin_submit(core: Core, caller: Caller, request: pb.SubmitRequest) -> pb.SubmitResponse:
    """Does not commit, so that the calls of a batch can share one commit."""
    project = _project(core, caller, request)
    key = idempotency.key_of(request, f"submit {project}")
    if earlier := await core.keys.earlier_answer(key):
        if isinstance(earlier, str):
            return pb.SubmitResponse(task=earlier, project=project)
        return pb.SubmitResponse(run=await repeated_run(core, earlier))
    message, details = _job(request), _details(request)
    priority = inputs.priority(request.priority) if request.HasField("priority") else 0
    definition = one_off(core.state.catalog, message, project=project, run_as=caller.user)
    if request.HasField("repeat"):
        return pb.SubmitResponse(task=await _make_task(core, caller, request, definition, key), project=project)
    job = one_offs.written(message)
    task = one_offs.task_of(core.state, job, project, caller.user)
    with core.command() as state:
        zone, now = state.catalog.timezone, state.now
        asked = start_times.moment(request.at, zone, now) if request.HasField("at") else now
        at = asked if asked > now else 0
        if obstacle := firing.obstacle(state, task):
            raise (OverLimit if obstacle[0] == "limit" else WrongState)(f"nothing was queued: {obstacle[1]}")
        run = lifecycle.create(
            state, task, "submit", at or state.now, details, priority, at, HELD if request.hold else READY
        )
        run.job, run.title = job, definition.title
        run.details, run.details_json = shared_details(run.details_json)
        state.weigh(run)
        core.keys.put(state, key, run.id)
        core.audit(caller, project, "submit", f"run {run.id}")
        loop.settle(state)
    return pb.SubmitResponse(run=start_times.say_if_passed(views.live_run(state, run), asked, zone, now))


def _project(core: Core, caller: Caller, request: pb.SubmitRequest) -> str:
    caller.require_anywhere(EDITOR)
    name = request.queue or "default"
    # That this queue exists is no secret, so a caller who may not use it is told why.
    queue = core.state.queues[name] if name == "default" else lookups.find_queue(core, caller, name, EDITOR)
    if not lookups.may_use(caller, queue, VIEWER):
        raise Denied("queue default does not admit your projects: name a queue that does")
    admitted = (queue.definition.project, *sorted(queue.definition.projects))
    project = (
        request.project or caller.project or next((each for each in admitted if caller.may(EDITOR, each)), admitted[0])
    )
    caller.require(EDITOR, project)
    if not lookups.admits(caller, queue, project):
        raise Denied(f'queue {queue.definition.name} does not admit project "{project}"')
    return project


def _job(request: pb.SubmitRequest) -> task_pb2.Task:
    action = request.WhichOneof("action")
    if action is None:
        raise Invalid("give a command, a script or a function to run")
    message = task_pb2.Task(queue=request.queue, **{action: getattr(request, action)})
    if request.HasField("args"):
        message.args.CopyFrom(request.args)
    for label, values in request.agents.items():
        message.agents[label].CopyFrom(values)
    if request.each_agent:
        message.each.of, message.each.at_once = task_pb2.Each.OF_AGENTS, request.at_once
        if request.HasField("stop_after_failures"):
            message.each.stop_after_failures = request.stop_after_failures
    elif request.at_once or request.HasField("stop_after_failures"):
        raise Invalid("`at_once` and `stop_after_failures` go only with `each_agent`")
    if message.ByteSize() > MAX_COMMAND_BYTES:
        raise OverLimit("a command with its arguments is limited to 128 KiB")
    return message


def _details(request: pb.SubmitRequest) -> Details:
    details: Details = {}
    if request.title:
        details["title"] = inputs.line(request.title, "a title", inputs.MAX_TITLE_LENGTH)
    if request.trigger_path:
        details["trigger_path"] = inputs.line(request.trigger_path, "a trigger path", inputs.MAX_PATH_LENGTH)
    if request.params:
        details["params"] = inputs.params(request.params, None, "")
    return details


async def _make_task(core: Core, caller: Caller, request: pb.SubmitRequest, once: TaskDef, key: idempotency.Key) -> str:
    state, task = core.begin(), _job(request)
    if state.queues[once.queue].state == DISABLED:
        raise WrongState(f"nothing was queued: queue {once.queue} is disabled")
    task.title = request.title or once.title
    letters = unicodedata.normalize("NFKD", task.title.casefold()).encode("ascii", "ignore").decode()
    stem = re.sub(r"[^a-z0-9]+", "-", letters).strip("-")[:40].strip("-") or "task"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    task.name = next(name for name in names if full_name(once.project, name) not in state.tasks)
    task.trigger_path = request.trigger_path
    task.params.update(request.params)
    if request.HasField("priority"):
        task.priority = request.priority
    if request.hold:
        task.enabled = False
    schedule = task.triggers.add(schedule=request.repeat).schedule
    if not schedule.HasField("start"):
        timezone = schedule.timezone or state.catalog.timezone
        schedule.start.CopyFrom(start_times.complete(request.at, timezone, state.now + SECOND))
    if not schedule.missed and not schedule.continuously and schedule.counted_from != schedule.FROM_COMPLETION:
        # Like a one-off, it must still run if its time passes while it is held or the server is down.
        schedule.missed = schedule.MISSED_OVERDUE
    wish = definition_service_pb2.ApplyRequest(task_versions={task.name: 0})
    wish.definitions.project = once.project
    wish.definitions.tasks.append(task)
    # The key goes into the same commit as the task.
    plan = await apply_definitions(
        core, caller, wish, partial=True, also=lambda: core.keys.put(core.state, key, task.name)
    )
    plan.raise_errors()
    return task.name
