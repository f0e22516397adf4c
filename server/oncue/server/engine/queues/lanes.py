"""Puts runs whose time has come into lanes, and takes them out."""

from heapq import heappush
from itertools import chain, islice

from oncue.server.engine.queues import gates, ready_queue, requirements, trigger_paths
from oncue.server.engine.state import ID_BITS, Lane, Queue, Run, State


def enter(state: State, run: Run) -> None:
    queue, task = run.queue, run.task
    if run.details or task.gates is None or task.definition.from_app:
        key = requirements.of_run(run), run.trigger_path, gates.gates_of(state, run)
    else:
        key = task.requirements, task.definition.trigger_path, task.gates
    lane = queue.lanes.get(key)
    if lane is None:
        lane = queue.lanes[key] = Lane((queue.gate_for(key[0]), *key[2]), queue, key[0], key[1])
        if lane.path:
            trigger_paths.add_lane(state, lane)
        ready_queue.attach(state, lane)
    run.lane = lane
    lane.size += 1
    rank = run.priority << ID_BITS | run.id
    heappush(lane.ranks, rank)
    if rank < lane.listed_rank:
        ready_queue.offer(state, lane, rank)


def leave(state: State, run: Run) -> None:
    lane = run.lane
    if lane is None:
        return
    run.lane = None
    lane.size -= 1
    if lane.limited and state.claimed_gates:
        for gate in lane.gates:
            state.wake(gate)  # room may have been kept for it
    if not lane.size:
        del lane.queue.lanes[lane.requirements, lane.path, lane.gates[1:]]
        ready_queue.detach(lane)
        if lane.path:
            trigger_paths.drop_lane(state, lane)


def oldest_wait(state: State, queue: Queue) -> int:
    """How long the oldest run whose time has come has waited. Only the oldest runs and lane heads are looked at."""
    heads = (lane.first() for lane in islice(queue.lanes.values(), 1000))
    candidates = chain(islice(queue.in_order().values(), 1000), heads)
    since = [max(run.created_at, run.not_before) for run in candidates if run and run.lane]
    return max(0, state.now - min(since, default=state.now))
