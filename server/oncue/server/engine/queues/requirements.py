"""What a run requires of an agent, and which agents meet that."""

from functools import lru_cache

from oncue.server.definitions.capabilities import ONLY_IMAGES, how_to_get
from oncue.server.definitions.model import Selector, TaskDef, WatchDef
from oncue.server.engine.state import Agent, Queue, Requirements, Run, State

_shared = lru_cache(1024)(Requirements)  # most tasks have one of a few


def of_task(definition: TaskDef) -> Requirements:
    if definition.each:
        return _shared("each", "", "", frozenset(), every_host=definition.each.of == "agents")
    return _shared(definition.action, definition.app, definition.user, definition.requires, definition.agents)


def of_watch(definition: WatchDef) -> Requirements:
    return _shared("watch", "", "", definition.requires, definition.agents)


def of_run(run: Run) -> Requirements:
    requirements, details = run.task.requirements, run.details
    if "host" in details:
        return requirements._replace(host=details["host"])
    if "pin" in details:
        return requirements._replace(pin=details["pin"])
    return requirements


def meets(agent: Agent, required: Requirements) -> bool:
    """Leaves aside its queues, its slots, and whether the run is tied to another agent."""
    return required.action == "each" or (
        required.capabilities <= agent.capabilities
        and (not required.labels or has_labels(agent, required.labels))
        and (not required.app or required.app in agent.apps)
        and (not required.user or required.user in agent.users)
        and (not agent.only_scripts or required.action == "script")
        and (ONLY_IMAGES not in agent.capabilities or "image" in required.capabilities)
    )


def has_labels(agent: Agent, selector: Selector) -> bool:
    return all(agent.labels.get(label) in values for label, values in selector)


def show_labels(selector: Selector) -> str:
    return " and ".join(f"{label}={','.join(values)}" for label, values in selector)


def candidates(state: State, queue: Queue, required: Requirements) -> list[Agent]:
    """The connected agents that could take such a run, if they had a free slot."""
    if tied := state.agents.get(required.host or required.pin):
        return [tied] if queue in tied.queues and meets(tied, required) else []
    return [] if required.host else [agent for agent in queue.agents if meets(agent, required)]


def explain(state: State, queue: Queue, required: Requirements) -> str:
    """Why no agent takes such a run, in words that follow "waiting"."""
    name = queue.definition.name
    tied = state.agents.get(required.host or required.pin)
    fit = candidates(state, queue, required)
    if any(agent.available for agent in fit):
        return f"for a free slot on agent {tied.name}" if tied else f"for a free slot on an agent of queue {name}"
    if drained := next((agent for agent in fit if agent.drained), None):
        return f"for agent {drained.name} to be resumed: it is drained"
    available = [agent for agent in queue.agents if agent.available and tied in (None, agent)]
    if available and (tied or not required.host):
        return f"for an agent of queue {name} {_lacking(available, required)}"
    if required.host:
        return f"for agent {tied.name} to come back" if tied else "for its agent, which has been forgotten"
    if tied:
        return f"for the agent that saw the change, {tied.name}, to come back"
    return f"for an agent: none serves queue {name}"


def _lacking(agents: list[Agent], required: Requirements) -> str:
    agents = [agent for agent in agents if has_labels(agent, required.labels)]
    if not agents:
        return f"that has {show_labels(required.labels)}"
    if "image" in required.capabilities:
        otherwise_fit = [agent for agent in agents if "image" in agent.capabilities] or agents
    elif all(ONLY_IMAGES in agent.capabilities for agent in agents):
        return "that runs work on its own machine: give the task an `image`, or start an agent with --allow-host"
    else:
        otherwise_fit = [agent for agent in agents if meets(agent, required._replace(capabilities=frozenset()))]
    if otherwise_fit:
        missing = min((sorted(required.capabilities - agent.capabilities) for agent in otherwise_fit), key=len)
        missing.sort(key=lambda name: name != "image")  # the others come with it
        return f"that has the feature {missing[0]}: {how_to_get(missing[0])}"
    options = {"--app": required.app, "--allow-user": required.user}
    needed = " and ".join(f"{option} {value}" for option, value in options.items() if value)
    return f"that was started with {needed}" if needed else "that was started without --only-scripts-in"
