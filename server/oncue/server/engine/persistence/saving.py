"""Turns the state that has changed into rows, for one commit."""

from collections import Counter
from dataclasses import dataclass

from oncue.server.engine.changes import Changes, Row
from oncue.server.engine.state import Agent, Mail, Run, State, Trigger, to_json

NEW_TASKS_AT_ONCE = 5000


@dataclass(slots=True)
class Batch:
    """One commit, and what may be said and done once it is durable."""

    changes: Changes
    runs: list[Run]
    started: list[Run]
    finished: list[Run]
    firings: Counter[str]
    mail: dict[Agent, Mail]
    checks: list[Trigger]
    seconds: float = 0


def is_clean(state: State) -> bool:
    return not (
        state.touched_runs
        or state.changes
        or state.touched_tasks
        or state.touched_triggers
        or state.unsaved
        or state.mail
        or state.checks
    )


def run_change(run: Run) -> Row:
    return (
        run.id,
        run.status,
        run.attempt,
        run.agent_id,
        run.agent,
        run.token,
        run.started_at,
        run.finished_at,
        run.exit_code,
        run.reason,
        run.result,
        run.priority,
        run.not_before,
        run.due_at,
        run.details_json,
    )


def run_row(run: Run) -> Row:
    task = run.task.definition
    queue = run.queue.definition.name
    fixed = (task.name, run.title, task.project, queue, run.trigger, run.run_as, run.created_at, run.job)
    return run_change(run) + fixed


def cut(state: State) -> Batch:
    changes = state.changes
    new_runs, changed_runs = changes.new_runs, changes.changed_runs
    for run in state.touched_runs:
        run.touched = False
        if run.saved:
            changed_runs.append(run_change(run))
        else:
            run.saved = True
            new_runs.append(run_row(run))
    if new_runs:
        state.firings["run"] += len(new_runs)
        changes.put("settings", ("next_id:runs",), str(state.next_run_id))
    if state.unsaved:
        _touch_new_tasks(state)
    for task in state.touched_tasks:
        outcome = (task.last_status, task.last_run_id, task.last_finished_at, task.last_success_at)
        changes.put("task_states", (task.definition.name,), +task.enabled, task.since, *outcome, to_json(task.memory))
    for trigger in state.touched_triggers:
        key = (trigger.task.definition.name, trigger.definition.name)
        counts = (+trigger.enabled, trigger.runs, trigger.cursor, trigger.streak)
        changes.put("trigger_states", key, trigger.definition.identity, *counts, to_json(trigger.memory))
    batch = Batch(changes, state.touched_runs, state.started, state.finished, state.firings, state.mail, state.checks)
    state.changes, state.firings, state.mail, state.checks = Changes(), Counter(), {}, []
    state.touched_runs, state.touched_tasks, state.touched_triggers = [], {}, {}
    state.started, state.finished = [], []
    return batch


def _touch_new_tasks(state: State) -> None:
    """All of a huge apply at once would hold up firings. A task with no stored state begins at the next start."""
    for task in filter(state.has_task, state.unsaved[-NEW_TASKS_AT_ONCE:]):
        state.touched_tasks[task] = None
        for trigger in task.every_trigger():
            state.touched_triggers[trigger] = None
    del state.unsaved[-NEW_TASKS_AT_ONCE:]
