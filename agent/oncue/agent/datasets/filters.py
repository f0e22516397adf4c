"""Filters as a tree of checks, and what they mean for values that have no column type: those of JSON and SQLite."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, time, tzinfo
from decimal import Decimal
from typing import Any, TypeVar

from oncue.agent.datasets import times
from oncue.agent.datasets.columns import Kind, read_number
from oncue.agent.errors import JobError
from oncue.v1.dataset_pb2 import Filter

T = TypeVar("T")

ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    ">": operator.gt,
    "<": operator.lt,
    ">=": operator.ge,
    "<=": operator.le,
}
_OPERATORS = {
    "equals": "in",
    "is_not": "in",
    "above": ">",
    "below": "<",
    "at_least": ">=",
    "at_most": "<=",
    "contains": "contains",
    "newer_than": ">",
    "older_than": "<",
}
_INFINITE_TIMES = {"infinity": math.inf, "-infinity": -math.inf}


class Check:
    """One test on one column. `op` is "in", "contains", "empty" or one of ORDERS."""

    def __init__(
        self,
        column: str,
        op: str,
        texts: Iterable[str],
        zone: tzinfo,
        *,
        title: str,
        negated: bool = False,
        lenient: bool = False,
        needs_times: bool = False,
        whole_day: bool = False,
    ) -> None:
        """`title` names it in messages. With `lenient`, a value of the wrong type matches nothing, and is no error.

        `needs_times` refuses a column that holds no times. With `whole_day`, a date is compared with the value's date.
        """
        self.column, self.op, self.zone = column, op, zone
        self.title, self.negated, self.lenient = title, negated, lenient
        self.needs_times, self.whole_day = needs_times, whole_day
        self.texts = list(texts)
        typed = [] if op == "contains" else self.texts
        self.numbers = [number for text in typed if (number := read_number(text, truths=op == "in")) is not None]
        self.moments = [moment for text in typed if (moment := times.parse(text))]
        self.clocks = [clock for text in typed if (clock := times.parse_clock(text)) is not None]
        # As text 100 is below 90, so such an order is never applied to text.
        self.orders_by_value = op in ORDERS and bool(self.numbers or self.moments)

    def read(self, reader: Callable[[str], T], holds: str) -> list[T]:
        """Its values, as a column's type. `reader` raises ValueError for one that does not fit."""
        values = []
        for text in self.texts:
            try:
                values.append(reader(text))
            except (ValueError, OverflowError) as error:
                if not self.lenient:
                    raise self.wrong_type(holds, str(error)) from None
        return values

    def wrong_type(self, holds: str, detail: str = "") -> JobError:
        # The cell is not shown: it may be in a row that the user may not see.
        words = f'`{self.title}` does not fit the column "{self.column}", which holds {holds}'
        return JobError(f"{words}: {detail}" if detail else words)

    def for_date(self, moment: datetime) -> datetime:
        """What a date is compared with, in place of one of `moments`."""
        return datetime.combine(times.local(moment, self.zone), time()) if self.whole_day else moment

    def leaves(self) -> Iterator["Check"]:
        yield self

    def matches(self, row: Mapping[str, object]) -> bool:
        return self.holds_by_value(row.get(self.column)) != self.negated

    def holds_by_value(self, cell: object) -> bool:
        """Like `holds`, and it also knows lists, times of day, and how rows spell what JSON lacks."""
        if isinstance(cell, list) and self.op == "contains":
            number = read_number(self.texts[0], truths=True)
            return self.texts[0] in cell or (number is not None and number in cell)
        if isinstance(cell, str):
            if times.ZERO_DATE.fullmatch(cell):
                return self.holds(None)
            if self.clocks and (clock := times.parse_clock(cell)) is not None:
                return self._compare(clock, self.clocks)
            if self.moments and cell in _INFINITE_TIMES and self.op in ORDERS:
                return self._compare(_INFINITE_TIMES[cell], [0])
            if self.numbers and cell == "NaN" and self.op in ORDERS:
                return self.op in (">", ">=")  # PostgreSQL sorts it above every number.
        return self.holds(cell)

    def holds(self, cell: object) -> bool:
        """Before negation, for a value that has a type of its own. Times are text."""
        if self.op == "empty":
            return cell is None or cell == ""
        match cell:
            case None:
                return False
            case str():
                return self._holds_for_text(cell)
            case bool():
                return self._compare(cell, self._whole([n for n in self.numbers if n in (0, 1)], Kind.BOOLEAN))
            case int() | Decimal():
                return self._compare(cell, self._whole(self.numbers, Kind.FLOAT))
            case float():
                return self._compare(Decimal(repr(cell)), self._whole(self.numbers, Kind.FLOAT))
        raise self.wrong_type("bytes" if isinstance(cell, bytes) else "lists or objects")

    def _whole(self, operands: list[T], kind: Kind) -> list[T]:
        if len(operands) < len(self.texts) and not self.lenient:
            raise self.wrong_type(kind.value)
        return operands

    def _holds_for_text(self, cell: str) -> bool:
        if self.op == "contains":
            return self.texts[0] in cell
        if self.moments and (moment := times.parse(cell)):
            operands = map(self.for_date, self.moments) if len(cell) == len("2027-01-04") else self.moments
            return any(self._compare(times.compare(moment, operand, self.zone), [0]) for operand in operands)
        if not self.orders_by_value:
            return self._compare(cell, self.texts)
        if not cell:
            return False  # How a CSV import leaves a missing number or time.
        raise self.wrong_type("text that is not a time such as 2027-01-04 08:00:00" if self.moments else "text")

    def _compare(self, cell: object, operands: list[Any]) -> bool:
        return cell in operands if self.op == "in" else ORDERS[self.op](cell, operands[0])


@dataclass(frozen=True)
class Group:
    members: list["Check | Group"]
    needs_all: bool = True

    def leaves(self) -> Iterator[Check]:
        for member in self.members:
            yield from member.leaves()

    def matches(self, row: Mapping[str, object]) -> bool:
        # Every member is tried, so that a wrong type is an error whatever their order.
        outcomes = [member.matches(row) for member in self.members]
        return all(outcomes) if self.needs_all else any(outcomes)


def read_filters(filters: Iterable[Filter], zone: tzinfo, now: int, column: str = "") -> Group:
    """`now` is the instant from which ages count, and `column` is for the filters that name none."""
    return Group([test for entry in filters for test in _tests(entry, zone, now, entry.column or column)])


def _tests(entry: Filter, zone: tzinfo, now: int, column: str) -> Iterator[Check | Group]:
    def from_now(op: str, micros: int, title: str, *, whole_day: bool = False) -> Check:
        text = times.at(now + micros).isoformat()
        return Check(column, op, [text], zone, title=title, needs_times=True, whole_day=whole_day)

    for field, value in entry.ListFields():
        match name := field.name:
            case "column":
                pass
            case "any":
                yield Group([read_filters([member], zone, now, column) for member in value], needs_all=False)
            case "all":
                yield from read_filters(value, zone, now, column).members
            case "empty":
                yield Check(column, "empty", [], zone, title=name, negated=not value)
            case "newer_than" | "older_than":
                yield from_now(_OPERATORS[name], -value.ToMicroseconds(), name)
            case "due_within":
                yield from_now(">=", 0, name, whole_day=True)
                yield from_now("<=", value.ToMicroseconds(), name)
            case "one_of":
                yield Check(column, "in", value.items, zone, title=f"in: [{', '.join(value.items)}]")
            case _:
                title = f"{'is' if name == 'equals' else name}: {value}"
                yield Check(column, _OPERATORS[name], [value], zone, title=title, negated=name == "is_not")
