"""The lasting list of agents. One stays on it, in contact or not, until it is forgotten."""

from collections.abc import Iterable, Mapping

from msgspec import json

from oncue.server.engine.changes import Row
from oncue.server.engine.details import to_json
from oncue.server.engine.memory import Record
from oncue.server.engine.state import Agent, State


class Stored(Record, frozen=True):
    version: str
    slots: int
    queues: list[str]
    draining: bool
    unclaimed: bool = False  # it serves every queue that no agent token names
    labels: Mapping[str, str] = {}
    capabilities: tuple[str, ...] = ()
    drained: bool = False
    ephemeral: bool = False
    heard_at: int = 0  # only if it had gone; that of a connected agent would be out of date


def save(state: State, agent: Agent) -> None:
    stored = Stored(
        agent.version,
        agent.slots,
        sorted(agent.wanted or ()),
        agent.draining,
        agent.wanted is None,
        agent.labels,
        tuple(sorted(agent.capabilities)),
        agent.drained,
        agent.ephemeral,
        0 if agent.connected else agent.heard_at,
    )
    state.changes.put("agents", (agent.id,), agent.name, agent.incarnation, to_json(stored))


def restore(state: State, rows: Iterable[Row]) -> None:
    for agent_id, name, incarnation, extra in rows:
        stored = json.decode(extra, type=Stored)
        state.agents[agent_id] = Agent(
            agent_id,
            name,
            incarnation,
            stored.version,
            None if stored.unclaimed else frozenset(stored.queues),
            stored.slots,
            labels={**stored.labels, "name": name},
            capabilities=frozenset(stored.capabilities),
            draining=stored.draining,
            drained=stored.drained,
            ephemeral=stored.ephemeral,
            heard_at=stored.heard_at,
        )
