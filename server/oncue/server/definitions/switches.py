"""What operators have switched on or off, and how that carries over to a new version of a task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from oncue.server.definitions.model import TaskDef, TriggerDef
from oncue.v1 import task_pb2, trigger_pb2

# Those that differ from the definition: triggers by name, and the task itself under "".
Switches = Mapping[str, bool]


def predecessors(old: Sequence[TriggerDef], new: Sequence[TriggerDef]) -> list[int | None]:
    """For each new trigger, the position of the old one that it continues.

    The same identity counts first, so renaming and reordering lose nothing. Then the same name, and then the same
    position, which is all that is left of a trigger whose kind or both name and content were edited.
    """
    found: list[int | None] = [None] * len(new)
    spare = dict(enumerate(old))
    keys: tuple[Callable[[int, TriggerDef], object], ...] = (
        lambda _, trigger: (trigger.name, trigger.identity),
        lambda _, trigger: trigger.identity,
        lambda _, trigger: trigger.name,
        lambda position, _: position,
    )
    for key in keys:
        candidates: dict[object, list[int]] = {}
        for position, trigger in reversed(spare.items()):
            candidates.setdefault(key(position, trigger), []).append(position)
        for position, trigger in enumerate(new if spare else ()):
            if found[position] is None and (fitting := candidates.get(key(position, trigger))):
                found[position] = match = fitting.pop()
                del spare[match]
    return found


def carried(switch: bool, written_before: bool, written_now: bool) -> bool:
    """An operator's switch lasts until the definition's own `enabled` changes."""
    return switch if written_before == written_now else written_now


def as_switched(old: TaskDef, new: TaskDef, switches: Switches) -> TaskDef:
    """`new` with each `enabled` as it will be once it has replaced `old`."""

    def triggers(before: Sequence[TriggerDef], after: Sequence[TriggerDef]) -> Iterator[TriggerDef]:
        for trigger, position in zip(after, predecessors(before, after), strict=True):
            if position is None:
                yield trigger
                continue
            was = before[position]
            enabled = carried(switches.get(was.name, was.enabled), was.enabled, trigger.enabled)
            yield replace(trigger, enabled=enabled, members=tuple(triggers(was.members, trigger.members)))

    if not switches:
        return new
    enabled = carried(switches.get("", old.enabled), old.enabled, new.enabled)
    return replace(new, enabled=enabled, triggers=tuple(triggers(old.triggers, new.triggers)))


def write_into(message: task_pb2.Task, switches: Switches, definition: TaskDef) -> None:
    """Makes a task's message say what is switched off now."""
    parts: list[tuple[task_pb2.Task | trigger_pb2.Trigger, str]] = [(message, "")]
    for written, trigger in zip(message.triggers, definition.triggers, strict=False):
        parts.append((written, trigger.name))
        parts += zip(written.all.items, (member.name for member in trigger.members), strict=False)
    for part, name in parts:
        if switches.get(name):
            part.ClearField("enabled")
        elif name in switches:
            part.enabled = False
