"""Schedule triggers: instants that fall due or were missed, their `if`, and clocks that go back.

Besides its cursor a schedule remembers the stretches of instants that it has fired. So when a clock that was ahead is
put right, the cursor can follow it back, and those instants still do not fire twice.
"""

from itertools import pairwise

from msgspec.structs import replace

from oncue.server.definitions.model import MISSED_AFTER, TriggerDef
from oncue.server.engine import timers
from oncue.server.engine.decisions import decide
from oncue.server.engine.details import NO_DETAILS, Details
from oncue.server.engine.runs import firing
from oncue.server.engine.state import MAX_REASON, Run, State, Trigger
from oncue.server.engine.statuses import COMPLETED
from oncue.server.schedules import Timetable
from oncue.server.schedules.timetable import JUST_PASSED
from oncue.server.times import MINUTE, SECOND
from oncue.v1 import agent_service_pb2

MAX_CATCH_UP = 1000
MAX_STRETCHES = 8
MAX_BACKOFF = MINUTE
AWAITING_CONDITION = -1


def first_cursor(definition: TriggerDef, now: int) -> int:
    """A new schedule counts from now. A `once`, or the first instant of an `overdue`, fires if it only just passed."""
    table = definition.timetable
    if table and table.missed == "overdue" and (first := table.next_after(0)) and now - JUST_PASSED <= first <= now:
        return first - 1
    return now - (MISSED_AFTER + 1 if table.once else 0) if table else 0


def begin(state: State, trigger: Trigger) -> None:
    """Starts counting from now."""
    if _table(trigger).pause is None:
        _end_streak(state, trigger)
    trigger.cursor = state.now


def resume(state: State, trigger: Trigger) -> None:
    """For a schedule that has just been enabled. Only `missed: overdue` makes up for the time that it was off."""
    if _table(trigger).missed != "overdue" or trigger.cursor > state.now:
        begin(state, trigger)


def disarm(state: State, trigger: Trigger) -> None:
    timers.cancel(state, trigger.timer)
    trigger.timer = None


def arm(state: State, trigger: Trigger) -> None:
    table = _table(trigger)
    if table.pause is None:
        _set_alarm(state, trigger, table.next_after(trigger.cursor))
    else:
        _set_alarm(state, trigger, None if trigger.schedule.awaiting is not None else table.earliest(trigger.cursor))


def rewind(state: State, trigger: Trigger) -> None:
    """Follows a clock that is now behind the cursor."""
    table = _table(trigger)
    if table.pause is None:
        if trigger.cursor > state.now:
            _remember(trigger, rewound_from=max(trigger.cursor, trigger.schedule.rewound_from))
            begin(state, trigger)
    elif trigger.streak > state.now or (not trigger.streak and trigger.cursor > state.now):
        trigger.streak = state.now
        trigger.cursor = table.after_run(state.now) or state.now


def fired_until(trigger: Trigger, at: int) -> int:
    """If this instant fired while the clock was ahead, the last instant of that stretch; else 0."""
    return max((last for first, last in trigger.schedule.fired if first <= at <= last), default=0)


def upcoming(trigger: Trigger, after: int, count: int) -> list[int]:
    """The next instants that will make a run, which leaves out those that fired while the clock was ahead."""
    table, found = _table(trigger), list[int]()
    while len(found) < count and (coming := table.upcoming(after, count - len(found), trigger.runs + len(found))):
        for after in coming:
            if after > trigger.cursor and (last := fired_until(trigger, after)):
                after = last
                break
            found.append(after)
    return found


def forget_future(state: State, trigger: Trigger) -> None:
    """Lets the instants that fired while the clock was ahead fire again."""
    fired = tuple((first, min(last, state.now)) for first, last in trigger.schedule.fired if first <= state.now)
    _remember(trigger, fired=fired, rewound_from=0)


def is_spent(trigger: Trigger) -> bool:
    most = _table(trigger).max_runs
    return most is not None and trigger.runs >= most


def run_ended(state: State, trigger: Trigger, run: Run) -> None:
    if trigger.schedule.awaiting == run.id:
        _pause(state, trigger, run.finished_at, went_well=run.status == COMPLETED)


def answered(state: State, trigger: Trigger, answer: agent_service_pb2.Answer) -> None:
    """Goes on with the firing that waited for its `if`."""
    checks = trigger.schedule.checks
    if not checks or trigger not in trigger.task.triggers:
        return
    due_at, catch_up = checks[0]
    _remember(trigger, checks=checks[1:])
    if len(checks) > 1:
        state.checks.append(trigger)
    if answer.error:
        reason = f"its `if` failed: {answer.error[:MAX_REASON]}"
        _after_firing(state, trigger, decide(state, trigger, "error", reason, at=due_at))
    elif answer.no_rows:
        _after_firing(state, trigger, decide(state, trigger, "no_rows", answer.no_rows, at=due_at))
    elif isinstance(made := _fire(state, trigger, due_at, catch_up, {"attachments": ["rows"]}), Run):
        state.changes.put("attachments", (made.id, "rows"), answer.rows)


def _table(trigger: Trigger) -> Timetable:
    assert trigger.definition.timetable
    return trigger.definition.timetable


def _remember(trigger: Trigger, **changes: object) -> None:
    trigger.schedule = replace(trigger.schedule, **changes)


def _set_alarm(state: State, trigger: Trigger, at: int | None) -> None:
    if at is None or not trigger.active or is_spent(trigger):
        disarm(state, trigger)
    elif at != trigger.next_at:
        timers.cancel(state, trigger.timer)
        trigger.timer = timers.set_alarm(state, at, _due, trigger, trigger.task.definition.priority)


def _due(state: State, trigger: Trigger, at: int) -> None:
    trigger.timer = None
    table, now = _table(trigger), state.now
    if table.pause is not None:
        return _pause_over(state, trigger, at)
    following = table.next_after(at)
    if now - at > MISSED_AFTER or (following is not None and following <= now):
        _catch_up(state, trigger, at)
        return arm(state, trigger)
    _instant(state, trigger, at, catch_up=False)
    return _set_alarm(state, trigger, following)


def _catch_up(state: State, trigger: Trigger, first: int) -> None:
    table, now = _table(trigger), state.now
    if first <= trigger.schedule.rewound_from <= now:
        # The clock was behind and has been put right. Those instants were dealt with, or came before the task.
        _end_streak(state, trigger)
        trigger.cursor = trigger.schedule.rewound_from
        _remember(trigger, rewound_from=0)
        return
    newest = table.last_between(first - 1, now, 1 + (MAX_CATCH_UP if table.missed == "all" else 1))
    kept = newest[-MAX_CATCH_UP:] if table.missed == "all" else newest[-1:]
    if table.missed == "skip" and now - newest[-1] > MISSED_AFTER:
        kept = []
    if len(kept) < len(newest):
        last = newest[-len(kept) - 1]
        count = table.count_between(first - 1, last)
        reason = "the time had passed when the server noticed it"
        decide(state, trigger, "missed", reason, at=first, until=last, count=count)
        _end_streak(state, trigger)
        trigger.cursor = last
    for instant in kept:
        _instant(state, trigger, instant, catch_up=table.missed == "all")


def _instant(state: State, trigger: Trigger, at: int, *, catch_up: bool) -> None:
    trigger.streak = trigger.streak or at
    trigger.cursor = at
    if trigger.schedule.fired and fired_until(trigger, at):
        decide(state, trigger, "repeat", "the instant had already fired before the clock went back", at=at)
    else:
        _check_and_fire(state, trigger, at, catch_up)


def _check_and_fire(state: State, trigger: Trigger, at: int, catch_up: bool) -> None:
    if not trigger.definition.conditions:
        _fire(state, trigger, at, catch_up, NO_DETAILS)
        return
    checks = trigger.schedule.checks
    if len(checks) >= (MAX_CATCH_UP if _table(trigger).missed == "all" else 1):
        decide(state, trigger, "overlap", "the `if` of an earlier firing was still being read", at=at)
        return
    _remember(trigger, checks=(*checks, (at, catch_up)))
    if not checks:
        state.checks.append(trigger)


def _fire(state: State, trigger: Trigger, at: int, catch_up: bool, details: Details) -> Run | str:
    if is_spent(trigger):
        made: Run | str = decide(state, trigger, "expired", "the schedule has made its `max_runs`", at=at)
    else:
        made = firing.fire(state, trigger, at, details, usually="skip", catch_up=catch_up)
    _after_firing(state, trigger, made)
    return made


def _end_streak(state: State, trigger: Trigger) -> None:
    if not trigger.streak:
        return
    fired = sorted([*trigger.schedule.fired, (trigger.streak, trigger.cursor)])
    if len(fired) > MAX_STRETCHES:
        # Close the gap that a clock is least likely to return to: the shortest for its age.
        costs = [(b[0] - a[1]) / (abs(state.now - b[0]) + MISSED_AFTER) for a, b in pairwise(fired)]
        place = costs.index(min(costs))
        fired[place : place + 2] = [(fired[place][0], max(fired[place][1], fired[place + 1][1]))]
    _remember(trigger, fired=tuple(fired))
    trigger.streak = 0


# For a schedule that counts from completion, the cursor is the end of its pause and `streak` its last firing.


def _pause_over(state: State, trigger: Trigger, at: int) -> None:
    if state.now - at > MISSED_AFTER:
        # Its window may have closed meanwhile.
        trigger.cursor = state.now
        return arm(state, trigger)
    trigger.streak = state.now
    _remember(trigger, awaiting=AWAITING_CONDITION)
    return _check_and_fire(state, trigger, at, False)


def _after_firing(state: State, trigger: Trigger, made: Run | str) -> None:
    if _table(trigger).pause is None:
        return
    if isinstance(made, Run):
        _remember(trigger, awaiting=made.id)
    else:
        _pause(state, trigger, state.now, went_well=False)


def _pause(state: State, trigger: Trigger, since: int, *, went_well: bool) -> None:
    table, failures = _table(trigger), trigger.schedule.failures
    backs_off = not table.pause and not went_well
    _remember(trigger, awaiting=None, failures=failures + 1 if backs_off else 0)
    if backs_off:
        since += min(SECOND << min(failures, 8), MAX_BACKOFF)
    # With no further firing the cursor still moves, to past `expire`.
    ends = table.after_run(since) or since + (table.pause or 0)
    trigger.cursor = max(ends, trigger.streak + SECOND)
    arm(state, trigger)
