"""The lanes of a queue that may be able to start a run, best first.

Lanes that differ only in their trigger path share a ready. So however many paths there are, dispatch asks once whether
any agent is fit for them, and looks at no more of them than it can start.
"""

from heapq import heapify, heappop, heappush

from oncue.server.engine.state import NO_RANK, Lane, ReadyQueue, State

SLACK = 16


def refresh(state: State, lane: Lane) -> None:
    """Call it when a lane may have opened, or has a better first run."""
    enlist(lane)
    state.dirty_queues[lane.queue] = None


def enlist(lane: Lane) -> None:
    if lane.heap and lane.heap[0] < lane.listed and (not lane.key.path or _path_may_exist(lane)):
        lane.listed = lane.heap[0]
        heappush(lane.queue.ready_queues.setdefault(lane.kind, []), (lane.listed, id(lane), lane))


def take_first(ready: ReadyQueue) -> Lane | None:
    """None if that entry was out of date. A lane that has closed stays listed until it is taken."""
    rank, _, lane = heappop(ready)
    if rank != lane.listed:
        return None
    lane.listed = NO_RANK
    return lane


def drop(lane: Lane) -> None:
    """Takes out a lane that has no runs left."""
    lane.listed = NO_RANK
    # Runs may come and go for ever in a queue that starts none, and so never takes its entries.
    if len(ready := lane.queue.ready_queues.get(lane.kind, [])) > 2 * len(lane.queue.lanes) + SLACK:
        ready[:] = [entry for entry in ready if entry[0] == entry[2].listed]
        heapify(ready)


def _path_may_exist(lane: Lane) -> bool:
    """Only a queue with a limit waits for an answer, so for any other a path that is not yet known is missing."""
    answers = (True, None) if lane.queue.definition.concurrency else (True,)
    return any(agent.paths.get(lane.key.path) in answers for agent in lane.queue.agents)
