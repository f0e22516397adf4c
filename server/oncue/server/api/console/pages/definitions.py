"""Connections, queues and limits: what tasks and their triggers name, made and changed with a form."""

from starlette.responses import Response

from oncue import taskfile
from oncue.server.access import EDITOR, VIEWER
from oncue.server.api.console.forms import definition, versions
from oncue.server.api.console.pages.saving import check_or_save, difference, own_project, with_key
from oncue.server.api.console.visit import PAGE_SIZE, Visit, page
from oncue.server.api.operations.tasks import definitions
from oncue.server.definitions import Stored
from oncue.server.definitions.model import MESSAGES, NO_FILE, Kind
from oncue.server.errors import Invalid, NotFound, Stale
from oncue.server.names import DEFAULT_PROJECT, bare_name, full_name
from oncue.v1.definition_service_pb2 import DeleteRequest
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.queue_pb2 import Queue

# For each kind, the keys that its form shows first.
COMMON: dict[Kind, tuple[str, ...]] = {
    "connection": ("url", "user", "password"),
    "queue": ("concurrency", "folder"),
    "limit": ("concurrency", "rate", "per"),
}


@page("/connections")
async def connection_list(visit: Visit) -> Response:
    visit.narrow_to_project()
    rows = sorted(visit.visible("connection"), key=lambda row: row.name)
    rows = [row for row in rows if row.name > visit.query["page"]]
    token = rows[PAGE_SIZE - 1].name if len(rows) > PAGE_SIZE else ""
    return visit.page("definitions/connections.html", rows=rows[:PAGE_SIZE], token=token)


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
    return visit.done(f"Deleted {row.kind} {row.name}", f"/{row.kind}s")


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
    form, review, present = visit.form, None, row.message() if row else MESSAGES[kind]()
    offered, digest = definition.shown(present), versions.digest(present)
    if not visit.posted:
        form.values = definition.fill(present) | {"digest": digest, "project": own_project(visit)}
    else:
        with form.attempt():
            if form["digest"] != digest:
                form.values["digest"] = digest
                raise Stale(f"the {kind} was changed meanwhile, so nothing was saved. Check it again to see how")
            project = row.project if row else form.text("project") or DEFAULT_PROJECT
            visit.caller.require(EDITOR, project)
            name = present.name or form.required("name")
            written = definition.read(form, present, offered.values())
            written.name = name
            taken = visit.core.state.catalog.stored[kind]
            if not row and (name if kind == "queue" else full_name(project, name)) in taken:
                raise Invalid(f"there is a {kind} {name} already")
            before, after = Definitions(project=project), Definitions(project=project)
            getattr(before, f"{kind}s").append(present)
            getattr(after, f"{kind}s").append(written)
            review = await check_or_save(visit, None, after, with_key)
            if review.saved:
                return visit.done("Saved", f"/{kind}s")
            if row and kind != "connection":  # whose difference would spell out a new password
                review.difference = difference(taskfile.dump(before), taskfile.dump(after))
    return visit.page(
        "definitions/edit.html",
        kind=kind,
        row=row,
        present=present,
        review=review,
        common=[key for name, key in offered.items() if name in COMMON[kind]],
        rare=[key for name, key in offered.items() if name not in COMMON[kind]],
    )
