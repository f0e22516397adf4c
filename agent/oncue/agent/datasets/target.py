"""The table that an update writes to: its key, and locking the rows that the dataset matches."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property

from oncue.agent.datasets.columns import NUMBERS, Column, Kind
from oncue.agent.datasets.json_values import decode
from oncue.agent.datasets.matched import Matched, Row
from oncue.agent.datasets.selection import Relation, Selection
from oncue.agent.errors import JobError


class Target:
    """A matched row is the dataset's raw values, followed by those of the table's key."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._database = database = selection.database
        dataset = selection.dataset
        self.through_query = bool(dataset.query)
        self.table = Relation(database, table=dataset.table) if self.through_query else selection.source
        if not database.prepare_update(self.table.schema, self.table.name, rereads=self.through_query):
            raise JobError(f"{dataset.table} is not a table with transactions, so a failure could not be undone")
        # A column's own name may have a comma in it.
        names = [dataset.key] if dataset.key in self.table.columns else dataset.key.split(",") if dataset.key else []
        self._named_key = [self.table.column(name if len(names) == 1 else name.strip()) for name in names]

    @cached_property
    def key(self) -> list[Column]:
        table = self.table
        key = self._named_key or [table.column(name) for name in self._database.primary_key(table.schema, table.name)]
        if not key:
            raise JobError(f"{table.title} has no primary key: give the dataset a `key`")
        for column in key:
            given = self._selection.source.column(column.name)
            kinds = {given.kind, column.kind} - {Kind.ANY}
            if len(kinds) > 1 and not kinds <= set(NUMBERS):
                raise JobError(
                    f'the key "{column.name}" holds {given.holds} in the query but {column.holds} in the table'
                )
        return key

    @cached_property
    def key_title(self) -> str:
        return ", ".join(f'"{column.name}"' for column in self.key)

    def key_values(self, row: Row) -> list[object]:
        """Ready to bind."""
        return [self._database.original(*pair) for pair in zip(self.key, row[-len(self.key) :], strict=True)]

    def read_key(self, given: object) -> Sequence[object]:
        """The key in a line of a script's changes, as one value for each column."""
        names = [column.name for column in self.key]
        if isinstance(given, dict) and given.keys() == set(names):
            return [given[name] for name in names]
        if len(names) == 1:
            return [given]
        if isinstance(given, list) and len(given) == len(names):
            return given
        raise JobError(f"the key must be an object with {self.key_title}, or a list of their values")

    def lock(self, matched: Matched, *, for_script: bool) -> Generator[list[Row], None, None]:
        """Locks the matching rows, adds them to `matched`, and gives them in batches."""
        selection, width = self._selection, len(self.key)
        places = [list(selection.source.columns).index(column.name) for column in self.key]
        if self.through_query:
            batches = self._lock_through_query(matched)
        else:
            batches = selection.batches(self._database.lock, also=self.key)
        with closing(batches):
            for batch in batches:
                rows = [tuple(row) for row in batch]
                if any(None in row[-width:] for row in rows):
                    problem = f"names no row of {self.table.title}" if self.through_query else "is null"
                    raise JobError(f"the key {self.key_title} {problem} in a matching row")
                if self.through_query and self._database.lock:
                    rows = [row for row in rows if matched.is_locked(row[-width:])]
                if for_script:
                    keyed = [([decode(selection.encoder.cell(row, place)) for place in places], row) for row in rows]
                    matched.add(keyed, skip_repeats=False)
                else:  # A join may give a row several times, which matters only to a script.
                    matched.add([(row[-width:], row[-width:]) for row in rows], skip_repeats=True)
                yield rows

    def _lock_through_query(self, matched: Matched) -> Generator[Sequence[Sequence[object]], None, None]:
        """A query cannot lock or retest its rows. So the table's are locked first, and the query is read again."""
        selection, database, table = self._selection, self._database, self.table.sql
        if database.lock:
            selected = ", ".join(map(database.selected, self.key))
            names = ", ".join(column.sql for column in self.key)
            matching = f"SELECT {names} FROM {selection.source.sql} WHERE {selection.where}"
            for keys in database.stream(
                f"SELECT {selected} FROM {table} WHERE ({names}) IN ({matching}){database.lock}"
            ):
                matched.note_locked(map(tuple, keys))
        pairs = [(column, replace(column, sql=f"oncue_key_{number}")) for number, column in enumerate(self.key)]
        renamed = ", ".join(f"{column.sql} AS {alias.sql}" for column, alias in pairs)
        equal = " AND ".join(f"{alias.sql} = {column.sql}" for column, alias in pairs)
        join = f" LEFT JOIN (SELECT {renamed} FROM {table}) AS oncue_target ON {equal}"
        yield from selection.batches(also=[alias for _, alias in pairs], join=join)
