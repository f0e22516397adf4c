"""Which agent reads which watch."""

from msgspec.structs import replace

from oncue.server.definitions.capabilities import ONLY_IMAGES
from oncue.server.engine.queues import requirements
from oncue.server.engine.state import Agent, State, Trigger, Watch
from oncue.server.names import bare_name
from oncue.server.times import SECOND

OUT_OF_CONTACT = 15 * SECOND
# Otherwise the first agent to find a restarted server would be given every watch.
RETURN_AFTER_START = 3 * SECOND


def watch_id(trigger: Trigger) -> str:
    """It holds the source's identity, so that a late reading of an old source cannot pass for the new one."""
    definition = trigger.definition
    assert definition.watch
    name = definition.watch.shared or f"{bare_name(trigger.task.definition.name)}/{definition.name}"
    return f"{name}#{definition.watch.project}:{definition.identity}"


def subscribe(state: State, trigger: Trigger) -> None:
    definition, name = trigger.definition.watch, watch_id(trigger)
    assert definition
    watch = trigger.watch = state.watches.setdefault(name, Watch(name, definition))
    watch.triggers[trigger] = watch.behind[trigger] = None
    watch.definition = definition
    if not trigger.seen.since and not trigger.seen.views:
        trigger.seen = replace(trigger.seen, since=state.now)
    _withdraw(state, watch)


def unsubscribe(state: State, trigger: Trigger) -> None:
    watch, trigger.watch = trigger.watch, None
    if watch is None:
        return
    del watch.triggers[trigger]
    watch.behind.pop(trigger, None)
    if not watch.triggers:
        _withdraw(state, watch)
        del state.watches[watch.id], state.unread[watch]


def review(state: State, agent: Agent) -> None:
    """Takes from an agent the watches that it can no longer read."""
    for watch in list(agent.watches):
        if not agent.available or state.queues.get(watch.definition.queue) not in agent.queues:
            _withdraw(state, watch)


def resend(state: State, watch: Watch) -> None:
    if watch.agent:
        state.outbound_to(watch.agent).watches[watch.id] = watch


def hand_out(state: State) -> None:
    for watch in list(state.unread):
        if agent := reader(state, watch):
            del state.unread[watch]
            watch.agent = agent
            agent.watches[watch] = None
            resend(state, watch)


def hand_back(state: State, watch: Watch) -> None:
    """Takes a watch from an agent that stood in, once an earlier reader has returned to files that only it may have."""
    earlier = _earlier_readers(state, watch)
    if earlier and earlier[0] is not watch.agent:
        chosen = reader(state, watch)
        if chosen in earlier and chosen is not watch.agent:
            _withdraw(state, watch)
            hand_out(state)


def reader(state: State, watch: Watch) -> Agent | None:
    """The agent of its oldest view, since files differ between machines; if those stay away, the least busy."""
    serving, required = state.queues[watch.definition.queue].agents, requirements.of_watch(watch.definition)
    fit = [agent for agent in serving if agent.available and requirements.meets(agent, required)]
    fit = [agent for agent in fit if ONLY_IMAGES not in agent.capabilities]
    if not fit:
        return None
    for agent in _earlier_readers(state, watch):
        if agent in fit:
            return agent
        may_return = not agent.connected and not agent.draining and state.served - agent.heard <= OUT_OF_CONTACT
        if may_return and (watch.definition.is_local or state.served < RETURN_AFTER_START):
            return None
    return min(fit, key=lambda agent: len(agent.watches))


def hashed_until(watch: Watch) -> int:
    """The time before which its agent need not hash large files as it starts."""
    agent_id = watch.agent.id if watch.agent else ""
    own = ([view.hashed_until for view in t.seen.views if view.agent == agent_id] for t in watch.triggers)
    return min((times[-1] if times else 0 for times in own), default=0)


def _earlier_readers(state: State, watch: Watch) -> list[Agent]:
    views = next((trigger.seen.views for trigger in watch.triggers if trigger.seen.views), ())
    return [state.agents[view.agent] for view in views if view.agent in state.agents]


def _withdraw(state: State, watch: Watch) -> None:
    if watch.agent:
        del watch.agent.watches[watch]
        state.outbound_to(watch.agent).watches[watch.id] = None
    watch.agent = watch.reading = None
    state.unread[watch] = None
