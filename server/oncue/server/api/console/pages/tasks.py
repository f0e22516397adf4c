"""The list of tasks, a task's page, and what an operator does there."""

from collections.abc import Mapping
from contextlib import suppress

from google.protobuf.timestamp_pb2 import Timestamp
from starlette.responses import Response

from oncue.server.access import OPERATOR
from oncue.server.api.console.drawings import chart, graph, grid
from oncue.server.api.console.forms import versions
from oncue.server.api.console.forms.form import Form
from oncue.server.api.console.links import link
from oncue.server.api.console.rendering import full_name_of
from oncue.server.api.console.visit import PAGE_SIZE, Visit, page
from oncue.server.api.operations.chains.reading import list_chains
from oncue.server.api.operations.runs import run_lists, starting
from oncue.server.api.operations.tasks import definitions, task_info
from oncue.server.api.operations.tasks.why import why
from oncue.server.errors import Stale
from oncue.server.schedules import instant, zone
from oncue.taskfile import values
from oncue.v1 import task_service_pb2 as pb
from oncue.v1.chain_service_pb2 import ListChainsRequest
from oncue.v1.definition_service_pb2 import DeleteRequest
from oncue.v1.run_service_pb2 import ListRunsRequest, RunTaskRequest
from oncue.v1.values_pb2 import DateTime

RECENT = 8


async def find_task(visit: Visit, name: str = "") -> pb.TaskInfo:
    return await visit.call(task_info.get_task, pb.GetTaskRequest(task=name or visit.task_name))


def default_params(visit: Visit, task: pb.TaskInfo) -> Mapping[str, str]:
    """Every parameter, with its default in the form that the job gets, or "" for none."""
    resolved = visit.core.state.catalog.tasks.get(full_name_of(task))
    return resolved.params if resolved else {}


@page("/tasks")
async def task_list(visit: Visit) -> Response:
    query = visit.query
    request = pb.ListTasksRequest(
        search=query.text("search"), state=query["state"], page_size=PAGE_SIZE, page_token=query["page"]
    )
    return visit.page("tasks/list.html", found=await visit.call(task_info.list_tasks, request), states=task_info.STATES)


@page("/tasks/{name}")
async def task_page(visit: Visit) -> Response:
    task = await find_task(visit)
    history = await visit.call(run_lists.list_runs, ListRunsRequest(task=full_name_of(task), page_size=chart.BARS))
    decisions = await visit.call(
        task_info.list_decisions, pb.ListDecisionsRequest(task=full_name_of(task), page_size=RECENT)
    )
    recent = ListChainsRequest(task=full_name_of(task), with_runs=True, page_size=grid.COLUMNS)
    chains = await visit.call(list_chains, recent)
    return visit.page(
        "tasks/task.html",
        task=task,
        zone=task.timezone,
        sentences=(await visit.call(why, pb.WhyRequest(task=full_name_of(task)))).sentences,
        grid=await grid.draw(full_name_of(task), chains.chains),
        runs=history.runs[:RECENT],
        decisions=decisions.decisions,
        chart=chart.draw(history.runs, visit.now),
        graph=await graph.draw(visit, task),
    )


@page("/tasks/{name}/why")
async def why_page(visit: Visit) -> Response:
    task, sentences = await find_task(visit), []
    visit.form = visit.query
    with visit.form.attempt():
        question = pb.WhyRequest(task=full_name_of(task), at=_moment(visit.form, "at", task.timezone))
        visit.form.check()
        if day := _whole_day(visit.form.text("at")):
            question.until.FromMicroseconds(instant(day, task.timezone, end_of_day=True))
        sentences = list((await visit.call(why, question)).sentences)
    request = pb.ListDecisionsRequest(task=full_name_of(task), page_size=PAGE_SIZE, page_token=visit.query["page"])
    found = await visit.call(task_info.list_decisions, request)
    return visit.page("tasks/why.html", task=task, zone=task.timezone, sentences=sentences, found=found)


@page("/tasks/{name}/run", "GET", "POST")
async def run_task(visit: Visit) -> Response:
    task, form = await find_task(visit), visit.form
    visit.caller.require(OPERATOR, task.project)
    defaults = default_params(visit, task)
    form.values = {f"param.{name}": text for name, text in defaults.items()} | form.values
    if visit.posted:
        with form.attempt():
            request = RunTaskRequest(
                task=full_name_of(task),
                params={name: text for name, text in form.under("param.").items() if text != defaults.get(name)},
                due_at=_moment(form, "due", task.timezone),
                no_downstream=bool(form["no_downstream"]),
                force=bool(form["force"]),
                dry_run=bool(form["dry_run"]),
                key=form["key"],
            )
            form.check()
            run = await visit.call(starting.run_task, request)
            return visit.done(f"Made run {run.id}", link("runs", run.id))
    return visit.page("tasks/run.html", task=task, zone=task.timezone)


@page("/tasks/{name}/switch", "POST")
async def switch(visit: Visit) -> Response:
    trigger, enabled = await _trigger_meant(visit), bool(visit.form["enabled"])
    await visit.call(
        task_info.set_enabled, pb.SetEnabledRequest(task=visit.task_name, trigger=trigger, enabled=enabled)
    )
    return visit.done(f"Switched {f'trigger {trigger}' if trigger else visit.name} {'on' if enabled else 'off'}")


@page("/tasks/{name}/reset", "POST")
async def reset(visit: Visit) -> Response:
    trigger = await _trigger_meant(visit)
    await visit.call(task_info.reset_trigger, pb.TriggerRequest(task=visit.task_name, trigger=trigger))
    return visit.done(f"Reset trigger {trigger}")


@page("/tasks/{name}/probe", "POST")
async def probe(visit: Visit) -> Response:
    found = await visit.call(
        task_info.probe, pb.TriggerRequest(task=visit.task_name, trigger=await _trigger_meant(visit))
    )
    if found.reading.error:
        return visit.done(f"Agent {found.agent} could not read it: {found.reading.error}", tone="bad")
    verdict = "would fire" if found.would_fire else "would not fire"
    return visit.done(f"Agent {found.agent} read {found.value or 'no value'}, which {verdict}")


@page("/tasks/{name}/delete", "POST")
async def delete(visit: Visit) -> Response:
    versions.check(visit.form, await find_task(visit))
    await visit.call(definitions.delete, DeleteRequest(kind="task", names=[visit.task_name]))
    return visit.done(f"Deleted {visit.name}; its runs are kept", "/tasks")


async def _trigger_meant(visit: Visit) -> str:
    """The present name of the trigger whose button was pressed."""
    if not visit.form["place"]:
        return visit.form["trigger"]
    task = await find_task(visit)
    position = versions.find_trigger(task, visit.form["place"])
    if position is None:
        raise Stale("that trigger was changed or deleted meanwhile, so nothing was done")
    return task.triggers[position].name


def _whole_day(text: str) -> DateTime | None:
    with suppress(ValueError):
        when = values.parse_when(text)
        return None if when.HasField("time") else when
    return None


def _moment(form: Form, field: str, zone_name: str) -> Timestamp | None:
    moment = form.read(field, lambda text: values.parse_moment(text, zone(zone_name)))
    if moment is None:
        return None
    stamp = Timestamp()
    stamp.FromDatetime(moment)
    return stamp
