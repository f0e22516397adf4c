"""Connects triggers to what fires them, and switches them on and off."""

from collections.abc import Callable
from typing import TypeVar

from oncue.server.engine.alerts import lateness
from oncue.server.engine.chains import arrivals, joins, matching
from oncue.server.engine.decisions import note
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import NOTHING_SEEN, State, Task, Trigger
from oncue.server.engine.triggers import scheduled
from oncue.server.engine.watches import assignment, edits
from oncue.server.errors import WrongState

Member = TypeVar("Member")


def wire(state: State, task: Task, *, with_schedules: bool = True) -> None:
    for name in task.definition.needs:
        state.needed[name] += 1
    for trigger in task.every_trigger():
        definition = trigger.definition
        # These stay connected while disabled, so that a firing is answered with that reason.
        if definition.upstream:
            _follow(state, definition.upstream, trigger)
        elif trigger.join:
            arrivals.count_members(trigger)
        elif definition.event:
            state.listeners.setdefault(definition.event, {})[trigger] = None
        if with_schedules or not definition.timetable:
            _power(state, trigger)
    lateness.review(state, task)


def unwire(state: State, task: Task) -> None:
    for name in task.definition.needs:
        state.needed[name] -= 1
        if not state.needed[name]:
            del state.needed[name]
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
        if subject.parent and not enabled:
            _refuse_loop(state, subject.parent, subject)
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
        part.seen = NOTHING_SEEN
        assignment.unsubscribe(state, part)
        _power(state, part)
    if join := (trigger.parent or trigger).join:
        arrivals.drop_kept(state, join, trigger.definition.identity if trigger.parent else "")
    note(state, trigger, "reset", f"the trigger was reset by {by}")


def _follow(state: State, name: str, trigger: Trigger) -> None:
    if name not in state.followers and (upstream := state.tasks.get(name)):
        for run in upstream.runs.values():
            lineage.enter(state, run)
    state.followers.setdefault(name, {})[trigger] = None


def _refuse_loop(state: State, trigger: Trigger, leaving: Trigger) -> None:
    join = arrivals.join_of(trigger)
    rest = join.members.keys() - {leaving.definition.identity}
    if rest and rest.issubset(matching.loops(state, join)):
        raise WrongState(f"cannot disable {leaving.definition.name}: that would make a loop, since {joins.LOOP}")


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
