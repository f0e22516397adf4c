"""`after` and `after_failure`: the end of a run fires the tasks that follow it, or counts towards their `all`."""

from collections.abc import Collection, Iterable
from graphlib import TopologicalSorter

from oncue.server.engine.chains import arrivals, joins
from oncue.server.engine.decisions import decide, note_follower
from oncue.server.engine.details import Details
from oncue.server.engine.memory import Outcome
from oncue.server.engine.runs import firing, lineage
from oncue.server.engine.state import Run, State, Trigger
from oncue.server.engine.statuses import COMPLETED, FAILED, LOST

FIRES = {COMPLETED: "after", FAILED: "after_failure", LOST: "after_failure"}


def run_ended(state: State, run: Run, followers: Collection[Trigger]) -> None:
    if "dry_run" in run.details:
        return
    passed_over = []
    for trigger in _needed_first(followers) if state.needed and len(followers) > 1 else followers:
        if trigger.definition.kind == FIRES.get(run.status):
            offer(state, run, trigger)
        elif trigger.active:
            passed_over.append(trigger)
            if trigger.parent:
                _arrive(state, run, trigger, happened=False)
    if run.status != COMPLETED:
        _deny_downstream(state, run, passed_over)


def offer(state: State, run: Run, trigger: Trigger) -> None:
    """Fires a follower for a run that has ended as it asks."""
    if "halted" in run.details:
        note_follower(state, trigger, lineage.chains_of(run), run.id, run.details["halted"], refused=True)
    elif "no_downstream" in run.details:
        reason = decide(state, trigger, "disabled", f"run {run.id} was asked to start nothing downstream")
        note_follower(state, trigger, lineage.chains_of(run), run.id, reason)
    elif trigger.parent is None:
        details = _inherited(run, trigger) | {"parent": run.id}
        if trigger.definition.name == "retry":
            details["upstream"] = [run.id]  # or its parent would pass for the run that it repeats
        firing.fire(state, trigger, run.due_at, details, chain=run.chain)
    elif reason := firing.refuse_inactive(state, trigger, run.due_at):
        note_follower(state, trigger, lineage.chains_of(run), run.id, reason)
    else:
        _arrive(state, run, trigger, happened=True)


def _needed_first(followers: Collection[Trigger]) -> Collection[Trigger]:
    """One that needs another must find that one's run in its chain, in whichever order the file has them."""
    needs = {each.task.definition.name: each.task.definition.needs for each in followers if each.task.definition.needs}
    if not needs:
        return followers
    places = {name: place for place, name in enumerate(TopologicalSorter(needs).static_order()) if name in needs}
    return sorted(followers, key=lambda each: places.get(each.task.definition.name, -1))


def _deny_downstream(state: State, run: Run, passed_over: Iterable[Trigger]) -> None:
    """A run that did not complete is a no for each member that it would have led to, and that has said nothing."""
    stack = list(dict.fromkeys(trigger.task for trigger in passed_over))
    seen = {run.task, *stack}
    while stack:
        for trigger in state.followers.get(stack.pop().definition.name, ()):
            if not trigger.active:
                continue
            if trigger.parent:
                filed = arrivals.join_of(trigger.parent).rounds.get(run.rounds[0], {})
                if trigger.definition.identity not in filed:
                    _arrive(state, run, trigger, happened=False)
            if trigger.task not in seen:
                seen.add(trigger.task)
                stack.append(trigger.task)


def _arrive(state: State, run: Run, member: Trigger, *, happened: bool) -> None:
    assert member.parent
    join = arrivals.join_of(member.parent)
    outcome = Outcome(
        member.definition.identity,
        happened,
        run.details.get("as_of", run.finished_at),
        state.now,
        run.due_at,
        _inherited(run, member),
        joins.value_of(member.parent, run.params),
        run.id,
        lineage.chains_of(run),
        run.rounds,
        place="halted" if "halted" in run.details else "new",
    )
    arrivals.add(state, join, outcome)
    arrivals.expect_report(state, join, run.rounds)


def _inherited(run: Run, trigger: Trigger) -> Details:
    details = lineage.passed_on(run)
    details.setdefault("first", run.task.definition.name)
    declared = trigger.task.definition.params
    if declared and (params := {name: text for name, text in run.params.items() if name in declared}):
        details["params"] = params
    return details
