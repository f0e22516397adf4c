"""Moves time on, and works off what each command leaves behind. It holds no rules of its own."""

from collections import deque

from oncue.server.engine import timers
from oncue.server.engine.alerts import lateness, notices
from oncue.server.engine.chains import backfills, followers, preparing, results, rounds
from oncue.server.engine.dispatch import dispatcher
from oncue.server.engine.parts import wholes
from oncue.server.engine.queues import limits
from oncue.server.engine.runs import lifecycle, lineage
from oncue.server.engine.state import MAX_COMPLETED_IN_PLACE, Run, State
from oncue.server.engine.statuses import READY
from oncue.server.engine.triggers import scheduled
from oncue.server.engine.watches import run_inputs
from oncue.server.times import SECOND

# Alarms ring in slices, so that the first runs of a herd are on their way while the rest are made.
ALARMS_AT_ONCE = 500


def advance(state: State, now: int, served: int) -> None:
    """Sets the wall clock, and adds to the serving clock."""
    went_back = now < state.now - SECOND
    state.now = now
    state.served += served
    if went_back:
        _follow_clock_back(state)


def tick(state: State) -> None:
    timers.ring(state, ALARMS_AT_ONCE)
    settle(state)


def settle(state: State) -> None:
    """Fires what the ended runs trigger, and only then chooses what to start.

    Runs that only notify end as they start, and may start more without end. So a step stops when enough has ended,
    and leaves the runs that are ready to the next, with their gates still dirty.
    """
    if state.claimed_gates:
        limits.recheck_claims(state)
    while True:
        while state.has_follow_up:
            _follow_up(state)
        if not state.dirty_gates or state.completed_in_place >= MAX_COMPLETED_IN_PLACE:
            return
        dispatcher.dispatch(state)


def _follow_up(state: State) -> None:
    ended, state.ended = state.ended, deque()
    for run in ended:
        if run.part_of:
            wholes.part_ended(state, run)
        else:
            _run_ended(state, run)
    if state.dirty_rounds:
        rounds.settle(state)
    for run in ended if state.backfill_days else ():
        backfills.run_ended(state, run)
    while state.new_watch_runs:
        run_inputs.admit(state, state.new_watch_runs.popleft())
    while state.unprepared:
        preparing.prepare(state, state.unprepared.popleft())
    while state.dirty_wholes:
        wholes.advance(state, state.dirty_wholes.popitem()[0])
    while state.new_approvals:
        notices.approval_awaited(state, state.new_approvals.pop())


def _run_ended(state: State, run: Run) -> None:
    task = run.task
    if "watches" in run.details:
        run_inputs.run_ended(state, run)
    if run.awaits:
        preparing.forget(state, run)
    following = state.followers.get(task.definition.name)
    if following:
        lineage.enter(state, run)  # if its task got its first follower after it ended
    if task.definition.name in state.needed:
        preparing.run_ended(state, run)
    if following:
        results.remember(state, run)
        followers.run_ended(state, run, following)
    if run.rounds:
        lineage.leave(state, run)
    for trigger in task.triggers:
        if trigger.schedule.awaiting:
            scheduled.run_ended(state, trigger, run)
    if task.memory.expect:
        lateness.run_ended(state, run)
    if task.definition.notify:
        notices.run_ended(state, run)


def _follow_clock_back(state: State) -> None:
    limits.follow_clock_back(state)
    for task in state.tasks.values():
        for trigger in task.triggers:
            if trigger.definition.timetable:
                scheduled.rewind(state, trigger)
                scheduled.arm(state, trigger)
        backfills.advance(state, task)
        lateness.review(state, task)
    for run in state.runs.values():
        if run.status == READY and (run.lane is None or run.not_before > state.now):
            if run.attempt and run.not_before > state.now + lifecycle.max_backoff(run):
                run.not_before = state.now + run.task.definition.retry_delay
                state.touch(run)
            lifecycle.requeue(state, run)
