"""What tasks and triggers remember between commands, and how a change of it reaches the store.

The records are frozen, and their owners hold them in `Saved` attributes. So the only way to change one is to assign
a new one, and assigning queues the owner for the next commit. They are stored as JSON, under these field names.
"""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeAlias, TypeVar

from msgspec import Struct

from oncue.server.engine.details import Details

T = TypeVar("T")
Level: TypeAlias = tuple[str, int]  # "number" or "time_micros", and the value


class Owner(Protocol):
    def mark_dirty(self) -> None: ...


class Saved(property, Generic[T]):
    """An attribute that is stored. Its value lives in a private slot, from which it is read at the speed of C."""

    fget = None  # hidden from `dataclass`, which since Python 3.13 takes every getter for a function written in Python

    def __init__(self, slot: str) -> None:
        def assign(owner: Owner, value: T) -> None:
            setattr(owner, slot, value)
            owner.mark_dirty()

        super().__init__(attrgetter(slot), assign)

    if TYPE_CHECKING:

        def __get__(self, owner: Any, kind: type | None = None, /) -> T: ...  # type: ignore[override]
        def __set__(self, owner: Any, value: T, /) -> None: ...


class Record(Struct, frozen=True, omit_defaults=True):
    pass


class ScheduleMemory(Record, frozen=True):
    fired: tuple[tuple[int, int], ...] = ()  # the first and last instant of each earlier stretch that it fired
    rewound_from: int = 0  # where its cursor stood before the clock went back
    checks: tuple[tuple[int, bool], ...] = ()  # instants that wait for their `if`, and whether each is a catch-up
    # These two are for a schedule that counts from the end of each run.
    awaiting: int | None = None  # the id of that run
    failures: int = 0  # in a row


class Recent(Struct, frozen=True, array_like=True):
    """The fields of a `Recent` message, but for its items, which are in a ledger."""

    floor: int
    total: int


class Scope(Struct, frozen=True, array_like=True):
    """Which files of a folder a watch chooses."""

    patterns: tuple[str, ...]
    recursive: bool


class View(Record, frozen=True):
    """A watch's source as some agents see it. Its files or items are in the ledger with its id."""

    id: int
    agent: str = ""  # the id of the one that read it last
    # These two are from its last listing.
    place: str = ""
    anchor: str = ""
    scope: Scope | None = None  # as it was last read
    hashed_until: int = 0  # files that last changed before this have been hashed whole
    checked_at: int = 0  # if the store has been restored since, it may lack changes that were dealt with


class Seen(Record, frozen=True):
    """What a watch has taken in. An event uses only `level`."""

    level: Level | None = None
    fingerprint: str = ""
    empty: bool = False
    recent: Recent | None = None
    views: tuple[View, ...] = ()  # oldest first
    last_view: int = 0  # the id of the one that was read last
    since: int = 0  # when it began; files from before then are no news
    edited_at: int = 0  # when its scope last changed
    change: int | None = None  # the number of the last change; None until a reading has been taken in
    done_change: int = 0  # the last change that a completed run has dealt with
    done: str = ""  # the value at that change
    pending: bool = False  # a change has lost its way to a run, so the next reading fires
    doubtful: int = 0  # a change that a restore has brought back, until a person decides on it


@dataclass(slots=True)
class Ledger:
    """Too large to be replaced at each change, so `watches.ledgers` changes it in place and writes the rows."""

    versions: dict[str, str] = field(default_factory=dict)  # a file's signature or an item's rank, by name
    owed: dict[str, int] = field(default_factory=dict)  # files that no completed run has had, and each one's change


# Where an outcome stands: not yet reported, held as its member's latest, kept apart for another date, no longer
# either of those, or part of a chain that was aborted.
Place: TypeAlias = Literal["new", "held", "apart", "dropped", "halted"]


class Outcome(Record, frozen=True):
    """What a run, an event or a change has said of one member of an `all`."""

    member: str  # its identity
    happened: bool  # False is a no
    at: int  # when it counts as happening
    made_at: int
    due_at: int
    details: Details  # what it passes on to a run
    value: str = ""  # of the parameter that `by` names
    # An event or a change has none of these three.
    run_id: int = 0
    chains: tuple[int, ...] = ()
    rounds: tuple[int, ...] = ()
    place: Place = "new"
    payload: bytes = b""


class Backfill(Record, frozen=True):
    after: int  # the instants up to here have been started
    until: int
    details: Details
    day: int = 0  # the chain of the last instant that was started
    total: int = 0  # instants, at the beginning


class Expectation(Record, frozen=True):
    """Where a task stands against its `expect`."""

    since: int  # when it was made or enabled
    done: int  # when a run last completed
    checked: int  # the deadlines up to here are dealt with
    by: str = ""  # the identity of its `done_by`
    missed: int = 0  # the last deadline that was missed
    told: bool = False  # whether its being late has been announced


class TaskMemory(Record, frozen=True):
    backfill: Backfill | None = None
    expect: Expectation | None = None
    longest_run: int = 0  # of those that completed, at least; 0 if none has
    trouble: str = ""  # "failed" or "late", until its receivers have been told of a recovery
