"""The store, as the server uses it. Every method blocks, so the event loop calls them through threads."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection, select

from oncue.server.engine.changes import Changes
from oncue.server.errors import StartError, file_error
from oncue.server.schedules import ScheduleError, zone
from oncue.server.settings import Settings
from oncue.server.store import journal, overlay, standbys, tables
from oncue.server.store.databases import urls
from oncue.server.store.databases.database import Database, Statement, Writes
from oncue.server.store.databases.leadership import LeasedLeader, SoleLeader
from oncue.server.store.databases.sqlite import Sqlite
from oncue.server.store.errors import LostLeadership, StoreError
from oncue.server.store.schema import migrate
from oncue.server.store.transactions import Transactions
from oncue.server.store.writes import JOURNAL, writes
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
        self._journal = journal.Journal()
        self._writing = threading.Lock()
        try:
            settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
            self.database, self._leader = _open(settings)
        except OSError as error:
            raise file_error(f"cannot use {error.filename or settings.data_dir}", error) from None
        self.engine = self.database.engine
        self._transactions = Transactions(self.database, self._leader)
        with ExitStack() as undo, self.database.starting():
            undo.callback(self.database.close)
            migrate(self.database)
            self.database.start()
            undo.pop_all()

    def lead(self, on_lost: Callable[[], object] = lambda: None) -> bool:
        """Begins a new term, unless another server leads. If one takes over, `on_lost` is called from a thread."""
        with self._writing, self.database.failures():
            # Nothing that an earlier term has left in memory, or in a thread, may be written in this one.
            self._journal, self._transactions = journal.Journal(), Transactions(self.database, self._leader)
            self.sequence += 2
            try:
                if (number := self._leader.claim(on_lost)) is None:
                    return False
                self._transactions.last = number
                self._journal = self.peek(journal.Journal.load)
                while self._journal.newest:
                    self._empty_some()
            except Exception as error:
                if self.database.is_outage(getattr(error, "orig", error)):
                    self.database.release_reserve(START_BYTES)  # a server must start before anyone can purge
                raise
        self._settle_timezone()
        return True

    def announce_standby(self, key_check: str) -> None:
        """Tells the leader which key is first in this server's key file."""
        self._leader.announce(standbys.connection_name(key_check))

    def _settle_timezone(self) -> None:
        query = select(tables.settings.c.value).where(tables.settings.c.name == "timezone")
        stored = self.peek(lambda connection: connection.scalar(query))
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
        body = None if statements else self._journal.encode(changes)
        if body is None:
            self._journal.note_runs(changes)
            return self.write(sequence, writes(changes), statements)

        def stored(number: int) -> None:
            self.sequence = sequence
            self._journal.add(journal.Entry(number, changes, len(body), time.monotonic()))

        with self._writing, self.database.failures():
            if self._is_new(sequence):
                number = self._transactions.last + 1
                self._transactions.write([(JOURNAL, [(number, journal.compress(body))])], (), partial(stored, number))
        return None

    def write(self, sequence: int, rows: Writes, statements: Sequence[Statement]) -> None:
        """A commit that goes straight into the tables."""
        self.catch_up()
        with self._writing, self.database.failures():
            if self._is_new(sequence):
                self._transactions.write(rows, statements, partial(setattr, self, "sequence", sequence))

    def _is_new(self, sequence: int) -> bool:
        """Whether a commit is still to be stored."""
        self._transactions.settle_doubt()
        if sequence not in (self.sequence, self.sequence + 1):
            raise LostLeadership("a new term has begun")
        return sequence != self.sequence

    def catch_up(self) -> None:
        """Brings all that has been committed so far into the tables."""
        last = self._journal.newest
        while last:
            with self._writing, self.database.failures():
                self._transactions.settle_doubt()
                if not self._journal.holds(last):
                    return
                self._empty_some()

    def tend_journal(self) -> float | None:
        """Brings some commits into the tables if they are due. Gives the seconds until more are, if any are left."""
        with self._writing, self.database.failures():
            self._transactions.settle_doubt()
            if (due_at := self._journal.due_at(self.database.room)) is not None and due_at <= time.monotonic():
                self._empty_some()
                due_at = self._journal.due_at(self.database.room)
        return None if due_at is None else max(0.0, due_at - time.monotonic())

    def rest(self) -> None:
        """Gives back the memory that a spell of writing has taken."""
        with self._writing, self.database.failures():
            self.database.drop_cache()

    def _empty_some(self) -> None:
        entries = self._journal.oldest()
        self._transactions.write(writes(journal.emptying(entries)), (), partial(self._journal.drop, len(entries)))

    def read(self, query: Callable[[Connection], T], *, may_write: bool = True) -> T:
        """Runs the queries of a function against one moment of the store, with all that has been committed so far."""
        if may_write:
            try:
                self.catch_up()
            except (StoreError, LostLeadership):
                may_write = False  # the next commit reports it
        with self.database.failures(), self.database.snapshots.connect() as connection:
            if not may_write:
                overlay.lay_over(connection)
            return query(connection)

    def peek(self, query: Callable[[Connection], T]) -> T:
        """`read` without what is still in the journal."""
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
