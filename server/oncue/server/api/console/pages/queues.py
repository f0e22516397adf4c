"""The queue manager."""

from starlette.responses import Response

from oncue import taskfile
from oncue.server.access import EDITOR
from oncue.server.api.console.forms import keys
from oncue.server.api.console.forms.form import Form
from oncue.server.api.console.links import link
from oncue.server.api.console.pages.runs import remark
from oncue.server.api.console.rendering import QUEUE_STATES
from oncue.server.api.console.visit import PAGE_SIZE, Visit, page
from oncue.server.api.operations import lookups
from oncue.server.api.operations.fleet import queues
from oncue.server.api.operations.runs import run_lists, start_times, submitting
from oncue.server.api.operations.tasks import task_info
from oncue.server.engine.runs.commands import LEGAL
from oncue.server.errors import Invalid, WrongState
from oncue.server.names import full_name
from oncue.taskfile import values
from oncue.v1 import queue_service_pb2 as pb
from oncue.v1.queue_pb2 import Queue
from oncue.v1.run_service_pb2 import ListRunsRequest, SubmitRequest
from oncue.v1.schedule_pb2 import Schedule
from oncue.v1.task_pb2 import Task
from oncue.v1.task_service_pb2 import ListTasksRequest, ListTasksResponse
from oncue.v1.values_pb2 import Words

FINISHED = 10
PREVIEWED = 5
# For each choice of "Repeat", the field that says how often.
REPEATS = {"every": "every", "completion": "every", "weekdays": "weekdays", "days": "days"}


async def every_queue(visit: Visit) -> list[pb.QueueInfo]:
    request, found = pb.ListQueuesRequest(page_size=lookups.MAX_PAGE_SIZE), list[pb.QueueInfo]()
    while True:
        response = await visit.call(queues.list_queues, request)
        found += response.queues
        request.page_token = response.next_page_token
        if not request.page_token:
            return found


@page("/queues")
async def queue_list(visit: Visit) -> Response:
    visit.narrow_to_project()
    request = pb.ListQueuesRequest(page_size=PAGE_SIZE // 2, page_token=visit.query["page"])
    found = await visit.call(queues.list_queues, request)
    heads, coming = {}, {}
    for queue in found.queues:
        first = ListRunsRequest(queue=queue.name, in_start_order=True, page_size=PREVIEWED)
        heads[queue.name] = (await visit.call(run_lists.list_runs, first)).runs
        coming[queue.name] = await _coming(visit, queue.name, 2)
    return visit.page("queues/list.html", found=found, heads=heads, coming=coming)


async def _coming(visit: Visit, queue: str, count: int) -> ListTasksResponse:
    """A repeating script is a task, and has no run until its time comes."""
    return await visit.call(task_info.list_tasks, ListTasksRequest(queue=queue, by_next_firing=True, page_size=count))


@page("/queues/{name}")
async def queue_page(visit: Visit) -> Response:
    token = visit.query["page"]
    unfinished = ListRunsRequest(queue=visit.name, in_start_order=True, page_size=PAGE_SIZE, page_token=token)
    finished = ListRunsRequest(queue=visit.name, statuses=LEGAL["purge"], page_size=FINISHED)
    return visit.page(
        "queues/queue.html",
        found=await visit.call(run_lists.list_runs, unfinished),
        coming=await _coming(visit, visit.name, FINISHED),
        finished=(await visit.call(run_lists.list_runs, finished)).runs,
        queue=next(queue for queue in await every_queue(visit) if queue.name == visit.name),
    )


@page("/queues/{name}/state", "POST")
async def set_state(visit: Visit) -> Response:
    word = visit.form["state"]
    state = next((state for state, name in QUEUE_STATES.items() if name == word), Queue.STATE_UNSPECIFIED)
    request = pb.SetQueueStateRequest(queue=visit.name, state=state)
    if until := visit.form.read("until", values.parse_when):
        request.until.FromMicroseconds(start_times.moment(until, visit.core.store.timezone, visit.now))
    if visit.form.errors:
        raise Invalid(visit.form.errors["until"])
    await visit.call(queues.set_queue_state, request)
    return visit.done(f"Queue {visit.name} is {word}")


@page("/queues/{name}/add", "GET", "POST")
async def add_run(visit: Visit) -> Response:
    visit.caller.require_anywhere(EDITOR)
    if visit.posted:
        with visit.form.attempt():
            made = await visit.call(submitting.submit, _submission(visit.name, visit.form))
            if made.task:
                return visit.done(f"Made task {made.task}", link("tasks", full_name(made.project, made.task)))
            return visit.done(
                f"Added run {made.run.id}{remark(made.run)}",
                link("runs", made.run.id) if visit.form["each_agent"] else link("queues", visit.name),
            )
    scripts, no_scripts = list[str](), "the task folder holds no executables"
    try:
        scripts += (await visit.call(queues.list_scripts, pb.ListScriptsRequest(queue=visit.name))).scripts
    except WrongState as refusal:
        no_scripts = str(refusal)
    return visit.page("queues/add.html", queue=visit.name, scripts=scripts, no_scripts=no_scripts)


def _submission(queue: str, form: Form) -> SubmitRequest:
    action = "command" if form["action"] == "command" else "script"
    if not form.text(action):
        form.errors[action] = f"say which {action} to run"
    request = SubmitRequest(
        queue=queue,
        title=form.text("title"),
        priority=form.read("priority", values.parse_int),
        hold=bool(form["hold"]),
        at=form.read("at", values.parse_when),
        trigger_path=form.text("trigger_path"),
        repeat=_repeat(form),
        key=form["key"],
    )
    for name, choices in keys.read(form, [keys.keys_of(Task.DESCRIPTOR)["agents"]]).get("agents", {}).items():
        request.agents[name].items.extend(choices)
    if form["each_agent"]:
        failures = form.read("stop_after_failures", lambda text: values.parse_int(text, 1, 1_000_000))
        request.MergeFrom(SubmitRequest(each_agent=True, at_once=form.text("at_once"), stop_after_failures=failures))
    form.check()
    if action == "command":
        request.run.line = form["command"]
    else:
        request.script = form["script"]
        if form.text("args"):
            request.args.CopyFrom(Words(line=form["args"]))
    return request


def _repeat(form: Form) -> Schedule | None:
    if not form["repeat"]:
        return None
    if form["repeat"] not in REPEATS:
        raise Invalid(f"a run repeats by {', '.join(REPEATS)}")
    key, more = REPEATS[form["repeat"]], {"from": "completion"} if form["repeat"] == "completion" else {}
    if not form.text(key):
        form.errors[key] = "say when it repeats"
    return form.read(key, lambda text: taskfile.from_data(Schedule, {key: text} | more))
