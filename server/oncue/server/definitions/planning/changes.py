"""Says what a new version of a definition changes, and what follows from it."""

from collections.abc import Iterator

from oncue.server.definitions.firings import next_firings
from oncue.server.definitions.model import MESSAGES, MISSED_AFTER, Options, Path, Stored, TaskDef, TriggerDef
from oncue.server.definitions.switches import Switches, as_switched, predecessors
from oncue.server.definitions.validation.scope import Scope
from oncue.server.names import bare_name
from oncue.server.schedules import Timetable, show_time
from oncue.server.times import stamp
from oncue.v1 import definition_service_pb2, source_pb2

FIRINGS_SHOWN = 3


def differing_keys(old: Stored, body: bytes) -> list[str]:
    if old.body == body:
        return []
    # Other bytes may be the same message, if another release of protobuf wrote them.
    messages = old.message(), MESSAGES[old.kind].FromString(body)
    before, after = ({field.name: value for field, value in message.ListFields()} for message in messages)
    keys = [key for key in after | before if key not in before or key not in after or before[key] != after[key]]
    return list(dict.fromkeys({"conditions": "if", "param_rules": "params"}.get(key, key) for key in keys))


def with_members(task: TaskDef | None) -> Iterator[TriggerDef]:
    for trigger in task.triggers if task else ():
        yield trigger
        yield from trigger.members


def consequences(old: TaskDef | None, new: TaskDef, switches: Switches) -> Iterator[str]:
    if old is None:
        return
    if new.run_as and old.run_as != new.run_as:  # a viewer's dry run does not know who will apply it
        yield f"now runs as {new.run_as}, not {old.run_as}"
    known = {trigger.identity for trigger in old.triggers}
    names = {trigger.name for trigger in old.triggers}
    for trigger in new.triggers:
        if trigger.name in names and trigger.identity not in known and not trigger.upstream:
            yield f"the trigger {trigger.name} starts afresh"
    continued = set(predecessors(old.triggers, new.triggers))
    for position, trigger in enumerate(old.triggers):
        if position not in continued:
            yield f"the trigger {trigger.name} is removed"
    switched = as_switched(old, new, switches)
    if new.enabled and not switched.enabled:
        yield "the task stays switched off"
    for written, actual in zip(with_members(new), with_members(switched), strict=True):
        if written.enabled and not actual.enabled:
            yield f"the trigger {written.name} stays switched off"


def add_firings(
    change: definition_service_pb2.Change, old: TaskDef | None, new: TaskDef | None, options: Options
) -> None:
    now, made = options.now, options.runs_made(old.name) if old else None
    before, after = (next_firings(task, now, FIRINGS_SHOWN, made) if task else [] for task in (old, new))
    if before != after and (task := new or old):
        change.timezone = task.timezone
        change.MergeFrom(definition_service_pb2.Change(next_before=map(stamp, before), next_after=map(stamp, after)))
        if new and after:
            change.notes.extend(_at_once(old, new, now))


def _at_once(old: TaskDef | None, new: TaskDef, now: int) -> Iterator[str]:
    """The firings that are listed lie strictly ahead, so they leave out the first of a `from: completion`."""
    known = {trigger.identity for trigger in with_members(old)}
    for trigger in new.triggers:
        table = trigger.timetable if trigger.enabled and trigger.identity not in known else None
        if table and table.pause is not None and table.earliest(now) == now:
            yield f"the trigger {trigger.name} fires at once"


def warn_of_new_triggers(scope: Scope, old: TaskDef | None, new: TaskDef) -> None:
    """Points out a trigger that will not fire, or will fire at once. Only new triggers are warned of."""
    if scope.faults:
        return
    known = {trigger.identity for trigger in with_members(old)}
    for index, trigger in enumerate(new.triggers):
        path: Path = ("triggers", index)
        for part in (trigger, *trigger.members):
            if part.identity in known:
                continue
            if part.timetable:
                key = ("doubt", id(part.timetable))
                if key not in scope.resolved:
                    scope.resolved[key] = _doubt(part.timetable, scope.options.now)
                if doubt := scope.resolved[key]:
                    scope.warn(path, doubt)
            elif part.watch and part.watch.message.initial == source_pb2.Watch.INITIAL_FIRE:
                scope.warn(path, f"with `initial: fire`, the first reading will start {bare_name(new.name)}")


def _doubt(timetable: Timetable, now: int) -> str:
    if timetable.next_after(now - MISSED_AFTER - 1 if timetable.once else now) is not None:
        return ""
    if timetable.once and (past := timetable.last_between(0, now, 1)):
        return f"{show_time(past[0], timetable.timezone)} has passed, so this will not fire"
    return "this schedule will never fire"
