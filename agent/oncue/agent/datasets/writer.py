"""The UPDATE statements of an item update."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from sqlalchemy.exc import DBAPIError

from oncue.agent.connections.sql import describe
from oncue.agent.datasets.columns import Column, Kind
from oncue.agent.datasets.databases.base import BATCH
from oncue.agent.datasets.json_values import decode, is_copy
from oncue.agent.datasets.matched import Row
from oncue.agent.datasets.rows import show
from oncue.agent.datasets.selection import Selection
from oncue.agent.datasets.target import Target
from oncue.agent.errors import JobError
from oncue.v1.dataset_pb2 import Cell

# Their JSON form is exact in a typed database, so a copy needs no help.
_EXACT_KINDS = (Kind.INTEGER, Kind.BOOLEAN, Kind.TEXT, Kind.BYTES)
_UNCHANGED = object()


class Writer:
    """Writes each row at most once: the script's values, `set` over them, and the acting user."""

    def __init__(self, selection: Selection, target: Target, cells: Mapping[str, Cell], user: str) -> None:
        self.changed = 0
        self._selection, self._target, self._database = selection, target, selection.database
        self._fixed = {
            name: self._cell(name, cells[name].text if cells[name].HasField("text") else None) for name in sorted(cells)
        }
        if recorded := selection.dataset.modified_by_column:
            self._fixed[recorded] = self._cell(recorded, user)
        self._origins = {name: self._origins_of(column) for name, column in target.table.columns.items()}
        # By the columns that get a value, and those that keep theirs.
        self._waiting: dict[tuple[tuple[str, ...], tuple[str, ...]], list[tuple[object, ...]]] = defaultdict(list)
        self._waiting_rows = 0

    def set_all(self) -> None:
        """One statement, in which the database itself locks each row and tests it again if it has changed."""
        start = self._statement({name: self._database.bind(value) for name, value in self._fixed.items()})
        with self._setting(self._fixed):
            self.changed = self._database.execute(f"{start} WHERE {self._selection.where}").rowcount

    def set_some(self, rows: Sequence[Row]) -> None:
        target, fixed = self._target, self._fixed
        keys = [target.key_values(row) for row in rows]
        if len(target.key) > 1:
            self._write(fixed, (), self._one_key(), [(*fixed.values(), *key) for key in keys], len(keys))
        else:
            among = f"{target.key[0].sql} IN ({', '.join([self._database.placeholder] * len(keys))})"
            self._write(fixed, (), among, [(*fixed.values(), *(value for (value,) in keys))], len(keys))

    def change(self, row: Row, values: Mapping[str, object]) -> bool:
        """Queues a script's change. True when it is time to `flush`."""
        for column in self._target.key:
            if column.name in values:
                raise JobError(f'"{column.name}" is the key, which a script cannot change')
        if (recorded := self._selection.dataset.modified_by_column) and recorded in values:
            raise JobError(f'"{recorded}" is the dataset\'s `modified_by_column`, which oncue sets')
        cells = {name: self._script_cell(row, name, value) for name, value in values.items()} | self._fixed
        kept = tuple(name for name, cell in cells.items() if cell is _UNCHANGED)
        for name in kept:
            del cells[name]
        self._waiting[tuple(cells), kept].append((*cells.values(), *self._target.key_values(row)))
        self._waiting_rows += 1
        return self._waiting_rows >= BATCH

    def flush(self) -> None:
        for (names, kept), rows in self._waiting.items():
            self._write(names, kept, self._one_key(), rows, len(rows))
        self._waiting.clear()
        self._waiting_rows = 0

    def _one_key(self) -> str:
        return " AND ".join(f"{column.sql} = {self._database.placeholder}" for column in self._target.key)

    def _write(
        self, names: Iterable[str], kept: Iterable[str], where: str, rows: list[tuple[object, ...]], expected: int
    ) -> None:
        values = dict.fromkeys(names, self._database.placeholder)
        values |= {name: self._target.table.column(name).sql for name in kept}
        with self._setting(values):
            count = self._database.link.exec_driver_sql(f"{self._statement(values)} WHERE {where}", rows).rowcount
        # A key that a row outside the dataset shares would change that row too.
        if count > expected:
            raise JobError(f"the key {self._target.key_title} is not unique")
        if count < expected:
            raise JobError(
                f"the database changed {count} of {expected} rows that were named by {self._target.key_title}"
            )
        self.changed += count

    def _statement(self, values: Mapping[str, str]) -> str:
        table = self._target.table
        assignments = ", ".join(f"{table.column(name).sql} = {sql}" for name, sql in values.items())
        return f"{self._database.update} {table.sql} SET {assignments}"

    def _origins_of(self, column: Column) -> list[tuple[int, Column]]:
        """The dataset's columns from which a script may have copied a value for this one, its namesake first."""
        if column.kind in _EXACT_KINDS and self._database.typed:
            return []
        alike = [
            (index, other)
            for index, other in enumerate(self._selection.source.columns.values())
            if other.kind is column.kind and (other.type == column.type or column.kind is Kind.JSON)
        ]
        return sorted(alike, key=lambda pair: pair[1].name != column.name)

    def _script_cell(self, row: Row, name: str, value: object) -> object:
        """A copied value is written as the database gave it, since JSON and its readers can lose digits or form."""
        with self._fitting(name, value):
            origins = self._origins.get(name, ()) if value is not None else ()
            seen = [(index, origin, decode(self._selection.encoder.cell(row, index))) for index, origin in origins]
            copies = [candidate for candidate in seen if is_copy(value, candidate[2])]
            if copies:
                index, origin, _ = min(copies, key=lambda copy: (copy[1].name != name, copy[2] != value))
                if origin.name == name and not self._target.through_query:
                    return _UNCHANGED
                return self._database.original(origin, row[index])
        return self._cell(name, value)

    def _cell(self, name: str, value: object) -> object:
        with self._fitting(name, value):
            cell = self._database.cell(self._target.table.column(name), value, self._selection.zone)
            if isinstance(cell, str):
                cell.encode()  # JSON can spell half of a surrogate pair.
            return cell

    @contextmanager
    def _fitting(self, name: str, value: object) -> Iterator[None]:
        try:
            yield
        except (ValueError, OverflowError, RecursionError) as error:
            words = (
                f'{show(value)} does not fit the column "{name}", which holds {self._target.table.column(name).holds}'
            )
            raise JobError(f"{words}: {error}" if type(error) is ValueError and error.args else words) from None

    @contextmanager
    def _setting(self, names: Iterable[str]) -> Iterator[None]:
        """A database's own message does not always name the column."""
        try:
            yield
        except DBAPIError as error:
            listed = ", ".join(f'"{name}"' for name in names)
            raise self._database.refusal or JobError(f"cannot set {listed}: {describe(error)}") from None
