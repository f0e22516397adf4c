"""MariaDB and MySQL.

The session's zone is left alone, since queries, triggers and defaults depend on it. A TIMESTAMP is shown in that zone,
so it is read and compared as seconds since 1970.
"""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal
from functools import partial
from typing import Any

import sqlalchemy
from sqlalchemy.exc import ProgrammingError

from oncue.agent.datasets import times
from oncue.agent.datasets.columns import TIMES, Column, Kind, shortest_single
from oncue.agent.datasets.databases.base import NEVER, all_of, any_of
from oncue.agent.datasets.databases.typed import TypedDatabase
from oncue.agent.datasets.filters import ORDERS, Check
from oncue.agent.datasets.rows import Converter

# The protocol's type numbers and flags.
_YEAR, _BIT, _JSON, _CHAR = 13, 16, 245, 254
_UNSIGNED, _ENUM, _SET = 32, 256, 2048
_KINDS = {
    **dict.fromkeys((1, 2, 3, 8, 9, _YEAR, _BIT), Kind.INTEGER),
    **dict.fromkeys((0, 246), Kind.DECIMAL),
    **dict.fromkeys((10, 14), Kind.DATE),
    4: Kind.SINGLE,
    5: Kind.FLOAT,
    7: Kind.TIME,
    11: Kind.CLOCK,
    12: Kind.WALL_TIME,
    _JSON: Kind.JSON,
}
_TYPES = {_YEAR: "year", _BIT: "bit", _JSON: "json", _CHAR: "char"}
_UUID_OR_INET = "UUID or INET"
_LABEL = re.compile(r"'((?:[^'\\]|''|\\.)*)'", re.DOTALL)
_ESCAPE = re.compile(r"''|\\.", re.DOTALL)
_ESCAPED = {"\\n": "\n", "\\r": "\r", "\\0": "\0"}
_ZERO_TIME = "0000-00-00 00:00:00"
_MAX_CLOCK = times.parse_clock("838:59:59.999999") or 0
_QUARTER_HOUR = 900_000_000  # Every zone's offset has been a multiple of this, and changed on one, since 1980.


def _labels(column_type: str) -> tuple[str, ...]:
    """Those of enum('a','b') or set('a','b')."""
    return tuple(
        _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[0], escape[0][1]), label)
        for label in _LABEL.findall(column_type)
    )


def _label(column: Column, text: str) -> str:
    """Raises ValueError, where the server would take an unknown label as no match, or a number as a position."""
    if column.members and text not in column.members:
        raise ValueError(f"its labels are {', '.join(column.members)}")
    return text


def _set_labels(column: Column, text: str) -> str:
    """In the order in which the server gives them."""
    given = [_label(column, part) for part in text.split(",")] if text else []
    return ",".join(label for label in column.members or given if label in given)


class MySQL(TypedDatabase):
    quote_mark = "`"
    lock = " FOR UPDATE"

    def __init__(self, link: sqlalchemy.Connection) -> None:
        super().__init__(link)
        self._shapes: dict[Column, str] = {}
        self._session_times: dict[int, datetime | None] = {}

    def columns(self, source: str, select: str) -> list[Column]:
        fields = origins = self._fields(f"SELECT * FROM {source} LIMIT 0")
        # Only the bare query says which table each column comes from. Some queries cannot stand in brackets.
        with suppress(ProgrammingError):
            origins = self._fields(f"{select} LIMIT 0")
        # Text and bytes share type numbers. The join gives one row of nulls, each with its column's character set.
        shape = f"(SELECT 1) AS one LEFT JOIN (SELECT * FROM {source} LIMIT 0) AS shape ON 1 = 1"
        charsets = ", ".join(f"CHARSET(shape.{self.quote(field.name)})" for field in fields)
        found = self.execute(f"SELECT {charsets} FROM {shape}").one()
        columns = [self._column(*facts) for facts in zip(fields, origins, found, strict=True)]
        self._shapes |= dict.fromkeys(columns, shape)
        return columns

    def _fields(self, sql: str) -> list[Any]:
        with self.execute(sql):
            return list(self.driver._result.fields)  # The standard description lacks their flags and origins.

    def _column(self, field: Any, origin: Any, charset: str) -> Column:
        code = field.type_code
        kind = _KINDS.get(code, Kind.BYTES if charset == "binary" else Kind.TEXT)
        column = Column(field.name, kind, self.quote(field.name), _TYPES.get(code, ""))
        place = (origin.db.decode(), origin.org_table, origin.org_name)
        if field.flags & (_ENUM | _SET):
            declared = self.link.exec_driver_sql(
                "SELECT COLUMN_TYPE FROM information_schema.COLUMNS "
                "WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s AND COLUMN_NAME = %s",
                place,
            ).scalar()
            type_name = "enum" if field.flags & _ENUM else "set"
            return replace(column, kind=Kind.OTHER, type=type_name, members=_labels(declared or ""))
        if code == _CHAR and field.flags & _UNSIGNED:
            return replace(column, kind=Kind.OTHER, type=_UUID_OR_INET)
        return replace(column, kind=Kind.JSON) if kind is Kind.TEXT and self._is_json(*place) else column

    def _is_json(self, schema: str, table: str, name: str) -> bool:
        """MariaDB's JSON is text with a constraint."""
        if not (schema and getattr(self.link.dialect, "is_mariadb", False)):
            return False
        found = self.link.exec_driver_sql(
            "SELECT 1 FROM information_schema.CHECK_CONSTRAINTS "
            "WHERE CONSTRAINT_SCHEMA = %s AND TABLE_NAME = %s AND CHECK_CLAUSE = %s",
            (schema, table, f"json_valid(`{name.replace('`', '``')}`)"),
        )
        return bool(found.scalar())

    def selected(self, column: Column) -> str:
        sql = column.sql
        match column.kind:
            case Kind.TEXT | Kind.JSON | Kind.OTHER | Kind.CLOCK:
                return f"CONVERT({sql} USING utf8mb4)"
            case Kind.TIME:
                return f"IF(DAYOFMONTH({sql}) = 0, 0, UNIX_TIMESTAMP({sql}))"
            case Kind.SINGLE:
                return f"({sql} + 0e0)"  # The server would send only six digits.
        return f"({sql} + 0)" if column.type == "bit" else sql

    def converter(self, column: Column) -> Converter | None:
        if column.kind is Kind.TIME:
            return lambda seconds: times.at(int(seconds * 1_000_000)) if seconds else _ZERO_TIME
        return shortest_single if column.kind is Kind.SINGLE else super().converter(column)

    def original(self, column: Column, raw: Any) -> object:
        if column.kind is Kind.TIME:
            return self._session_time(int(raw * 1_000_000)) if raw else _ZERO_TIME
        return raw

    def cell(self, column: Column, value: object, zone: tzinfo) -> object:
        if column.kind in TIMES and isinstance(value, str) and times.ZERO_DATE.fullmatch(value):
            return value
        cell = super().cell(column, value, zone)
        if isinstance(cell, datetime) and column.kind is Kind.TIME:
            return self._session_time(times.micros(cell))
        if isinstance(cell, str) and column.type in ("enum", "set"):
            return (_label if column.type == "enum" else _set_labels)(column, cell)
        return cell

    def _session_time(self, instant: int) -> datetime:
        """The time in the session's zone that the server stores as this instant. Raises ValueError if there is none."""
        quarter, rest = divmod(instant, _QUARTER_HOUR)
        if quarter not in self._session_times:
            seconds = quarter * _QUARTER_HOUR // 1_000_000 + 1
            sql = "SELECT FROM_UNIXTIME(%s), UNIX_TIMESTAMP(CAST(FROM_UNIXTIME(%s) AS CHAR))"
            wall, stored = self.link.exec_driver_sql(sql, (seconds, seconds)).one()
            if wall and stored != seconds:
                raise ValueError(
                    "that hour occurs twice in the session's zone, and the server would store the other one; "
                    "add ?init_command=SET%20time_zone%3D'%2B00:00' to the connection's URL"
                )
            self._session_times[quarter] = wall and wall - timedelta(seconds=1)
        if (start := self._session_times[quarter]) is None:
            raise ValueError("it is outside the range of TIMESTAMP")
        return start + timedelta(microseconds=rest)

    def condition(self, check: Check, column: Column) -> str:
        if column.kind is Kind.JSON and not column.type:
            column = replace(column, kind=Kind.TEXT)  # MariaDB compares its JSON as text.
        sql = super().condition(check, column)
        if column.kind not in TIMES:
            return sql
        zero = f"DAYOFMONTH({column.sql}) = 0"
        return any_of([sql, zero]) if check.op == "empty" else all_of([sql, f"NOT ({zero})"])

    def operand(self, check: Check, column: Column, text: str) -> object:
        number: Any = super().operand(check, column, text)
        if column.type == "year" and 0 < number < 100:
            raise ValueError("write a year with four digits")
        return number

    def value_test(self, check: Check, column: Column, operands: list[object]) -> str:
        sql, op = column.sql, check.op
        if column.kind is Kind.SINGLE:
            sql = f"({sql} + 0e0)"  # Beside a FLOAT(m, d) the value would be rounded to d digits.
        elif column.type in ("year", "bit"):
            sql = f"({sql} + 0)"
        elif op == "in" and column.kind is Kind.INTEGER:
            operands = [number for number in operands if isinstance(number, int)]  # An index would find 0 for 0.3.
        elif op == "in" and column.kind is Kind.DECIMAL:
            return all_of([self.among(sql, operands), self.among(f"({sql} + 0)", operands)])
        return self.compare(sql, op, operands)

    def time_bound(self, column: Column, op: str, moment: Any) -> str:
        if column.kind is not Kind.TIME:
            return super().time_bound(column, op, moment)
        instant = times.micros(moment)
        indexed = ""
        with suppress(OverflowError):  # A day's margin holds in any zone, and lets an index narrow the rows down.
            indexed = super().time_bound(column, op, times.wall(instant + (times.DAY if "<" in op else -times.DAY)))
        return all_of([indexed, f"UNIX_TIMESTAMP({column.sql}) {op} {self.bind(Decimal(instant).scaleb(-6))}"])

    def native_test(self, check: Check, column: Column) -> str:
        sql, op = column.sql, check.op
        if column.type == "set" and op in ("in", "contains"):
            if op == "contains":
                return f"FIND_IN_SET({self.bind(check.read(partial(_label, column), column.holds)[0])}, {sql}) > 0"
            return self._is_among(column, check.read(partial(_set_labels, column), column.holds))
        if op == "contains" or column.type in ("set", "json"):
            raise check.wrong_type(column.holds)
        if column.type == "enum":
            labels = check.read(partial(_label, column), column.holds)
            if op == "in":
                return self._is_among(column, labels)
            if not column.members:
                raise check.wrong_type(column.holds, "the order of its labels is known only for a table's own column")
            # Against text the server compares the labels' spelling; their order is that of ORDER BY.
            bound = column.members.index(labels[0])
            return self._is_among(column, [m for place, m in enumerate(column.members) if ORDERS[op](place, bound)])
        read = self._clock if column.kind is Kind.CLOCK else partial(self._read_by_server, column)
        values = [self.bind(value) for value in check.read(read, column.holds)]
        if column.kind is Kind.CLOCK:
            values = [f"CAST({value} AS TIME(6))" for value in values]
        if op == "in":
            return f"{sql} IN ({', '.join(values)})" if values else NEVER
        return f"{sql} {op} {values[0]}"

    def _is_among(self, column: Column, texts: list[str]) -> str:
        exact = self.among(self.exact(column), [text.encode() for text in texts])
        return all_of([self.indexed(column, texts) if column.type == "enum" else "", exact])

    @staticmethod
    def _clock(text: str) -> str:
        clock = times.parse_clock(text)
        if clock is None or abs(clock) > _MAX_CLOCK:
            raise ValueError("write it as 08:30 or 08:30:15")
        return text

    def _read_by_server(self, column: Column, text: str) -> str:
        """Beside a null of the column's type, text is converted to that type, or to null if it does not fit."""
        value = f"COALESCE(shape.{column.sql}, {self.bind(text)})"
        if (found := self.execute(f"SELECT {value} FROM {self._shapes[column]}").scalar()) is None:
            raise ValueError
        return str(found)

    def exact(self, column: Column) -> str:
        return f"CAST(CONVERT({column.sql} USING utf8mb4) AS BINARY)"

    def exact_operand(self, text: str) -> object:
        return text.encode()

    def indexed(self, column: Column, texts: list[str]) -> str:
        # Comparing with a letter that the column's character set lacks is an error.
        return self.among(column.sql, texts) if all(text.isascii() for text in texts) else ""

    def prepare_update(self, schema: str, name: str, *, rereads: bool) -> bool:
        if rereads:  # By default a second read would show the rows as they were before they were locked.
            self.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
            self.link.rollback()
        # Otherwise a server may cut a value to fit, with only a warning.
        self.execute("SET SESSION sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')")
        found = self.execute(
            "SELECT e.TRANSACTIONS FROM information_schema.TABLES t JOIN information_schema.ENGINES e USING (ENGINE) "
            f"WHERE t.TABLE_SCHEMA = {self.bind(schema) if schema else 'DATABASE()'} "
            f"AND t.TABLE_NAME = {self.bind(name)}"
        )
        return set(found.scalars()) == {"YES"}

    def interrupt(self) -> None:
        with self.link.engine.connect() as other:
            other.exec_driver_sql("KILL QUERY %s", (self.driver.thread_id(),))
