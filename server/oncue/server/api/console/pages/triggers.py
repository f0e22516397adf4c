"""Adding, editing and deleting a task's triggers."""

import asyncio

from starlette.responses import Response

from oncue.server.access import EDITOR
from oncue.server.api.console.forms import trigger as trigger_form
from oncue.server.api.console.forms import versions
from oncue.server.api.console.links import link
from oncue.server.api.console.pages.saving import alone, check_or_save, check_version, task_to_edit
from oncue.server.api.console.rendering import full_name_of
from oncue.server.api.console.visit import Visit, page
from oncue.server.api.operations.tasks.firings import preview_schedule
from oncue.server.errors import NotFound, Stale
from oncue.v1.task_service_pb2 import Firings, PreviewScheduleRequest
from oncue.v1.trigger_pb2 import Trigger


@page("/tasks/{name}/trigger", "GET", "POST")
async def trigger(visit: Visit) -> Response:
    """With `?place=` it edits that trigger, and without it adds one."""
    task, form = await task_to_edit(visit), visit.form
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
    review, firings, definitions = None, None, alone(task)
    triggers = definitions.tasks[0].triggers
    with form.attempt():
        if not task.version:
            raise NotFound(f"the task {task.name} was deleted meanwhile, so nothing was saved")
        if lost:
            form.values |= versions.fields_of(task)
            raise Stale("this trigger was changed or deleted meanwhile, so nothing was saved. Choose where yours goes")
        if form["step"] != "preview":
            check_version(visit, task)
        if deleting and position is not None:
            del triggers[position]
        elif form["step"]:
            written = await asyncio.to_thread(trigger_form.read, form, present)
            firings = await preview(visit, written, full_name_of(task))
            (triggers.add() if position is None else triggers[position]).CopyFrom(written)
        else:
            firings = await preview(visit, trigger_form.read(form) if present is None else present, full_name_of(task))
        if form["step"] in ("check", "save") or deleting:
            review = await check_or_save(visit, task, definitions, lambda problem: problem.message)
            if review.saved:
                return visit.done("Saved", link("tasks", full_name_of(task)))
    return visit.page(
        "triggers/preview.html" if form["step"] == "preview" else "triggers/edit.html",
        task=task,
        project=task.project,
        trigger=task.triggers[position] if position is not None and position < len(task.triggers) else None,
        lost=lost,
        deleting=deleting,
        review=review,
        firings=firings,
        fields=trigger_form,
        zone=task.timezone,
    )


async def preview(visit: Visit, written: Trigger, task: str = "") -> Firings | None:
    if not written.HasField("schedule"):
        return None
    request = PreviewScheduleRequest(schedule=written.schedule, task=task, count=6)
    return (await visit.call(preview_schedule, request)).firings
