"""Makes each definition stand on its own, by folding its file's `defaults` and `timezone` into it."""

from collections.abc import Container
from typing import Any

from oncue.v1 import task_pb2, trigger_pb2

ACTIONS = ("run", "script", "call", "update")
MERGED = ("env", "params", "param_rules")


def fold_defaults(task: task_pb2.Task, defaults: task_pb2.Task) -> Container[Any]:
    """Fills in what the task does not set. Returns what it took: keys, and (key, name) for env and params."""
    own = {field.name for field, _ in task.ListFields()}
    if own.intersection(ACTIONS):
        own.update(ACTIONS)
        if not task.HasField("script"):
            own.add("args")
    acting = task if own.intersection(ACTIONS) else defaults
    if not acting.run.line or task.run.line.lstrip().startswith("#!"):
        own.add("shell")
    if not acting.HasField("run"):
        own.add("image")
    taken = task_pb2.Task()
    taken.CopyFrom(defaults)
    inherited: set[Any] = set()
    for field, value in defaults.ListFields():
        key = field.name
        if key in MERGED:
            for name in value:
                if name in getattr(task, key):
                    del getattr(taken, key)[name]
                else:
                    inherited.add(("params" if key == "param_rules" else key, name))
        elif key in own or key == "name":
            taken.ClearField(key)  # type: ignore[arg-type]
        else:
            inherited.add(key)
    # "Everything needs the backup" cannot mean the backup itself.
    if task.name in taken.needs:
        taken.needs.remove(task.name)
    task.MergeFrom(taken)
    return frozenset(inherited)


def fold_zone(kind: str, message: Any, timezone: str) -> None:
    """Where the file names no zone none is stored, so that the definition follows the server's."""
    if not timezone:
        return
    if kind in ("task", "dataset", "limit"):
        message.timezone = message.timezone or timezone
    elif kind == "trigger":
        _fold_trigger_zone(message, timezone)


def _fold_trigger_zone(trigger: trigger_pb2.Trigger, timezone: str) -> None:
    if trigger.HasField("schedule"):
        trigger.schedule.timezone = trigger.schedule.timezone or timezone
    elif trigger.HasField("watch"):
        trigger.watch.timezone = trigger.watch.timezone or timezone
    for member in trigger.all.items:
        _fold_trigger_zone(member, timezone)
