"""The store, as the server uses it. Every method blocks, so the event loop calls them through threads."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection, select

from oncue.server.engine.changes import Changes
from oncue.server.errors import StartError, file_error
from oncue.server.schedules import ScheduleError, zone
from oncue.server.settings import Settings
from oncue.server.store import standbys, tables
from oncue.server.store.databases import urls
from oncue.server.store.databases.database import Database, Statement, Writes
from oncue.server.store.databases.leadership import LeasedLeader, SoleLeader
from oncue.server.store.databases.sqlite import Sqlite
from oncue.server.store.errors import LostLeadership
from oncue.server.store.schema import migrate
from oncue.server.store.writes import writes
from oncue.taskfile.zones import machine_zone

T = TypeVar("T")

FILE_NAME = "oncue.db"
MOVED_NAME = "oncue.db.moved"
START_BYTES = 256 << 10


class Store:
    """Opened and migrated when made (StartError). It can be read at once, and written after `lead`."""

    def __init__(self, settings: Settings) -> None:
        self._chosen_zone = _checked_zone(settings.timezone)
        self.data_dir = settings.data_dir
        self.timezone = ""
        self.sequence = 0  # of the last commit
        self._in_doubt = False
        self._writing = threading.Lock()
        try:
            settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
            self.database, self._leader = _open(settings)
        except OSError as error:
            raise file_error(f"cannot use {error.filename or settings.data_dir}", error) from None
        self.engine = self.database.engine
        with ExitStack() as undo, self.database.starting():
            undo.callback(self.database.close)
            migrate(self.database)
            self.database.start()
            undo.pop_all()

    def lead(self, on_lost: Callable[[], object] = lambda: None) -> bool:
        """Begins a new term, unless another server leads. If one takes over, `on_lost` is called from a thread."""
        with self._writing, self.database.failures():
            try:
                sequence = self._leader.claim(on_lost)
            except Exception as error:
                if self.database.is_outage(getattr(error, "orig", error)):
                    self.database.release_reserve(START_BYTES)  # a server must start before anyone can purge
                raise
            if sequence is None:
                return False
            self.sequence, self._in_doubt = sequence, False
        self._settle_timezone()
        return True

    def announce_standby(self, key_check: str) -> None:
        """Tells the leader which key is first in this server's key file."""
        self._leader.announce(standbys.connection_name(key_check))

    def _settle_timezone(self) -> None:
        query = select(tables.settings.c.value).where(tables.settings.c.name == "timezone")
        stored = self.read(lambda connection: connection.scalar(query))
        self.timezone = self._chosen_zone or stored or machine_zone()
        if self.timezone != stored:
            changes = Changes()
            changes.put("settings", ("timezone",), self.timezone)
            self.commit(self.sequence + 1, changes)

    def trusted(self) -> bool:
        """Whether the term surely still holds."""
        return time.monotonic() < self._leader.trusted_until

    def holds_term(self, connection: Connection) -> bool:
        """Asks the database, for when the lease cannot be renewed because nothing can be written."""
        return bool(connection.scalar(select(tables.commits.c.term)) == self._leader.term)

    def commit(self, sequence: int, changes: Changes, statements: Sequence[Statement] = ()) -> None:
        """One durable transaction: the rows, then the statements.

        After StoreError, repeat the call as it was: it takes effect once. Any other error but LostLeadership means
        that this batch can never be written, and that none of it was.
        """
        self.write(sequence, writes(changes), statements)

    def write(self, sequence: int, rows: Writes, statements: Sequence[Statement]) -> None:
        with self._writing, self.database.failures():
            if self._in_doubt:
                self._leader.end_writers()
                self._read_back(sequence)
            if sequence == self.sequence:
                return
            self._in_doubt = True
            try:
                self.database.write((self._leader.term, self.sequence, sequence), rows, statements)
            except Exception as error:
                if self.database.is_transient(error):
                    raise
                self._read_back(sequence)  # it may be the fence that broke
                if sequence != self.sequence:
                    raise
            self.sequence, self._in_doubt = sequence, False

    def _read_back(self, attempted: int) -> None:
        query = select(tables.commits.c.term, tables.commits.c.sequence)
        term, sequence = self.read(lambda connection: connection.execute(query).one())
        if term != self._leader.term:
            raise LostLeadership("another server has taken over")
        if sequence not in (self.sequence, attempted):
            raise LostLeadership(f"the database is at commit {sequence}, where this server left it at {self.sequence}")
        if sequence != self.sequence:
            # It can be seen, but may never have reached a synchronous replica. An empty commit after it waits for that.
            self.database.write((term, sequence, sequence), (), ())
        self.sequence, self._in_doubt = sequence, False

    def read(self, query: Callable[[Connection], T]) -> T:
        """Runs the queries of a function against one moment of the store."""
        with self.database.failures(), self.database.snapshots.connect() as connection:
            return query(connection)

    def close(self) -> None:
        """Ends the term, so that a standby takes over at once."""
        self.database.interrupt()
        with self._writing:
            self._leader.resign()
            self.database.close()


def _open(settings: Settings) -> tuple[Database, SoleLeader]:
    path = settings.data_dir / FILE_NAME
    if settings.database:
        url = urls.parse(settings.database)
        if url.get_backend_name() in ("postgresql", "postgres"):
            from oncue.server.store.databases.postgres import Postgres  # its driver takes 0.15 s to import

            shared = Postgres(url)
            return shared, LeasedLeader(shared, shared.connect_with_timeout)
        if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
            raise StartError("the database must be a postgresql:// URL, or sqlite:/// and the path of a file")
        path = Path(url.database)
    elif not path.exists() and (moved := path.with_name(MOVED_NAME)).exists():
        raise StartError(f"this store was moved: name its database with --database, or remove {moved} for an empty one")
    database = Sqlite(path)
    return database, SoleLeader(database)


def _checked_zone(name: str) -> str:
    try:
        return name and str(zone(name))
    except ScheduleError as error:
        raise StartError(error.message) from None
