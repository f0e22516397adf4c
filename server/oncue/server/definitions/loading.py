"""Builds the catalog from the store when a server starts."""

import logging
from collections.abc import Iterable

from google.protobuf.message import DecodeError

from oncue.server.definitions.model import KINDS, Catalog, QueueDef, Stored
from oncue.server.definitions.validation.resolving import resolve
from oncue.server.definitions.validation.scope import Scope
from oncue.server.names import bare_name
from oncue.v1 import queue_pb2, task_pb2

log = logging.getLogger(__name__)

UNREADABLE = "unreadable-definition"


def load(timezone: str, rows: Iterable[Stored]) -> Catalog:
    """Never refuses: one definition that a new release or zone database rejects must not stop all the others."""
    catalog = Catalog(timezone)
    texts: dict[str, str] = {}
    for row in rows:
        try:
            row.message()
        except (DecodeError, KeyError):
            log.error("The stored %s %s cannot be read, and is not used; apply it again", row.kind, row.name)
            if not _stand_in_for(row):
                continue
        # The database driver makes new strings for each row. Sharing equal ones saves memory.
        row.kind = KINDS[KINDS.index(row.kind)]
        row.project = texts.setdefault(row.project, row.project)
        row.applied_by = texts.setdefault(row.applied_by, row.applied_by)
        row.source = texts.setdefault(row.source, row.source)
        row.suspended, row.edited = bool(row.suspended), bool(row.edited)
        catalog.stored[row.kind][row.name] = row
        catalog.projects.add(row.project)

    scope = Scope(catalog)
    for kind in KINDS:
        for row in catalog.stored[kind].values():
            scope.enter(row.project)
            resolve(scope, row)
            if scope.faults:
                faults = [f"{'.'.join(map(str, path))}: {text}" for path, text, mild in scope.findings if not mild]
                reason = "; ".join(faults) or "it uses a faulty calendar or shared trigger"
                log.error("The stored %s %s is loaded without its faulty parts (%s)", kind, row.name, reason)
    for task in catalog.tasks.values():
        if task.queue not in catalog.queues:
            catalog.queues[task.queue] = QueueDef(task.queue, task.project, 1, queue_pb2.Queue.STATE_PAUSED)
    return catalog


def _stand_in_for(row: Stored) -> bool:
    """Runs may be waiting for a task or in a queue, so each gets one in its place that starts nothing."""
    if row.kind == "task":
        row.body, row.suspended = task_pb2.Task(name=bare_name(row.name), script=UNREADABLE).SerializeToString(), True
    elif row.kind == "queue":
        row.body = queue_pb2.Queue(name=row.name, state=queue_pb2.Queue.STATE_PAUSED).SerializeToString()
    return row.kind in ("task", "queue")
