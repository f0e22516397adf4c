"""Checks a queue and resolves it into a QueueDef."""

from oncue.server.definitions.model import QueueDef, default_queue
from oncue.server.definitions.validation.scope import Scope
from oncue.v1 import queue_pb2


def resolve_queue(scope: Scope, queue: queue_pb2.Queue) -> QueueDef:
    if queue.name != "default":
        resolved = QueueDef(queue.name, scope.project, concurrency=1, counts_hosts=queue.HasField("concurrency"))
    else:
        # It stays the default project's whichever file an admin sets it in.
        resolved = default_queue()
        if scope.project != "default" and not scope.author.is_admin:
            scope.error((), "only the project 'default', or an admin of the server, may define the queue 'default'")
    if queue.concurrency.unlimited:
        resolved.concurrency = 0
    elif queue.concurrency.limit:
        resolved.concurrency = queue.concurrency.limit
    elif queue.HasField("concurrency"):
        scope.error(("concurrency",), "`concurrency` is at least 1, or unlimited; for none, set `state: paused`")
    scope.choice((), queue, "state")
    for index, project in enumerate(queue.projects):
        scope.name(("projects", index), "project", project)
    resolved.state = queue.state or queue_pb2.Queue.STATE_OPEN
    resolved.folder = queue.folder
    resolved.keep = scope.span((), queue, "keep")
    resolved.projects = frozenset(queue.projects)
    resolved.lease = scope.lease(queue.lease)
    return resolved
