"""Filters for databases in which each column has one type."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

from oncue.agent.datasets import times
from oncue.agent.datasets.columns import NUMBERS, TIMES, Column, Kind, read_number, to_single
from oncue.agent.datasets.databases.base import Database, all_of, any_of
from oncue.agent.datasets.filters import Check


class TypedDatabase(Database):
    typed = True

    def condition(self, check: Check, column: Column) -> str:
        kind = column.kind
        if check.op == "empty":
            return any_of([f"{column.sql} IS NULL", self.blank_test(column)])
        if kind in TIMES and check.op != "contains":
            return any_of(check.read(partial(self.time_test, check, column), column.holds))
        if check.needs_times:
            raise check.wrong_type(column.holds)
        if kind is Kind.TEXT:
            return self.text_test(check, column)
        if kind in (*NUMBERS, *TIMES, Kind.BOOLEAN, Kind.BYTES):
            if check.op == "contains":
                raise check.wrong_type(column.holds)
            return self.value_test(check, column, check.read(partial(self.operand, check, column), column.holds))
        return self.native_test(check, column)

    def blank_test(self, column: Column) -> str:
        """The SQL for a value that is not null and yet holds nothing, or "" if its type has none."""
        if column.kind is Kind.BYTES:
            return f"octet_length({column.sql}) = 0"
        return f"{self.exact(column)} = ''" if column.kind in (Kind.TEXT, Kind.OTHER) else ""

    def compare(self, sql: str, op: str, operands: Sequence[object]) -> str:
        return self.among(sql, operands) if op == "in" else f"{sql} {op} {self.bind(operands[0])}"

    def operand(self, check: Check, column: Column, text: str) -> object:
        """For a column of numbers, truth values or bytes. Raises ValueError."""
        if column.kind is Kind.BYTES:
            return bytes.fromhex(text)
        number = read_number(text, truths=check.op == "in" or column.kind is Kind.BOOLEAN)
        if number is None or (column.kind is Kind.BOOLEAN and number not in (0, 1)):
            raise ValueError
        match column.kind:
            case Kind.BOOLEAN:
                return bool(number)
            case Kind.FLOAT:
                return float(number)
            case Kind.SINGLE:
                return to_single(float(number))  # Otherwise the column's 0.1 would be above 0.1.
        return number

    def value_test(self, check: Check, column: Column, operands: list[object]) -> str:
        return self.compare(column.sql, check.op, operands)

    def text_test(self, check: Check, column: Column) -> str:
        if check.orders_by_value:
            raise check.wrong_type(column.holds)
        if check.op == "contains":
            return f"POSITION({self.bind(self.exact_operand(check.texts[0]))} IN {self.exact(column)}) > 0"
        # The padding of CHAR(n) is no part of its value.
        texts = [text.rstrip(" ") for text in check.texts] if column.type == "char" else check.texts
        exact = self.compare(self.exact(column), check.op, [self.exact_operand(text) for text in texts])
        return all_of([self.indexed(column, texts) if check.op == "in" else "", exact])

    def time_test(self, check: Check, column: Column, text: str) -> str:
        """Raises ValueError. An instant may stand for several times without a zone, or for none."""
        if (moment := times.parse(text)) is None:
            raise ValueError
        if column.kind is Kind.TIME:
            first = last = times.place(moment, check.zone)
        else:
            first, last = times.walls(check.for_date(moment) if column.kind is Kind.DATE else moment, check.zone)
        if check.op == "in":
            return all_of([self.time_bound(column, ">=", first), self.time_bound(column, "<=", last)])
        return self.time_bound(column, check.op, first if check.op in (">=", "<") else last)

    def time_bound(self, column: Column, op: str, moment: Any) -> str:
        return f"{column.sql} {op} {self.bind(moment)}"

    def exact_operand(self, text: str) -> object:
        return text

    @abstractmethod
    def exact(self, column: Column) -> str:
        """The SQL for its text, compared by code point whatever its collation."""

    @abstractmethod
    def indexed(self, column: Column, texts: list[str]) -> str:
        """SQL that can use an index, and is true at least where the column is exactly one of the texts; or ""."""

    @abstractmethod
    def native_test(self, check: Check, column: Column) -> str:
        """For the types whose values the database reads and compares itself, such as enums, intervals and UUIDs."""
