"""Who holds a limit, and who waits for it."""

from dataclasses import dataclass, field
from heapq import nsmallest

from oncue.server.engine.queues import limits
from oncue.server.engine.state import ID_MASK, Lane, Limit, State


@dataclass(slots=True)
class Usage:
    holders: set[int] = field(default_factory=set)
    lanes: set[Lane] = field(default_factory=set)
    recent_starts: int = 0

    @property
    def waiting(self) -> int:
        return sum(lane.size for lane in self.lanes)

    def first_waiters(self, count: int) -> list[int]:
        """Their ids, in the order in which they would start."""
        ranks: set[int] = set()
        for lane in nsmallest(count, self.lanes, key=Lane.best_rank):
            runs = (lane.queue.runs.get(rank & ID_MASK) for rank in nsmallest(2 * count, lane.ranks))
            ranks.update(run.rank for run in runs if run and run.lane is lane)
        return [rank & ID_MASK for rank in nsmallest(count, ranks)]


def by_value(limit: Limit) -> dict[str, Usage]:
    """For each value of its `per` that is in use. A limit without one has only the value ""."""
    found: dict[str, Usage] = {}
    for gate in list(limit.gates.values()):
        if not isinstance(gate, limits.LimitGate) or gate.per != limit.definition.per:
            continue
        recent_starts = len(gate.starts) if isinstance(gate, limits.Rate) else 0
        if gate.holders or gate.lanes or recent_starts:
            usage = found.setdefault(gate.value, Usage())
            usage.holders.update(gate.holders)
            usage.lanes.update(gate.lanes)
            usage.recent_starts += recent_starts
    return found


def opens_at(state: State, limit: Limit) -> int | None:
    """Now or earlier if it is open, and None if it never opens."""
    return limits.gate_of(state, limits.Closed, limit).opens_at()
