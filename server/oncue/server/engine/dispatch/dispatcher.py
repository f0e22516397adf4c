"""Gives ready runs to free agents, best rank first.

After a pass nothing more can start. So the next pass looks only at the queues that have changed since.
"""

from heapq import heapify, heappop, heappush, heapreplace

from oncue.server.engine.queues import lanes, ready_queue
from oncue.server.engine.runs import lifecycle
from oncue.server.engine.state import MAX_COMPLETED_IN_PLACE, NO_RANK, Agent, Lane, LaneKey, Queue, State
from oncue.server.engine.watches import run_inputs


def can_take(state: State, agent: Agent, key: LaneKey) -> bool:
    """Whether an agent is fit for a lane's runs, leaving aside its slots and the trigger path."""
    return (
        (not key.pin or key.pin == agent.id or key.pin not in state.agents)
        and (not key.app or key.app in agent.apps)
        and (not key.user or key.user in agent.users)
        and (not agent.only_scripts or key.action == "script")
    )


def dispatch(state: State) -> None:
    dirty_queues, state.dirty_queues = state.dirty_queues, {}
    found = [(queue, *each) for queue in dirty_queues if queue.ready_queues for each in queue.ready_queues.items()]
    heads = [(ready[0][0], place) for place, (_, _, ready) in enumerate(found) if ready]
    heapify(heads)
    held_up: set[Queue] = set()
    passed_over: list[Lane] = []
    while heads:
        place = heappop(heads)[1]
        queue, kind, ready = found[place]
        if queue in held_up or not lanes.has_room(queue):
            continue
        agents = [agent for agent in queue.agents if agent.free > 0 and can_take(state, agent, kind)]
        if not agents and kind.action != "notify":
            continue
        if lane := ready_queue.take_first(ready):
            seeing = [agent for agent in agents if agent.paths.get(path)] if (path := lane.key.path) else agents
            bound = min(heads[0][0] if heads else NO_RANK, ready[0][0] if ready else NO_RANK)
            if _start_runs(state, lane, seeing, bound):
                ready_queue.enlist(lane)
            elif lane.heap:
                passed_over.append(lane)
                if not seeing and queue.definition.concurrency and any(a.paths.get(path) is None for a in agents):
                    # The file may be there, and then this run goes first. The answer is a round trip away.
                    held_up.add(queue)
        if ready:
            heappush(heads, (ready[0][0], place))
        else:
            del queue.ready_queues[kind]
    for lane in passed_over:
        ready_queue.enlist(lane)


def _start_runs(state: State, lane: Lane, agents: list[Agent], bound: int) -> bool:
    """Starts a lane's runs up to a rank, each on the agent with most room. Returns whether more could start."""
    heap, queue, connection = lane.heap, lane.queue, lane.key.connection
    only_notifies = lane.key.action == "notify" and (bool(agents) or not lane.key.path)
    if not agents and not only_notifies:
        return bool(heap) and heap[0] > bound
    limit = queue.definition.concurrency or NO_RANK
    token = state.random.getrandbits(63)  # mixed with each id, as agents tell attempts apart by token alone
    by_room = sorted([(-agent.free, place) for place, agent in enumerate(agents)])
    while heap:
        if heap[0] > bound:
            return True
        if not only_notifies:
            agent = agents[by_room[0][1]]
            if agent.free <= 0 or queue.running >= limit or (connection and connection in state.updating):
                return False
        elif state.completed_in_place >= MAX_COMPLETED_IN_PLACE:
            state.dirty_queues[queue] = None
            return False
        position = heappop(heap)
        run = lanes.ranked(state, lane, position)
        if run is None:
            continue
        task = run.task
        if lanes.is_shut(task) or (task.definition.needs and lanes.unmet_need(state, run)):
            lanes.park(task, lane, position)
        elif only_notifies:
            lifecycle.complete_in_place(state, run)
        else:
            lifecycle.start(state, run, agent, token ^ run.id)
            agent.renewed = state.served
            state.outbound_to(agent).leases.append(run)
            if len(agents) > 1:
                heapreplace(by_room, (-agent.free, by_room[0][1]))
            if "watches" in run.details:
                run_inputs.attach(state, run)
            if task.parked:
                lanes.unpark(state, task)
    return False
