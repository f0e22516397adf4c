"""Resolves the task behind a submitted run, which has no name and is not stored."""

import re

from oncue.server.definitions.model import Author, Catalog, TaskDef
from oncue.server.definitions.validation.scope import Scope
from oncue.server.definitions.validation.tasks import resolve_task
from oncue.server.errors import Invalid
from oncue.v1 import task_pb2

MAX_CACHED = 1024
MAX_CACHED_BYTES = 4096
MAX_BYTES = 1024 * 1024
# Skips NAME=value, which is no program and may be a credential.
PROGRAM = re.compile(r"""\s*(?:\w+=(?:"[^"]*"|'[^']*'|[^\s"'])*\s+)*(?:"([^"]+)"|'([^']+)'|([^\s;|&<>]+))""")


def one_off(catalog: Catalog, task: task_pb2.Task, *, project: str, run_as: str) -> TaskDef:
    """Equal tasks share the result, so it must not be changed.

    The queue is the caller's to check: a waiting run is resolved again at each start, and must not be refused then.
    """
    body = task.SerializeToString(deterministic=True)
    key = (body, project, run_as)
    if resolved := catalog.one_offs.get(key):
        return resolved
    if len(body) > MAX_BYTES:
        raise Invalid("the command and its parameters are over the limit of 1 MiB")
    if task.WhichOneof("action") is None:
        raise Invalid("give a command, a script or a function to run")
    scope = Scope(catalog)
    scope.enter(project, Author(run_as, administers=lambda _: False))
    scope.name((), "project", project)
    if b"\0" in body:
        scope.no_nul((), task)
    resolved = resolve_task(scope, task, body, applied_by=run_as)
    if faults := [text for path, text, warning in scope.findings if not warning and path != ("queue",)]:
        raise Invalid("; ".join(faults))
    resolved.name, resolved.title = "", task.title or f"Run of {_file(task)}"
    if len(body) <= MAX_CACHED_BYTES:
        if len(catalog.one_offs) >= MAX_CACHED:
            catalog.one_offs.clear()
        catalog.one_offs[key] = resolved
    return resolved


def _file(task: task_pb2.Task) -> str:
    if not task.HasField("run"):
        return task.script or task.call
    found = PROGRAM.match(task.run.line)
    program = task.run.items[0] if task.run.items else "".join(found.groups("")) if found else "a command"
    return re.split(r"[/\\]", program)[-1] or program
