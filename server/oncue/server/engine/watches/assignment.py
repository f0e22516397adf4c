"""Which agent reads which watch."""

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
    """For files that an agent which stood in cannot read, once the one that could has returned."""
    last = _last_reader(state, watch)
    if last and last is not watch.agent and last is reader(state, watch):
        _withdraw(state, watch)
        hand_out(state)


def reader(state: State, watch: Watch) -> Agent | None:
    """The agent that read it last, since files differ between machines; if that one stays away, the least busy."""
    fit = [a for a in state.queues[watch.definition.queue].agents if a.available and not a.only_scripts]
    if not fit:
        return None
    last = _last_reader(state, watch)
    if last in fit:
        return last
    may_return = last and not last.connected and not last.draining and state.served - last.heard <= OUT_OF_CONTACT
    if may_return and (is_local(watch) or state.served < RETURN_AFTER_START):
        return None
    return min(fit, key=lambda agent: len(agent.watches))


def is_local(watch: Watch) -> bool:
    return watch.definition.message.WhichOneof("source") in ("file", "folder")


def _last_reader(state: State, watch: Watch) -> Agent | None:
    return next((state.agents.get(t.seen.agent) for t in watch.triggers if t.seen.agent), None)


def _withdraw(state: State, watch: Watch) -> None:
    if watch.agent:
        del watch.agent.watches[watch]
        state.outbound_to(watch.agent).watches[watch.id] = None
    watch.agent = watch.reading = None
    state.unread[watch] = None
