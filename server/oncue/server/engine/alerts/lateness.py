"""`expect`: whether a task is late. Each such task has one alarm, for the first moment at which that can change."""

from typing import Any

from oncue.server.engine import timers
from oncue.server.engine.alerts import due_days, notices
from oncue.server.engine.decisions import note
from oncue.server.engine.state import COMPLETED, Run, State, Task
from oncue.server.schedules import Timetable, local_time, show_span, show_time
from oncue.server.times import SECOND

# After a long stop, this many days are searched for a deadline that applied.
DAYS_LOOKED_BACK = 400

# A task's memory holds, under "expect":
#   since     when it was made or enabled
#   done      when a run last completed
#   by        the identity of its `done_by`
#   checked   the deadlines up to here are dealt with
#   missed    the last deadline that was missed
#   told      whether its being late has been announced
Memory = dict[str, Any]


def review(state: State, task: Task) -> None:
    """Brings a task's lateness up to date, after any change of the task or the clock."""
    definition, now = task.definition, state.now
    if not ((definition.success_within or definition.done_by) and task.active):
        if task.memory.pop("expect", None):
            task.late = ""
            state.touched_tasks[task] = None
        return
    before = task.memory.get("expect", {})
    memory: Memory = {"since": task.since, "done": task.last_success_at, "checked": now, "missed": 0} | before
    if memory.get("by") != (by := definition.done_by.identity if definition.done_by else ""):
        memory.update(by=by, checked=now, missed=0)
    # A clock that was ahead must not put off the next alarm once it is right again.
    memory |= {key: now for key in ("since", "done", "checked") if memory[key] > now}
    if memory["missed"] > now:
        memory["missed"] = 0
    missed_anew = bool(definition.done_by and _check_deadlines(state, task, definition.done_by, memory))
    task.late = _clause(task, memory, now)
    is_news = task.late and (missed_anew or not memory.get("told"))
    memory["told"] = bool(task.late)
    if memory != before:
        task.memory["expect"] = memory
        state.touched_tasks[task] = None
    if is_news:
        note(state, task, "late", f"the task became late: {task.late}")
        notices.became_late(state, task)
    _set_alarm(state, task, memory)


def run_ended(state: State, run: Run) -> None:
    task = run.task
    memory = task.memory.get("expect")
    if memory and run.status == COMPLETED and "dry_run" not in run.details and state.has_task(task):
        memory["done"] = max(memory["done"], run.finished_at)
        state.touched_tasks[task] = None
        if task.late:
            review(state, task)


def _check_deadlines(state: State, task: Task, deadlines: Timetable, memory: Memory) -> bool:
    """Says whether the newest deadline that has passed since the last check, and applied, was missed."""
    passed = deadlines.last_between(memory["checked"], state.now, DAYS_LOOKED_BACK)
    if passed:
        memory["checked"] = passed[-1]
    for deadline in reversed(passed):
        if deadline <= memory["done"]:
            break
        (previous,) = deadlines.last_between(0, deadline - 1, 1)
        midnight = _midnight(deadline - 1, deadlines.timezone)
        day = due_days.Day(max(previous, memory["since"]), max(previous, midnight, memory["since"]), deadline)
        due = due_days.first_due(state.catalog, task.definition, day)
        if due == due_days.ANY_TIME:
            # A run that came too late for yesterday's deadline does not also meet today's.
            due = max(previous, midnight) if memory["missed"] == previous else previous
        if due > 0:
            if memory["done"] < due:
                memory["missed"] = deadline
            return bool(memory["done"] < due)
    return False


def _midnight(moment: int, timezone: str) -> int:
    midnight = local_time(moment, timezone).replace(hour=0, minute=0, second=0, fold=0)
    return int(midnight.timestamp()) * SECOND


def _clause(task: Task, memory: Memory, now: int) -> str:
    within, timezone = task.definition.success_within, task.definition.timezone
    if memory["missed"] > memory["done"]:
        return f"it was not done by {show_time(memory['missed'], timezone)}"
    if within and _stale_at(task, memory) <= now:
        since = show_time(max(memory["since"], memory["done"]), timezone)
        return f"no run has completed since {since}, and one is expected within {show_span(within)}"
    return ""


def _stale_at(task: Task, memory: Memory) -> int:
    return int(max(memory["since"], memory["done"])) + task.definition.success_within


def _set_alarm(state: State, task: Task, memory: Memory) -> None:
    """An alarm that is too early is left to ring, so that frequent runs set no more of them."""
    deadlines = task.definition.done_by
    moments = (_stale_at(task, memory), deadlines.next_after(state.now) if deadlines else None)
    at = min((moment for moment in moments if moment and moment > state.now), default=0)
    if at and (not task.review_at or at < task.review_at):
        task.review_at = at
        timers.set_alarm(state, at, _ring, task)


def _ring(state: State, task: Task, at: int) -> None:
    if task.review_at == at and state.has_task(task):
        task.review_at = 0
        review(state, task)
