"""The history of each task's definition: recording it, listing it, and fetching an earlier revision."""

from functools import partial

from sqlalchemy import Connection, func, select

from oncue.server.access import VIEWER, Caller
from oncue.server.api.operations import lookups
from oncue.server.api.operations.registry import operation
from oncue.server.api.operations.tasks import shipping
from oncue.server.definitions import Stored
from oncue.server.definitions.differences import differences
from oncue.server.engine.changes import Changes
from oncue.server.errors import NotFound
from oncue.server.names import bare_name, full_name, project_of
from oncue.server.runtime.core import Core
from oncue.server.store.tables import DELETION, revisions
from oncue.server.times import stamp
from oncue.v1 import definition_service_pb2 as pb
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.task_pb2 import Task

PAGE_SIZE = 15  # each may have 200 KB of differences


def record(changes: Changes, old: Stored | None, new: Stored, at: int, user: str, label: str, *, renamed: bool) -> None:
    if not (old and old.version == new.version):
        action = "renamed" if renamed else _action(old, new)
        changes.put("revisions", (new.name, new.version), at, new.project, action, user, label, new.body)


def record_deletion(changes: Changes, old: Stored, at: int, user: str, label: str) -> None:
    changes.put("revisions", (old.name, old.version + 1), at, old.project, "deleted", user, label, b"")


def _action(old: Stored | None, new: Stored) -> str:
    if old is None:
        return "added"
    if old.suspended != new.suspended:
        return "suspended" if new.suspended else "resumed"
    return "changed"


async def of_deleted_tasks(core: Core, definitions: Definitions) -> dict[str, int]:
    """The last revision of each deleted task of the project, if the definitions add any task."""
    project, known = definitions.project or "default", core.state.tasks
    if all(full_name(project, task.name) in known for task in definitions.tasks):
        return {}
    await core.sync()
    query = select(revisions.c.task, func.max(revisions.c.number)).where(DELETION, revisions.c.project == project)
    return await core.read(lambda connection: dict(connection.execute(query.group_by(revisions.c.task)).all()))


@operation("ListRevisions")
async def list_revisions(core: Core, caller: Caller, request: pb.ListRevisionsRequest) -> pb.ListRevisionsResponse:
    task = await _find(core, caller, request.task)
    size, before = min(lookups.page_size(request.page_size), PAGE_SIZE), lookups.page_number(request.page_token)
    return await core.read(partial(_page, task=task, before=before or 2**62, size=size))


def _page(connection: Connection, task: str, before: int, size: int) -> pb.ListRevisionsResponse:
    query = select(revisions).where(revisions.c.task == task, revisions.c.number < before)
    rows = connection.execute(query.order_by(revisions.c.number.desc()).limit(size + 1)).all()
    response = pb.ListRevisionsResponse(next_page_token=str(rows[size - 1].number) if len(rows) > size else "")
    for row, earlier in zip(rows[:size], [*rows[1:], None], strict=False):
        revision = response.revisions.add(
            number=row.number, at=stamp(row.at), user=row.user, label=row.label, action=row.action
        )
        if earlier and earlier.body and row.body:
            revision.differences.extend(differences(Task.FromString(earlier.body), Task.FromString(row.body)))
            shipping.name_files(connection, row.project, revision.differences, {})
    return response


async def export_one(core: Core, caller: Caller, name: str, number: int) -> Definitions:
    """The task as it was, under the name that it has now, so that applying it goes back to that revision."""
    task = await _find(core, caller, name)
    query = select(revisions.c.body).where(revisions.c.task == task, revisions.c.number == number)
    body = await core.read(lambda connection: connection.scalar(query))
    if not body:
        what = "has no revision" if body is None else "was deleted in revision"
        raise NotFound(f"task {bare_name(task)} {what} {number}; `oncue task history` lists them")
    definitions = Definitions(project=project_of(task), tasks=[Task.FromString(body)])
    definitions.tasks[0].name = bare_name(task)
    return definitions


async def _find(core: Core, caller: Caller, name: str) -> str:
    """The full name of a task that the caller may see, which may have been deleted."""
    caller.require_anywhere(VIEWER)
    await core.sync()
    if task := lookups.resolve_name(core, caller, "task", name):
        return task

    def deleted(connection: Connection) -> list[str]:
        projects = connection.scalars(select(revisions.c.project).where(DELETION).distinct()).all()
        keys = lookups.meanings(caller, "task", name, projects)
        return sorted(connection.scalars(select(revisions.c.task).where(revisions.c.task.in_(keys)).distinct()))

    if "\0" not in name and (task := lookups.only_match(caller, "task", await core.read(deleted))):
        return task
    raise lookups.unknown_name(core, caller, "task", name)
