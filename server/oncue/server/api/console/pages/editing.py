"""Making and changing a task, with a form or as YAML, and its history."""

import asyncio

from starlette.responses import Response

from oncue import taskfile
from oncue.server.access import EDITOR
from oncue.server.api.console.forms import task as task_form
from oncue.server.api.console.forms import trigger as trigger_form
from oncue.server.api.console.forms import versions
from oncue.server.api.console.forms.form import number
from oncue.server.api.console.links import link
from oncue.server.api.console.pages.saving import (
    alone,
    check_or_save,
    check_version,
    difference,
    own_project,
    task_to_edit,
    with_key,
)
from oncue.server.api.console.pages.tasks import find_task
from oncue.server.api.console.rendering import full_name_of
from oncue.server.api.console.visit import Visit, page
from oncue.server.api.operations.tasks import revisions
from oncue.server.definitions.model import NO_FILE
from oncue.server.errors import Invalid
from oncue.server.names import full_name
from oncue.v1.definition_service_pb2 import ListRevisionsRequest
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.task_pb2 import Task
from oncue.v1.task_service_pb2 import TaskInfo
from oncue.v1.trigger_pb2 import Trigger

EXAMPLE = """\
project: {project}
tasks:
  hello:
    run: date
    triggers:
      - schedule: {{at: "08:00", weekdays: [mon-fri]}}
"""


@page("/new-task", "GET", "POST")
async def new_task(visit: Visit) -> Response:
    visit.caller.require_anywhere(EDITOR)
    return await _edit_yaml(visit, None)


@page("/tasks/{name}/yaml", "GET", "POST")
async def task_yaml(visit: Visit) -> Response:
    return await _edit_yaml(visit, await task_to_edit(visit))


@page("/tasks/{name}/history")
async def history(visit: Visit) -> Response:
    task = await find_task(visit)
    found = await visit.call(
        revisions.list_revisions, ListRevisionsRequest(task=full_name_of(task), page_token=visit.query["page"])
    )
    return visit.page("tasks/history.html", task=task, zone=task.timezone, found=found)


@page("/new-task/form", "GET", "POST")
async def new_task_form(visit: Visit) -> Response:
    visit.caller.require_anywhere(EDITOR)
    return await _edit_form(visit, None)


@page("/tasks/{name}/edit", "GET", "POST")
async def task_settings(visit: Visit) -> Response:
    task = await find_task(visit)
    visit.caller.require(EDITOR, task.project)
    return await _edit_form(visit, task)


async def _edit_form(visit: Visit, task: TaskInfo | None) -> Response:
    form, review, present = visit.form, None, task.definition if task else Task()
    if not visit.posted:
        form.values = task_form.fill(present) | (versions.fields_of(task) if task else {"project": own_project(visit)})
    else:
        with form.attempt():
            if task:
                check_version(visit, task)
            written, project = task_form.read(form, present), task.project if task else form.text("project")
            definitions = Definitions(project=project, tasks=[written])
            review = await check_or_save(visit, task, definitions, with_key)
            if review.saved:
                return visit.done("Saved", link("tasks", full_name(project or "default", written.name)))
            if task:
                review.difference = difference(taskfile.dump(alone(task)), taskfile.dump(definitions))
    project = task.project if task else form.text("project")
    return visit.page("tasks/edit.html", task=task, project=project, present=present, review=review, fields=task_form)


async def _edit_yaml(visit: Visit, task: TaskInfo | None) -> Response:
    form, review = visit.form, None
    stored = _as_text(task) if task and task.version else ""
    if not visit.posted:
        form.values = (
            {"yaml": stored} | versions.fields_of(task)
            if task
            else {"yaml": EXAMPLE.format(project=own_project(visit))}
        )
        if task and visit.query["revision"]:
            old = await revisions.export_one(
                visit.core, visit.caller, full_name_of(task), number(visit.query["revision"], "a revision")
            )
            form.values["yaml"] = taskfile.dump(old)
    else:
        with form.attempt():
            visit.caller.require_anywhere(EDITOR)
            if task:
                check_version(visit, task)
            file = await asyncio.to_thread(taskfile.parse, trigger_form.bounded(form["yaml"]), "YAML")
            if task and task.version:
                _follow_rename(task, file.definitions)
            review = await check_or_save(visit, task, file.definitions, file.locate)
            if review.saved:
                names = [full_name(file.definitions.project or "default", each.name) for each in file.definitions.tasks]
                return visit.done("Saved", link("tasks", *names) if len(names) == 1 else "/tasks")
            review.difference = difference(stored, form["yaml"]) if stored else []
    may_edit = not task or not task.version or visit.caller.may(EDITOR, task.project)
    return visit.page("tasks/yaml.html", task=task, review=review, may_edit=may_edit)


def _as_text(task: TaskInfo) -> str:
    """An operator's switch is not part of the definition, and saving leaves it alone. So it goes in a comment."""
    parts: list[tuple[str, Task | Trigger, bool]] = [("The task", task.definition, task.enabled or task.suspended)]
    for written, trigger in zip(task.definition.triggers, task.triggers, strict=False):
        pairs = [(written, trigger), *zip(written.all.items, trigger.members, strict=False)]
        parts += [(f"The trigger {info.name}", each, info.enabled) for each, info in pairs]
    comments = [
        f"# {name} is switched {'on' if enabled else 'off'}, and stays so when this is saved.\n"
        for name, written, enabled in parts
        if enabled != (written.enabled or not written.HasField("enabled"))
    ]
    return "".join(comments) + taskfile.dump(alone(task))


def _follow_rename(task: TaskInfo, definitions: Definitions) -> None:
    """A text that has another name in the task's place renames it, or both would fire."""
    same_project = (definitions.project or "default") == task.project
    if same_project and any(each.name == task.name for each in definitions.tasks):
        return
    if not same_project or len(definitions.tasks) != 1:
        raise Invalid(
            f"this text no longer has the task {task.name} of project {task.project}. Make others under New task"
        )
    if task.source not in ("", NO_FILE):
        raise Invalid(
            f"rename it in {task.source}, with `renamed_from`, or the next apply would bring the old name back"
        )
    definitions.tasks[0].renamed_from = task.name
