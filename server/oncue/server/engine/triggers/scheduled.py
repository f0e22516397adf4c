"""Schedule triggers: instants that fall due or were missed, their `if`, and clocks that go back.

Besides its cursor a schedule remembers the stretches of instants that it has fired. So when a clock that was ahead is
put right, the cursor can follow it back, and those instants still do not fire twice.
"""

from itertools import pairwise

from oncue.server.definitions.model import MISSED_AFTER
from oncue.server.engine import timers
from oncue.server.engine.decisions import decide
from oncue.server.engine.runs import firing
from oncue.server.engine.state import COMPLETED, LONGEST_REASON, NO_DETAILS, Details, Run, State, Trigger
from oncue.server.schedules import Timetable
from oncue.server.times import MINUTE, SECOND
from oncue.v1 import agent_service_pb2

MOST_MADE_UP = 1000
MOST_STRETCHES = 8
LONGEST_BACKOFF = MINUTE
AWAITING_CONDITION = -1


def begin(state: State, trigger: Trigger, *, new: bool) -> None:
    """Starts counting from now, for a schedule that is new or has just been enabled."""
    table = _table(trigger)
    if table.pause is None:
        _end_streak(state, trigger)
    trigger.cursor = state.now - (MISSED_AFTER + 1 if new and table.once else 0)
    if not new:  # whoever makes a trigger has it saved
        state.touched_triggers[trigger] = None


def arm(state: State, trigger: Trigger) -> None:
    table = _table(trigger)
    if table.pause is None:
        _set_alarm(state, trigger, table.next_after(trigger.cursor))
    else:
        _set_alarm(state, trigger, None if "awaiting" in trigger.memory else table.earliest(trigger.cursor))


def rewind(state: State, trigger: Trigger) -> None:
    """Follows a clock that is now behind the cursor."""
    table = _table(trigger)
    if table.pause is None:
        if trigger.cursor > state.now:
            begin(state, trigger, new=False)
    elif trigger.streak > state.now or (not trigger.streak and trigger.cursor > state.now):
        trigger.streak = state.now
        trigger.cursor = table.after_run(state.now) or state.now
        state.touched_triggers[trigger] = None


def is_spent(trigger: Trigger) -> bool:
    most = _table(trigger).max_runs
    return most is not None and trigger.runs >= most


def run_ended(state: State, trigger: Trigger, run: Run) -> None:
    if trigger.memory.get("awaiting") == run.id:
        _pause(state, trigger, run.finished_at, went_well=run.status == COMPLETED)


def answered(state: State, trigger: Trigger, answer: agent_service_pb2.Answer) -> None:
    """Goes on with the firing that waited for its `if`."""
    checks = trigger.memory.get("checks")
    if not checks or trigger not in trigger.task.triggers:
        return
    due_at, made_up = checks.pop(0)
    if checks:
        state.checks.append(trigger)
    else:
        del trigger.memory["checks"]
    state.touched_triggers[trigger] = None
    if answer.error:
        reason = f"its `if` failed: {answer.error[:LONGEST_REASON]}"
        _after_firing(state, trigger, decide(state, trigger, "error", reason, at=due_at))
    elif answer.no_rows:
        _after_firing(state, trigger, decide(state, trigger, "no_rows", answer.no_rows, at=due_at))
    elif isinstance(made := _fire(state, trigger, due_at, made_up, {"attachments": ["rows"]}), Run):
        state.changes.put("attachments", (made.id, "rows"), answer.rows)


def _table(trigger: Trigger) -> Timetable:
    assert trigger.definition.timetable
    return trigger.definition.timetable


def _set_alarm(state: State, trigger: Trigger, at: int | None) -> None:
    if at is None or not trigger.active or is_spent(trigger):
        trigger.next_at = 0
    elif at != trigger.next_at:
        trigger.next_at = at
        timers.set_alarm(state, at, _due, trigger, trigger.task.definition.priority)


def _due(state: State, trigger: Trigger, at: int) -> None:
    if trigger.next_at != at:
        return None
    trigger.next_at = 0
    state.touched_triggers[trigger] = None
    table, now = _table(trigger), state.now
    if table.pause is not None:
        return _pause_over(state, trigger, at)
    following = table.next_after(at)
    if now - at > MISSED_AFTER or (following is not None and following <= now):
        _catch_up(state, trigger, at)
        return arm(state, trigger)
    _instant(state, trigger, at, made_up=False)
    return _set_alarm(state, trigger, following)


def _catch_up(state: State, trigger: Trigger, first: int) -> None:
    table, now = _table(trigger), state.now
    newest = table.last_between(first - 1, now, 1 + (MOST_MADE_UP if table.missed == "all" else 1))
    kept = newest[-MOST_MADE_UP:] if table.missed == "all" else newest[-1:]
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
        _instant(state, trigger, instant, made_up=table.missed == "all")


def _instant(state: State, trigger: Trigger, at: int, *, made_up: bool) -> None:
    trigger.streak = trigger.streak or at
    trigger.cursor = at
    if trigger.memory and any(first <= at <= last for first, last in trigger.memory.get("fired", ())):
        decide(state, trigger, "repeat", "the instant had already fired before the clock went back", at=at)
    else:
        _check_and_fire(state, trigger, at, made_up)


def _check_and_fire(state: State, trigger: Trigger, at: int, made_up: bool) -> None:
    if not trigger.definition.conditions:
        _fire(state, trigger, at, made_up, NO_DETAILS)
        return
    checks = trigger.memory.setdefault("checks", [])
    if len(checks) >= (MOST_MADE_UP if _table(trigger).missed == "all" else 1):
        decide(state, trigger, "overlap", "the `if` of an earlier firing was still being read", at=at)
        return
    checks.append((at, made_up))
    if len(checks) == 1:
        state.checks.append(trigger)


def _fire(state: State, trigger: Trigger, at: int, made_up: bool, details: Details) -> Run | str:
    if is_spent(trigger):
        made: Run | str = decide(state, trigger, "expired", "the schedule has made its `max_runs`", at=at)
    else:
        made = firing.fire(state, trigger, at, details, usually="skip", made_up=made_up)
    _after_firing(state, trigger, made)
    return made


def _end_streak(state: State, trigger: Trigger) -> None:
    if not trigger.streak:
        return
    fired = sorted([*trigger.memory.get("fired", ()), [trigger.streak, trigger.cursor]])
    if len(fired) > MOST_STRETCHES:
        # Close the gap that a clock is least likely to return to: the shortest for its age.
        costs = [(b[0] - a[1]) / (abs(state.now - b[0]) + MISSED_AFTER) for a, b in pairwise(fired)]
        place = costs.index(min(costs))
        fired[place : place + 2] = [[fired[place][0], max(fired[place][1], fired[place + 1][1])]]
    trigger.memory["fired"] = fired
    trigger.streak = 0


# For a schedule that counts from completion, the cursor is the end of its pause and `streak` its last firing.


def _pause_over(state: State, trigger: Trigger, at: int) -> None:
    if state.now - at > MISSED_AFTER:
        # Its window may have closed meanwhile.
        trigger.cursor = state.now
        return arm(state, trigger)
    trigger.streak = state.now
    trigger.memory["awaiting"] = AWAITING_CONDITION
    return _check_and_fire(state, trigger, at, False)


def _after_firing(state: State, trigger: Trigger, made: Run | str) -> None:
    if _table(trigger).pause is None:
        return
    if isinstance(made, Run):
        trigger.memory["awaiting"] = made.id
    else:
        _pause(state, trigger, state.now, went_well=False)


def _pause(state: State, trigger: Trigger, since: int, *, went_well: bool) -> None:
    table, memory = _table(trigger), trigger.memory
    memory.pop("awaiting", None)
    failures = memory.pop("failures", 0)
    if not table.pause and not went_well:
        memory["failures"] = failures + 1
        since += min(SECOND << min(failures, 8), LONGEST_BACKOFF)
    state.touched_triggers[trigger] = None
    # With no further firing the cursor still moves, to past `expire`.
    ends = table.after_run(since) or since + (table.pause or 0)
    trigger.cursor = max(ends, trigger.streak + SECOND)
    arm(state, trigger)
