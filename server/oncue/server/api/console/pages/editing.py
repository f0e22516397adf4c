"""Changing definitions: a task's YAML and its triggers. Nothing is saved before its dry run has been seen."""

import asyncio
import difflib
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field

from starlette.responses import Response

from oncue import taskfile
from oncue.server.access import EDITOR
from oncue.server.api.console import trigger_form
from oncue.server.api.console.forms import number
from oncue.server.api.console.pages.tasks import find_task
from oncue.server.api.console.rendering import link
from oncue.server.api.console.visit import Visit, page
from oncue.server.api.operations.definitions import apply_definitions
from oncue.server.api.operations.firings import preview_schedule
from oncue.server.errors import NotFound, Stale
from oncue.v1.definition_service_pb2 import ApplyRequest, Change
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.task_service_pb2 import Firings, PreviewScheduleRequest, TaskInfo
from oncue.v1.trigger_pb2 import Trigger
from oncue.v1.values_pb2 import Problem

EXAMPLE = """\
tasks:
  hello:
    run: date
    triggers:
      - schedule: {at: "08:00", weekdays: [mon-fri]}
"""
# Comparing takes time that grows with the square of the lines.
MOST_LINES_COMPARED = 1000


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
    return await _edit_yaml(visit, None)


@page("/tasks/{name}/yaml", "GET", "POST")
async def task_yaml(visit: Visit) -> Response:
    return await _edit_yaml(visit, await find_task(visit))


async def _edit_yaml(visit: Visit, task: TaskInfo | None) -> Response:
    form, review = visit.form, None
    stored = taskfile.dump(_alone(task)) if task else EXAMPLE
    if not visit.posted:
        form.values = {"yaml": stored, "version": str(task.version if task else 0)}
    else:
        with form.attempt():
            visit.caller.require_anywhere(EDITOR)
            file = await asyncio.to_thread(taskfile.parse, trigger_form.bounded(form["yaml"]), "YAML")
            review = await _apply(visit, task, file.definitions, file.locate)
            if review.saved:
                names = [each.name for each in file.definitions.tasks]
                return visit.done("Saved", link("tasks", *names) if len(names) == 1 else "/tasks")
            before, after = stored.splitlines(), form["yaml"].splitlines()
            if task and max(len(before), len(after)) <= MOST_LINES_COMPARED:
                review.difference = list(difflib.unified_diff(before, after, lineterm="", n=2))[3:]
        if task and form.stale and form["version"] != str(task.version):
            # The next dry run shows what the typed text would undo.
            form.values["version"], form.stale = str(task.version), False
            form.faults.append("check your text again to see how it differs from the task as it is now")
    return visit.page("yaml.html", task=task, review=review)


@page("/tasks/{name}/trigger", "GET", "POST")
async def trigger(visit: Visit) -> Response:
    """With `?place=N` it edits that trigger, and without it adds one."""
    task, form = await find_task(visit), visit.form
    place = number(visit.query["place"], "a trigger's place") if visit.query["place"] else None
    triggers, review, firings = task.definition.triggers, None, None
    if not visit.posted:
        if place is not None and place >= len(triggers):
            raise NotFound(f"task {task.name} has no such trigger any more")
        form.values = trigger_form.fill(None if place is None else triggers[place]) | {"version": str(task.version)}
    with form.attempt():
        if form["version"] != str(task.version) or (place is not None and place >= len(triggers)):
            raise Stale(f"the task {task.name} was changed meanwhile")
        if visit.query["delete"] and place is not None:
            del triggers[place]
        else:
            written = await asyncio.to_thread(trigger_form.read, form)
            firings = await _preview(visit, task, written)
            (triggers.add() if place is None else triggers[place]).CopyFrom(written)
        if form["step"] in ("check", "save") or visit.query["delete"]:
            review = await _apply(visit, task, _alone(task), lambda problem: problem.message)
            if review.saved:
                return visit.done("Saved", link("tasks", task.name))
    template = "preview.html" if form["step"] == "preview" else "trigger.html"
    return visit.page(
        template, task=task, place=place, review=review, firings=firings, fields=trigger_form, zone=task.timezone
    )


async def _preview(visit: Visit, task: TaskInfo, written: Trigger) -> Firings | None:
    if not written.HasField("schedule"):
        return None
    request = PreviewScheduleRequest(schedule=written.schedule, task=task.name, count=6)
    return (await visit.call(preview_schedule, request)).firings


def _alone(task: TaskInfo) -> Definitions:
    return Definitions(project=task.project, tasks=[task.definition])


async def _apply(
    visit: Visit, task: TaskInfo | None, definitions: Definitions, locate: Callable[[Problem], str]
) -> Review:
    """Saves if the form asks for it and these very definitions had their dry run. Otherwise it is the dry run."""
    form = visit.form
    # No other task may be overwritten unseen.
    versions = {each.name: 0 for each in definitions.tasks}
    if task:
        versions[task.name] = number(form["version"], "a version")
    request = ApplyRequest(definitions=definitions, task_versions=versions)
    if task and task.suspended and len(versions) == 1:
        # Applying keeps a task's owner unasked, unless the task is suspended.
        request.owner = visit.core.state.catalog.stored["task"][task.name].owner
    digest = hashlib.sha256(request.SerializeToString(deterministic=True)).hexdigest()
    request.dry_run = (form["step"], form["checked"]) != ("save", digest)
    plan = await apply_definitions(visit.core, visit.caller, request, partial=True)
    said = await asyncio.to_thread(lambda: [(problem.warning, locate(problem)) for problem in plan.problems])
    form.faults += [text for warning, text in said if not warning]
    form.check()
    return Review(digest, list(plan.changes), [text for _, text in said], saved=not request.dry_run)
