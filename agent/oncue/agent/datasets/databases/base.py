"""What every database does for a dataset."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from datetime import tzinfo
from typing import Any

import sqlalchemy

from oncue.agent.datasets import json_values
from oncue.agent.datasets.columns import Column, Kind, read_cell
from oncue.agent.datasets.filters import Check
from oncue.agent.datasets.rows import Converter
from oncue.agent.errors import JobError

BATCH = 500
NEVER = "1 = 0"


def all_of(clauses: Iterable[str]) -> str:
    return "(" + (" AND ".join(filter(None, clauses)) or "1 = 1") + ")"


def any_of(clauses: Iterable[str]) -> str:
    return "(" + (" OR ".join(filter(None, clauses)) or NEVER) + ")"


class Database(ABC):
    """One transaction. Only `interrupt` may be called from another thread."""

    quote_mark = '"'
    placeholder = "%s"
    named_placeholder = "%({})s"
    update = "UPDATE"
    lock = ""
    typed = False
    """Whether every value of a column is of the column's type."""
    refusal: JobError | None = None
    """Why a statement failed, if the database could not pass that on."""

    def __init__(self, link: sqlalchemy.Connection) -> None:
        self.link = link
        self.driver: Any = link.connection.driver_connection
        self._bound: dict[str, object] = {}

    def verbatim(self, sql: str) -> str:
        """Keeps the driver from seeing placeholders in it."""
        return sql.replace("%", "%%")

    def quote(self, name: str) -> str:
        mark = self.quote_mark
        return self.verbatim(mark + name.replace(mark, mark * 2) + mark)

    def quote_table(self, schema: str, name: str) -> str:
        return ".".join(self.quote(part) for part in (schema, name) if part)

    def bind(self, value: object) -> str:
        """The placeholder that stands for the value in any later statement."""
        name = f"v{len(self._bound)}"
        self._bound[name] = value
        return self.named_placeholder.format(name)

    def among(self, sql: str, values: Sequence[object]) -> str:
        return f"{sql} IN ({', '.join(map(self.bind, values))})" if values else NEVER

    def execute(self, sql: str) -> sqlalchemy.CursorResult[Any]:
        return self.link.exec_driver_sql(sql, self._bound)

    def stream(self, sql: str) -> Generator[Sequence[Sequence[Any]], None, None]:
        with self.link.exec_driver_sql(sql, self._bound, {"stream_results": True}) as result:
            while rows := result.fetchmany(BATCH):
                yield rows

    def description(self, source: str) -> list[Any]:
        with self.execute(f"SELECT * FROM {source} LIMIT 0") as result:
            return list(result.cursor.description or ())

    def primary_key(self, schema: str, name: str) -> list[str]:
        return sqlalchemy.inspect(self.link).get_pk_constraint(name, schema or None)["constrained_columns"]

    def selected(self, column: Column) -> str:
        """The SQL that reads a column's raw values."""
        return column.sql

    def converter(self, column: Column) -> Converter | None:
        """From a raw value that is not null to what goes into a row."""
        return json_values.embed if column.kind is Kind.JSON else None

    def original(self, column: Column, raw: Any) -> object:
        """What to bind for exactly this raw value."""
        return raw

    def cell(self, column: Column, value: object, zone: tzinfo) -> object:
        """A new value, ready to bind. Raises ValueError if the column cannot hold it."""
        return read_cell(value, column.kind, zone)

    def check_type(self, check: Check, column: Column, rows: str, others: str) -> None:  # noqa: B027
        """Where columns have no fixed type, fails if the values in `rows` (FROM and WHERE) do not fit the check.

        `others` is SQL for the filters on other columns.
        """

    def settle(self) -> None:  # noqa: B027
        """Does now whatever could make the commit fail or wait."""

    def commit(self, seconds: float) -> None:
        """`seconds` limits a wait that `interrupt` cannot end."""
        self.link.commit()

    @abstractmethod
    def columns(self, source: str, select: str) -> list[Column]:
        """`source` can follow FROM, and `select` is a query in brackets for the same rows."""

    @abstractmethod
    def condition(self, check: Check, column: Column) -> str:
        """SQL for the check, before negation. Raises JobError if it has no meaning for the column."""

    @abstractmethod
    def prepare_update(self, schema: str, name: str, *, rereads: bool) -> bool:
        """False if changes to the table cannot be rolled back. With `rereads`, a read must see earlier commits."""

    @abstractmethod
    def interrupt(self) -> None:
        """Makes the statement that is running, if any, fail."""
