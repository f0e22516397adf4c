"""Makes each transaction of a term take effect at most once, and finds out whether it did when its answer is lost."""

from collections.abc import Callable, Sequence

from sqlalchemy import select

from oncue.server.store import tables
from oncue.server.store.databases.database import Database, Statement, Writes
from oncue.server.store.databases.leadership import SoleLeader
from oncue.server.store.errors import LostLeadership, StoreError


class Transactions:
    """Each carries a number, and the database takes it only if the last one that it stored is the one named."""

    def __init__(self, database: Database, leader: SoleLeader, last: int = 0) -> None:
        self._database, self._leader = database, leader
        self.last = last  # the number of the last one that is known to be stored
        # Those sent since, each with what to do if it is stored. A network may deliver one long after it was given up.
        self._unconfirmed: dict[int, Callable[[], None]] = {}
        self._in_doubt = False  # whether the database must be asked about them

    def write(self, rows: Writes, statements: Sequence[Statement], if_stored: Callable[[], None]) -> None:
        """After an error, `settle_doubt` must come before the next."""
        last = self.last
        number = max(self._unconfirmed, default=last) + 1
        self._unconfirmed[number], self._in_doubt = if_stored, True
        try:
            self._database.write((self._leader.term, last, number), rows, statements)
        except Exception as error:
            if self._database.is_transient(error):
                raise
            self._read_back()  # it may be the fence that broke
            if self.last == last:
                raise
            if self.last != number:
                raise StoreError("an earlier transaction has arrived late") from error
        else:
            self._confirm(number)

    def settle_doubt(self) -> None:
        if self._in_doubt:
            self._leader.end_writers()
            self._read_back()

    def _confirm(self, number: int) -> None:
        """The fence now keeps out the others, since they too were to follow the last one."""
        if_stored = self._unconfirmed[number]
        self.last, self._unconfirmed, self._in_doubt = number, {}, False
        if_stored()

    def _read_back(self) -> None:
        """Finds out whether one of the unconfirmed transactions was stored."""
        with self._database.failures(), self._database.snapshots.connect() as connection:
            term, number = connection.execute(select(tables.commits.c.term, tables.commits.c.sequence)).one()
        if term != self._leader.term:
            raise LostLeadership("another server has taken over")
        if number in self._unconfirmed:
            # It can be seen, but may never have reached a synchronous replica. An empty commit after it waits for that.
            self._database.write((term, number, number), (), ())
            self._confirm(number)
        elif number != self.last:
            raise LostLeadership(f"the database is at commit {number}, where this server left it at {self.last}")
        self._in_doubt = False
