"""Installs new definitions, keeping the state that they leave valid."""

from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType

from oncue.server.definitions.model import QueueDef, Revision, TaskDef, TriggerDef
from oncue.server.definitions.switches import carried, predecessors
from oncue.server.engine import timers
from oncue.server.engine.chains import arrivals
from oncue.server.engine.dispatch import agents
from oncue.server.engine.parts import wholes
from oncue.server.engine.queues import gates, lanes, limits, pausing, requirements
from oncue.server.engine.runs import approvals, leases, lifecycle
from oncue.server.engine.state import Queue, Run, State, Task, Trigger
from oncue.server.engine.statuses import RUNNING
from oncue.server.engine.triggers import index, scheduled
from oncue.server.engine.watches import assignment, edits
from oncue.server.errors import WrongState

BY = "a change of its definition"
NEW_TASKS_AT_ONCE = 5000


def check_removal(state: State, revision: Revision) -> None:
    for name in revision.deleted_tasks:
        for run_id in state.tasks[name].runs:
            raise WrongState(f"cannot delete task {name}: its run {run_id} has not finished")
    for name in revision.deleted_queues:
        if name not in revision.catalog.queues:
            for run, _ in _staying(state.queues[name], revision):
                raise WrongState(f"cannot delete queue {name}: its run {run.id} has not finished")
    for new in revision.queues:
        if queue := state.queues.get(new.name):
            _check_dropped_projects(queue, new, revision)


def _check_dropped_projects(queue: Queue, new: QueueDef, revision: Revision) -> None:
    if dropped := {queue.definition.project, *queue.definition.projects} - {new.project, *new.projects}:
        for run, project in _staying(queue, revision):
            if project in dropped:
                raise WrongState(f"queue {new.name} must admit project {project} until its run {run.id} has finished")


def _staying(queue: Queue, revision: Revision) -> Iterator[tuple[Run, str]]:
    """The runs that will not follow their task to another queue, each with the project that it will have."""
    for run in queue.runs.values():
        task = revision.catalog.tasks.get(run.task.definition.name, run.task.definition)
        if run.status == RUNNING or task.queue == queue.definition.name:
            yield run, task.project


def install(state: State, revision: Revision, made: Mapping[str, Task] = MappingProxyType({})) -> None:
    """`made` has any new tasks that `with_triggers` built a moment ago. If they are many, `take_up` arms them."""
    state.catalog = revision.catalog
    limits.install(state)
    for name in revision.deleted_tasks:
        _remove_task(state, state.tasks.pop(name))
    for queue in revision.queues:
        _install_queue(state, queue)
    for definition in revision.tasks:
        task = state.tasks.get(definition.name)
        if task is None:
            _add_task(state, definition, made.get(definition.name), arm=len(made) <= NEW_TASKS_AT_ONCE)
        else:
            _change_task(state, task, definition)
    for name in revision.deleted_queues:
        if name in revision.catalog.queues:
            _install_queue(state, revision.catalog.queues[name])
        else:
            pausing.open_at(state, state.queues.pop(name), 0)
            state.changes.delete("queue_states", (name,))
    if revision.queues or revision.deleted_queues:
        agents.link_all(state)
    assignment.hand_out(state)


def take_up(state: State) -> None:
    """Arms some new tasks, and marks their state for the next commit.

    All of a huge apply at once would hold up other work. A schedule counts from the apply, so it misses nothing
    meanwhile, and a task with no stored state begins at the next start.
    """
    for task in filter(state.has_task, state.unsaved[-NEW_TASKS_AT_ONCE:]):
        task.mark_dirty()
        for trigger in task.every_trigger():
            trigger.mark_dirty()
            if trigger.definition.timetable and not trigger.timer:
                scheduled.arm(state, trigger)
    del state.unsaved[-NEW_TASKS_AT_ONCE:]


def new_task(state: State, definition: TaskDef) -> Task:
    return Task(definition, requirements.of_task(definition), state.dirty, definition.enabled, state.now)


def with_triggers(state: State, definition: TaskDef) -> Task:
    """A new task, which nothing knows of yet."""
    task = new_task(state, definition)
    task.triggers = tuple(new_trigger(state, task, trigger) for trigger in definition.triggers)
    return task


def new_trigger(state: State, task: Task, definition: TriggerDef, parent: Trigger | None = None) -> Trigger:
    trigger = Trigger(task, definition, parent, definition.enabled, 0, scheduled.first_cursor(definition, state.now))
    if definition.members:
        trigger.members = tuple(new_trigger(state, task, member, trigger) for member in definition.members)
    return trigger


def _install_queue(state: State, definition: QueueDef) -> None:
    queue = state.queues.setdefault(definition.name, Queue(definition, definition.state))
    if queue.definition.lease != definition.lease:
        leases.keep_lengths(state, queue.runs.values())
    # An operator's stop outlasts every apply that does not itself change the state.
    if queue.definition.state != definition.state:
        queue.state = definition.state
        pausing.open_at(state, queue, 0)
        state.changes.delete("queue_states", (definition.name,))
    before, queue.definition = queue.definition, definition
    if before.counts_hosts != definition.counts_hosts:
        _change_queue_gates(state, queue)
    state.wake_queue(queue)


def _change_queue_gates(state: State, queue: Queue) -> None:
    """Moves the runs for hosts, waiting or running, between the queue and its bypass."""
    in_line = [run for run in queue.runs.values() if run.lane]
    for run in in_line:
        lanes.leave(state, run)
    queue.pools.clear()
    for run in in_line:
        lanes.enter(state, run)
    for run in queue.runs.values():
        if run.status == RUNNING and run.agent_id:
            run.gates[0].release(run.id)
            run.gates = gates.queue_gate(run), *run.gates[1:]
            run.gates[0].acquire(run.id)


def _add_task(state: State, definition: TaskDef, task: Task | None, *, arm: bool) -> None:
    if task is None or task.since > state.now:  # the clock has gone back since it was built
        task = with_triggers(state, definition)
    state.tasks[definition.name] = task
    state.unsaved.append(task)
    index.wire(state, task, with_schedules=arm)


def _change_task(state: State, task: Task, definition: TaskDef) -> None:
    before = task.definition
    affects_leases = any(getattr(before, key) != getattr(definition, key) for key in ("lease", "timeout", "retries"))
    if affects_leases:
        leases.keep_lengths(state, task.runs.values())

    def change() -> None:
        task.definition, task.requirements, task.job = definition, requirements.of_task(definition), b""
        if before.enabled != definition.enabled:
            task.enabled = definition.enabled
        old = list(task.every_trigger())
        _forget_triggers(state, task)
        task.triggers = _carry_over(state, task, None, task.triggers, definition.triggers)
        edits.carry_over(state, old, list(task.every_trigger()))
        _hand_over_joins(state, old, task.triggers)
        kept = set(task.every_trigger())
        for trigger in task.every_trigger():
            trigger.mark_dirty()
        for trigger in old:
            if trigger not in kept:
                scheduled.disarm(state, trigger)

    placement = _placement(task)
    index.with_switching(state, task, change, BY)
    _place_runs(state, task, placement)
    approvals.task_changed(state, task)
    if (before.inputs, before.needs) != (definition.inputs, definition.needs):
        for run in task.runs.values():
            lifecycle.prepare_again(state, run)
    if twin := task.twin:
        placement = _placement(twin)
        if affects_leases:
            leases.keep_lengths(state, twin.runs.values())
        twin.definition = wholes.twin_definition(definition)
        twin.requirements, twin.job = requirements.of_task(twin.definition), b""
        _place_runs(state, twin, placement)


def _place_runs(state: State, task: Task, before: tuple[object, ...]) -> None:
    changed = before != _placement(task)
    if changed:
        lifecycle.follow_task(state, task, task.runs.values())
    if gates.task_changed(state, task) or changed:
        for run in list(task.runs.values()):
            lifecycle.requeue(state, run)


def _hand_over_joins(state: State, old: Iterable[Trigger], new: tuple[Trigger, ...]) -> None:
    """An `all` that is renamed keeps everything. One with other members keeps the outcomes of its rounds."""
    fresh = {each.definition.name: each for each in new if each.members and not each.join}
    for trigger in old:
        if join := trigger.join:
            arrivals.hand_over(state, join, trigger if trigger in new else fresh.get(trigger.definition.name))


def _placement(task: Task) -> tuple[object, ...]:
    """All but its gates that decides where and how long its runs wait."""
    definition = task.definition
    return task.requirements, definition.queue, definition.trigger_path, definition.start_within


def _carry_over(
    state: State, task: Task, parent: Trigger | None, old: tuple[Trigger, ...], new: tuple[TriggerDef, ...]
) -> tuple[Trigger, ...]:
    """A trigger keeps its state while its identity stays, and its switch through any edit."""
    triggers = []
    for definition, position in zip(new, predecessors([each.definition for each in old], new), strict=True):
        before = None if position is None else old[position]
        enabled = (
            carried(before.enabled, before.definition.enabled, definition.enabled) if before else definition.enabled
        )
        switched = before is not None and before.enabled != enabled
        if before and before.definition.identity == definition.identity:
            trigger = before
            trigger.definition = definition
            trigger.members = _carry_over(state, task, trigger, trigger.members, definition.members)
        else:
            trigger = new_trigger(state, task, definition, parent)
            # An `all` with other members starts afresh, but a member that was switched off stays so.
            was = before.members if before else ()
            for member, place in zip(
                trigger.members, predecessors([m.definition for m in was], definition.members), strict=True
            ):
                if place is not None:
                    member.enabled = carried(was[place].enabled, was[place].definition.enabled, member.enabled)
        trigger.enabled = enabled
        if switched:
            index.note_switch(state, trigger, enabled, BY)
        triggers.append(trigger)
    return tuple(triggers)


def _remove_task(state: State, task: Task) -> None:
    index.unwire(state, task)
    edits.forget(state, task.every_trigger())
    _forget_triggers(state, task)
    _hand_over_joins(state, task.triggers, ())
    for trigger in task.triggers:
        scheduled.disarm(state, trigger)
    task.triggers = ()
    timers.cancel(state, task.review_timer)
    state.changes.delete("task_states", (task.definition.name,))


def _forget_triggers(state: State, task: Task) -> None:
    for trigger in task.every_trigger():
        state.dirty.triggers.pop(trigger, None)
        state.changes.delete("trigger_states", (task.definition.name, trigger.definition.name))
