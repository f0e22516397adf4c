"""Keeps the tree of lines (see `engine/gate.py`): where each lane hangs in it, and which roots need a look."""

from oncue.server.engine.gate import NO_RANK, Line
from oncue.server.engine.queues import limits, requirements
from oncue.server.engine.state import Agent, Lane, Pool, Queue, State

# An empty pool is kept for the next run, since finding its agents takes a look at each agent of the queue.
MAX_IDLE_POOLS = 16


def attach(state: State, lane: Lane) -> None:
    """Hangs a lane under its pool, with one line between them for each of its gates."""
    queue = lane.queue
    key = lane.requirements, _may_see_path(lane) if lane.path else None
    pool = queue.pools.get(key)
    if pool is None:
        pool = queue.pools[key] = Pool(lane.gates[:1], queue, *key)
        _find_agents(state, pool)
    parent: Line = pool
    # The last gate needs no line of its own, unless lanes with different trigger paths share it.
    for depth in range(2, len(lane.gates) + bool(lane.path)):
        line = pool.lines.get(lane.gates[:depth])
        if line is None:
            line = pool.lines[lane.gates[:depth]] = Line(lane.gates[:depth])
            line.parent = parent
            parent.size += 1
        parent = line
    lane.pool, lane.parent = pool, parent
    parent.size += 1
    if state.limits:
        limits.add_lane(lane)


def detach(lane: Lane) -> None:
    """Takes a lane out of the tree, along with the lines that only it used."""
    pool, line = lane.pool, lane.parent
    assert pool and line
    if lane.limited:
        limits.drop_lane(lane)
    lane.unlist()
    line.size -= 1
    while line.parent and not line.size:
        line.unlist()
        del pool.lines[line.gates]
        line = line.parent
        line.size -= 1
    if not pool.size:
        pool.unlist()
        pool.children.clear()
        if pool.seen_by is not None or len(pool.queue.pools) > MAX_IDLE_POOLS:
            del pool.queue.pools[pool.requirements, pool.seen_by]


def reattach(state: State, lane: Lane) -> None:
    """Call it when the agents that see a lane's trigger path may have changed."""
    if lane.pool and lane.pool.seen_by != _may_see_path(lane):
        detach(lane)
        attach(state, lane)
        offer(state, lane, lane.best_rank())
    resume(state, lane.queue)


def offer(state: State, line: Line, rank: int) -> None:
    """Puts a line in its parent's wait list, and tells its ancestors if it brings them a better run."""
    while line.parent:
        line.move_to(rank, line.parent.children)
        line = line.parent
        if rank >= line.listed_rank:
            return
    line.move_to(rank, state.entrance.parked)
    state.dirty_gates[state.entrance] = None


def resume(state: State, queue: Queue) -> None:
    """Lets a queue go on that was waiting to hear whether a trigger path exists."""
    if queue.blocked_from != NO_RANK:
        queue.blocked_from = NO_RANK
        state.wake_queue(queue)


def agents_changed(state: State, queue: Queue) -> None:
    queue.pools = {key: pool for key, pool in queue.pools.items() if pool.size}
    for pool in queue.pools.values():
        _find_agents(state, pool)
        if (rank := pool.best_rank()) != NO_RANK:
            offer(state, pool, rank)
    for lane in queue.path_lanes:
        reattach(state, lane)


def _find_agents(state: State, pool: Pool) -> None:
    agents = requirements.candidates(state, pool.queue, pool.requirements)
    pool.agents = agents if pool.seen_by is None else [agent for agent in agents if agent in pool.seen_by]


def _may_see_path(lane: Lane) -> frozenset[Agent]:
    """Only a queue with a limit waits for an answer, so for any other a path that is not yet known is missing."""
    answers = (True, None) if lane.queue.definition.concurrency else (True,)
    return frozenset(agent for agent in lane.queue.agents if agent.paths.get(lane.path) in answers)
