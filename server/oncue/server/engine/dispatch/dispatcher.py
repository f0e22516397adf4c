"""Gives ready runs to free agents, best rank first.

After a pass every waiting run is parked behind a shut gate. So the next pass looks only at the gates that were woken.
"""

from heapq import heapify, heappop, heappush, heapreplace
from typing import cast

from oncue.server.definitions.capabilities import KUBERNETES
from oncue.server.engine.gate import NO_RANK, Gate
from oncue.server.engine.queues import gates, limits, ready_queue
from oncue.server.engine.runs import leases, lifecycle
from oncue.server.engine.state import Agent, Lane, Pool, Run, State
from oncue.server.engine.watches import run_inputs


def dispatch(state: State) -> None:
    if state.dirty_gates:
        _Pass(state).run()
    if state.claimed_gates:
        limits.recheck_claims(state)


def lease(state: State, run: Run, agent: Agent, token: int) -> None:
    lifecycle.start(state, run, agent, token)
    agent.renewed = state.served
    state.outbound_to(agent).leases.append(run)
    if KUBERNETES in agent.capabilities:
        leases.outlast_pod(state, run)
    if "watches" in run.details:
        run_inputs.attach(state, run)


class _Pass:
    __slots__ = ("_by_room", "_open", "_serial", "_serials", "_state", "_token")

    def __init__(self, state: State) -> None:
        self._state = state
        self._open: list[tuple[int, int, Gate]] = []  # a heap of woken gates, by the best line parked on each
        self._serials: dict[Gate, int] = {}  # of each gate's latest entry there, as one may be woken again
        self._serial = 0
        self._by_room: dict[Pool, list[tuple[int, int, Agent]]] = {}  # heaps of agents, most free slots first
        self._token = state.random.getrandbits(63)  # mixed with each id, as agents tell attempts apart by token alone

    def run(self) -> None:
        state, woken = self._state, self._open
        while woken or state.dirty_gates:
            if state.dirty_gates:
                self._take_woken()
                continue
            listed, serial, gate = heappop(woken)
            rank = gate.parked.best_rank()
            if rank == NO_RANK or serial != self._serials[gate] or gate.is_shut(rank):
                continue
            if rank <= listed:
                self._let_through(gate, rank)
            if gate.parked:
                heappush(woken, (gate.parked[0][0], serial, gate))

    def _take_woken(self) -> None:
        woken, self._state.dirty_gates = self._state.dirty_gates, {}
        for gate in woken:
            if gate.parked:
                self._serial = self._serials[gate] = self._serial + 1
                heappush(self._open, (gate.parked[0][0], self._serial, gate))

    def _let_through(self, gate: Gate, rank: int) -> None:
        """Moves the best line of an open gate on. The others stay parked, since that one may shut the gate again."""
        line, next_rank = gate.parked[0][2], self._open[0][0] if self._open else NO_RANK
        # A pool that several woken agents all wait to serve is moved to one place, or each start would ask them all.
        if isinstance(line, Pool) and (next_rank != rank or gate is self._state.entrance):
            self._serve(line, rank, min(gate.parked.runner_up(), next_rank))
        else:
            ready_queue.offer(self._state, line, rank)

    def _serve(self, pool: Pool, rank: int, bound: int) -> None:
        """Starts runs from a pool's best lane, or parks whichever line on the way to it is blocked."""
        queue_gate = pool.gates[0]
        if queue_gate.is_shut(rank):
            pool.move_to(rank, queue_gate.parked)
        elif not self._has_slot(pool):
            pool.move_to(rank, *(agent.parked for agent in pool.agents))
        else:
            lane, lane_bound = pool.find_lane(rank)
            if lane:
                self._start_runs(pool, cast(Lane, lane), max(rank, min(bound, lane_bound)))

    def _start_runs(self, pool: Pool, lane: Lane, bound: int) -> None:
        """Starts a lane's first run, which has passed its gates, and then those behind it up to a rank."""
        run = lane.first()
        while run and self._start(pool, lane, run) and lane.size and not self._state.dirty_gates:
            heappop(lane.ranks)  # that of the run which has just started
            run = lane.first()
            rank = lane.ranks[0]
            if rank > bound or not self._has_slot(pool):
                return
            for gate in lane.gates:
                if gate.is_shut(rank):
                    return

    def _start(self, pool: Pool, lane: Lane, run: Run) -> bool:
        state = self._state
        if lane.path and not any(agent.free > 0 and agent.paths.get(lane.path) for agent in pool.agents):
            # The file may be there, and then this run goes first. The answer is a round trip away.
            pool.queue.blocked_from = run.rank
            return False
        if pool.requirements.action == "notify":
            if lane.limited:
                gates.acquire(run, lane.gates)  # it counts as a start
                gates.release(state, run)
            lifecycle.complete_in_place(state, run)
            return True
        if pool.requirements.action == "each":
            lifecycle.start_whole(state, run)
            return True
        if lane.path:
            agent = max(pool.agents, key=lambda agent: agent.free if agent.paths.get(lane.path) else 0)
        else:
            agent = self._by_room[pool][0][2]
        lease(state, run, agent, self._token ^ run.id)
        return True

    def _has_slot(self, pool: Pool) -> bool:
        """If so, the agent with most free slots is now first in the pool's heap."""
        if not pool.needs_slot:
            return True
        heap = self._by_room.get(pool)
        if heap is None:
            agents = enumerate(pool.agents)
            heap = self._by_room[pool] = [(-agent.free, place, agent) for place, agent in agents if agent.free > 0]
            heapify(heap)
        # Within a pass agents only lose slots, so only the first entry can be too good.
        if len(heap) == 1:
            return heap[0][2].free > 0
        while heap and heap[0][0] != -(agent := heap[0][2]).free:
            heapreplace(heap, (-agent.free, heap[0][1], agent))
        return bool(heap) and heap[0][0] < 0
