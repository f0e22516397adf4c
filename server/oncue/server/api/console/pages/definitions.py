"""What tasks and their triggers name, such as connections, calendars and queues, made and changed with a form."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Any

from starlette.responses import Response

from oncue import taskfile
from oncue.server.access import EDITOR, VIEWER
from oncue.server.api.console.forms import definition, versions
from oncue.server.api.console.forms import trigger as trigger_form
from oncue.server.api.console.pages.saving import Review, check_or_save, difference, own_project, with_key
from oncue.server.api.console.pages.triggers import preview
from oncue.server.api.console.rendering import NOUNS
from oncue.server.api.console.visit import PAGE_SIZE, Visit, page
from oncue.server.api.operations.tasks import definitions
from oncue.server.definitions import Stored
from oncue.server.definitions.model import MESSAGES, NO_FILE, Kind, key_of
from oncue.server.errors import Invalid, NotFound, Stale
from oncue.server.names import DEFAULT_PROJECT, bare_name
from oncue.v1.definition_service_pb2 import DeleteRequest
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.queue_pb2 import Queue

# For each kind, the keys that its form shows first. A shared trigger has the fields of any trigger.
COMMON: dict[Kind, tuple[str, ...]] = {
    "connection": ("url", "user", "password"),
    "queue": ("concurrency", "folder"),
    "limit": ("concurrency", "rate", "per"),
    "calendar": ("country", "region", "market", "weekend", "closed", "open"),
    "dataset": ("connection", "table", "query", "where"),
    "trigger": (),
}
LISTED: tuple[Kind, ...] = ("trigger", "calendar", "connection", "dataset")  # queues and limits have pages of their own


async def _list(kind: Kind, visit: Visit) -> Response:
    visit.narrow_to_project()
    rows = sorted(visit.visible(kind), key=lambda row: row.name)
    rows = [row for row in rows if row.name > visit.query["page"]]
    token = rows[PAGE_SIZE - 1].name if len(rows) > PAGE_SIZE else ""
    return visit.page("definitions/list.html", kind=kind, rows=rows[:PAGE_SIZE], token=token)


for _listed in LISTED:
    page(f"/{_listed}s")(partial(_list, _listed))


@page("/new/{name}", "GET", "POST")
async def new(visit: Visit) -> Response:
    visit.caller.require_anywhere(EDITOR)
    return await _edit(visit, _kind(visit), None)


@page("/edit/{name}", "GET", "POST")
async def edit(visit: Visit) -> Response:
    row = _find(visit)
    visit.caller.require(EDITOR, row.project)
    return await _edit(visit, row.kind, row)


@page("/delete/{name}", "POST")
async def delete(visit: Visit) -> Response:
    row = _find(visit)
    visit.caller.require(EDITOR, row.project)
    if visit.form["digest"] != versions.digest(row.message()):
        raise Stale(f"the {row.kind} was changed meanwhile, so it was not deleted")
    name = row.name if row.kind == "queue" else f"{row.project}/{bare_name(row.name)}"
    await visit.call(definitions.delete, DeleteRequest(kind=row.kind, names=[name]))
    return visit.done(f"Deleted {NOUNS.get(row.kind, row.kind)} {row.name}", f"/{row.kind}s")


def _kind(visit: Visit) -> Kind:
    for kind in COMMON:
        if kind == visit.name:
            return kind
    raise NotFound("there is no such page")


def _find(visit: Visit) -> Stored:
    kind, name = _kind(visit), visit.query["name"]
    row = visit.core.state.catalog.stored[kind].get(name)
    if row is None and (kind, name) == ("queue", "default"):  # it is there without being defined
        row = Stored(kind, name, DEFAULT_PROJECT, 0, "", "", False, Queue(name=name).SerializeToString(), NO_FILE)
    if row is None or not visit.caller.may(VIEWER, row.project):
        raise NotFound(f"there is no {kind} {name[:200]}")
    return row


async def _edit(visit: Visit, kind: Kind, row: Stored | None) -> Response:
    form, present = visit.form, row.message() if row else MESSAGES[kind]()
    review, firings, digest = None, None, versions.digest(present)
    if not visit.posted:
        texts = trigger_form.fill(present if row else None) if kind == "trigger" else definition.fill(present)
        form.values = texts | {"digest": digest, "project": own_project(visit)}
    project = row.project if row else form.text("project") or DEFAULT_PROJECT
    saving = visit.posted and form["step"] != "preview"
    with form.attempt():
        if saving and form["digest"] != digest:
            form.values["digest"] = digest
            raise Stale(f"the {kind} was changed meanwhile, so nothing was saved. Check it again to see how")
        visit.caller.require(EDITOR, project)
        name = present.name or (form.required("name") if saving else "")
        if kind == "trigger":
            form.values["name"] = name
            written: Any = await asyncio.to_thread(trigger_form.read, form, present if row else None)
            visit.caller = replace(visit.caller, project=project)  # whose calendar the schedule means
            firings = await preview(visit, written)
        else:
            written = definition.read(form, present, definition.shown(present).values())
        if saving:
            written.name = name
            review = await _check_or_save(visit, kind, project, present, written)
            if review.saved:
                return visit.done("Saved", f"/{kind}s")
    offered = definition.shown(present)
    return visit.page(
        "triggers/preview.html" if form["step"] == "preview" else "definitions/edit.html",
        kind=kind,
        row=row,
        project=project,
        present=present,
        review=review,
        common=[key for name, key in offered.items() if name in COMMON[kind]],
        rare=[key for name, key in offered.items() if name not in COMMON[kind]],
        fields=trigger_form,
        firings=firings,
        task=None,
        trigger=None,
    )


async def _check_or_save(visit: Visit, kind: Kind, project: str, present: Any, written: Any) -> Review:
    if not present.name and key_of(kind, project, written.name) in visit.core.state.catalog.stored[kind]:
        raise Invalid(f"there is a {NOUNS.get(kind, kind)} {written.name} already")
    before, after = Definitions(project=project), Definitions(project=project)
    getattr(before, f"{kind}s").append(present)
    getattr(after, f"{kind}s").append(written)
    review = await check_or_save(visit, None, after, with_key)
    if present.name and kind not in ("connection", "trigger"):  # whose difference would spell out a new password
        review.difference = difference(taskfile.dump(before), taskfile.dump(after))
    return review
