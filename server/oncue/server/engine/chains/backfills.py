"""Runs a schedule's past instants, each when the chain of the one before has gone as far as it can."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from oncue.server.engine import timers
from oncue.server.engine.details import Details
from oncue.server.engine.memory import Backfill
from oncue.server.engine.runs import firing, lineage
from oncue.server.engine.state import Run, State, Task
from oncue.server.errors import Invalid, OverLimit, WrongState
from oncue.server.times import SECOND

MAX_INSTANTS = 10_000
PAUSE_AFTER_REFUSAL = 5 * SECOND


def begin(state: State, task: Task, since: int, until: int, details: Details) -> list[int]:
    name = task.definition.name
    if task.memory.backfill:
        raise WrongState(f"a backfill of {name} is under way; wait for it or cancel it")
    if not task.active:
        raise WrongState(f"cannot backfill {name}: {firing.why_inactive(task)}")
    if not any(trigger.definition.timetable for trigger in task.triggers):
        raise Invalid(f"{name} has no schedule; backfill the task that starts its chain")
    until = min(until, state.now)
    instants = list(islice(_instants(task, since - 1, until), MAX_INSTANTS + 1))
    if not instants:
        raise Invalid(f"{name} has no past scheduled instant in that time")
    if len(instants) > MAX_INSTANTS:
        raise OverLimit(f"a backfill is limited to {MAX_INSTANTS:,} instants; choose a shorter time")
    # The last day of an earlier backfill may still be under way.
    day = max((run.chain for run in task.runs.values() if "backfill" in run.details), default=0)
    backfill = Backfill(since - 1, until, details | {"backfill": name}, day, len(instants))
    task.memory = replace(task.memory, backfill=backfill)
    advance(state, task)
    return instants


def remaining(task: Task) -> list[int]:
    backfill = task.memory.backfill
    return list(islice(_instants(task, backfill.after, backfill.until), MAX_INSTANTS)) if backfill else []


def cancel(state: State, task: Task) -> None:
    task.memory = replace(task.memory, backfill=None)


def run_ended(state: State, run: Run) -> None:
    """Call it once all that follows the run has been made."""
    for chain in lineage.chains_of(run):
        if chain in state.backfill_days and not lineage.can_go_on(state, chain):
            advance(state, state.backfill_days.pop(chain))


def advance(state: State, task: Task, at: int = 0) -> None:
    backfill = task.memory.backfill
    if not backfill or not state.has_task(task):
        return
    if lineage.can_go_on(state, backfill.day):
        state.backfill_days[backfill.day] = task
        return
    upcoming = list(islice(_instants(task, backfill.after, backfill.until), 2))
    made = firing.request(state, task, "backfill", upcoming[0], backfill.details, "wait") if upcoming else None
    if isinstance(made, str):
        timers.set_alarm(state, state.now + PAUSE_AFTER_REFUSAL, advance, task)
    elif made and len(upcoming) > 1:
        task.memory = replace(task.memory, backfill=replace(backfill, after=upcoming[0], day=made.id))
        state.backfill_days[made.id] = task
    else:
        cancel(state, task)


def _instants(task: Task, after: int, until: int) -> Iterator[int]:
    """Those of the task's enabled schedules or, if a task is only ever backfilled, of its disabled ones."""
    fixed = [(trigger.enabled, table) for trigger in task.triggers if (table := trigger.definition.fixed_timetable)]
    tables = [table for enabled, table in fixed if enabled] or [table for _, table in fixed]
    while coming := [at for table in tables if (at := table.next_after(after)) and at <= until]:
        after = min(coming)
        yield after
