"""`each: {of: agents}`: a part for every matching agent, in contact or not, that only that agent may take."""

from oncue.server.engine import timers
from oncue.server.engine.queues import overlap, requirements
from oncue.server.engine.runs import lifecycle
from oncue.server.engine.state import Agent, Run, State
from oncue.server.engine.statuses import READY, RUNNING
from oncue.server.schedules import show_span
from oncue.server.times import MINUTE, SECOND

DEFAULT_WAIT = 10 * MINUTE
REVIEW_EVERY = 5 * SECOND  # for a part that has waited that long for an agent that is there


def matching(state: State, run: Run) -> list[Agent]:
    """By name, which is the order of their turns."""
    queue, selector = run.queue.definition.name, run.task.definition.agents
    found = (
        agent
        for agent in state.agents.values()
        if (queue not in state.claimed if agent.wanted is None else queue in agent.wanted)
        and requirements.has_labels(agent, selector)
    )
    return sorted(found, key=lambda agent: (agent.name, agent.id))


def why_none(run: Run) -> str:
    queue, selector = run.queue.definition.name, run.task.definition.agents
    return (
        f"no agent of queue {queue} has {requirements.show_labels(selector)}"
        if selector
        else f"queue {queue} has no agent"
    )


def apply_overlap(state: State, whole: Run, part: Run) -> None:
    """Applies the firing's rule to the agent of a new part alone, so that a hung host costs the others nothing."""
    if rule := whole.details.get("overlap"):
        earlier = [run for run in overlap.earlier_runs(part.task, part.details) if run is not part]
        if earlier and rule == "skip":
            lifecycle.cancel(state, part, f"skipped, since run {earlier[0].id} had not finished on this agent")
        elif rule == "replace":
            for run in earlier:
                stop = lifecycle.abort if run.status == RUNNING else lifecycle.cancel
                stop(state, run, f"replaced by run {part.id}")


def watch_over(state: State, whole: Run) -> None:
    """Call it when the run begins, or is read from the store."""
    _review(state, whole, state.now)


def _review(state: State, whole: Run, at: int) -> None:
    """Fails the parts that have waited too long for their agents. One alarm serves all the parts of a run."""
    if whole.parts is None:
        return
    wait = whole.task.definition.start_within or DEFAULT_WAIT
    next_review = state.now + wait
    for part in [part for part in whole.parts.unfinished.values() if part.status == READY]:
        deadline = max(part.created_at, part.not_before) + wait
        if deadline > state.now:
            next_review = min(next_review, deadline)
        elif absence := _absence(state, part):
            lifecycle.fail_in_place(state, part, f"it waited {show_span(wait)} for {absence}")
        else:
            next_review = min(next_review, state.now + REVIEW_EVERY)
    whole.parts.review_timer = timers.set_alarm(state, next_review, _review, whole)


def _absence(state: State, part: Run) -> str:
    """Empty if its agent is only busy, or has had no time to connect again."""
    agent = state.agents.get(part.details["host"])
    if agent is None:
        return "its agent, which has been forgotten"
    if agent.drained or agent.draining or agent.silent:
        how = "is drained" if agent.drained else "was stopped" if agent.draining else "is out of contact"
        return f"agent {agent.name}, which {how}"
    required = requirements.of_run(part)
    if agent.connected and not requirements.candidates(state, part.queue, required):
        return requirements.explain(state, part.queue, required).removeprefix("for ")
    return ""
