"""SQLite: one file, one server."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, create_engine, event

from oncue.server.engine.changes import Row
from oncue.server.errors import StartError
from oncue.server.store.databases.database import FENCE, Database, Statement, Writes
from oncue.server.store.databases.reserve import Reserve
from oncue.server.store.writes import Shape, columns_of

log = logging.getLogger(__name__)

OLDEST_VERSION = (3, 33)  # UPDATE ... FROM
MAX_ROWS = 1024  # times 23 columns, under SQLite's 32,766 parameters
FEW_ROWS = 8  # up to here, binding every value costs less than keeping a statement for each set of equal columns
CACHED_STATEMENTS = 128
# The first commit after a checkpoint syncs twice, so one is made only when the log has grown by about this much.
CHECKPOINT_BYTES = 4 << 20
# A commit that lengthens the file syncs more slowly than one that writes over it, so a quiet server keeps it short.
QUIET_BYTES, QUIET_SECONDS = 1 << 20, 0.25
COMMIT_BYTES, ROW_BYTES = 16 << 10, 100
# A quota gives the second, and a log's index that cannot be made the third.
NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)
FENCE_SQL = FENCE.format("?", "?", "?")
WRITER_PRAGMAS = (
    "cache_size = -16384",
    "temp_store = MEMORY",
    # The log starts over only if it is wholly copied between two commits. Under unbroken load the checkpoint thread
    # cannot manage that, so past 32 MB a commit copies the little that is left.
    "wal_autocheckpoint = 8192",
    "journal_size_limit = 67108864",
)


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            raise StartError(f"SQLite 3.33 or later is needed, and this Python has {sqlite3.sqlite_version}")
        self.label = str(path)
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)  # SQLite gives its other files the same mode
        self._lock = FileLock(f"{path}.lock", mode=0o600, thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise StartError(f"another server is already using {path}") from None
        engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"cached_statements": CACHED_STATEMENTS},
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(engine, "connect", _configure)
        event.listen(engine, "begin", _begin)
        super().__init__(engine)
        self._reserve = Reserve(path)
        self._short_of_room = False
        self._logged = 0  # an estimate, in bytes
        self._checkpointed_at = 0.0
        self._checkpoint_due = threading.Event()
        self._closing = False
        self._checkpointer = threading.Thread(target=self._checkpoint, name="checkpoint", daemon=True)

    def is_transient(self, error: BaseException) -> bool:
        # Mistakes in a statement are OperationalError too, with the plain code SQLITE_ERROR.
        transient = type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError)
        return transient and getattr(error, "sqlite_errorcode", 0) != sqlite3.SQLITE_ERROR

    def is_outage(self, error: BaseException) -> bool:
        return getattr(error, "sqlite_errorcode", 0) in NO_ROOM

    def lock_schema(self, connection: Connection) -> None:
        """The file lock does that."""

    def start(self) -> None:
        self._pragma("journal_mode = WAL")
        self._checkpointer.start()

    def room(self) -> float:
        return self._reserve.room()

    def release_reserve(self, size: int | None = None) -> bool:
        self._reserve.release(size)
        self._short_of_room = True
        return True

    def drop_writer(self) -> None:
        if self._writer is not None and not self._writer.invalidated:
            # Closing is not enough: SQLite keeps the lock for as long as any cursor of the connection exists.
            with suppress(sqlite3.Error):
                self._writer.connection.rollback()
        super().drop_writer()

    def drop_cache(self) -> None:
        if self._writer is not None:
            self._cursor.execute("PRAGMA shrink_memory")

    def close(self) -> None:
        self._closing = True
        self._checkpoint_due.set()
        if self._checkpointer.is_alive():
            self._checkpointer.join()
        super().close()
        self._lock.release()

    def _pragma(self, pragma: str) -> None:
        with closing(self.engine.raw_connection()) as connection:
            connection.cursor().execute(f"PRAGMA {pragma}").fetchall()

    def _checkpoint(self) -> None:
        self._reserve.refill()
        while not self._closing and self._checkpoint_due.wait():
            self._checkpoint_due.clear()
            try:
                self._pragma("wal_checkpoint(PASSIVE)")
                self._reserve.refill()
            except Exception as error:
                log.warning("the store's log could not be copied into its file: %s", error)

    def _prepare_writer(self, connection: Connection) -> None:
        self._cursor = connection.connection.cursor()
        for pragma in WRITER_PRAGMAS:
            self._cursor.execute(f"PRAGMA {pragma}").fetchall()
        if self._short_of_room:
            # Some builds overwrite what is deleted with zeros, which needs as much room in the log again.
            self._cursor.execute("PRAGMA secure_delete = FAST").fetchall()
            # A log that is wholly copied between two commits starts over, and so needs no more of the disk.
            self._cursor.execute("PRAGMA wal_autocheckpoint = 64").fetchall()
            with suppress(sqlite3.Error):
                self._cursor.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def _transact(
        self, connection: Connection, fence: tuple[int, int, int], writes: Writes, statements: Sequence[Statement]
    ) -> None:
        execute = self._cursor.execute
        execute("BEGIN IMMEDIATE")
        execute(FENCE_SQL, fence)
        self._logged += COMMIT_BYTES
        for shape, rows in writes:
            self._logged += ROW_BYTES * len(rows)
            if shape.kinds[-1] is bytes:
                self._logged += sum([len(row[-1]) for row in rows])
            for sql, parameters in _statements(shape, rows):
                execute(sql, parameters)
        for statement in statements:
            statement(connection)
        execute("COMMIT")
        now = time.monotonic()
        if self._logged > (QUIET_BYTES if now - self._checkpointed_at > QUIET_SECONDS else CHECKPOINT_BYTES):
            self._logged, self._checkpointed_at = 0, now
            self._checkpoint_due.set()


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None  # the driver's own BEGIN leaves out queries and schema changes
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache


def _begin(connection: Connection) -> None:
    if connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
        connection.exec_driver_sql("BEGIN")


def _statements(shape: Shape, rows: Sequence[Row]) -> Iterator[tuple[str, list[Any]]]:
    """Cuts a write into statements of 1, 2, 4 ... rows, each with its parameters."""
    start = 0
    while left := len(rows) - start:
        size = min(MAX_ROWS, 1 << (left.bit_length() - 1))
        columns = columns_of(shape, rows[start : start + size])
        start += size
        size = max(map(len, columns))
        if size == 1:
            yield _sql(shape, 1, ()), list(chain.from_iterable(columns))
            continue
        if size <= FEW_ROWS:
            columns = [column if len(column) > 1 else [column[0]] * size for column in columns]
        varying = tuple(place for place, column in enumerate(columns) if len(column) > 1)
        # The key of an update comes last in its text; it always varies, so equal columns still come first.
        parameters = [column[0] for column in columns if len(column) == 1]
        first = len(parameters)
        parameters += [0] * (size * len(varying))
        for offset, place in enumerate(varying):
            parameters[first + offset :: len(varying)] = columns[place]
        yield _sql(shape, size, varying), parameters


@lru_cache(CACHED_STATEMENTS)
def _sql(shape: Shape, size: int, varying: tuple[int, ...]) -> str:
    width = len(shape.names)
    if size == 1:
        return _one_row_sql(shape)
    row = f"({','.join('?' * len(varying))})"
    rows = f"VALUES {','.join([row] * size)}"
    if len(varying) == width and shape.verb in ("insert", "upsert"):
        return f"{shape.head} {rows}{shape.tail}"
    values = [f"v.column{varying.index(place) + 1}" if place in varying else "?" for place in range(width)]
    return shape.sql(values, f"({rows}) AS v")


def _one_row_sql(shape: Shape) -> str:
    if shape.verb in ("insert", "upsert"):
        return f"{shape.head} VALUES ({','.join('?' * len(shape.names))}){shape.tail}"
    pairs = [f"{name} = ?{place + 1}" for place, name in enumerate(shape.names)]
    key = " AND ".join(pairs[: shape.key_width])
    if shape.verb == "delete":
        return f"DELETE FROM {shape.table} WHERE {key}"
    return f"UPDATE {shape.table} SET {', '.join(pairs[shape.key_width :])} WHERE {key}"
