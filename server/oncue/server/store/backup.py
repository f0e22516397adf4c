"""Whole copies of a store. A backup is a SQLite file, whichever database it came from."""

import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Connection, func, select, text

from oncue.server.engine.changes import Changes
from oncue.server.engine.persistence.restore import RESTORED_AT
from oncue.server.errors import StartError, file_error
from oncue.server.settings import Settings
from oncue.server.store import tables
from oncue.server.store.databases.database import Statement, Writes
from oncue.server.store.databases.reserve import Reserve
from oncue.server.store.databases.sqlite import Sqlite
from oncue.server.store.errors import LostLeadership, StoreError
from oncue.server.store.store import FILE_NAME, MOVED_NAME, Store
from oncue.server.store.writes import PUTS, writes
from oncue.v1.queue_pb2 import Queue

COPIED = [table for table in tables.metadata.tables.values() if table not in (tables.leadership, tables.commits)]
SCRATCH = ".backup-"
MADE_AT = "backup_made_at"
# The store may have gone on after its backup. It cannot have made runs faster than this, so no id is given twice.
MAX_RUNS_A_SECOND = 100_000
ROUND_ID = 1_000_000


def snapshot(store: Store) -> BinaryIO:
    """An open backup of the store as it is now, which is gone once closed. Commits go on meanwhile."""
    try:
        return _snapshot_in(store.data_dir, store)
    except (StoreError, StartError, OSError):
        return _snapshot_in(Path(tempfile.gettempdir()), store)  # a full data folder is when a backup is most wanted


def _snapshot_in(parent: Path, store: Store) -> BinaryIO:
    made_at = int(time.time())
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=parent, ignore_cleanup_errors=True) as folder:
        path = Path(folder, FILE_NAME)
        if isinstance(store.database, Sqlite):
            with store.database.failures(), closing(store.engine.raw_connection()) as source:
                source.cursor().execute("VACUUM INTO ?", (str(path),))
        else:
            with closing(Store(Settings(Path(folder)))) as target:
                _copy(store, target)
        with closing(sqlite3.connect(path, isolation_level=None)) as backup:
            backup.execute("PRAGMA journal_mode = DELETE")
            backup.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (MADE_AT, str(made_at)))
        return path.open("rb")


def remove_leftovers(data_dir: Path) -> None:
    """A server that was killed during a backup leaves a copy of the whole store."""
    for folder in data_dir.glob(f"{SCRATCH}*"):
        shutil.rmtree(folder, ignore_errors=True)


def restore(file: Path, settings: Settings, check: Statement | None = None) -> int:
    """Fills an empty store from a backup, with its queues paused. Gives the number of runs; raises StartError.

    `check` reads the backup first, and may raise to refuse it.
    """
    with _reporting(), ExitStack() as stack:
        _check_backup(file)
        target = stack.enter_context(closing(Store(settings)))
        _check_empty(target)
        # Opening migrates, and the operator's file must stay as it is.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=SCRATCH, dir=settings.data_dir)))
        shutil.copyfile(file, folder / FILE_NAME)
        source = stack.enter_context(closing(Store(Settings(folder))))
        source.lead()  # which empties its journal
        if check:
            source.read(check)
        # A lease that a living agent does not hold is sent again. These may have been run since, so they must be lost.
        new_lives = partial(Connection.execute, statement=text("UPDATE agents SET life = ''"))
        _copy(source, target, source.read(_precautions), [new_lives])
        return _count_runs(target)


def move(settings: Settings) -> int:
    """Moves the data folder's SQLite store into `settings.database`. Gives the number of runs; raises StartError."""
    path = settings.data_dir / FILE_NAME
    if not settings.database:
        raise StartError("name the database to move to, with --database")
    if not path.exists():
        raise StartError(f"there is no store to move: {path} does not exist")
    with _reporting():
        with closing(Store(replace(settings, database=""))) as source, closing(Store(settings)) as target:
            _check_empty(target)
            source.lead()
            _copy(source, target)
            count = _count_runs(target)
        # Or a server started without --database would run everything a second time.
        path.rename(path.with_name(MOVED_NAME))
        Reserve(path).remove()
    return count


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except (StoreError, LostLeadership) as error:
        raise StartError(f"the copy failed: {error}") from None
    except OSError as error:
        # A copy that fails names its source first, although it is the target that has no room.
        raise file_error(f"cannot use {error.filename2 or error.filename or 'the data folder'}", error) from None


def _check_backup(file: Path) -> None:
    file.open("rb").close()  # its error names the cause, and SQLite's does not
    try:
        with closing(sqlite3.connect(f"{file.resolve().as_uri()}?immutable=1", uri=True)) as backup:
            marked = backup.execute("SELECT 1 FROM settings WHERE name = ?", (MADE_AT,)).fetchone()
            whole = marked and backup.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    except sqlite3.DatabaseError:
        whole = False
    if not whole:
        raise StartError(f"{file} is not a whole backup made by `oncue backup`")


def _check_empty(target: Store) -> None:
    # A copy that failed leaves only the zone.
    used = [select(table).limit(1) for table in COPIED if table is not tables.settings]
    used.append(select(tables.settings).where(tables.settings.c.name != "timezone"))
    if target.read(lambda connection: any(connection.execute(query).first() for query in used)):
        raise StartError(f"{target.database.label} already holds a store; use a new database, or move this one away")


def _count_runs(store: Store) -> int:
    return store.read(lambda connection: connection.scalar(select(func.count()).select_from(tables.runs))) or 0


def _precautions(backup: Connection) -> Changes:
    changes = Changes()
    values = {row.name: row.value for row in backup.execute(select(tables.settings))}
    age = max(0, int(time.time()) - int(values[MADE_AT])) + 1
    ahead = int(values.get("next_id:runs", 1)) + age * MAX_RUNS_A_SECOND
    changes.put("settings", ("next_id:runs",), str((ahead // ROUND_ID + 1) * ROUND_ID))
    changes.delete("settings", (MADE_AT,))
    changes.put("settings", (RESTORED_AT,), str(time.time_ns() // 1000))
    for sign_in_id in backup.scalars(select(tables.sign_ins.c.id)):  # any of them may have signed out since
        changes.delete("sign_ins", (sign_in_id,))
    queues = backup.execute(select(tables.definitions).where(tables.definitions.c.kind == "queue"))
    states = {"default": Queue.STATE_OPEN} | {row.name: Queue.FromString(row.body).state for row in queues}
    states |= {row.name: row.state for row in backup.execute(select(tables.queue_states))}
    for name, state in states.items():
        if state != Queue.STATE_DISABLED:
            changes.put("queue_states", (name,), Queue.STATE_PAUSED, 0)
    return changes


def _copy(source: Store, target: Store, then: Changes | None = None, statements: Sequence[Statement] = ()) -> None:
    """One moment of the source, in one transaction of the target."""

    def everything(connection: Connection) -> Writes:
        for table in COPIED:
            shape = PUTS[table.name]
            query = select(table).execution_options(yield_per=64 if bytes in shape.kinds else 1024)
            for rows in connection.execute(query).partitions():
                yield shape, list(map(tuple, rows))
        yield from writes(then or Changes())

    if not target.lead():
        raise StartError(f"a server is using {target.database.label}; stop it first")
    source.read(lambda connection: target.write(target.sequence + 1, everything(connection), statements))
