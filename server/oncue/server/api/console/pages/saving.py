"""What the pages that change definitions share. Nothing is saved before its dry run has been seen."""

import asyncio
import difflib
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field

from oncue.server.access import EDITOR
from oncue.server.api.console.forms import versions
from oncue.server.api.console.forms.form import number
from oncue.server.api.console.pages.tasks import find_task
from oncue.server.api.console.rendering import full_name_of
from oncue.server.api.console.visit import Visit
from oncue.server.api.operations.tasks.definitions import apply_definitions
from oncue.server.errors import NotFound, Stale
from oncue.server.names import bare_name, project_of
from oncue.v1.definition_service_pb2 import ApplyRequest, Change
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.task_service_pb2 import TaskInfo
from oncue.v1.values_pb2 import Problem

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


async def task_to_edit(visit: Visit) -> TaskInfo:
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


def check_version(visit: Visit, task: TaskInfo) -> None:
    """Refuses once. The form then follows the task as it is now, and the next dry run shows what saving would undo."""
    try:
        versions.check(visit.form, task)
    except Stale as conflict:
        visit.form.values |= versions.fields_of(task)
        effect = "how it differs from the task as it is now" if task.version else "what making it again would do"
        raise Stale(f"{conflict}, so nothing was saved. Check it again to see {effect}") from None


def alone(task: TaskInfo) -> Definitions:
    return Definitions(project=task.project, tasks=[task.definition])


async def check_or_save(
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


def with_key(problem: Problem) -> str:
    return f"`{problem.path[2]}`: {problem.message}" if len(problem.path) > 2 else problem.message


def own_project(visit: Visit) -> str:
    """Where something new goes, unless the person says otherwise."""
    wanted = visit.query["project"] or "default"
    return wanted if visit.caller.may(EDITOR, wanted) else min(visit.caller.projects(EDITOR) or [wanted])


def difference(old: str, new: str) -> list[str]:
    before, after = old.splitlines(), new.splitlines()
    if max(len(before), len(after)) > MAX_LINES_COMPARED:
        return []
    return list(difflib.unified_diff(before, after, lineterm="", n=2))[3:]
