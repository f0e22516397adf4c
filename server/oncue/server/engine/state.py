"""Everything that is live. Times are microseconds since 1970 UTC, with 0 for none.

A dict whose values are None is a set that keeps its order, so that a simulation always plays the same way.
"""

from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop
from random import Random
from sys import getsizeof
from typing import Any, ClassVar, Final, NamedTuple, TypeAlias, cast
from weakref import WeakValueDictionary

from msgspec import Struct

from oncue.server.definitions.model import Catalog, LimitDef, QueueDef, Selector, TaskDef, TriggerDef, WatchDef
from oncue.server.engine.changes import Changes
from oncue.server.engine.details import SMALL_RUN_BYTES, Details, to_json
from oncue.server.engine.gate import NO_RANK, Gate, Line, WaitList
from oncue.server.engine.lookups import Lookup
from oncue.server.engine.memory import Ledger, Outcome, Saved, ScheduleMemory, Seen, TaskMemory
from oncue.server.engine.outboxes import Outbox
from oncue.server.engine.statuses import (
    OPEN,
    PAUSED,
    READY,
    WORDS,
    Status,
)
from oncue.v1 import queue_pb2, reading_pb2

MAX_REASON: Final = 2000  # of what an agent says
MAX_COMPLETED_IN_PLACE: Final = 1000  # runs that only notify, in one commit
# A run's rank is its priority above its id, so one comparison of integers orders two runs.
ID_BITS: Final = 56
ID_MASK: Final = (1 << ID_BITS) - 1

NO_TASK_MEMORY: Final = TaskMemory()
NO_SCHEDULE_MEMORY: Final = ScheduleMemory()
NOTHING_SEEN: Final = Seen()
NO_CHILDREN: Final = WaitList()

Alarm: TypeAlias = Callable[["State", Any, int], None]
# The moment, a priority, a serial number, the alarm (None once cancelled) and its subject. Lists compare quickly.
Timer: TypeAlias = list[Any]


class Requirements(NamedTuple):
    """What a run asks of its agent."""

    action: str
    app: str
    user: str
    capabilities: frozenset[str]
    labels: Selector = ()
    pin: str = ""  # see `Placement`
    host: str = ""
    every_host: bool = False  # for a run with `each: {of: agents}`; its parts have a `host`


@dataclass(slots=True, eq=False)
class Run:
    """A million may be waiting, so what few of them have is kept in `details`, or in a table of the `State`."""

    # Columns that only a finished run can have, in the store.
    retried_by: ClassVar[int] = 0
    dismissed_by: ClassVar[str] = ""

    id: int
    task: "Task"
    queue: "Queue"
    title: str
    run_as: str
    priority: int
    trigger: str
    due_at: int
    created_at: int
    status: Status = READY
    not_before: int = 0
    details: Details = None  # type: ignore[assignment]  # always given; a default factory would cost each run a call
    details_json: str = ""
    attempt: int = 0
    agent_id: str = ""
    agent: str = ""
    token: int = 0
    started_at: int = 0
    finished_at: int = 0
    exit_code: int = -1
    cpu_micros: int = 0
    peak_memory: int = 0
    reason: str = ""
    result: str = ""
    revision: int = 0
    job: str = ""  # a one-off's command: a Task message, in base64
    chain_id: int = 0  # 0 for the first run of a chain
    part_of: int = 0
    whole: "Run | None" = None  # the run with that id
    parts: "Parts | None" = None  # while it runs, if its task has `each`
    rounds: tuple[int, ...] = ()  # see `lineage`; empty if nothing precedes or follows it
    awaits: str = ""  # what it must have from its chain before it joins its queue, in words that follow "waiting"
    printed: bool = False
    lane: "Lane | None" = None  # set while it is ready and its time has come
    gates: tuple[Gate, ...] = ()  # those that it has acquired, while it runs
    saved: bool = False
    dirty: bool = False
    start_timer: Timer | None = None

    @property
    def chain(self) -> int:
        return self.chain_id or self.id

    @property
    def awaits_approval(self) -> bool:
        return self.details.get("approval") == {}

    def __repr__(self) -> str:
        """The generated one would walk the whole state, by every path through it."""
        return f"<{WORDS[self.status]} run {self.id} of {self.task.definition.name}>"

    @property
    def rank(self) -> int:
        return self.priority << ID_BITS | self.id

    @property
    def trigger_path(self) -> str:
        return self.details.get("trigger_path", self.task.definition.trigger_path)

    @property
    def params(self) -> dict[str, str]:
        """Those that it was given, over its task's defaults."""
        return {**(self.whole.params if self.whole else self.task.definition.params), **self.details.get("params", {})}


@dataclass(slots=True, eq=False)
class Parts:
    """How the parts of a running run stand."""

    items: list[str] | None = None  # None until they have been found
    loading: bool = False
    review_timer: Timer | None = None  # for parts that wait for absent agents
    todo: deque[int] = field(default_factory=deque)  # the positions of the items that have no part yet
    unfinished: dict[int, Run] = field(default_factory=dict)
    results: dict[int, str] = field(default_factory=dict)  # of the completed ones, by position
    result_bytes: int = 0
    completed: int = 0
    failed: int = 0
    cancelled: int = 0
    named: list[int] = field(default_factory=list)  # the positions of the first few that did not complete
    stopped: bool = False


class Ended(NamedTuple):
    """What followers may ask of a finished run."""

    id: int
    task: str
    status: int
    reason: str
    result: str
    upstream: Sequence[int]


@dataclass(slots=True, eq=False)
class Decision:
    id: int
    kind: str
    reason: str
    count: int
    first_at: int
    last_at: int


@dataclass(slots=True, eq=False)
class Dirty:
    """The tasks and triggers whose state the next commit writes."""

    tasks: dict["Task", None] = field(default_factory=dict)
    triggers: dict["Trigger", None] = field(default_factory=dict)


class LastRun(Struct, frozen=True, gc=False):
    """The task's run that ended last. All is 0 before the first."""

    status: int = 0
    id: int = 0
    finished_at: int = 0
    success_at: int = 0  # when one last completed


@dataclass(slots=True, eq=False, weakref_slot=True)
class Task:
    enabled = Saved[bool]("_enabled")
    since = Saved[int]("_since")  # when it was made, or last enabled or disabled
    last = Saved[LastRun]("_last")
    memory = Saved[TaskMemory]("_memory")

    definition: TaskDef
    requirements: Requirements
    dirty: Dirty
    _enabled: bool
    _since: int
    _last: LastRun = LastRun()  # noqa: RUF009
    _memory: TaskMemory = NO_TASK_MEMORY
    triggers: tuple["Trigger", ...] = ()
    runs: dict[int, Run] = field(default_factory=dict)  # unfinished
    running: int = 0
    run_bytes: int = 0  # the parameters and commands of its unfinished runs, apart from small ones
    begun: int = 0  # unfinished runs that have had an attempt
    runs_by_value: dict[tuple[str, str], dict[int, Run]] | None = None  # for `overlap_by`; None until it is next needed
    gates: tuple[Gate, ...] | None = None  # those that its runs must pass, once worked out
    latest_due: int = 0  # of the runs that its triggers have made; saved with `last`, and found again in its runs
    last_decision: Decision | None = None
    twin: "Task | None" = None  # the task of its parts
    late: str = ""
    review_timer: Timer | None = None  # for when its lateness is next looked at
    job: bytes = b""  # what its leases carry, once made

    @property
    def active(self) -> bool:
        return self.enabled and not self.definition.suspended

    def mark_dirty(self) -> None:
        self.dirty.tasks[self] = None

    def every_trigger(self) -> Iterator["Trigger"]:
        """With the members of each `all`."""
        for trigger in self.triggers:
            yield trigger
            yield from trigger.members


@dataclass(slots=True, eq=False)
class Trigger:
    enabled = Saved[bool]("_enabled")
    runs = Saved[int]("_runs")
    cursor = Saved[int]("_cursor")  # a schedule's instants up to here are dealt with
    streak = Saved[int]("_streak")  # and those from here to the cursor have all fired
    schedule = Saved[ScheduleMemory]("_schedule")
    seen = Saved[Seen]("_seen")

    task: Task
    definition: TriggerDef
    parent: "Trigger | None"
    _enabled: bool
    _runs: int = 0
    _cursor: int = 0
    _streak: int = 0
    _schedule: ScheduleMemory = NO_SCHEDULE_MEMORY
    _seen: Seen = NOTHING_SEEN
    members: tuple["Trigger", ...] = ()
    timer: Timer | None = None
    watch: "Watch | None" = None
    join: "Join | None" = None  # for an `all`, once a member has happened
    last_chain: int = 0  # for an event: the chain that it last began
    echoes: int = 0  # and how many times in a row it has come from within that chain, by the look of it
    last_decision: Decision | None = None

    def mark_dirty(self) -> None:
        self.task.dirty.triggers[self] = None

    @property
    def next_at(self) -> int:
        """When a schedule fires next, or 0."""
        return self.timer[0] if self.timer else 0

    @property
    def active(self) -> bool:
        return self.enabled and self.task.active and (self.parent is None or self.parent.enabled)


@dataclass(slots=True, eq=False)
class Arrival:
    row: int  # the round under which it is stored
    outcome: Outcome


@dataclass(slots=True, eq=False)
class Join:
    """The outcomes that an `all` has not used up. Members go by their identities."""

    trigger: Trigger
    key: tuple[str, str]  # the names of the task and the trigger, as stored
    members: dict[str, Trigger] = field(default_factory=dict)  # the enabled ones
    upstream: list[str] = field(default_factory=list)  # the tasks that those follow
    loops: tuple[Catalog, set[str]] | None = None  # a cache: the members that its own task leads to
    rounds: dict[int, dict[str, Arrival]] = field(default_factory=dict)
    unreported: set[int] = field(default_factory=set)  # rounds with outcomes that it has not looked at
    held: dict[str, dict[str, Arrival]] = field(default_factory=dict)  # by the value of `by`, then by member
    held_noes: dict[Arrival, None] = field(default_factory=dict)
    apart: dict[str, dict[Arrival, None]] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Round:
    """It is kept while it has an unfinished run, or something to report."""

    key: int
    unfinished: dict[Task, int] = field(default_factory=dict)  # counts of runs
    joins: dict[Join, None] = field(default_factory=dict)  # those that have outcomes of it
    ready: dict[Join, None] = field(default_factory=dict)  # those to which it may be able to report
    blocked: dict[Task, dict[Join, None]] = field(default_factory=dict)  # the others, by a task that is on their way
    pins: int = 0


def _needed_runs() -> Join:
    """A join of no task. It keeps each round's last run of the tasks that others need, also for a retry."""
    return Join(cast(Trigger, None), ("", ""))


@dataclass(slots=True, eq=False)
class Queue(Gate):
    definition: QueueDef
    state: queue_pb2.Queue.State.ValueType
    runs: dict[int, Run] = field(default_factory=dict)  # unfinished
    running: int = 0
    held: int = 0
    wholes: int = 0  # running runs with parts, which take no slot
    lanes: dict[tuple[Requirements, str, tuple[Gate, ...]], "Lane"] = field(default_factory=dict)
    path_lanes: dict["Lane", int] = field(default_factory=dict)  # each with its place in `State.path_lanes`
    pools: dict[tuple[Requirements, frozenset["Agent"] | None], "Pool"] = field(default_factory=dict)
    paused_until: int = 0
    open_timer: Timer | None = None
    blocked_from: int = NO_RANK  # the rank of a run that goes next if its trigger path turns out to exist
    agents: list["Agent"] = field(default_factory=list)  # connected
    needs_sorting: bool = False  # runs have moved in from another queue
    bypass: "Bypass" = field(init=False)

    def __post_init__(self) -> None:
        self.bypass = Bypass(self)

    def gate_for(self, required: Requirements) -> Gate:
        """The default of one run at a time is not meant for a fleet, where one hung host would stop all the others."""
        return self.bypass if (required.host or required.every_host) and not self.definition.counts_hosts else self

    def in_order(self) -> dict[int, Run]:
        """Its unfinished runs, oldest first."""
        if self.needs_sorting:
            self.runs, self.needs_sorting = dict(sorted(self.runs.items())), False
        return self.runs

    @property
    def ready(self) -> int:
        return len(self.runs) - self.running - self.held - self.wholes

    def is_shut(self, rank: int) -> bool:
        full = 0 < self.definition.concurrency <= self.running - self.bypass.running
        return full or self.state != OPEN or rank >= self.blocked_from

    def acquire(self, run_id: int) -> None:
        self.running += 1

    def release(self, run_id: int) -> None:
        self.running -= 1

    def explain(self, rank: int) -> str:
        name = self.definition.name
        if self.state != OPEN:
            return f"for queue {name} to be opened: it is {'paused' if self.state == PAUSED else 'disabled'}"
        if self.running - self.bypass.running < self.definition.concurrency:
            return f"for the agents of queue {name} to say whether a trigger path exists"
        return f"for room in queue {name}, which runs {self.definition.concurrency} at a time"


@dataclass(slots=True, eq=False, repr=False)
class Bypass(Gate):
    """A queue, for the runs that its concurrency does not count."""

    queue: Queue
    running: int = 0

    def is_shut(self, rank: int) -> bool:
        return self.queue.state != OPEN or rank >= self.queue.blocked_from

    def acquire(self, run_id: int) -> None:
        self.running += 1
        self.queue.running += 1

    def release(self, run_id: int) -> None:
        self.running -= 1
        self.queue.running -= 1

    def explain(self, rank: int) -> str:
        return self.queue.explain(rank)


@dataclass(slots=True, eq=False, repr=False)
class Pool(Line):
    """The root of a tree of lines: the ready runs of one queue that the same agents could take."""

    queue: Queue
    requirements: Requirements
    seen_by: frozenset["Agent"] | None  # for runs with trigger paths: the agents that see theirs, or may yet say so
    agents: list["Agent"] = field(default_factory=list)
    lines: dict[tuple[Gate, ...], Line] = field(default_factory=dict)  # those between it and its lanes

    @property
    def needs_slot(self) -> bool:
        return self.requirements.action not in ("notify", "each") or self.seen_by is not None


@dataclass(slots=True, eq=False, repr=False)
class Lane(Line):
    """A leaf: ready runs that wait for the very same things, so that only the first has to be looked at."""

    queue: Queue
    requirements: Requirements
    path: str
    pool: Pool | None = None
    limited: bool = False  # some of its gates are those of limits
    ranks: list[int] = field(default_factory=list)  # a heap
    children: WaitList = field(default_factory=lambda: NO_CHILDREN, init=False)

    def first(self) -> Run | None:
        """Drops the ranks of runs that have left the lane, or changed their priority, as they come to the top."""
        ranks, runs = self.ranks, self.queue.runs
        while ranks:
            run = runs.get(ranks[0] & ID_MASK)
            if run and run.lane is self and run.priority == ranks[0] >> ID_BITS:
                return run
            heappop(ranks)
        return None

    def best_rank(self) -> int:
        return self.ranks[0] if self.first() else NO_RANK


@dataclass(slots=True, eq=False)
class Limit:
    definition: LimitDef
    gates: "WeakValueDictionary[Hashable, Gate]" = field(default_factory=WeakValueDictionary)  # by kind and value


@dataclass(slots=True, eq=False)
class Outbound:
    """What an agent is told after the next commit."""

    leases: list[Run] = field(default_factory=list)
    aborts: list[tuple[int, int]] = field(default_factory=list)
    paths: dict[str, bool] = field(default_factory=dict)  # whether to watch each
    watches: dict[str, "Watch | None"] = field(default_factory=dict)  # None to forget one
    reads: dict[str, None] = field(default_factory=dict)  # the ids of watches to read now


@dataclass(slots=True, eq=False)
class Agent(Gate):
    """As a gate it is shut while it has no free slot."""

    id: str
    name: str
    incarnation: str = ""  # differs for each start of its process
    version: str = ""
    wanted: frozenset[str] | None = frozenset()  # None for every queue that no agent token names
    slots: int = 0
    apps: frozenset[str] = frozenset()
    users: frozenset[str] = frozenset()
    capabilities: frozenset[str] = frozenset()
    delays: dict[int, str] = field(default_factory=dict)  # what its attempts say that they wait for, by token
    labels: dict[str, str] = field(default_factory=dict)  # with its name
    only_scripts: bool = False
    connected: bool = False
    ephemeral: bool = False
    draining: bool = False  # its process is stopping
    drained: bool = False  # by an operator, until one resumes it
    silent: bool = False
    heard_at: int = 0
    heard: int = 0  # on the serving clock, like `renewed`
    renewed: int = 0
    free: int = 0  # slots that can be given work now
    queues: dict[Queue, None] = field(default_factory=dict)
    runs: dict[int, Run] = field(default_factory=dict)
    paths: dict[str, bool | None] = field(default_factory=dict)  # whether each exists; None until it says
    watches: dict["Watch", None] = field(default_factory=dict)

    @property
    def available(self) -> bool:
        return self.connected and not (self.draining or self.drained or self.silent)

    def is_shut(self, rank: int) -> bool:
        return self.free <= 0


@dataclass(slots=True, eq=False)
class Watch:
    id: str
    definition: WatchDef
    triggers: dict[Trigger, None] = field(default_factory=dict)
    behind: dict[Trigger, None] = field(default_factory=dict)  # those that have not taken in the last reading
    agent: Agent | None = None
    reading: reading_pb2.Reading | None = None
    read_at: int = 0
    error: str = ""


@dataclass(slots=True, eq=False)
class State:
    catalog: Catalog
    now: int
    random: Random = field(default_factory=Random)
    served: int = 0  # the serving clock: it runs only while this server can answer agents
    run_bytes: int = 0  # over all tasks
    large_runs: dict[Run, int] = field(default_factory=dict)  # what each adds to that
    next_run_id: int = 1
    first_run_id: int = 1  # runs with lower ids were made before this term
    restored_at: int = 0  # when the store was last filled from a backup
    next_ids: dict[str, int] = field(default_factory=dict)  # for the other tables

    tasks: dict[str, Task] = field(default_factory=dict)
    one_offs: "WeakValueDictionary[tuple[str, ...], Task]" = field(default_factory=WeakValueDictionary)
    queues: dict[str, Queue] = field(default_factory=dict)
    limits: dict[str, Limit] = field(default_factory=dict)
    runs: dict[int, Run] = field(default_factory=dict)
    agents: dict[str, Agent] = field(default_factory=dict)
    watches: dict[str, Watch] = field(default_factory=dict)
    ledgers: dict[int, Ledger] = field(default_factory=dict)  # by the id of their view
    outboxes: dict[tuple[str, str, str], Outbox] = field(default_factory=dict)  # by project, task and secret
    claimed: set[str] = field(default_factory=set)  # queues that agent tokens name

    # Chains that are under way, by their ids.
    chains: dict[int, dict[int, Run]] = field(default_factory=dict)  # the unfinished runs, but for lone ones and parts
    rounds: dict[int, Round] = field(default_factory=dict)
    kept: dict[int, dict[Arrival, Join]] = field(
        default_factory=dict
    )  # the outcomes that an `all` holds or keeps apart
    backfill_days: dict[int, Task] = field(default_factory=dict)  # those that a backfill waits for
    needed: Counter[str] = field(default_factory=Counter)  # how many tasks need each
    needed_runs: Join = field(default_factory=_needed_runs)
    needing: dict[str, dict[int, dict[int, Run]]] = field(
        default_factory=dict
    )  # runs, by the task and chain they await
    recent: OrderedDict[int, Ended] = field(default_factory=OrderedDict)  # see `results`
    recent_bytes: int = 0

    # Who waits for what, so that nothing has to be searched for.
    timers: list[Timer] = field(default_factory=list)  # a heap
    timers_set: int = 0
    timers_cancelled: int = 0  # of those in the heap
    deadlines: dict[Run, Timer] = field(default_factory=dict)  # for `start_within`
    followers: dict[str, dict[Trigger, None]] = field(default_factory=dict)
    listeners: dict[str, dict[Trigger, None]] = field(default_factory=dict)
    path_lanes: dict[str, list[Lane]] = field(default_factory=dict)  # by trigger path
    gates: "WeakValueDictionary[Hashable, Gate]" = field(default_factory=WeakValueDictionary)  # by kind and key
    claimed_gates: dict[Gate, None] = field(default_factory=dict)  # limits whose free room is kept for a run
    entrance: Gate = field(default_factory=Gate)  # always open: where pools wait for the next pass of dispatch
    unread: dict[Watch, None] = field(default_factory=dict)

    # Work left by the command in hand.
    completed_in_place: int = 0
    ended: deque[Run] = field(default_factory=deque)
    new_watch_runs: deque[Run] = field(default_factory=deque)
    unprepared: deque[Run] = field(default_factory=deque)
    new_approvals: list[Run] = field(default_factory=list)
    dirty_rounds: dict[Round, None] = field(default_factory=dict)
    dirty_wholes: dict[Run, None] = field(default_factory=dict)
    dirty_gates: dict[Gate, None] = field(default_factory=dict)  # those that may have opened

    # What the next commit writes, and what follows it.
    changes: Changes = field(default_factory=Changes)
    dirty_runs: list[Run] = field(default_factory=list)
    dirty: Dirty = field(default_factory=Dirty)
    unsaved: list[Task] = field(default_factory=list)  # new ones, whose first state may wait for a later commit
    started: list[Run] = field(default_factory=list)
    finished: list[Run] = field(default_factory=list)
    firings: Counter[str] = field(default_factory=Counter)
    outbound: dict[Agent, Outbound] = field(default_factory=dict)
    posted: dict[Outbox, None] = field(default_factory=dict)  # those that the notifier should look at
    checks: list[Trigger] = field(default_factory=list)  # schedules whose `if` is to be read
    lookups: list[Lookup] = field(default_factory=list)

    @property
    def has_follow_up(self) -> bool:
        new_runs = self.unprepared or self.new_approvals or self.new_watch_runs
        return bool(self.ended or new_runs or self.dirty_rounds or self.dirty_wholes)

    def next_id(self, table: str) -> int:
        number = self.next_ids.get(table, 1)
        self.next_ids[table] = number + 1
        self.changes.put("settings", (f"next_id:{table}",), str(number + 1))
        return number

    def has_task(self, task: Task) -> bool:
        """False for a one-off's task, and for one that has been deleted."""
        return self.tasks.get(task.definition.name) is task

    def wake(self, gate: Gate) -> None:
        if gate.parked:
            self.dirty_gates[gate] = None

    def wake_queue(self, queue: Queue) -> None:
        self.wake(queue)
        self.wake(queue.bypass)

    def touch(self, run: Run) -> None:
        if not run.dirty:
            run.dirty = True
            self.dirty_runs.append(run)

    def amend(self, run: Run, more: Details) -> None:
        run.details = run.details | more
        run.details_json = to_json(run.details)
        self.weigh(run)
        self.touch(run)

    def weigh(self, run: Run) -> None:
        """Brings the byte counts up to date with a run that is new, changed or finished."""
        large = len(run.details_json) + len(run.job) > SMALL_RUN_BYTES and not run.finished_at
        growth = -self.large_runs.pop(run, 0)
        if large:
            size = self.large_runs[run] = getsizeof(run.details_json) + getsizeof(run.job)
            growth += size
        run.task.run_bytes += growth
        self.run_bytes += growth

    def outbound_to(self, agent: Agent) -> Outbound:
        outbound = self.outbound.get(agent)
        if outbound is None:
            outbound = self.outbound[agent] = Outbound()
        return outbound
