"""Changing definitions: a task's YAML and its triggers. Nothing is saved before its dry run has been seen."""

import asyncio
import difflib
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field

from starlette.responses import Response

from oncue import taskfile
from oncue.server.access import EDITOR
from oncue.server.api.console.forms import task as task_form
from oncue.server.api.console.forms import trigger as trigger_form
from oncue.server.api.console.forms import versions
from oncue.server.api.console.forms.form import number
from oncue.server.api.console.links import link
from oncue.server.api.console.pages.tasks import find_task
from oncue.server.api.console.rendering import full_name_of
from oncue.server.api.console.visit import Visit, page
from oncue.server.api.operations.definitions import apply_definitions
from oncue.server.api.operations.firings import preview_schedule
from oncue.server.errors import Invalid, NotFound, Stale
from oncue.server.names import bare_name, full_name, project_of
from oncue.v1.definition_service_pb2 import ApplyRequest, Change
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.task_pb2 import Task
from oncue.v1.task_service_pb2 import Firings, PreviewScheduleRequest, TaskInfo
from oncue.v1.trigger_pb2 import Trigger
from oncue.v1.values_pb2 import Problem

EXAMPLE = """\
project: {project}
tasks:
  hello:
    run: date
    triggers:
      - schedule: {{at: "08:00", weekdays: [mon-fri]}}
"""
# Comparing takes time that grows with the square of the lines.
MAX_LINES_COMPARED = 1000


@dataclass(slots=True)
class Review:
    """What a dry run found."""

    digest: str
    changes: list[Change]
    warnings: list[str]
    saved: bool
    difference: list[str] = field(default_factory=list)


@page("/new-task", "GET", "POST")
async def new_task(visit: Visit) -> Response:
    visit.caller.require_anywhere(EDITOR)
    return await _edit_yaml(visit, None)


@page("/tasks/{name}/yaml", "GET", "POST")
async def task_yaml(visit: Visit) -> Response:
    return await _edit_yaml(visit, await _task_to_edit(visit))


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
        form.values = task_form.fill(present) | (versions.fields_of(task) if task else {"project": _own_project(visit)})
    else:
        with form.attempt():
            if task:
                _check_version(visit, task)
            written, project = task_form.read(form, present), task.project if task else form.text("project")
            definitions = Definitions(project=project, tasks=[written])
            review = await _apply(visit, task, definitions, _with_key)
            if review.saved:
                return visit.done("Saved", link("tasks", full_name(project or "default", written.name)))
            if task:
                review.difference = _difference(taskfile.dump(_alone(task)), taskfile.dump(definitions))
    return visit.page("tasks/edit.html", task=task, present=present, review=review, fields=task_form)


def _with_key(problem: Problem) -> str:
    return f"`{problem.path[2]}`: {problem.message}" if len(problem.path) > 2 else problem.message


def _own_project(visit: Visit) -> str:
    return "default" if visit.caller.may(EDITOR, "default") else min(visit.caller.projects(EDITOR) or ["default"])


def _difference(old: str, new: str) -> list[str]:
    before, after = old.splitlines(), new.splitlines()
    if max(len(before), len(after)) > MAX_LINES_COMPARED:
        return []
    return list(difflib.unified_diff(before, after, lineterm="", n=2))[3:]


async def _task_to_edit(visit: Visit) -> TaskInfo:
    """If it was deleted while its form was open, one of version 0 stands in, so that what was typed is shown again."""
    try:
        return await find_task(visit)
    except NotFound:
        if not visit.posted:
            raise
        return TaskInfo(
            name=bare_name(visit.name),
            project=project_of(visit.name),
            title=visit.name,
            timezone=visit.core.store.timezone,
        )


async def _edit_yaml(visit: Visit, task: TaskInfo | None) -> Response:
    form, review = visit.form, None
    stored = _as_text(task) if task and task.version else ""
    if not visit.posted:
        form.values = (
            {"yaml": stored} | versions.fields_of(task)
            if task
            else {"yaml": EXAMPLE.format(project=_own_project(visit))}
        )
    else:
        with form.attempt():
            visit.caller.require_anywhere(EDITOR)
            if task:
                _check_version(visit, task)
            file = await asyncio.to_thread(taskfile.parse, trigger_form.bounded(form["yaml"]), "YAML")
            if task and task.version:
                _check_still_there(task, file.definitions)
            review = await _apply(visit, task, file.definitions, file.locate)
            if review.saved:
                names = [full_name(file.definitions.project or "default", each.name) for each in file.definitions.tasks]
                return visit.done("Saved", link("tasks", *names) if len(names) == 1 else "/tasks")
            review.difference = _difference(stored, form["yaml"]) if stored else []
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
    return "".join(comments) + taskfile.dump(_alone(task))


def _check_version(visit: Visit, task: TaskInfo) -> None:
    """Refuses once. The form then follows the task as it is now, and the next dry run shows what saving would undo."""
    try:
        versions.check(visit.form, task)
    except Stale as conflict:
        visit.form.values |= versions.fields_of(task)
        effect = "how it differs from the task as it is now" if task.version else "what making it again would do"
        raise Stale(f"{conflict}, so nothing was saved. Check it again to see {effect}") from None


def _check_still_there(task: TaskInfo, definitions: Definitions) -> None:
    if (definitions.project or "default") != task.project or all(each.name != task.name for each in definitions.tasks):
        raise Invalid(
            f"this text no longer has the task {task.name} of project {task.project}, which would go on firing beside "
            "the new one. Make the new one under New task, and then delete this one"
        )


@page("/tasks/{name}/trigger", "GET", "POST")
async def trigger(visit: Visit) -> Response:
    """With `?place=` it edits that trigger, and without it adds one."""
    task, form = await _task_to_edit(visit), visit.form
    if task.version:
        visit.caller.require(EDITOR, task.project)
    place = form.values.get("place", visit.query["place"])
    position = versions.find_trigger(task, place) if place else None
    lost, deleting = bool(place) and position is None, bool(place and visit.query["delete"])
    if lost and (deleting or not visit.posted):
        raise NotFound(f"that trigger of {task.name} has been changed or deleted meanwhile")
    present = None if position is None else task.definition.triggers[position]
    if not visit.posted:
        form.values = trigger_form.fill(present) | versions.fields_of(task)
    form.values["place"] = place if position is None else versions.place_of(task, position)
    review, firings, definitions = None, None, _alone(task)
    triggers = definitions.tasks[0].triggers
    with form.attempt():
        if not task.version:
            raise NotFound(f"the task {task.name} was deleted meanwhile, so nothing was saved")
        if lost:
            form.values |= versions.fields_of(task)
            raise Stale("this trigger was changed or deleted meanwhile, so nothing was saved. Choose where yours goes")
        if form["step"] != "preview":
            _check_version(visit, task)
        if deleting and position is not None:
            del triggers[position]
        elif form["step"]:
            written = await asyncio.to_thread(trigger_form.read, form, present)
            firings = await _preview(visit, task, written)
            (triggers.add() if position is None else triggers[position]).CopyFrom(written)
        else:
            firings = await _preview(visit, task, trigger_form.read(form) if present is None else present)
        if form["step"] in ("check", "save") or deleting:
            review = await _apply(visit, task, definitions, lambda problem: problem.message)
            if review.saved:
                return visit.done("Saved", link("tasks", full_name_of(task)))
    return visit.page(
        "tasks/preview.html" if form["step"] == "preview" else "tasks/trigger.html",
        task=task,
        trigger=task.triggers[position] if position is not None and position < len(task.triggers) else None,
        lost=lost,
        deleting=deleting,
        review=review,
        firings=firings,
        fields=trigger_form,
        zone=task.timezone,
    )


async def _preview(visit: Visit, task: TaskInfo, written: Trigger) -> Firings | None:
    if not written.HasField("schedule"):
        return None
    request = PreviewScheduleRequest(schedule=written.schedule, task=full_name_of(task), count=6)
    return (await visit.call(preview_schedule, request)).firings


def _alone(task: TaskInfo) -> Definitions:
    return Definitions(project=task.project, tasks=[task.definition])


async def _apply(
    visit: Visit, task: TaskInfo | None, definitions: Definitions, locate: Callable[[Problem], str]
) -> Review:
    """Makes a dry run, and saves if the form asks for that and the person has seen this very dry run."""
    form = visit.form
    # No other task may be overwritten.
    expected = {each.name: 0 for each in definitions.tasks}
    if task:
        expected[task.name] = number(form["version"], "a version")
    request = ApplyRequest(definitions=definitions, task_versions=expected, dry_run=True)
    if task and task.suspended and len(expected) == 1:
        # Applying keeps a task's owner unasked, unless the task is suspended.
        request.owner = visit.core.state.catalog.stored["task"][full_name_of(task)].owner
    plan = await apply_definitions(visit.core, visit.caller, request, partial=True)
    # The text may also hold queues and the like, which someone else may change between the dry run and the save.
    writes = [(row.kind, row.name, row.version) for row in plan.writes]
    digest = hashlib.sha256(f"{versions.digest(request)} {writes}".encode()).hexdigest()
    if (form["step"], form["checked"]) == ("save", digest):
        request.dry_run = False
        plan = await apply_definitions(visit.core, visit.caller, request, partial=True)
    said = await asyncio.to_thread(lambda: [(problem.warning, locate(problem)) for problem in plan.problems])
    form.faults += [text for warning, text in said if not warning]
    form.check()
    warnings = [text for _, text in said]
    if form["step"] == "save" and request.dry_run:
        warnings.append("nothing was saved, because this differs from the dry run that you saw. Look at it again")
    return Review(digest, list(plan.changes), warnings, saved=not request.dry_run)
