"""Turns changes into writes: one table each, column by column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Table

from oncue.server.engine.changes import Changes, Row
from oncue.server.store import tables
from oncue.server.store.text import is_storable, storable

Verb = Literal["insert", "update", "upsert", "delete"]
Columns = list[Sequence[Any]]


@dataclass(frozen=True, slots=True, eq=False)
class Shape:
    """A kind of write. Its rows hold the columns in `names`, the table's key first."""

    verb: Verb
    table: str
    names: tuple[str, ...]  # quoted
    kinds: tuple[type, ...]
    key_width: int
    texts: tuple[int, ...]  # the places of the text columns

    @classmethod
    def of(cls, verb: Verb, table: Table, width: int | None = None, *more: str) -> "Shape":
        columns = [*list(table.columns)[:width], *(table.columns[name] for name in more)]
        kinds = tuple(column.type.python_type for column in columns)
        names = tuple(f'"{column.name}"' for column in columns)
        texts = tuple(place for place, kind in enumerate(kinds) if kind is str)
        return cls(verb, f'"{table.name}"', names, kinds, len(table.primary_key), texts)

    def sql(self, values: Sequence[str], source: str) -> str:
        """The statement that takes each column from an expression in `values`, over the rows of `source`."""
        width = self.key_width
        key, key_values = ", ".join(self.names[:width]), ", ".join(values[:width])
        if self.verb == "delete":
            return f"DELETE FROM {self.table} WHERE ({key}) IN (SELECT {key_values} FROM {source})"
        if self.verb == "update":
            pairs = zip(self.names[width:], values[width:], strict=True)
            assignments = ", ".join(f"{name} = {value}" for name, value in pairs)
            return f"UPDATE {self.table} SET {assignments} FROM {source} WHERE ({key}) = ({key_values})"
        # Without the WHERE, SQLite would read a following ON as part of a join.
        return f"{self.head} SELECT {', '.join(values)} FROM {source} WHERE true{self.tail}"

    @property
    def head(self) -> str:
        return f"INSERT INTO {self.table} ({', '.join(self.names)})"

    @property
    def tail(self) -> str:
        if self.verb != "upsert":
            return ""
        assignments = ", ".join(f"{name} = excluded.{name}" for name in self.names[self.key_width :])
        action = f"UPDATE SET {assignments}" if assignments else "NOTHING"
        return f" ON CONFLICT ({', '.join(self.names[: self.key_width])}) DO {action}"


NEW_RUNS = Shape.of("insert", tables.runs)
CHANGED_RUNS = Shape.of("update", tables.runs, tables.RUN_CHANGE_WIDTH)
MOVED_RUNS = Shape.of("update", tables.runs, 1, "queue")
RETRIED_RUNS = Shape.of("update", tables.runs, 1, "retried_by")
JOURNAL = Shape.of("insert", tables.journal)
PUTS = {name: Shape.of("upsert", table) for name, table in tables.metadata.tables.items()}
DELETES = {name: Shape.of("delete", table, len(table.primary_key)) for name, table in tables.metadata.tables.items()}


def writes(changes: Changes) -> Iterator[tuple[Shape, Sequence[Row]]]:
    """In the order in which they must be made. No write holds a key twice."""
    if changes.new_runs:
        yield NEW_RUNS, changes.new_runs
    if changes.changed_runs:
        yield CHANGED_RUNS, list({row[0]: row for row in changes.changed_runs}.values())
    if changes.moved_runs:
        yield MOVED_RUNS, list(changes.moved_runs.items())
    if changes.retried_runs:
        yield RETRIED_RUNS, list(changes.retried_runs.items())
    for table, by_key in changes.rows.items():
        if puts := [row for row in by_key.values() if row is not None]:
            yield PUTS[table], puts
        if len(puts) < len(by_key):
            yield DELETES[table], [key for key, row in by_key.items() if row is None]


def columns_of(shape: Shape, rows: Sequence[Row]) -> Columns:
    """Storable columns. One that is the same in every row has just that value, and is bound once."""
    count = len(rows)
    columns: Columns = list(zip(*rows, strict=True))
    if count > 1:
        columns = [
            column[:1] if column[0] == column[-1] and column.count(column[0]) == count else column for column in columns
        ]
    if is_storable("".join(["".join(columns[place]) for place in shape.texts])):
        return columns
    # Replacing unstorable characters may make two keys equal.
    cleaned = {row[: shape.key_width]: row for row in map(storable, rows)}
    return columns_of(shape, list(cleaned.values()))
