"""Definitions as the engine uses them: checked, with defaults resolved. Times are microseconds."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal

from oncue.server.definitions.params import Rules
from oncue.server.errors import Invalid, Refusal
from oncue.server.names import full_name
from oncue.server.schedules import Timetable
from oncue.server.schedules.hours import Hours
from oncue.server.times import MINUTE, SECOND
from oncue.v1 import (
    connection_pb2,
    dataset_pb2,
    definition_service_pb2,
    limit_pb2,
    queue_pb2,
    schedule_pb2,
    source_pb2,
    task_pb2,
    trigger_pb2,
    values_pb2,
)

Kind = Literal["task", "queue", "trigger", "connection", "dataset", "calendar", "limit"]
TriggerKind = Literal["schedule", "after", "after_failure", "event", "all", "watch"]
Overlap = Literal["", "skip", "wait", "allow", "replace"]
Selector = tuple[tuple[str, tuple[str, ...]], ...]  # labels, each with the values that will do
Reference = tuple[str, str]  # a Kind and a full name, or "secret" and a secret's name
Path = tuple[str | int, ...]  # keys and list positions in a task file

# Each may refer only to those before it, and tasks to each other.
KINDS: tuple[Kind, ...] = ("calendar", "queue", "connection", "dataset", "limit", "trigger", "task")
MESSAGES: dict[Kind, Any] = {
    "calendar": schedule_pb2.Calendar,
    "queue": queue_pb2.Queue,
    "connection": connection_pb2.Connection,
    "dataset": dataset_pb2.Dataset,
    "limit": limit_pb2.Limit,
    "trigger": trigger_pb2.Trigger,
    "task": task_pb2.Task,
}
NO_FILE = "(no file)"
MAX_PARTS = 100_000
MIN_LEASE = 5 * SECOND
MISSED_AFTER = MINUTE  # an instant that is noticed later than this has been missed


def key_of(kind: str, project: str, name: str) -> str:
    """The key of a project's definition in the catalog: its full name, but for queues, which all projects share."""
    return name if kind == "queue" else full_name(project, name)


@dataclass(slots=True)
class Stored:
    """A definition as written, with its file's `defaults` and `timezone` folded in and its credentials taken out."""

    kind: Kind
    name: str  # the full name; the body has the bare one
    project: str
    version: int
    applied_by: str
    owner: str
    suspended: bool
    body: bytes  # bytes take a tenth of the memory of a message
    source: str = ""  # the file that last held it, NO_FILE if it was made by hand, or "" if that is not known
    edited: bool = False  # whether its last change was made by hand
    uses: tuple[Reference, ...] = ()  # what it refers to, however indirectly; worked out, not stored

    def message(self) -> Any:
        return MESSAGES[self.kind].FromString(self.body)

    def row(self) -> tuple[str, int, str, str, int, bytes, str, int]:
        """The columns after the key (kind, name)."""
        suspended, edited = int(self.suspended), int(self.edited)
        return self.project, self.version, self.applied_by, self.owner, suspended, self.body, self.source, edited


@dataclass(slots=True)
class WatchDef:
    shared: str  # the shared trigger's name, or "" if the watch belongs to one task
    project: str
    queue: str
    message: source_pb2.Watch  # with every, timeout and timezone set
    connection: str
    location: str = ""  # a digest of where it reads, whichever files it chooses there

    @property
    def is_local(self) -> bool:
        """Whether what it reads may differ from agent to agent."""
        return self.message.WhichOneof("source") in ("file", "folder")

    @property
    def lists_files(self) -> bool:
        return self.is_local or self.message.WhichOneof("source") in ("ftp", "sftp", "bucket")

    requires: frozenset[str] = frozenset()  # capabilities of the agent that reads it
    agents: Selector = ()


@dataclass(slots=True)
class TriggerDef:
    name: str  # unique in its task; a member of an `all` is named "PARENT/MEMBER"
    kind: TriggerKind
    identity: str  # changes only with its instants, source or members; state survives while it is the same
    enabled: bool
    summary: str
    timetable: Timetable | None = None
    conditions: tuple[dataset_pb2.Condition, ...] = ()
    requires: frozenset[str] = frozenset()  # capabilities of the agent that reads those
    only: Callable[[int], bool] | None = None
    upstream: str = ""  # a full name
    event: str = ""
    password: str = ""  # a secret's name
    signature: str = ""  # the kind of sender that signs with that secret
    headers: tuple[str, ...] = ()
    members: tuple["TriggerDef", ...] = ()
    within: int = 0
    within_is_given: bool = False
    by: str = ""  # the parameter whose values an `all` joins apart
    watch: WatchDef | None = None

    @property
    def fixed_timetable(self) -> Timetable | None:
        """Its timetable, unless that counts from the end of each run."""
        return self.timetable if self.timetable and self.timetable.pause is None else None


@dataclass(frozen=True, slots=True)
class ResultPath:
    """A value in the result of an upstream run."""

    text: str  # extract.tables.0
    written: str  # the task, as the text has it
    task: str  # its full name
    keys: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ApprovalDef:
    by: tuple[str, ...]  # empty for any operator
    not_by_starter: bool


@dataclass(frozen=True, slots=True)
class EachDef:
    variable: str
    listed: tuple[str, ...]
    source: ResultPath | None
    of: str  # "files", "rows", "agents" or ""
    # 0 is no limit, in all three.
    at_once: int
    share: int  # in percent, in place of `at_once`
    stop_after: int


NO_INPUTS: Mapping[str, ResultPath] = MappingProxyType({})


@dataclass(slots=True)
class TaskDef:
    name: str  # the full name, or "" for a one-off run
    project: str
    body: bytes
    title: str
    action: Literal["run", "script", "call", "update", "notify"]
    queue: str
    priority: int
    timezone: str
    run_as: str
    enabled: bool = True
    suspended: bool = False
    revision: int = 0  # the version of its stored row; 0 for a one-off
    ship: str = ""  # the digest of the manifest of its shipped files
    app: str = ""  # the module of a `call`
    from_app: bool = False  # a decorated function
    may_start: tuple[str, ...] = ()  # full names
    user: str = ""
    connection: str = ""  # the one that an `update` writes to
    requires: frozenset[str] = frozenset()  # capabilities of its agent
    params: Mapping[str, str] = field(default_factory=dict)
    param_rules: Mapping[str, Rules] | None = None  # each of these names is in `params` too
    timeout: int = 0  # 0 is no limit
    retries: int = 0
    retry_delay: int = 10 * SECOND
    start_within: int = 0  # 0 is no limit
    lease: int | None = None  # None is the queue's, 0 is for ever
    overlap: Overlap = ""
    overlap_by: str = ""
    overlap_by_agent: bool = False  # `overlap` applies to its parts on each agent, and not to its whole runs
    uses: tuple[str, ...] = ()  # limits, in order of name
    agents: Selector = ()
    needs: tuple[str, ...] = ()
    trigger_path: str = ""
    triggers: tuple[TriggerDef, ...] = ()
    notify: tuple[tuple[frozenset[str], str], ...] = ()  # the words of `on`, and the secret that holds the URL
    success_within: int = 0
    done_by: Timetable | None = None
    inputs: Mapping[str, ResultPath] = field(default_factory=lambda: NO_INPUTS)
    approval: ApprovalDef | None = None
    each: EachDef | None = None

    def message(self) -> task_pb2.Task:
        return task_pb2.Task.FromString(self.body)


@dataclass(slots=True)
class QueueDef:
    name: str
    project: str
    concurrency: int  # 0 is unlimited
    state: queue_pb2.Queue.State.ValueType = queue_pb2.Queue.STATE_OPEN
    folder: str = ""
    keep: int = 0  # 0 is for ever
    lease: int | None = None  # None is the default, 0 is for ever
    projects: frozenset[str] = frozenset()  # besides its own
    counts_hosts: bool = True  # whether `concurrency` holds for `each: {of: agents}` too, as it does if it is stated


@dataclass(slots=True)
class LimitDef:
    name: str
    project: str
    timezone: str
    concurrency: int = 0  # 0 is unlimited
    starts: int = 0  # the most in any `span`; 0 is unlimited
    span: int = 0
    per: str = ""
    closed: tuple[Hours, ...] = ()
    summary: str = ""
    faulty: bool = False  # it was stored, but is no longer accepted


def default_queue() -> QueueDef:
    return QueueDef("default", "default", concurrency=0)


@dataclass(slots=True)
class Catalog:
    """Every definition on a server, by full name. It never changes: a plan brings the next one."""

    timezone: str
    stored: dict[Kind, dict[str, Stored]] = field(default_factory=lambda: {kind: {} for kind in KINDS})
    tasks: dict[str, TaskDef] = field(default_factory=dict)
    queues: dict[str, QueueDef] = field(default_factory=lambda: {"default": default_queue()})
    triggers: dict[str, trigger_pb2.Trigger] = field(default_factory=dict)
    connections: dict[str, connection_pb2.Connection] = field(default_factory=dict)
    datasets: dict[str, dataset_pb2.Dataset] = field(default_factory=dict)  # each with its timezone set
    calendars: dict[str, schedule_pb2.Calendar] = field(default_factory=dict)
    limits: dict[str, LimitDef] = field(default_factory=dict)
    trigger_count: int = 0
    projects: set[str] = field(default_factory=set, compare=False)  # each that has had a definition in this term
    one_offs: dict[tuple[bytes, str, str], TaskDef] = field(default_factory=dict, compare=False)  # a cache

    def copy(self) -> "Catalog":
        return Catalog(
            self.timezone,
            {kind: rows.copy() for kind, rows in self.stored.items()},
            self.tasks.copy(),
            self.queues.copy(),
            self.triggers.copy(),
            self.connections.copy(),
            self.datasets.copy(),
            self.calendars.copy(),
            self.limits.copy(),
            self.trigger_count,
            self.projects.copy(),
        )


@dataclass(slots=True)
class Revision:
    """What the engine installs at once to go from one catalog to the next."""

    catalog: Catalog
    # Tasks that are new or changed, or that use a shared trigger, calendar, connection or dataset that changed.
    tasks: list[TaskDef] = field(default_factory=list)
    queues: list[QueueDef] = field(default_factory=list)
    deleted_tasks: list[str] = field(default_factory=list)
    deleted_queues: list[str] = field(default_factory=list)


def _anywhere(project: str) -> bool:
    return True


@dataclass(slots=True)
class Author:
    """Who applies definitions, and what they may do. By default, anything."""

    user: str = "admin"
    is_admin: bool = True  # of the whole server
    views: Callable[[str], bool] = _anywhere  # these three take a project
    edits: Callable[[str], bool] = _anywhere
    administers: Callable[[str], bool] = _anywhere


@dataclass(slots=True)
class Options:
    now: int
    author: Author = field(default_factory=Author)
    prune: bool = False
    owner: str = ""
    source: str = ""  # the name of the file
    apps: Container[str] = ()  # the modules whose apps the definitions hold
    apps_only: bool = False  # they hold no file
    partial: bool = False  # the definitions are not a whole file, so nothing counts as missing
    task_versions: Mapping[str, int] = field(default_factory=dict)
    secret: Callable[[str, str], str | None] | None = None  # by project and name; None lets any name pass
    compares_secrets: bool = True  # False for a viewer, who could otherwise test guesses against them
    differences: bool = False  # whether changes list their old and new values
    deleted_revisions: Mapping[str, int] = field(default_factory=dict)  # a task that is made again counts on from these
    held_secrets: Container[tuple[str, str]] = ()  # by project and name: in use, though perhaps by no definition
    users: Container[str] | None = None  # None lets any name pass
    is_served: Callable[[str], bool] = lambda _: False  # whether an agent would take work from a new queue of this name
    runs_made: Callable[[str], Mapping[str, int]] = lambda _: {}  # by a task's triggers, under their identities
    switches: Callable[[str], Mapping[str, bool]] = lambda _: {}  # of a task, where an operator has overridden it


@dataclass(slots=True)
class Rename:
    old: str  # full names
    new: str
    shift: int  # added to its revisions' numbers, so that they follow those of a deleted task that had the new name


@dataclass(slots=True)
class Plan:
    """What an apply comes to. If it has failed, only its problems count."""

    project: str
    revision: Revision
    problems: list[values_pb2.Problem] = field(default_factory=list)
    changes: list[definition_service_pb2.Change] = field(default_factory=list)
    unchanged: int = 0
    unlisted: int = 0  # missing, beyond those in `changes`
    writes: list[Stored] = field(default_factory=list)
    deletes: list[Stored] = field(default_factory=list)
    renames: list[Rename] = field(default_factory=list)  # each of these tasks is among the writes too
    secrets: dict[str, str] = field(default_factory=dict, repr=False)  # to set in the project: values by name
    spent_secrets: list[tuple[str, str]] = field(default_factory=list)  # to delete: projects and names

    @property
    def failed(self) -> bool:
        return any(not problem.warning for problem in self.problems)

    def raise_errors(self, refusal: type[Refusal] = Invalid) -> None:
        if self.failed:
            raise refusal("; ".join([problem.message for problem in self.problems if not problem.warning][:5]))
