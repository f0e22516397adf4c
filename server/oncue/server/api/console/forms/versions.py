"""Ties a form to the task or trigger that it was made from, so that nobody else's change is overwritten unseen."""

import hashlib

from google.protobuf.message import Message

from oncue.server.api.console.forms.form import Form, number
from oncue.server.errors import Stale
from oncue.v1.task_service_pb2 import TaskInfo


def digest(message: Message) -> str:
    return hashlib.sha256(message.SerializeToString(deterministic=True)).hexdigest()[:16]


def fields_of(task: TaskInfo) -> dict[str, str]:
    """A task that is deleted and made again counts its versions from 1, so the digest goes with the number."""
    return {"version": str(task.version), "digest": digest(task.definition)}


def check(form: Form, task: TaskInfo) -> None:
    if any(form[name] not in ("", value) for name, value in fields_of(task).items()):
        raise Stale(f"the task {task.name} was {'changed' if task.version else 'deleted'} meanwhile")


def place_of(task: TaskInfo, position: int) -> str:
    """Names a trigger by position and content. Its own name will not do: unnamed triggers are renumbered."""
    return f"{position}-{digest(task.definition.triggers[position])}"


def find_trigger(task: TaskInfo, place: str) -> int | None:
    """The present position of the trigger at a `place_of`, or None if it has been changed or deleted."""
    text, _, wanted = place.partition("-")
    position, triggers = number(text, "a trigger's place"), task.definition.triggers
    if position < len(triggers) and wanted in ("", digest(triggers[position])):
        return position
    return next((other for other, trigger in enumerate(triggers) if digest(trigger) == wanted), None)
