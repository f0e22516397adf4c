"""`expect`: whether a task is late. Each such task has one alarm, for the first moment at which that can change."""

from msgspec.structs import replace

from oncue.server.engine import timers
from oncue.server.engine.alerts import due_days, notices
from oncue.server.engine.decisions import note
from oncue.server.engine.memory import Expectation
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import Run, State, Task
from oncue.server.engine.statuses import COMPLETED
from oncue.server.schedules import Timetable, local_time, show_span, show_time
from oncue.server.times import SECOND

# After a long stop, this many days are searched for a deadline that applied.
DAYS_LOOKED_BACK = 400


def review(state: State, task: Task) -> None:
    """Brings a task's lateness up to date, after any change of the task or the clock."""
    definition, now, before = task.definition, state.now, task.memory.expect
    if not ((definition.success_within or definition.done_by) and task.active):
        if before:
            task.late, task.memory = "", replace(task.memory, expect=None)
            timers.cancel(state, task.review_timer)
            task.review_timer = None
        return
    expect = before or Expectation(task.since, task.last.success_at, now)
    if expect.by != (by := definition.done_by.identity if definition.done_by else ""):
        expect = replace(expect, by=by, checked=now, missed=0)
    # A clock that was ahead must not put off the next alarm once it is right again.
    expect = replace(expect, since=min(expect.since, now), done=min(expect.done, now), checked=min(expect.checked, now))
    missed = expect.missed if expect.missed <= now else 0
    expect = replace(expect, missed=missed)
    if definition.done_by:
        expect = _check_deadlines(state, task, definition.done_by, expect)
    task.late = _clause(task, expect, now)
    is_news = task.late and (expect.missed != missed or not expect.told)
    expect = replace(expect, told=bool(task.late))
    if expect != before:
        task.memory = replace(task.memory, expect=expect)
    if is_news:
        note(state, task, "late", f"the task became late: {task.late}")
        notices.became_late(state, task)
    _set_alarm(state, task, expect)


def run_ended(state: State, run: Run) -> None:
    task, expect = run.task, run.task.memory.expect
    if expect and run.status == COMPLETED and "dry_run" not in run.details and state.has_task(task):
        if lineage.is_rerun(run.details) and not _counts(run, expect):
            return
        task.memory = replace(task.memory, expect=replace(expect, done=max(expect.done, run.finished_at)))
        if task.late:
            review(state, task)


def _counts(run: Run, expect: Expectation) -> bool:
    """A backfill, `--due` or a retry meets a deadline only if it was due since the deadline before."""
    deadlines = run.task.definition.done_by
    if deadlines is None:
        return not lineage.is_past(run)
    moment = expect.missed - 1 if expect.missed > expect.done else run.finished_at
    return all(run.due_at >= before for before in deadlines.last_between(0, moment, 1))


def _check_deadlines(state: State, task: Task, deadlines: Timetable, expect: Expectation) -> Expectation:
    """Notes whether the newest deadline that has passed since the last check, and applied, was missed."""
    passed = deadlines.last_between(expect.checked, state.now, DAYS_LOOKED_BACK)
    if passed:
        expect = replace(expect, checked=passed[-1])
    for deadline in reversed(passed):
        if deadline <= expect.done:
            break
        (previous,) = deadlines.last_between(0, deadline - 1, 1)
        midnight = _midnight(deadline - 1, deadlines.timezone)
        day = due_days.Day(max(previous, expect.since), max(previous, midnight, expect.since), deadline)
        due = due_days.first_due(state.catalog, task.definition, day)
        if due == due_days.ANY_TIME:
            # A run that came too late for yesterday's deadline does not also meet today's.
            due = max(previous, midnight) if expect.missed == previous else previous
        if due > 0:
            return replace(expect, missed=deadline) if expect.done < due else expect
    return expect


def _midnight(moment: int, timezone: str) -> int:
    midnight = local_time(moment, timezone).replace(hour=0, minute=0, second=0, fold=0)
    return int(midnight.timestamp()) * SECOND


def _clause(task: Task, expect: Expectation, now: int) -> str:
    within, timezone = task.definition.success_within, task.definition.timezone
    if expect.missed > expect.done:
        return f"it was not done by {show_time(expect.missed, timezone)}"
    if within and _stale_at(task, expect) <= now:
        since = show_time(max(expect.since, expect.done), timezone)
        return f"no run has completed since {since}, and one is expected within {show_span(within)}"
    return ""


def _stale_at(task: Task, expect: Expectation) -> int:
    return max(expect.since, expect.done) + task.definition.success_within


def _set_alarm(state: State, task: Task, expect: Expectation) -> None:
    """An alarm that is too early is left to ring, so that frequent runs set no more of them."""
    deadlines = task.definition.done_by
    moments = (_stale_at(task, expect), deadlines.next_after(state.now) if deadlines else None)
    at = min((moment for moment in moments if moment and moment > state.now), default=0)
    if at and (not task.review_timer or at < task.review_timer[timers.AT]):
        timers.cancel(state, task.review_timer)
        task.review_timer = timers.set_alarm(state, at, _ring, task)


def _ring(state: State, task: Task, at: int) -> None:
    task.review_timer = None
    review(state, task)
