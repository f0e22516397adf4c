"""The journal: commits that are on disk, and not yet in the tables.

Writing a run into its table and indexes costs far more than appending to one table, and each run is written when it is
made, started and ended. So the busy kinds of change are committed as one row here. They reach their tables a moment
later, many commits at a time, with only the last version of each row.
"""

import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from types import GenericAlias
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, ValidationError, convert, defstruct, msgpack
from sqlalchemy import Connection, func, select

from oncue.server.engine.changes import Changes, Row
from oncue.server.store import tables
from oncue.server.store.writes import CHANGED_RUNS, NEW_RUNS, PUTS, Shape

# Standby servers read none of these.
TABLES = frozenset(
    {"arrivals", "attempts", "audit", "call_keys", "chain_notes", "decisions", "joined_runs", "limit_starts", "output"}
    | {"settings", "task_states", "trigger_states"}
)
MAX_ENTRY_BYTES, MAX_OUTPUT_BYTES = 2 << 20, 128 << 10  # more gains nothing from being written twice
MAX_SECONDS, MAX_BYTES = 1.0, 16 << 20  # these bound what a reader has to wait for
# A full disk may still take entries, but a purge must first move them. So a journal that is not small is emptied
# unless there is room for it this many times: in the log and in the file, with its indexes, and for the purge.
SMALL_BYTES, ROOM_FACTOR = 128 << 10, 8
# Commits wait while entries go into the tables, so only this many go at once.
ENTRIES_AT_ONCE, BYTES_AT_ONCE = 64, 4 << 20

Body = tuple[list[Row], list[Row], dict[int, str], dict[int, int], dict[str, dict[Row, Row | None]]]
Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
IndexedText = Annotated[str, Meta(max_length=200)]  # three of these fit PostgreSQL's 2,704 bytes for an index entry


def _rows_type(shape: Shape) -> Any:
    table = tables.metadata.tables[shape.table.strip('"')]
    indexed = {*table.primary_key, *(column for index in table.indexes for column in index.columns)}
    kinds = (
        Int64 if kind is int else IndexedText if column in indexed else kind
        for column, kind in zip(table.columns, shape.kinds, strict=False)
    )
    return GenericAlias(list, (GenericAlias(tuple, tuple(kinds)) | None,))


# msgspec works out a Struct's types once, and those of a plain list at each call.
Checked = defstruct(
    "Checked",
    [(name, _rows_type(shape), ()) for name, shape in [("new", NEW_RUNS), ("changed", CHANGED_RUNS), *PUTS.items()]],
)


class Entry(NamedTuple):
    number: int
    changes: Changes
    size: int
    added_at: float


def compress(body: bytes) -> bytes:
    """The rows of one commit are much alike, so this leaves about a tenth to write."""
    return zlib.compress(body, 1)


def entries(connection: Connection) -> Iterator[Entry]:
    for number, stored in connection.execute(select(tables.journal).order_by(tables.journal.c.number)):
        body = zlib.decompress(stored)
        new, changed, moved, retried, rows = msgpack.decode(body, type=Body)
        yield Entry(number, Changes(new, changed, moved, retried, defaultdict(dict, rows)), len(body), 0.0)


class Journal:
    """The table's entries, oldest first. They are kept in memory too, so the table is read only as a term begins."""

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque()
        self._size = self._last_run_id = 0
        self.newest = 0  # the number of the last entry, or 0 if there is none

    @classmethod
    def load(cls, connection: Connection) -> "Journal":
        journal = cls()
        journal._last_run_id = connection.scalar(select(func.max(tables.runs.c.id))) or 0
        for entry in entries(connection):
            journal.add(entry)
        return journal

    def encode(self, changes: Changes) -> bytes | None:
        """None if these changes must go straight into their tables.

        What is in the journal has been acknowledged, so it must hold nothing that a table could refuse.
        """
        new_runs, rows = changes.new_runs, changes.rows
        if not TABLES.issuperset(rows) or not all(name.startswith("next_id:") for (name,) in rows.get("settings", ())):
            return None
        ids = {row[0] for row in new_runs}
        if ids and (len(ids) < len(new_runs) or min(ids) <= self._last_run_id):
            return None
        others = {table: list(by_key.values()) for table, by_key in rows.items()}
        if sum(len(row[-1]) for row in others.get("output", ()) if row) > MAX_OUTPUT_BYTES:
            return None
        try:
            convert({"new": new_runs, "changed": changes.changed_runs, **others}, Checked)
            body = msgpack.encode((new_runs, changes.changed_runs, changes.moved_runs, changes.retried_runs, rows))
        except (ValidationError, UnicodeEncodeError):  # a lone surrogate is replaced on the way into a table
            return None
        return body if len(body) <= MAX_ENTRY_BYTES else None

    def add(self, entry: Entry) -> None:
        self._entries.append(entry)
        self._size += entry.size
        self.newest = entry.number
        self.note_runs(entry.changes)

    def note_runs(self, changes: Changes) -> None:
        if changes.new_runs:
            self._last_run_id = max(self._last_run_id, max(changes.new_runs)[0])

    def holds(self, number: int) -> bool:
        """Whether an entry up to that one is left."""
        return bool(self._entries) and self._entries[0].number <= number

    def due_at(self, room: Callable[[], float]) -> float | None:
        """When the oldest entries should go into the tables, by `time.monotonic`."""
        if not self._entries:
            return None
        is_too_large = self._size > MAX_BYTES or (self._size > SMALL_BYTES and self._size * ROOM_FACTOR > room())
        return 0.0 if is_too_large else self._entries[0].added_at + MAX_SECONDS

    def oldest(self) -> list[Entry]:
        """As many as one transaction should take."""
        found, size = list[Entry](), 0
        for entry in self._entries:
            if len(found) == ENTRIES_AT_ONCE or size >= BYTES_AT_ONCE:
                break
            found.append(entry)
            size += entry.size
        return found

    def drop(self, count: int) -> None:
        for _ in range(count):
            self._size -= self._entries.popleft().size
        if not self._entries:
            self.newest = 0


def emptying(entries: Iterable[Entry]) -> Changes:
    """The changes that move entries out of the journal and into the tables."""
    merged = Changes()
    new_runs: dict[int, Row] = {}
    changed_runs: dict[int, Row] = {}
    for number, changes, _, _ in entries:
        new_runs |= {row[0]: row for row in changes.new_runs}
        changed_runs |= {row[0]: row for row in changes.changed_runs}
        merged.moved_runs |= changes.moved_runs
        merged.retried_runs |= changes.retried_runs
        for table, by_key in changes.rows.items():
            merged.rows[table] |= by_key
        merged.delete("journal", (number,))
    for run_id in new_runs.keys() & changed_runs.keys():
        new_runs[run_id] = changed_runs.pop(run_id) + new_runs[run_id][tables.RUN_CHANGE_WIDTH :]
    merged.new_runs, merged.changed_runs = list(new_runs.values()), list(changed_runs.values())
    return merged
