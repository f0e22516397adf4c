"""Trigger paths: which agents watch which files, and which lanes that opens."""

from collections.abc import Iterable

from oncue.server.engine import timers
from oncue.server.engine.queues import ready_queue
from oncue.server.engine.state import Agent, Lane, State
from oncue.server.times import SECOND

# An agent that has not said by then whether a path exists holds up its queue no longer.
ANSWER_WITHIN = SECOND


def add_lane(state: State, lane: Lane) -> None:
    others = state.path_lanes.setdefault(lane.path, [])
    lane.queue.path_lanes[lane] = len(others)
    others.append(lane)
    for agent in lane.queue.agents:
        ask(state, agent, [lane.path])


def drop_lane(state: State, lane: Lane) -> None:
    path = lane.path
    others = state.path_lanes[path]
    place, last = lane.queue.path_lanes.pop(lane), others.pop()
    if last is not lane:
        others[place], last.queue.path_lanes[last] = last, place
    if not others:
        del state.path_lanes[path]
    for agent in lane.queue.agents:
        if path in agent.paths and not any(other.queue in agent.queues for other in others):
            del agent.paths[path]
            state.outbound_to(agent).paths[path] = False
    ready_queue.resume(state, lane.queue)


def ask(state: State, agent: Agent, paths: Iterable[str]) -> None:
    if new := [path for path in paths if path not in agent.paths]:
        agent.paths |= dict.fromkeys(new)
        state.outbound_to(agent).paths |= dict.fromkeys(new, True)
        timers.set_alarm(state, state.now + ANSWER_WITHIN, _give_up, (agent, new))


def seen(state: State, agent: Agent, path: str, exists: bool) -> None:
    if path in agent.paths:
        agent.paths[path] = exists
        for lane in state.path_lanes.get(path, ()):
            ready_queue.reattach(state, lane)


def _give_up(state: State, question: tuple[Agent, list[str]], at: int) -> None:
    agent, paths = question
    for path in paths:
        if agent.paths.get(path) is None:
            seen(state, agent, path, False)
