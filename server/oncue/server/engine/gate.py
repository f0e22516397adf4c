"""Gates, and the tree of lines in which ready runs wait for them.

A gate is anything that can hold a run back: a full queue, `overlap`, `needs`, a limit, an agent with no free slot.
Runs that must pass the same gates share a line, and lines form a tree with the most widely shared gates at the root:

    queue "etl" -+- limit "db" -+- overlap of task "load"     runs 7, 9
                 |              +- overlap of task "sync"     run 8
                 +- overlap of task "report"                  run 12

Each line stands in one wait list, ordered by the rank of its best run: that of its parent, or that of the shut gate
on which it is parked. So one shut gate sets a whole subtree aside, and its opening brings the subtree back in one step.
"""

from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush, heapreplace
from itertools import count
from typing import Final

NO_RANK: Final = 1 << 64  # behind that of any run
_SPARE_ENTRIES: Final = 8
_tickets = count(1)


class WaitList(list[tuple[int, int, "Line"]]):
    """A heap of (rank, ticket, line).

    Nothing is searched for or removed in the middle. An entry whose ticket the line no longer holds is dropped when it
    comes to the top, and one whose line has lost its best run is moved down then.
    """

    __slots__ = ("_max_length",)

    def __init__(self) -> None:
        self._max_length = _SPARE_ENTRIES

    def add(self, line: "Line") -> None:
        # Lines may come and go for ever behind a gate that never opens, so the dead entries are swept out at times.
        if len(self) >= self._max_length:
            self[:] = [entry for entry in self if entry[1] == entry[2].ticket]
            heapify(self)
            self._max_length = 2 * len(self) + _SPARE_ENTRIES
        heappush(self, (line.listed_rank, line.ticket, line))

    def best_rank(self) -> int:
        """Afterwards the first entry, if there is one, is valid and exact."""
        while self:
            listed, ticket, line = self[0]
            if ticket != line.ticket:
                heappop(self)
                continue
            rank = line.best_rank()
            if rank == listed:
                return rank
            line.listed_rank = rank
            if rank == NO_RANK:
                line.ticket = 0
                heappop(self)
            else:
                heapreplace(self, (rank, ticket, line))
        return NO_RANK

    def runner_up(self) -> int:
        """No line but the first has a run that ranks better than this."""
        if len(self) > 2:
            return min(self[1][0], self[2][0])
        return self[1][0] if len(self) == 2 else NO_RANK


@dataclass(slots=True, eq=False, weakref_slot=True)
class Gate:
    """This one is always open. Whoever may have opened a gate calls `State.wake`."""

    parked: WaitList = field(default_factory=WaitList, init=False, repr=False)

    def is_shut(self, rank: int) -> bool:
        """A gate that is shut to a run is shut to every run that ranks behind it."""
        return False

    def acquire(self, run_id: int) -> None:
        """An attempt has started."""

    def release(self, run_id: int) -> None:
        """An attempt has ended."""

    def explain(self, rank: int) -> str:
        """Why it is shut, in words that follow "waiting"."""
        raise NotImplementedError


@dataclass(slots=True, eq=False, repr=False)
class Line:
    gates: tuple[Gate, ...]  # all from the root down to its own
    parent: "Line | None" = field(default=None, init=False)
    children: WaitList = field(default_factory=WaitList, init=False)  # those that are not parked
    size: int = field(default=0, init=False)  # how many lines or runs are directly under it, parked or not
    ticket: int = field(default=0, init=False)  # names its valid entry in a wait list; 0 if it has none
    listed_rank: int = field(default=NO_RANK, init=False)  # of that entry; its best run ranks no better

    def best_rank(self) -> int:
        return self.children.best_rank()

    def move_to(self, rank: int, *places: WaitList) -> None:
        """Leaves the wait list in which it stands. Only a root waits in several: one for each agent that would do."""
        self.ticket, self.listed_rank = next(_tickets), rank
        for place in places:
            place.add(self)

    def unlist(self) -> None:
        self.ticket, self.listed_rank = 0, NO_RANK

    def find_lane(self, rank: int) -> "tuple[Line | None, int]":
        """Goes down to the leaf that has its best run, and says up to which rank that leaf is the best.

        `rank` is what `best_rank` has just returned. A line on the way that has a shut gate is parked on that gate,
        and then there is no leaf: ask again.
        """
        line, passed, bound = self, len(self.gates), NO_RANK
        while line.children:
            bound = min(bound, line.children.runner_up())
            line = line.children[0][2]
            for gate in line.gates[passed:]:
                if gate.is_shut(rank):
                    line.move_to(rank, gate.parked)
                    return None, bound
            passed = len(line.gates)
        return line, bound
