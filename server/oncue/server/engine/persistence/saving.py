"""Turns the state that has changed into rows, for one commit."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from msgspec.structs import astuple

from oncue.server.engine import apply
from oncue.server.engine.changes import RUN_CHANGE_COLUMNS, Changes, Row, RunRow
from oncue.server.engine.details import to_json
from oncue.server.engine.lookups import Lookup
from oncue.server.engine.state import Agent, Outbound, Run, State, Trigger

# Where a run keeps the columns that are not attributes of the same name.
_RUN_ATTRIBUTES = {
    "details": "details_json",
    "task": "task.definition.name",
    "project": "task.definition.project",
    "queue": "queue.definition.name",
}


@dataclass(slots=True)
class Batch:
    """One commit, and what may be said and done once it is durable."""

    changes: Changes
    runs: list[Run]
    started: list[Run]
    finished: list[Run]
    firings: Counter[str]
    outbound: dict[Agent, Outbound]
    checks: list[Trigger]
    lookups: list[Lookup]
    seconds: float = 0


def is_clean(state: State) -> bool:
    dirty = state.dirty_runs or state.dirty.tasks or state.dirty.triggers or state.unsaved
    return not (dirty or state.changes or state.outbound or state.checks or state.lookups)


run_change: Callable[[Run], Row] = attrgetter(*(_RUN_ATTRIBUTES.get(name, name) for name in RUN_CHANGE_COLUMNS))
run_row: Callable[[Run], Row] = attrgetter(*(_RUN_ATTRIBUTES.get(name, name) for name in RunRow._fields))


def cut(state: State) -> Batch:
    changes = state.changes
    new_runs, changed_runs = changes.new_runs, changes.changed_runs
    for run in state.dirty_runs:
        run.dirty = False
        if run.saved:
            changed_runs.append(run_change(run))
        else:
            run.saved = True
            new_runs.append(run_row(run))
    if new_runs:
        state.firings["run"] += len(new_runs)
        changes.put("settings", ("next_id:runs",), str(state.next_run_id))
    if state.unsaved:
        apply.take_up(state)
    for task in filter(state.has_task, state.dirty.tasks):
        changes.put(
            "task_states",
            (task.definition.name,),
            +task.enabled,
            task.since,
            *astuple(task.last),
            to_json(task.memory),
            task.latest_due,
        )
    for trigger in state.dirty.triggers:
        key = (trigger.task.definition.name, trigger.definition.name)
        counts = (+trigger.enabled, trigger.runs, trigger.cursor, trigger.streak)
        memory = trigger.schedule if trigger.definition.timetable else trigger.seen
        changes.put("trigger_states", key, trigger.definition.identity, *counts, to_json(memory))
    batch = Batch(
        changes,
        state.dirty_runs,
        state.started,
        state.finished,
        state.firings,
        state.outbound,
        state.checks,
        state.lookups,
    )
    state.lookups = []
    state.changes, state.firings, state.outbound, state.checks = Changes(), Counter(), {}, []
    state.dirty_runs, state.started, state.finished = [], [], []
    state.dirty.tasks, state.dirty.triggers, state.completed_in_place = {}, {}, 0
    return batch
