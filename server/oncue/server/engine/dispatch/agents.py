"""Agents coming and going, and the queues that they serve."""

from collections.abc import Mapping

from oncue.server.definitions.model import MIN_LEASE
from oncue.server.engine.alerts import notices
from oncue.server.engine.dispatch import roster
from oncue.server.engine.queues import ready_queue, trigger_paths
from oncue.server.engine.runs import leases
from oncue.server.engine.state import MAX_REASON, Agent, State
from oncue.server.engine.watches import assignment
from oncue.server.times import MINUTE
from oncue.v1 import agent_service_pb2

ANNOUNCE_SILENCE_AFTER = 10 * MINUTE


def connect(state: State, hello: agent_service_pb2.Hello, wanted: frozenset[str] | None) -> Agent:
    agent = state.agents.setdefault(hello.id, Agent(hello.id, hello.name))
    _cut_off(state, agent)
    if agent.ephemeral != hello.ephemeral:
        leases.keep_lengths(state, agent.runs.values())
        agent.ephemeral = hello.ephemeral
    same_incarnation = agent.incarnation == hello.life
    agent.name, agent.incarnation, agent.version, agent.wanted = hello.name, hello.life, hello.version, wanted
    agent.slots, agent.only_scripts = hello.slots, hello.only_scripts
    agent.apps, agent.users = frozenset(hello.apps), frozenset(hello.users)
    agent.capabilities = frozenset(hello.capabilities)
    agent.labels = {**hello.labels, "name": hello.name}
    agent.connected, agent.draining = True, False
    roster.save(state, agent)
    hear(state, agent)
    leases.reconcile(state, agent, {(held.run_id, held.token) for held in hello.holding}, same_incarnation)
    link(state, agent)
    assignment.hand_out(state)
    return agent


def hear(state: State, agent: Agent) -> None:
    agent.heard = agent.renewed = state.served
    agent.heard_at = state.now
    if agent.silent:
        agent.silent = False
        _count_slots(state, agent)


def note_delays(agent: Agent, delays: Mapping[int, str]) -> None:
    tokens = {run.token for run in agent.runs.values()}
    merged = agent.delays | dict(delays)
    agent.delays = {token: text[:MAX_REASON] for token, text in merged.items() if text and token in tokens}


def drain(state: State, agent: Agent) -> None:
    agent.draining = True
    roster.save(state, agent)
    _count_slots(state, agent)


def set_drained(state: State, agent: Agent, drained: bool) -> None:
    agent.drained = drained
    roster.save(state, agent)
    _count_slots(state, agent)
    assignment.hand_out(state)


def disconnect(state: State, agent: Agent) -> None:
    """Its runs stay leased to it: it may come back."""
    _cut_off(state, agent)
    if agent.ephemeral and agent.draining and not agent.runs:
        forget(state, agent, "")
    else:
        roster.save(state, agent)


def _cut_off(state: State, agent: Agent) -> None:
    agent.connected = False
    link(state, agent)
    agent.paths.clear()
    agent.delays = {}
    state.outbound.pop(agent, None)


def forget(state: State, agent: Agent, reason: str) -> None:
    for run in list(agent.runs.values()):
        leases.lose(state, run, agent, reason)
    del state.agents[agent.id]
    state.changes.delete("agents", (agent.id,))
    for queue in state.queues.values():
        ready_queue.agents_changed(state, queue)  # any agent may take what was pinned to it


def link(state: State, agent: Agent) -> None:
    """Works out which queues an agent serves, after a change of the agent, the queues or the tokens."""
    names = state.queues.keys() - state.claimed if agent.wanted is None else agent.wanted
    served = {state.queues[name]: None for name in sorted(names) if name in state.queues and agent.connected}
    before, agent.queues = agent.queues, served
    for queue in before:
        if queue not in served:
            queue.agents.remove(agent)
            ready_queue.agents_changed(state, queue)
    for queue in served:
        if queue not in before:
            queue.agents.append(agent)
            trigger_paths.ask(state, agent, (lane.path for lane in queue.path_lanes))
            ready_queue.agents_changed(state, queue)
    _count_slots(state, agent)


def link_all(state: State) -> None:
    for agent in state.agents.values():
        link(state, agent)


def sweep(state: State) -> None:
    """Deals with silence. It is called about once a second."""
    quiet = (agent for agent in state.agents.values() if state.served - agent.heard > MIN_LEASE)
    for agent in [agent for agent in quiet if agent.runs or agent.ephemeral or not agent.silent]:
        silence = state.served - agent.heard
        held = len(agent.runs)
        leases.lapse(state, agent)
        # The retry of a lapsed run must not go to the agent that let it lapse.
        if (silence > assignment.OUT_OF_CONTACT or len(agent.runs) < held) and not agent.silent:
            agent.silent = True
            _count_slots(state, agent)
        if silence > ANNOUNCE_SILENCE_AFTER:
            _announce_silence(state, agent)
        if agent.ephemeral and agent.silent and not agent.connected and not agent.runs:
            forget(state, agent, "")
    assignment.hand_out(state)


def _announce_silence(state: State, agent: Agent) -> None:
    """A long lease keeps a run `running` for hours after its machine has died, and someone should know."""
    for run in agent.runs.values():
        if run.details.get("unreachable") != run.attempt:
            state.amend(run, {"unreachable": run.attempt})
            said = f"Run {run.id} is on agent {agent.name}, which has been out of contact for 10 min"
            notices.lost_contact(state, run, f"{said}; {leases.describe_end(state, run)}")


def _count_slots(state: State, agent: Agent) -> None:
    # For an agent that takes no work this comes back to zero as its runs end, and no higher.
    agent.free = (agent.slots if agent.available else 0) - len(agent.runs)
    state.wake(agent)
    assignment.review(state, agent)
