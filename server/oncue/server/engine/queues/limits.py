"""Limits as gates: room for so many runs at once, a rate of starts, and closed hours.

A run takes room in all its limits at once. One that uses two busy limits might never find both free, so the last room
in a limit is kept for the best run that only limits hold back. Such a run is called the limit's claimant.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import islice
from typing import TypeVar

from oncue.server.definitions.model import LimitDef
from oncue.server.engine import timers
from oncue.server.engine.changes import Row
from oncue.server.engine.gate import NO_RANK, Gate, Line
from oncue.server.engine.state import ID_MASK, Lane, Limit, Pool, State, Timer
from oncue.server.engine.statuses import RUNNING
from oncue.server.names import bare_name, project_of
from oncue.server.schedules import show_span, show_time
from oncue.server.schedules.hours import end_of_hours
from oncue.server.times import DAY, SECOND

MAX_VALUE_LENGTH = 200
MAX_RECHECKS = 64  # claims looked at again in one step


@dataclass(slots=True, eq=False, repr=False)
class LimitGate(Gate):
    state: State
    limit: Limit
    per: str
    value: str  # of that parameter
    holders: dict[int, None] = field(default_factory=dict)  # the ids of the running runs that passed it
    lanes: dict[Lane, None] = field(default_factory=dict)  # where the ready runs that must pass it are
    _timer: Timer | None = None

    @property
    def title(self) -> str:
        return f"limit {bare_name(self.limit.definition.name)}" + (f" for {self.per}={self.value}" if self.per else "")

    def acquire(self, run_id: int) -> None:
        self.holders[run_id] = None

    def release(self, run_id: int) -> None:
        del self.holders[run_id]

    def ring(self) -> None:
        self.state.wake(self)

    def ring_by(self, at: int) -> None:
        timer = self._timer
        if not (timer and timer[timers.ALARM] and timer[timers.AT] <= at):
            timers.cancel(self.state, timer)
            self._timer = timers.set_alarm(self.state, at, _ring, self)


@dataclass(slots=True, eq=False, repr=False)
class Closed(LimitGate):
    """Also stands for a limit that cannot be read, since runs must not go unlimited then."""

    _known: tuple[object, int, int | None] = (None, 0, 0)  # by this definition, in this second, it opens then

    def opens_at(self) -> int | None:
        """Now or earlier if it is open, and None if it never opens."""
        definition, now = self.limit.definition, self.state.now
        if self._known[0] is not definition or self._known[1] != now // SECOND:
            at = None if definition.faulty else end_of_hours(definition.closed, definition.timezone, now - now % SECOND)
            self._known = definition, now // SECOND, at
        return self._known[2]

    def is_shut(self, rank: int) -> bool:
        at = self.opens_at()
        if at is not None and at <= self.state.now:
            return False
        self.ring_by(at or self.state.now + 365 * DAY)
        return True

    def explain(self, rank: int) -> str:
        definition, at = self.limit.definition, self.opens_at()
        if definition.faulty:
            return f"for {self.title} to be applied again: it cannot be read"
        return f"for {self.title} to open" + (f" at {show_time(at, definition.timezone)}" if at else ": it never does")


@dataclass(slots=True, eq=False, repr=False)
class Counted(LimitGate):
    # The lines under which a claimant may be found, each with the number of lanes that put it here.
    contenders: dict[Line, int] = field(default_factory=dict)

    def room(self) -> int:
        raise NotImplementedError

    def explain_full(self) -> str:
        raise NotImplementedError

    def is_shut(self, rank: int) -> bool:
        room = self.room()
        if room == 1 and self.contenders and self.claimant(rank) < rank:
            self.state.claimed_gates[self] = None
            return True
        return room <= 0

    def claimant(self, rank: int) -> int:
        """The rank of the best run before this rank that only limits hold back, or NO_RANK."""
        return min((_best_unblocked(line, rank) for line in self.contenders), default=NO_RANK)

    def explain(self, rank: int) -> str:
        if self.room() <= 0:
            return self.explain_full()
        kept_for = self.claimant(rank) & ID_MASK
        return f"for room in {self.title}: what is free is kept for run {kept_for}, which waits for another limit too"


@dataclass(slots=True, eq=False, repr=False)
class Concurrency(Counted):
    def room(self) -> int:
        return self.limit.definition.concurrency - len(self.holders)

    def explain_full(self) -> str:
        shown, more = ", ".join(map(str, islice(self.holders, 3))), len(self.holders) - 3
        held = f"run{'s' * (len(self.holders) > 1)} {shown}" + (f" and {more:,} more" if more > 0 else "")
        return f"for room in {self.title}, which runs {self.limit.definition.concurrency} at a time: now {held}"


@dataclass(slots=True, eq=False, repr=False)
class Rate(Counted):
    """Keeps the time of each start within its span, in memory and in the store, so it is exact for any span."""

    starts: deque[int] = field(default_factory=deque)
    _latest_count: int = 0  # how many were at the latest moment; they share a row

    def room(self) -> int:
        self._expire()
        room = self.limit.definition.starts - len(self.starts)
        if room <= 0 and self.starts:
            self.ring_by(self._next_room())
        return room

    def acquire(self, run_id: int) -> None:
        self.holders[run_id] = None
        # A running run takes its gates again after a restart or a change of its task, which is no new start.
        if self.state.runs[run_id].status != RUNNING:
            self.record(self.state.now, 1)

    def record(self, at: int, count: int) -> None:
        # If the clock has gone back a little, the start counts as the latest, which keeps the times in order.
        at = max(at, self.starts[-1]) if self.starts else at
        self._latest_count = count + (self._latest_count if self.starts and self.starts[-1] == at else 0)
        self.starts.extend([at] * count)
        self.state.changes.put("limit_starts", self._row_key(at), self._latest_count)
        self.ring_by(at + self.limit.definition.span)  # the alarm also keeps this gate alive

    def ring(self) -> None:
        self._expire()
        self.state.wake(self)
        if self.starts:
            self.ring_by(self.starts[-1] + self.limit.definition.span)

    def explain_full(self) -> str:
        definition = self.limit.definition
        rate = f"{definition.starts:,} start{'s' * (definition.starts > 1)} in {show_span(definition.span)}"
        return f"for {self.title}, which allows {rate}: the next at {show_time(self._next_room(), definition.timezone)}"

    def _next_room(self) -> int:
        return self.starts[-self.limit.definition.starts] + self.limit.definition.span

    def _expire(self) -> None:
        starts, now = self.starts, self.state.now
        if starts and starts[-1] > now + SECOND:
            # The clock went back. How long ago these were is unknown, so they count as having been just now.
            ahead = self._drop(at for at in reversed(starts) if at > now)
            for _ in range(ahead):
                starts.pop()
            self.record(now, ahead)
        oldest = now - self.limit.definition.span
        while starts and starts[0] <= oldest:
            self._drop([starts.popleft()])

    def _drop(self, times: Iterable[int]) -> int:
        keys = [self._row_key(at) for at in times]
        for key in keys:
            self.state.changes.delete("limit_starts", key)
        return len(keys)

    def _row_key(self, at: int) -> Row:
        return self.limit.definition.name, self.value, at


G = TypeVar("G", bound=LimitGate)


def gates_for(state: State, names: Iterable[str], params: Mapping[str, str]) -> tuple[list[Gate], list[Gate]]:
    """The gates that all users of these limits share, and those for this run's values. All runs get one order.

    A run claims room in a gate only when those after it are open. So it keeps no shared room idle while it waits for a
    rate, and one value's backlog holds up no other value.
    """
    limits = [state.limits.get(name) or _unreadable(state, name) for name in names]
    shared: list[Gate] = []
    by_value: list[Gate] = []
    counted: list[tuple[type[Counted], Limit]] = [(Concurrency, one) for one in limits if one.definition.concurrency]
    for kind, limit in counted + [(Rate, one) for one in limits if one.definition.starts]:
        per = limit.definition.per
        (by_value if per else shared).append(gate_of(state, kind, limit, per, _shortened(params.get(per, ""))))
    # Closed hours come last, so that `why` names them before a limit that is only full.
    shared += [gate_of(state, Closed, one) for one in limits if one.definition.closed or one.definition.faulty]
    return shared, by_value


def gate_of(state: State, kind: type[G], limit: Limit, per: str = "", value: str = "") -> G:
    key = kind.__name__, per, value
    gate = limit.gates.get(key)
    if gate is None:
        gate = limit.gates[key] = kind(state, limit, per, value)
    assert isinstance(gate, kind)
    return gate


def install(state: State) -> None:
    """Brings the limits into line with the catalog, before its tasks are."""
    definitions = state.catalog.limits
    for name in state.limits.keys() - definitions.keys():
        del state.limits[name]
    for name, definition in definitions.items():
        limit = state.limits.get(name)
        if limit is None:
            state.limits[name] = Limit(definition)
        elif limit.definition is not definition:
            limit.definition = definition
            _wake(state, limit)


def restore(state: State, rows: Iterable[Row]) -> None:
    install(state)
    for name, value, at, count in sorted(rows):
        limit = state.limits.get(name)
        if limit and limit.definition.starts:
            gate_of(state, Rate, limit, limit.definition.per, value).record(at, count)
            del state.changes.rows["limit_starts"][name, value, at]  # it is stored already
        else:
            state.changes.delete("limit_starts", (name, value, at))


def follow_clock_back(state: State) -> None:
    for limit in state.limits.values():
        _wake(state, limit)


def add_lane(lane: Lane) -> None:
    """Call it when a lane has been hung in the tree."""
    lane.limited = any(isinstance(gate, LimitGate) for gate in lane.gates)
    for gate in lane.gates:
        if isinstance(gate, LimitGate):
            gate.lanes[lane] = None
    for gate, line in _contenders(lane):
        gate.contenders[line] = gate.contenders.get(line, 0) + 1


def drop_lane(lane: Lane) -> None:
    for gate in lane.gates:
        if isinstance(gate, LimitGate):
            del gate.lanes[lane]
    for gate, line in _contenders(lane):
        gate.contenders[line] -= 1
        if not gate.contenders[line]:
            del gate.contenders[line]


def recheck_claims(state: State) -> None:
    """A claim lapses when anything else holds its run back, and no gate is woken by that. The oldest go first."""
    for gate in list(islice(state.claimed_gates, MAX_RECHECKS)):
        del state.claimed_gates[gate]
        rank = gate.parked.best_rank()
        if rank != NO_RANK and not gate.is_shut(rank):
            state.wake(gate)


def _contenders(lane: Lane) -> Iterator[tuple[Counted, Line]]:
    """For each limit in which its runs may claim room, the line below which they must find all gates open."""
    counted = [(depth, gate) for depth, gate in enumerate(lane.gates, 1) if isinstance(gate, Counted)]
    # Shared concurrency limits are equals: whichever comes free first is kept while the run waits for the others.
    equals = [depth for depth, gate in counted if isinstance(gate, Concurrency) and not gate.per]
    for depth, gate in counted:
        last = equals[-1] if depth in equals else depth
        if last > counted[0][0]:
            line: Line = lane
            while line.parent and len(line.parent.gates) >= last:
                line = line.parent
            yield gate, line


def _best_unblocked(line: Line, before: int) -> int:
    """The rank of the best run under a line that only the limits from the root down to that line hold back."""
    while (rank := line.best_rank()) < before:
        if line.find_lane(rank)[0]:
            return rank if _is_otherwise_open(line, rank) else NO_RANK
    return NO_RANK


def _is_otherwise_open(line: Line, rank: int) -> bool:
    if any(gate.is_shut(rank) for gate in line.gates if not isinstance(gate, Counted)):
        return False
    while line.parent:
        line = line.parent
    assert isinstance(line, Pool)
    return not line.needs_slot or any(agent.free > 0 for agent in line.agents)


def _wake(state: State, limit: Limit) -> None:
    for gate in list(limit.gates.values()):
        state.wake(gate)


def _ring(state: State, gate: LimitGate, at: int) -> None:
    gate.ring()


def _unreadable(state: State, name: str) -> Limit:
    return state.limits.setdefault(name, Limit(LimitDef(name, project_of(name), "UTC", faulty=True)))


def _shortened(value: str) -> str:
    """A value is part of a key in the store, where a long one would not fit."""
    if len(value) <= MAX_VALUE_LENGTH:
        return value
    return f"{value[:MAX_VALUE_LENGTH]}... ({sha256(value.encode()).hexdigest()[:16]})"
