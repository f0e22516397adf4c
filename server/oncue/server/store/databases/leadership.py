"""Who may write. A term begins when its number is put in `commits`, which every commit checks."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, text

from oncue.server.store.databases.database import Database
from oncue.server.store.errors import StoreError
from oncue.server.store.schema import NOW, REVISIONS, VERSION_TABLE

log = logging.getLogger(__name__)

LEASE_SECONDS = 6.0
TRUST_SECONDS = 5.0  # less than the lease, and counted from before the query that renewed it
RENEWAL_SECONDS = 1.0
TIMEOUT_SECONDS = 3.0
NO_TERM = -1

EXPIRY = f"{NOW} + {int(LEASE_SECONDS * 1e6)}"
# A standby that was left running through an upgrade must never lead a store that it does not understand.
CLAIM = text(
    f"UPDATE leadership SET term = term + 1, lease_ends_at = {EXPIRY} WHERE (lease_ends_at < {NOW} OR term = :term)"
    f" AND EXISTS (SELECT FROM {VERSION_TABLE} WHERE version_num = '{REVISIONS[-1]}') RETURNING term"
)
RENEW = text(f"UPDATE leadership SET lease_ends_at = {EXPIRY} WHERE term = :term")
RESIGN = text("UPDATE leadership SET lease_ends_at = 0 WHERE term = :term")
ANNOUNCE = text("SELECT set_config('application_name', :name, false)")
BEGIN_TERM = text("UPDATE commits SET term = :term WHERE term < :term RETURNING sequence")
# A frozen leader, or a connection that was cut on the way, may have left a commit open.
END_WRITERS = text(
    "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
    " WHERE relation = 'commits'::regclass AND mode = 'RowExclusiveLock' AND datname = current_database()"
    " AND usename = current_user AND pid <> pg_backend_pid() AND EXISTS (SELECT FROM leadership WHERE term = :term)"
)


class SoleLeader:
    """On SQLite the file lock has already settled who leads."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.term = NO_TERM
        self.trusted_until = 0.0

    def claim(self, on_lost: Callable[[], object]) -> int | None:
        """Begins a new term and gives the last sequence number, or None if another server leads."""
        with self._database.engine.begin() as connection:
            connection.execute(text("UPDATE commits SET term = term + 1"))
            self.term, sequence = connection.execute(text("SELECT term, sequence FROM commits")).one()
        self.trusted_until = math.inf
        return int(sequence)

    def announce(self, name: str) -> None:
        """Names this server's connection, for the others to see."""

    def end_writers(self) -> None:
        """Ends commits that were left open."""

    def resign(self) -> None:
        self.trusted_until = 0.0


class LeasedLeader(SoleLeader):
    """On PostgreSQL the leader holds a lease, which a thread renews on a connection of its own."""

    def __init__(self, database: Database, connect_with_timeout: Callable[[float], Connection]) -> None:
        super().__init__(database)
        self._connect = connect_with_timeout
        self._term_over = threading.Event()
        self._in_use = threading.Lock()
        self._connection: Connection | None = None

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        with self._in_use, self._database.failures():
            try:
                self._connection = self._connection or self._connect(TIMEOUT_SECONDS)
                yield self._connection
            except BaseException:
                self._disconnect()
                raise

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()
            self._connection.close()
            self._connection = None

    def claim(self, on_lost: Callable[[], object]) -> int | None:
        self._end_term()
        with self._connected() as connection:
            asked_at = time.monotonic()
            term = connection.scalar(CLAIM, {"term": self.term})
            if term is None:
                return None
            self.term = term
            connection.execute(ANNOUNCE, {"name": "oncue leader"})
            connection.execute(END_WRITERS, {"term": term})
            sequence: int | None = connection.scalar(BEGIN_TERM, {"term": term})
        if sequence is not None:
            self.trusted_until = asked_at + TRUST_SECONDS
            self._term_over = threading.Event()
            threading.Thread(target=self._renew, args=(self._term_over, on_lost), name="lease", daemon=True).start()
        return sequence

    def _renew(self, term_over: threading.Event, on_lost: Callable[[], object]) -> None:
        failing = False
        while not term_over.wait(RENEWAL_SECONDS / 4 if failing else RENEWAL_SECONDS):
            try:
                with self._connected() as connection:
                    asked_at = time.monotonic()
                    if term_over.is_set():
                        return
                    # A lease that lapsed may be renewed: as long as the term is the same, nobody else has written.
                    if not connection.execute(RENEW, {"term": self.term}).rowcount:
                        self.term, self.trusted_until = NO_TERM, 0.0
                        on_lost()
                        return
                    self.trusted_until = asked_at + TRUST_SECONDS
            except StoreError as error:
                if not failing:
                    log.warning("the leader's lease cannot be renewed: %s", error)
                    self._database.interrupt()  # the other connections are most likely dead too
                failing = True
            else:
                failing = False

    def _end_term(self) -> None:
        self._term_over.set()
        with self._in_use:
            self.trusted_until = 0.0

    def announce(self, name: str) -> None:
        with self._connected() as connection:
            connection.execute(ANNOUNCE, {"name": name})

    def end_writers(self) -> None:
        with self._connected() as connection:
            connection.execute(END_WRITERS, {"term": self.term})

    def resign(self) -> None:
        self._end_term()
        try:
            if self.term != NO_TERM:
                with self._connected() as connection:
                    connection.execute(RESIGN, {"term": self.term})
        except StoreError as error:
            log.warning("the leader's lease is left to lapse: %s", error)
        self.term = NO_TERM
        self._disconnect()
