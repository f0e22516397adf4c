"""What an unfinished run waits for."""

from oncue.server.engine.dispatch import dispatcher
from oncue.server.engine.queues import lanes
from oncue.server.engine.runs import firing
from oncue.server.engine.state import HELD, OPEN, PAUSED, RUNNING, Run, State
from oncue.server.schedules import show_time


def waiting_for(state: State, run: Run) -> str:
    """A clause that begins with a verb in -ing or with "held"; empty for a run that is running as it should."""
    if run.status == RUNNING:
        agent = state.agents[run.agent_id]
        if agent.silent or not agent.connected:
            return f"waiting to hear from agent {agent.name}, which is out of contact"
        return f"stopping: {run.details['aborting']}" if "aborting" in run.details else ""
    if run.status == HELD:
        return "held until it is released"
    cause = _for_its_task(state, run) or _for_its_queue(state, run) or _for_an_agent(state, run)
    return f"waiting {cause}" + (f"; attempt {run.attempt} ended: {run.reason}" if run.attempt and run.reason else "")


def is_in_line(state: State, run: Run) -> bool:
    """Whether a ready run lacks only what the whole queue lacks: to be open, and a free slot."""
    return run.not_before <= state.now and not _lacks_its_file(run) and not _for_its_task(state, run)


def _lacks_its_file(run: Run) -> bool:
    path = lanes.lane_key(run).path
    return bool(path) and not any(agent.paths.get(path) for agent in run.queue.agents)


def _for_its_task(state: State, run: Run) -> str:
    if run.task.definition.suspended:
        return f"for {run.task.definition.name} to be back in its file: it is suspended"
    if run.not_before > state.now:
        return f"until {show_time(run.not_before, run.task.definition.timezone)}"
    if needed := lanes.unmet_need(state, run):
        name = needed.definition.name
        return f"for {name} to finish, which it needs" if needed.begun else f"because {firing.how_need_fails(needed)}"
    if lanes.is_shut(run.task):
        return f"for its turn after an earlier run of {run.task.definition.name}"
    return ""


def _for_its_queue(state: State, run: Run) -> str:
    queue, key = run.queue, lanes.lane_key(run)
    name = queue.definition.name
    if queue.state != OPEN:
        return f"for queue {name} to be opened: it is {'paused' if queue.state == PAUSED else 'disabled'}"
    if queue.agents and _lacks_its_file(run):
        return f"for the file {key.path}"
    if not lanes.has_room(queue):
        return f"for room in queue {name}, which runs {queue.definition.concurrency} at a time"
    if key.connection in state.updating:
        return f"for run {state.updating[key.connection]} to finish its update on connection {key.connection}"
    return ""


def _for_an_agent(state: State, run: Run) -> str:
    key, name = lanes.lane_key(run), run.queue.definition.name
    available = [agent for agent in run.queue.agents if agent.available]
    if any(dispatcher.can_take(state, agent, key) for agent in available):
        return f"for a free slot on an agent of queue {name}"
    if (pinned := state.agents.get(key.pin)) and pinned not in available:
        return f"for the agent that saw the change, {pinned.name}, to come back"
    if not available:
        return f"for an agent: none serves queue {name}"
    options = [f"{option} {value}" for option, value in (("--app", key.app), ("--allow-user", key.user)) if value]
    started = f"with {' and '.join(options)}" if options else "without --only-scripts-in"
    return f"for an agent of queue {name} that was started {started}"
