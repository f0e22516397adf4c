"""PostgreSQL.

Numbers, text, times and bytes are read here. Every other type is left to the server: a value is cast to the column's
type and compared with that type's own operator.
"""

import re
from collections.abc import Callable
from datetime import date, datetime, tzinfo
from functools import partial
from typing import Any

from sqlalchemy.exc import DBAPIError, OperationalError

from oncue.agent.connections.sql import describe
from oncue.agent.datasets import json_values
from oncue.agent.datasets.columns import TIMES, Column, Kind
from oncue.agent.datasets.databases.base import NEVER
from oncue.agent.datasets.databases.typed import TypedDatabase
from oncue.agent.datasets.filters import Check
from oncue.agent.datasets.rows import Converter

_KINDS = {
    **dict.fromkeys(("smallint", "integer", "bigint"), Kind.INTEGER),
    **dict.fromkeys(("text", "character varying", "bpchar", "name"), Kind.TEXT),
    **dict.fromkeys(("json", "jsonb"), Kind.JSON),
    "numeric": Kind.DECIMAL,
    "real": Kind.SINGLE,
    "double precision": Kind.FLOAT,
    "boolean": Kind.BOOLEAN,
    "bytea": Kind.BYTES,
    "date": Kind.DATE,
    "timestamp without time zone": Kind.WALL_TIME,
    "timestamp with time zone": Kind.TIME,
}
_FRACTIONS = (Kind.DECIMAL, Kind.SINGLE, Kind.FLOAT)
# With a modifier of -1 a type's name has no length, so a cast to it cuts nothing off.
_TYPES = """
    SELECT t.oid::bigint, format_type(t.oid, -1), e.oid IS NOT NULL, format_type(COALESCE(e.oid, r.rngsubtype), -1)
    FROM pg_type t LEFT JOIN pg_type e ON e.typarray = t.oid LEFT JOIN pg_range r ON r.rngtypid = t.oid
    WHERE t.oid::bigint = ANY(%s)
"""
_NOT_FINITE = re.compile(r"nan|[+-]?inf(inity)?", re.IGNORECASE)
# The times that Python's own cannot hold.
_FAR_TIME = re.compile(r"-?infinity|\d{5,7}-\d\d-\d\d.*|\d{4}-\d\d-\d\d.* BC", re.IGNORECASE)
# Types whose text, and words whose meaning, the server would read in the session's zone.
_ZONED_TYPE = re.compile(r"with time zone|^tstz")
_RELATIVE_WORD = re.compile(r"\b(now|today|tomorrow|yesterday)\b", re.IGNORECASE)


def _read_time(parse: Callable[[str], object], text: str) -> object:
    return text if _FAR_TIME.fullmatch(text) else parse(text)


def _array_elements(value: object, *, of_json: bool) -> object:
    """As the driver takes an array of any type: nested lists of text."""
    if isinstance(value, list):
        return [_array_elements(element, of_json=of_json) for element in value]
    if isinstance(value, dict) and not of_json:
        raise ValueError
    return value if value is None or isinstance(value, str) else json_values.encode(value)


class Postgres(TypedDatabase):
    lock = " FOR NO KEY UPDATE"  # Others may still insert rows that refer to these.

    def columns(self, source: str, select: str) -> list[Column]:
        self.execute("SET LOCAL extra_float_digits = 3")  # Below 1, the server rounds the floats that it sends.
        codes = {name: code for name, code, *_ in self.description(source)}
        types = {code: rest for code, *rest in self.link.exec_driver_sql(_TYPES, (list(codes.values()),))}
        return [self._column(name, *types[code]) for name, code in codes.items()]

    def _column(self, name: str, type_name: str, is_array: bool, element: str | None) -> Column:
        kind = Kind.ARRAY if is_array else _KINDS.get(type_name, Kind.OTHER)
        return Column(name, kind, self.quote(name), "char" if type_name == "bpchar" else type_name, element or "")

    def selected(self, column: Column) -> str:
        sql = column.sql
        if column.kind in TIMES:
            return f"to_json({sql}) #>> '{{}}'"  # ISO 8601, whatever the session's DateStyle.
        if column.kind is Kind.ARRAY:
            plain = _KINDS.get(column.element, Kind.OTHER) not in (Kind.OTHER, Kind.JSON)
            elements = sql if plain else f"{sql}::text[]"
            return f"CASE WHEN {sql} IS NOT NULL THEN ARRAY[{sql}::text, to_json({elements})::text] END"
        return f"{sql}::text" if column.kind in (Kind.TEXT, Kind.JSON, Kind.OTHER) else sql

    def converter(self, column: Column) -> Converter | None:
        if column.kind in TIMES:
            return partial(_read_time, (date if column.kind is Kind.DATE else datetime).fromisoformat)
        if column.kind is Kind.ARRAY:
            return lambda literal_and_json: json_values.Json(literal_and_json[1])
        return super().converter(column)

    def original(self, column: Column, raw: Any) -> object:
        if column.kind is Kind.SINGLE:
            return repr(raw)  # As text it is read as a real, so a key equals itself.
        return raw[0] if column.kind is Kind.ARRAY else raw

    def cell(self, column: Column, value: object, zone: tzinfo) -> object:
        if self._is_special(column, str(value)):
            return str(value)
        if column.kind is Kind.ARRAY and isinstance(value, list):
            cell = _array_elements(value, of_json=column.element in ("json", "jsonb"))
        else:
            cell = super().cell(column, value, zone)
        by_server = column.kind in (Kind.OTHER, Kind.ARRAY) and cell is not None
        if by_server and (_ZONED_TYPE.search(column.type) or _RELATIVE_WORD.search(str(cell))):
            return self._read_by_server(cell, column.type, zone)
        return cell

    @staticmethod
    def _is_special(column: Column, text: str) -> bool:
        """Whether it is a number or a time that only the server can read."""
        pattern = _NOT_FINITE if column.kind in _FRACTIONS else _FAR_TIME if column.kind in TIMES else None
        return bool(pattern and pattern.fullmatch(text))

    def _read_by_server(self, value: object, type_name: str, zone: tzinfo, also: str = "NULL") -> str:
        """The server's own text for a value, read in the dataset's zone. Raises ValueError if it or `also` fails."""
        savepoint = self.link.begin_nested()
        try:
            self.link.exec_driver_sql("SELECT set_config('TimeZone', %s, true)", (str(zone),))
            cast = f"CAST(%s AS {self.verbatim(type_name)})::text"
            text: str = self.link.exec_driver_sql(f"SELECT {cast}, {also}", (value,)).scalar_one()
        except OperationalError:
            raise
        except DBAPIError as error:
            savepoint.rollback()
            raise ValueError(describe(error)) from None
        savepoint.rollback()  # Queries, triggers and defaults must see the session's own zone.
        return text

    def blank_test(self, column: Column) -> str:
        if column.kind is Kind.ARRAY:
            return f"cardinality({column.sql}) = 0"
        return f"isempty({column.sql})" if column.element else super().blank_test(column)

    def operand(self, check: Check, column: Column, text: str) -> object:
        return text if self._is_special(column, text) else super().operand(check, column, text)

    def value_test(self, check: Check, column: Column, operands: list[object]) -> str:
        # In a list, a whole number beside a float or a special word could change the type that all are compared as.
        plain = column.kind in (Kind.DECIMAL, Kind.FLOAT)
        if column.kind is Kind.SINGLE:
            operands = [float(str(operand)) for operand in operands]
        return super().value_test(check, column, [str(operand) for operand in operands] if plain else operands)

    def time_test(self, check: Check, column: Column, text: str) -> str:
        if self._is_special(column, text):
            return self.compare(column.sql, check.op, [self._read_by_server(text, column.type, check.zone)])
        return super().time_test(check, column, text)

    def native_test(self, check: Check, column: Column) -> str:
        column_type = "jsonb" if column.kind is Kind.JSON else column.type  # json itself has no operators.
        value_type, template = column_type, "{0} IN ({1})" if check.op == "in" else f"{{0}} {check.op} {{1}}"
        if check.op == "contains":
            value_type = column.element or column_type
            by_type = {"inet": "{0} >>= {1}", "cidr": "{0} >>= {1}", "citext": "strpos({0}, {1}) > 0"}
            template = "{1} = ANY({0})" if column.kind is Kind.ARRAY else by_type.get(column_type, "{0} @> {1}")

        def test(cell: str, values: list[str]) -> str:
            cast = ", ".join(f"CAST({value} AS {self.verbatim(value_type)})" for value in values)
            return template.format(f"CAST({cell} AS {self.verbatim(column_type)})", cast)

        has_operator = test("NULL", ["NULL"])
        values = check.read(lambda text: self._read_by_server(text, value_type, check.zone, has_operator), column.holds)
        return test(column.sql, [self.bind(value) for value in values]) if values else NEVER

    def exact(self, column: Column) -> str:
        return f'({column.sql}::text COLLATE "C")'

    def indexed(self, column: Column, texts: list[str]) -> str:
        return self.among(column.sql, texts)

    def prepare_update(self, schema: str, name: str, *, rereads: bool) -> bool:
        table = self.bind(self.quote_table(schema, name).replace("%%", "%"))
        return bool(self.execute(f"SELECT relkind <> 'f' FROM pg_class WHERE oid = to_regclass({table})").scalar())

    def settle(self) -> None:
        self.execute("SET CONSTRAINTS ALL IMMEDIATE")

    def interrupt(self) -> None:
        self.driver.cancel_safe(timeout=5)
