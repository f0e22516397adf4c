"""What an unfinished run waits for. The gates that dispatch asks give the words."""

from oncue.server.engine.queues import gates, requirements
from oncue.server.engine.runs import leases
from oncue.server.engine.state import Parts, Run, State
from oncue.server.engine.statuses import HELD, OPEN, RUNNING
from oncue.server.engine.watches import run_inputs
from oncue.server.schedules import show_time


def waiting_for(state: State, run: Run) -> str:
    """A clause that begins with a verb in -ing or with "held"; empty for a run that is running as it should."""
    if run.parts:
        return f"stopping: {run.details['aborting']}" if "aborting" in run.details else _progress(state, run.parts)
    if run.status == RUNNING:
        agent = state.agents[run.agent_id]
        if agent.silent or not agent.connected:
            return (
                f"waiting to hear from agent {agent.name}, which is out of contact; {leases.describe_end(state, run)}"
            )
        stopping = f"stopping: {run.details['aborting']}" if "aborting" in run.details else ""
        delay = agent.delays.get(run.token)
        return "; ".join(filter(None, [stopping, delay and f"waiting {delay}"]))
    if run.status == HELD and run_inputs.is_in_doubt(run):
        return (
            "held, because its change may have been dealt with after the backup that this store was restored from: "
            "release it, or cancel it if that is done"
        )
    if run.status == HELD:
        return _held_for_approval(run) if run.awaits_approval else "held until it is released"
    cause = _for_its_task(state, run) or _for_its_queue(run) or _for_an_agent(state, run)
    return f"waiting {cause}" + (f"; attempt {run.attempt} ended: {run.reason}" if run.attempt and run.reason else "")


def is_in_line(state: State, run: Run) -> bool:
    """Whether a ready run lacks only what the whole queue lacks: to be open, and a free slot."""
    return run.not_before <= state.now and not _lacks_its_file(run) and not _for_its_task(state, run)


def _progress(state: State, parts: Parts) -> str:
    if parts.items is None:
        return "finding its items"
    failed = f", and {parts.failed:,} failed" if parts.failed else ""
    said = f"waiting for its parts: {parts.completed:,} of {len(parts.items):,} have completed{failed}"
    if parts.unfinished and not any(part.status == RUNNING for part in parts.unfinished.values()):
        said += f"; the next is {waiting_for(state, next(iter(parts.unfinished.values())))}"
    return said


def _held_for_approval(run: Run) -> str:
    rule, starters = run.task.definition.approval, run.details.get("starters", ())
    barred = starters if rule and rule.not_by_starter else ()
    if rule and rule.by:
        names = [name for name in rule.by if name not in barred]
        return f"held until {' or '.join(names)} approves it" if names else "held for an approval that nobody may give"
    return (
        f"held until someone other than {' and '.join(barred)} approves it" if barred else "held until it is approved"
    )


def _lacks_its_file(run: Run) -> bool:
    path = run.trigger_path
    return bool(path) and not any(agent.paths.get(path) for agent in run.queue.agents)


def _for_its_task(state: State, run: Run) -> str:
    if run.awaits:
        return run.awaits
    if run.not_before > state.now and not run.task.definition.suspended:
        return f"until {show_time(run.not_before, run.task.definition.timezone)}"
    # The narrowest gate comes last, and says most about this run.
    shut = (gate for gate in reversed(gates.gates_of(state, run)) if gate.is_shut(run.rank))
    return next((gate.explain(run.rank) for gate in shut), "")


def _for_its_queue(run: Run) -> str:
    queue = run.queue
    if queue.state == OPEN and queue.agents and _lacks_its_file(run):
        return f"for the file {run.trigger_path}"
    if queue.paused_until:
        until = show_time(queue.paused_until, run.task.definition.timezone)
        return f"for queue {queue.definition.name}, which is paused until {until}"
    gate = gates.queue_gate(run)
    return gate.explain(run.rank) if gate.is_shut(run.rank) else ""


def _for_an_agent(state: State, run: Run) -> str:
    return requirements.explain(state, run.queue, requirements.of_run(run))
