"""SQLite, where each value has a type of its own and times are text.

Plain SQL settles the clear cases, with an index if there is one. It calls `Check.holds` for the rest: times near a
bound, and values of an unexpected type. A unary plus keeps SQLite from converting an operand to the column's type.
"""

import re
import sqlite3
from collections.abc import Callable
from datetime import date, datetime, tzinfo
from decimal import Decimal
from typing import Any

import sqlalchemy

from oncue.agent.datasets import times
from oncue.agent.datasets.columns import Column, Kind
from oncue.agent.datasets.databases.base import Database, all_of, any_of
from oncue.agent.datasets.filters import Check
from oncue.agent.errors import JobError

# What a declared type asks of new values; the first match counts.
_DECLARED = {
    "INT": Kind.INTEGER,
    "CHAR|CLOB|TEXT": Kind.TEXT,
    "BLOB": Kind.BYTES,
    "REAL|FLOA|DOUB": Kind.FLOAT,
    "NUM|DEC": Kind.DECIMAL,
    "BOOL": Kind.BOOLEAN,
    "DATETIME|TIMESTAMP": Kind.WALL_TIME,
    "DATE": Kind.DATE,
    "TIME": Kind.CLOCK,
    "JSON": Kind.JSON,
}
_DATE_SHAPE = "'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*'"
_UTC_NOW = re.compile(r"(?!.*localtime).*(current_timestamp|'now'|datetime\(\))", re.IGNORECASE | re.DOTALL)


def _storable(value: object) -> object:
    too_wide = isinstance(value, int) and not -(2**63) <= value < 2**63
    return float(value) if too_wide or isinstance(value, Decimal) else value  # type: ignore[arg-type]


class SQLite(Database):
    placeholder = "?"
    named_placeholder = ":{}"
    update = "UPDATE OR ABORT"  # A table's own ON CONFLICT could skip a row, or delete another.

    def __init__(self, link: sqlalchemy.Connection) -> None:
        super().__init__(link)
        self._tests: list[Callable[[object], bool]] = []
        self.driver.create_function("oncue_holds", 2, self._holds, deterministic=True)

    def _holds(self, number: int, cell: object) -> bool:
        try:
            return self._tests[number](cell)
        except JobError as error:
            self.refusal = error
            raise

    def verbatim(self, sql: str) -> str:
        return sql

    def columns(self, source: str, select: str) -> list[Column]:
        names = [name for name, *_ in self.description(source)]
        # A view reports the declared type of each column that comes straight from a table.
        self.execute(f"CREATE TEMP VIEW oncue_shape AS SELECT * FROM {select}")
        declared = self.execute("SELECT type FROM pragma_table_info('oncue_shape', 'temp')").scalars().all()
        self.execute("DROP VIEW temp.oncue_shape")
        return [self._column(name, type_name.upper()) for name, type_name in zip(names, declared, strict=True)]

    def _column(self, name: str, declared: str) -> Column:
        kind = next((kind for pattern, kind in _DECLARED.items() if re.search(pattern, declared)), Kind.ANY)
        return Column(name, kind, self.quote(name))

    def condition(self, check: Check, column: Column) -> str:
        sql, exact = column.sql, f"+{column.sql} COLLATE BINARY"
        by_clock = column.kind is Kind.CLOCK and bool(check.clocks)
        self._tests.append(check.holds_by_value if by_clock else check.holds)
        asked = f"oncue_holds({len(self._tests) - 1}, {sql})"
        if by_clock:
            return asked
        numbers = [_storable(number) for number in check.numbers]
        if check.op == "empty":
            return f"({sql} IS NULL OR {exact} = '' OR {sql} = x'')"
        if check.op == "in":
            values = [*check.texts, *numbers]
            equal = all_of([self.among(sql, values), self.among(exact, values)])
            return any_of([equal, *(self._near(sql, check, moment, asked) for moment in check.moments)])
        if check.moments:
            return self._near(sql, check, check.moments[0], asked)
        if numbers:  # Every number sorts below every text.
            return f"({sql} {check.op} {self.bind(numbers[0])} AND +{sql} < '' OR {sql} >= '' AND {asked})"
        text = self.bind(check.texts[0])
        plain = f"instr({sql}, {text}) > 0" if check.op == "contains" else f"{exact} {check.op} {text}"
        return f"CASE typeof({sql}) WHEN 'text' THEN {plain} WHEN 'null' THEN 0 ELSE {asked} END"

    def _near(self, sql: str, check: Check, moment: datetime, asked: str) -> str:
        """Whatever its spelling and zone, a time starts with a date within a day of its date in UTC."""
        instant = times.micros(times.place(moment, check.zone))
        try:
            before, after = (self.bind(str(times.at(instant + days * times.DAY).date())) for days in (-1, 2))
        except OverflowError:
            return all_of([f"{sql} GLOB {_DATE_SHAPE}", asked])
        if check.op == "in":
            return all_of([f"{sql} >= {before}", f"{sql} < {after}", asked])
        maybe, surely = (f">= {before}", f">= {after}") if ">" in check.op else (f"< {after}", f"< {before}")
        return all_of([f"{sql} {maybe}", any_of([f"{sql} {surely} AND {sql} GLOB {_DATE_SHAPE}", asked])])

    def check_type(self, check: Check, column: Column, rows: str, others: str) -> None:
        if check.moments and not times.is_utc(check.zone) and self._is_filled_with_utc(column, rows):
            raise JobError(
                f'SQLite fills the column "{column.name}" with times in UTC, but they would be read in {check.zone}: '
                "give the dataset `timezone: UTC`"
            )
        # These conditions pass over values of a wrong type, which would look as if no row matched.
        values = f"SELECT {column.sql} {rows} AND {column.sql} <> ''"
        if check.op == "in":
            check.holds(self.execute(f"{values} LIMIT 1").scalar())
        elif check.moments:
            strays = f"(typeof({column.sql}) <> 'text' OR {column.sql} NOT GLOB {_DATE_SHAPE})"
            check.holds(self.execute(f"{values} AND {others} AND {strays} LIMIT 1").scalar())

    def _is_filled_with_utc(self, column: Column, rows: str) -> bool:
        """Whether `rows` read a table's column of that name whose default is the present in UTC."""
        tables: set[str] = set()

        def note(action: int, table: str, name: str, *_: object) -> int:
            if action == sqlite3.SQLITE_READ and name.lower() == column.name.lower():
                tables.add(table)
            return sqlite3.SQLITE_OK

        # As it prepares a statement, SQLite asks leave to read each column, also behind a view.
        self.driver.set_authorizer(note)
        try:
            self.execute(f"SELECT {column.sql} {rows} LIMIT 0").close()
        finally:
            self.driver.set_authorizer(None)
        query = "SELECT dflt_value FROM pragma_table_info({}) WHERE name = {} COLLATE NOCASE"
        defaults = (self.execute(query.format(self.bind(table), self.bind(column.name))).scalar() for table in tables)
        return any(_UTC_NOW.match(default or "") for default in defaults)

    def cell(self, column: Column, value: object, zone: tzinfo) -> object:
        cell: Any = super().cell(column, value, zone)
        if isinstance(cell, date):  # A time keeps its spelling, which the table's other readers may rely on.
            return str(cell) if str(value).lower() == "now" else value
        stored = _storable(cell)
        if stored is not cell and column.kind is Kind.INTEGER:
            raise ValueError
        return stored

    def prepare_update(self, schema: str, name: str, *, rereads: bool) -> bool:
        catalog = self.quote_table(schema, "sqlite_master")
        found = self.execute(f"SELECT rootpage > 0 FROM {catalog} WHERE name = {self.bind(name)} COLLATE NOCASE")
        return any(found.scalars())  # Views and virtual tables have no pages.

    def commit(self, seconds: float) -> None:
        waits = self.execute("PRAGMA busy_timeout").scalar_one()  # For readers to finish.
        self.execute(f"PRAGMA busy_timeout = {int(min(waits, seconds * 1000))}")
        super().commit(seconds)

    def interrupt(self) -> None:
        self.driver.interrupt()
