"""Retrying runs and chains, and aborting chains."""

from collections.abc import Callable, Sequence
from typing import cast

from oncue.server.engine.chains import arrivals, followers, joins
from oncue.server.engine.changes import RunRow
from oncue.server.engine.decisions import note_follower
from oncue.server.engine.details import Details, from_json, plan_parts
from oncue.server.engine.runs import lifecycle, lineage
from oncue.server.engine.state import Run, State, Task, Trigger
from oncue.server.engine.statuses import COMPLETED, RUNNING

NOT_RETRIED = (
    "aborting",
    "halted",
    "lease",
    "version",
    "force",
    "approval",
    "met",
    "parts",
    "earlier",
    "overlap",
    "unreachable",
)


def rounds_of(state: State, row: RunRow) -> tuple[int, ...]:
    """Those whose archived outcomes a retry of this run needs back."""
    task = state.tasks.get(row.task)
    if task is None or not (row.chain_id or row.task in state.followers):
        return ()
    return lineage.rounds_of(task, row.trigger, row.due_at, row.chain_id or row.id, from_json(row.details))


def retry(state: State, task: Task, old: RunRow) -> Run:
    """A retry has the inputs of the old run. It keeps that run's end time, so that it still joins the same night."""
    before: Details = from_json(old.details)
    kept = {key: value for key, value in before.items() if key not in NOT_RETRIED}
    details = cast(Details, {"as_of": old.finished_at} | kept | {"parent": old.id})
    chain = old.chain_id or old.id
    if upstream := lineage.upstream_of(old.trigger, before):
        details["upstream"] = list(upstream)
    if (rounds := rounds_of(state, old)) not in ((), (chain,)):
        details["rounds"] = list(rounds)
    if (plan := before.get("parts")) and task.definition.each:
        details["parts"] = plan_parts(task.definition.each, plan["total"])
        if old.status != COMPLETED:
            details["earlier"] = [*before.get("earlier", ()), old.id]
    run = lifecycle.create(state, task, "retry", old.due_at, details, old.priority, chain=chain)
    if old.job:
        run.job, run.title = old.job, old.title
        state.weigh(run)
    state.changes.retried_runs[old.id] = run.id
    return run


def attachments_to_copy(run: Run) -> list[str]:
    """From the run that a retry repeats."""
    details = run.details
    return [*details.get("attachments", ()), *["items"] * ("parts" in details), *["done"] * ("earlier" in details)]


def offer_again(state: State, trigger: Trigger, upstream: RunRow) -> None:
    """Fires a follower that was refused, for the finished run that it follows."""
    rounds, task = rounds_of(state, upstream), state.tasks.get(upstream.task)
    if trigger.members:
        joins.offer_again(state, arrivals.join_of(trigger), rounds)
    elif task:
        details = cast(Details, {key: value for key, value in from_json(upstream.details).items() if key != "halted"})
        details.setdefault("as_of", upstream.finished_at)
        queue = state.queues[task.definition.queue]
        run = Run(
            upstream.id, task, queue, "", "", 0, upstream.trigger, upstream.due_at, 0, upstream.status, 0, details
        )
        run.chain_id, run.rounds, run.finished_at = upstream.chain_id, rounds, upstream.finished_at
        followers.offer(state, run, trigger)


def abort_chain(state: State, chain: int, runs: Sequence[Run], by: str, may_stop: Callable[[str], bool]) -> None:
    """Even a run that completes before the abort reaches it starts nothing. `may_stop` takes a project."""
    reason = f"its chain was aborted by {by}"
    for run in runs:
        state.amend(run, {"halted": reason})
        (lifecycle.abort if run.status == RUNNING else lifecycle.cancel)(state, run, reason)
    outcomes = dict(state.kept.get(chain, {}))
    for key in {key for run in runs for key in run.rounds}:
        for join in state.rounds[key].joins:
            outcomes |= {each: join for each in join.rounds.get(key, {}).values() if chain in each.outcome.chains}
    for arrival, join in outcomes.items():
        if join is not state.needed_runs and may_stop(join.trigger.task.definition.project):
            arrivals.move(state, join, arrival, "halted")
            if arrival.outcome.happened:
                note_follower(state, join.trigger, [chain], arrival.outcome.run_id, reason, refused=True)
