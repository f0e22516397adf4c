"""Rebuilds the state from the store's rows."""

from collections.abc import Iterable, Mapping
from sys import intern

from msgspec import json

from oncue.server.definitions.model import Catalog, TriggerDef
from oncue.server.engine import apply, one_offs
from oncue.server.engine.alerts import notices
from oncue.server.engine.chains import arrivals, backfills
from oncue.server.engine.changes import Row, RunRow
from oncue.server.engine.details import shared_details
from oncue.server.engine.dispatch import roster
from oncue.server.engine.lookups import History
from oncue.server.engine.memory import ScheduleMemory, Seen, TaskMemory
from oncue.server.engine.parts import wholes
from oncue.server.engine.queues import limits, pausing, requirements
from oncue.server.engine.runs import lifecycle
from oncue.server.engine.state import (
    NO_SCHEDULE_MEMORY,
    NO_TASK_MEMORY,
    NOTHING_SEEN,
    LastRun,
    Queue,
    Run,
    State,
    Task,
    Trigger,
)
from oncue.server.engine.triggers import index, scheduled
from oncue.server.engine.watches import ledgers

RESTORED_AT = "restored_at"  # a setting
TABLES = (
    "settings",
    "queue_states",
    "task_states",
    "trigger_states",
    "watch_items",
    "agents",
    "notices",
    "limit_starts",
    "arrivals",
)
ASKED_FOR = ("manual", "submit", "retry", "backfill")


def restore(catalog: Catalog, now: int, rows: Mapping[str, Iterable[Row]], unfinished: Iterable[Row]) -> State:
    """`rows` holds each of TABLES, and `unfinished` the rows of the unfinished runs in the order of their ids.

    Of `arrivals` it holds only the live ones. Call `read_back` before anything else.
    """
    state = State(catalog, now)
    settings = {row[0]: row[1] for row in rows["settings"]}
    state.restored_at = int(settings.get(RESTORED_AT, 0))
    counters = {name: value for name, value in settings.items() if name.startswith("next_id:")}
    state.next_ids = {name.removeprefix("next_id:"): int(value) for name, value in counters.items()}
    state.next_run_id = state.first_run_id = state.next_ids.pop("runs", 1)
    queue_states = {row[0]: row[1:] for row in rows["queue_states"]}
    for name, queue in catalog.queues.items():
        standing, until = queue_states.get(name, (queue.state, 0))
        state.queues[name] = Queue(queue, standing)
        pausing.open_at(state, state.queues[name], until)
    limits.restore(state, rows["limit_starts"])
    roster.restore(state, rows["agents"])
    notices.restore(state, rows["notices"])
    _restore_tasks(state, rows["task_states"], rows["trigger_states"])
    ledgers.restore(state, rows["watch_items"])
    for row in unfinished:
        _restore_run(state, RunRow._make(row))
    arrivals.load(state, rows["arrivals"])
    for task in state.tasks.values():
        if task.memory.backfill:
            backfills.advance(state, task)
    return state


def read_back(state: State, history: History) -> None:
    """Tells the runs with parts which of them have finished, before any other can."""
    for run in [run for run in state.dirty_wholes if "parts" in run.details]:
        wholes.find_items(state, run)
    while state.lookups:
        query, then = state.lookups.pop()
        then(query(history))


def _restore_tasks(state: State, task_rows: Iterable[Row], trigger_rows: Iterable[Row]) -> None:
    tasks = {row[0]: row[1:] for row in task_rows}
    triggers = {(row[0], row[1]): row[2:] for row in trigger_rows}
    for name, definition in state.catalog.tasks.items():
        if row := tasks.get(name):
            memory = json.decode(row[6], type=TaskMemory) if row[6] else NO_TASK_MEMORY
            stored = bool(row[0]), row[1], LastRun(*row[2:6]), memory
            task = Task(definition, requirements.of_task(definition), state.dirty, *stored, latest_due=row[7])
        else:
            task = apply.new_task(state, definition)
            task.mark_dirty()
        state.tasks[name] = task
        task.triggers = tuple(_restore_trigger(state, task, None, each, triggers) for each in definition.triggers)
        index.wire(state, task)


def _restore_trigger(
    state: State, task: Task, parent: Trigger | None, definition: TriggerDef, rows: dict[tuple[str, str], Row]
) -> Trigger:
    row = rows.get((task.definition.name, definition.name))
    if row is None or row[0] != definition.identity:
        # The apply that made it was cut short, or the server's zone has changed and the instants with it.
        trigger = apply.new_trigger(state, task, definition, parent)
        for member in trigger.members:
            member.mark_dirty()
        trigger.enabled = bool(row[1]) if row else definition.enabled
        return trigger
    _, enabled, made, cursor, streak, extra = row
    schedule, seen = NO_SCHEDULE_MEMORY, NOTHING_SEEN
    if extra and definition.timetable:
        schedule = json.decode(extra, type=ScheduleMemory)
    elif extra:
        seen = json.decode(extra, type=Seen)
    trigger = Trigger(task, definition, parent, bool(enabled), made, cursor, streak, schedule, seen)
    trigger.members = tuple(_restore_trigger(state, task, trigger, member, rows) for member in definition.members)
    if definition.timetable:
        scheduled.rewind(state, trigger)
    if schedule.checks:
        state.checks.append(trigger)
    return trigger


def _restore_run(state: State, row: RunRow) -> None:
    details, text = shared_details(row.details)
    task = state.tasks[row.task] if row.task else one_offs.task_of(state, row.job, row.project, row.run_as)
    whole = state.runs.get(row.part_of)
    if whole:
        task = wholes.twin_of(state, task)
    elif row.trigger not in ASKED_FOR and task.latest_due < row.due_at <= row.created_at:
        task.latest_due = row.due_at
    # The driver makes new strings and numbers for each row, and there may be a million rows.
    due_at = {row.created_at: row.created_at, row.not_before: row.not_before}.get(row.due_at, row.due_at)
    texts = intern(row.title), intern(row.run_as)
    run = Run(row.id, task, state.queues[row.queue], *texts, row.priority, intern(row.trigger), due_at, row.created_at)
    run.status, run.not_before, run.details, run.details_json = row.status, row.not_before, details, text
    run.attempt, run.agent_id, run.agent, run.token = row.attempt, row.agent_id, row.agent, row.token
    run.started_at, run.exit_code, run.reason, run.result = row.started_at, row.exit_code, row.reason, row.result
    run.revision = row.revision
    run.job, run.saved = row.job and one_offs.read(row.job).job, True
    run.chain_id, run.part_of, run.whole = row.chain_id, row.part_of, whole
    lifecycle.admit(state, run)
