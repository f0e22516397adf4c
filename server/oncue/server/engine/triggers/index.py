"""Connects triggers to what fires them, and switches them on and off."""

from collections.abc import Callable
from typing import TypeVar

from oncue.server.engine.alerts import lateness
from oncue.server.engine.decisions import note
from oncue.server.engine.state import NO_MARKS, NOTHING_SEEN, State, Task, Trigger
from oncue.server.engine.triggers import scheduled
from oncue.server.engine.watches import assignment, edits

Member = TypeVar("Member")


def wire(state: State, task: Task) -> None:
    for trigger in task.every_trigger():
        definition = trigger.definition
        # These stay connected while disabled, so that a firing is answered with that reason.
        if definition.upstream:
            state.followers.setdefault(definition.upstream, {})[trigger] = None
        elif definition.event:
            state.listeners.setdefault(definition.event, {})[trigger] = None
        _power(state, trigger)
    lateness.review(state, task)


def unwire(state: State, task: Task) -> None:
    for trigger in task.every_trigger():
        _discard(state.followers, trigger.definition.upstream, trigger)
        _discard(state.listeners, trigger.definition.event, trigger)
        assignment.unsubscribe(state, trigger)


def switch(state: State, subject: Task | Trigger, enabled: bool, by: str) -> None:
    if subject.enabled == enabled:
        return

    def change() -> None:
        subject.enabled = enabled

    if isinstance(subject, Trigger):
        note_switch(state, subject, enabled, by)
    with_switching(state, subject.task if isinstance(subject, Trigger) else subject, change, by)


def with_switching(state: State, task: Task, change: Callable[[], None], by: str) -> None:
    """Makes a change that may switch a task or its triggers. A schedule that comes on makes nothing up."""
    was_active = task.active
    idle = set(filter(_is_idle, task.triggers))
    unwire(state, task)
    change()
    if task.active != was_active:
        task.since = state.now
        note_switch(state, task, task.active, by)
    for trigger in task.triggers:
        if trigger in idle and not _is_idle(trigger) and trigger.definition.timetable:
            scheduled.resume(state, trigger)
    wire(state, task)


def note_switch(state: State, subject: Task | Trigger, on: bool, by: str) -> None:
    what = "trigger" if isinstance(subject, Trigger) else "task"
    if on:
        note(state, subject, "enabled", f"the {what} was enabled by {by}")
    else:
        word = "suspended" if isinstance(subject, Task) and subject.enabled else "disabled"
        note(state, subject, "off", f"the {what} was {word} by {by}")


def reset(state: State, trigger: Trigger, by: str) -> None:
    if trigger.definition.timetable and _is_idle(trigger):
        scheduled.begin(state, trigger)
    if trigger.definition.timetable:
        scheduled.forget_future(state, trigger)
    edits.forget(state, (trigger, *trigger.members))
    for part in (trigger, *trigger.members):
        part.runs = 0
        part.seen, part.marks = NOTHING_SEEN, NO_MARKS
        assignment.unsubscribe(state, part)
        _power(state, part)
    note(state, trigger, "reset", f"the trigger was reset by {by}")


def _is_idle(trigger: Trigger) -> bool:
    """The time after a schedule's last allowed run is made up no more than time spent disabled."""
    return not trigger.active or bool(trigger.definition.fixed_timetable and scheduled.is_spent(trigger))


def _power(state: State, trigger: Trigger) -> None:
    if trigger.definition.timetable:
        scheduled.arm(state, trigger)
    elif trigger.definition.watch and trigger.active:
        assignment.subscribe(state, trigger)


def _discard(index: dict[str, dict[Member, None]], name: str, member: Member) -> None:
    members = index.get(name)
    if members is not None:
        members.pop(member, None)
        if not members:
            del index[name]
