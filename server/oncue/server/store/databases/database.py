"""What the store needs of a database, and what is the same for both."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Engine, event, exc

from oncue.server.engine.changes import Row
from oncue.server.errors import Outage, StartError
from oncue.server.store.errors import StoreError
from oncue.server.store.text import storable
from oncue.server.store.writes import Shape

Statement = Callable[[Connection], Any]
Writes = Iterable[tuple[Shape, Sequence[Row]]]

# Opens every commit. It breaks NOT NULL, and so the transaction, unless the term and the last commit are as given.
FENCE = "UPDATE commits SET sequence = CASE WHEN term = {} AND sequence = {} THEN {} END WHERE id = 1"


class Database(ABC):
    label: str  # for messages; it holds no password

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.snapshots = engine  # a connection from this sees one moment of the store
        self._writer: Connection | None = None
        event.listen(engine, "before_cursor_execute", _make_storable, retval=True)

    @abstractmethod
    def is_transient(self, error: BaseException) -> bool:
        """Whether a driver's error comes from the database's condition, and not from what was asked."""

    @abstractmethod
    def is_outage(self, error: BaseException) -> bool:
        """Whether a transient error is worth waiting out at start, where a wrong setting is the likelier cause."""

    @abstractmethod
    def lock_schema(self, connection: Connection) -> None:
        """Keeps other servers from migrating until this transaction ends."""

    @abstractmethod
    def start(self) -> None:
        """Called once the store is known to be of this release, and so may be touched."""

    @abstractmethod
    def _prepare_writer(self, connection: Connection) -> None: ...

    @abstractmethod
    def _transact(
        self, connection: Connection, fence: tuple[int, int, int], writes: Writes, statements: Sequence[Statement]
    ) -> None: ...

    def write(self, fence: tuple[int, int, int], writes: Writes, statements: Sequence[Statement]) -> None:
        """One transaction, if `fence` holds: the term, the last sequence number, and this one."""
        try:
            if self._writer is None:
                self._writer = self.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
                self._prepare_writer(self._writer)
            self._transact(self._writer, fence, writes, statements)
        except BaseException:
            self.drop_writer()
            raise

    def drop_writer(self) -> None:
        """Closes the writer's connection, which undoes whatever it had begun."""
        if self._writer is not None:
            self._writer.invalidate()
            self._writer.close()
            self._writer = None

    def room(self) -> float:
        """How many more bytes a purge could write, as far as that is known."""
        return math.inf

    def release_reserve(self, size: int | None = None) -> bool:
        """Frees that much, or all, of the disk space that was set aside. Says whether this store has such a thing."""
        return False

    def drop_cache(self) -> None:  # noqa: B027
        """Frees what the writer keeps in this process's memory for speed."""

    def interrupt(self) -> None:  # noqa: B027
        """Ends every wait for the database that is under way."""

    def close(self) -> None:
        self.drop_writer()
        self.engine.dispose()

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Turns transient errors into StoreError. Others are faults of the caller: repeating cannot help."""
        try:
            yield
        except Exception as error:
            cause = error.orig if isinstance(error, exc.DBAPIError) and error.orig else error
            if not self.is_transient(cause):
                raise
            raise StoreError(self._describe(cause)) from cause

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Turns every error of the database into StartError."""
        try:
            with self.failures():
                yield
        except StoreError as error:
            kind = Outage if self.is_outage(error.__cause__ or error) else StartError
            raise kind(f"cannot open the store {self.label}: {error}") from None
        except exc.DBAPIError as error:
            raise StartError(f"cannot open the store {self.label}: {self._describe(error.orig or error)}") from None

    def _describe(self, error: BaseException) -> str:
        return " ".join(str(error).partition("\n")[0].split())


def _make_storable(_connection: Any, _cursor: Any, statement: str, parameters: Any, *_: Any) -> tuple[str, Any]:
    return statement, storable(parameters)
