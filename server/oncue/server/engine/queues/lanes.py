"""Where ready runs wait: in a lane of their queue, or parked with their task while its gates are shut.

Of the runs that a task has parked for one lane only the best goes back when the gates open. The rest could not start
before it anyway, so opening a gate costs the same however many runs wait behind it.
"""

from functools import lru_cache
from heapq import heappop, heappush
from itertools import chain, islice

from oncue.server.definitions.model import TaskDef
from oncue.server.engine.queues import ready_queue, trigger_paths
from oncue.server.engine.state import COMPLETED, OPEN, Lane, LaneKey, Queue, Run, State, Task

# A run's rank is its priority above its id, so one comparison of integers orders two runs.
ID_BITS = 56
ID_MASK = (1 << ID_BITS) - 1

_shared_key = lru_cache(1024)(LaneKey)  # most tasks have one of a few


def rank(run: Run) -> int:
    return run.priority << ID_BITS | run.id


def task_lane_key(definition: TaskDef) -> LaneKey:
    return _shared_key(
        definition.action, definition.app, definition.user, definition.connection, definition.trigger_path
    )


def lane_key(run: Run) -> LaneKey:
    key, details = run.task.lane_key, run.details
    if "trigger_path" in details or "pin" in details or "force" in details:
        return key._replace(
            path=details.get("trigger_path", key.path), pin=details.get("pin", ""), force="force" in details
        )
    return key


def has_room(queue: Queue) -> bool:
    limit = queue.definition.concurrency
    return queue.state == OPEN and (not limit or queue.running < limit)


def unmet_need(state: State, run: Run) -> Task | None:
    if "force" not in run.details:
        for name in run.task.definition.needs:
            needed = state.tasks[name]
            if needed.begun or needed.last.status != COMPLETED:
                return needed
    return None


def is_shut(task: Task) -> bool:
    """Its runs await their turn, or it is suspended, and its agent may now work in the folder of another file."""
    return task.definition.suspended or (task.running > 0 and task.definition.overlap != "allow")


def enter(state: State, run: Run) -> None:
    queue = run.queue
    key = lane_key(run) if run.details else run.task.lane_key
    lane = queue.lanes.get(key)
    if lane is None:
        lane = queue.lanes[key] = Lane(queue, key, key._replace(path="") if key.path else key)
        if key.path:
            trigger_paths.add_lane(state, lane)
    run.lane = lane
    lane.count += 1
    heappush(lane.heap, rank(run))
    ready_queue.refresh(state, lane)


def leave(state: State, run: Run) -> None:
    lane = run.lane
    if lane is None:
        return
    run.lane = None
    lane.count -= 1
    if not lane.count:
        lane.heap.clear()
        del lane.queue.lanes[lane.key]
        ready_queue.drop(lane)
        state.dirty_queues[lane.queue] = None  # it may have held its queue up
        if lane.key.path:
            trigger_paths.drop_lane(state, lane)


def ranked(state: State, lane: Lane, position: int) -> Run | None:
    """The run that a heap entry stands for, unless it has left the lane or changed its priority since."""
    run = state.runs.get(position & ID_MASK)
    return run if run and run.lane is lane and run.priority == position >> ID_BITS else None


def park(task: Task, lane: Lane, position: int) -> None:
    if task.parked is None:
        task.parked = {}
    heappush(task.parked.setdefault(lane, []), position)


def unpark(state: State, task: Task) -> None:
    if not task.parked or is_shut(task):
        return
    for lane, heap in list(task.parked.items()):
        while heap:
            position = heappop(heap)
            if ranked(state, lane, position):
                heappush(lane.heap, position)
                ready_queue.refresh(state, lane)
                break
        if not heap:
            del task.parked[lane]


def oldest_wait(state: State, queue: Queue) -> int:
    """How long the oldest run whose time has come has waited. Only the oldest runs and lane heads are looked at."""
    heads = (ranked(state, lane, lane.heap[0]) for lane in islice(queue.lanes.values(), 1000) if lane.heap)
    candidates = chain(islice(queue.in_order().values(), 1000), heads)
    since = [max(run.created_at, run.not_before) for run in candidates if run and run.lane]
    return max(0, state.now - min(since, default=state.now))
