"""What a shell offers as the value of an argument: the server's tasks and queues, and statuses."""

import click
from click.shell_completion import CompletionItem

from oncue.cli.arguments import STATUSES
from oncue.client import OncueError

_MAX_OFFERED = 1000


def suggest_values(param: click.Parameter) -> None:
    """Goes by the parameter's name, so that every command that takes a task or a queue completes it."""
    kind = (param.metavar or param.name or "").upper().strip("[].").partition("|")[0]

    def complete(ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        return [CompletionItem(name) for name in _names(kind, incomplete) if name.startswith(incomplete)]

    if kind in ("TASK", "QUEUE", "STATUS"):
        param.shell_complete = complete  # type: ignore[method-assign]


def _names(kind: str, incomplete: str) -> list[str]:
    if kind == "STATUS":
        return list(STATUSES)
    from oncue.client import Client  # An agent and a server never need it.

    try:
        with Client(retry_for=0) as client:
            if kind == "QUEUE":
                return [queue.name for queue in client.queues()]
            tasks = client.tasks(search=incomplete, limit=_MAX_OFFERED)
            return [name for task in tasks for name in ([task.name, task.full_name] if incomplete else [task.name])]
    except OncueError:
        return []
