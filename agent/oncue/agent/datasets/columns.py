"""What a column holds, and how a value for it is read."""

import math
import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time, tzinfo
from decimal import Decimal
from difflib import get_close_matches
from enum import Enum

from oncue.agent.datasets import json_values, times
from oncue.agent.errors import JobError

_NUMBER = re.compile(r"[+-]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][+-]?\d{1,3})?", re.ASCII)
_TRUTHS = {"true": 1, "yes": 1, "false": 0, "no": 0}
_MAX_NUMBER = Decimal("1.7976931348623158e308")


class Kind(Enum):
    """Each value completes the sentence "the column holds ..."."""

    INTEGER = "integers"
    DECIMAL = "decimal numbers"
    FLOAT = "numbers"
    SINGLE = "single-precision numbers"
    BOOLEAN = "true or false"
    TEXT = "text"
    TIME = "times"
    WALL_TIME = "times without a zone"
    DATE = "dates"
    CLOCK = "times of day"
    BYTES = "bytes"
    JSON = "JSON"
    ARRAY = "arrays"
    OTHER = "values that the database reads from text"
    ANY = "values of any type"


NUMBERS = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.SINGLE)
TIMES = (Kind.TIME, Kind.WALL_TIME, Kind.DATE)


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    sql: str
    """Its quoted name."""
    type: str = ""
    """The database's name for its type, where the kind does not say enough."""
    element: str = ""
    """The type of an array's elements or of a range's bounds."""
    members: tuple[str, ...] = ()
    """The labels of a MariaDB ENUM or SET, in order."""

    @property
    def holds(self) -> str:
        return f"values of type {self.type}" if self.kind in (Kind.OTHER, Kind.ARRAY) else self.kind.value


def unknown_column(name: str, known: Iterable[str], holder: str) -> JobError:
    by_lower = {other.lower(): other for other in known}
    nearest = "".join(f'; did you mean "{by_lower[near]}"?' for near in get_close_matches(name.lower(), by_lower, 1))
    return JobError(f'there is no column "{name}" in {holder}{nearest}')


def read_number(text: str, *, truths: bool) -> int | Decimal | None:
    """With `truths`, true and false are 1 and 0, as they are to SQLite and MariaDB."""
    if not _NUMBER.fullmatch(text):
        return _TRUTHS.get(text.lower()) if truths else None
    number = Decimal(text)
    if number.copy_abs() > _MAX_NUMBER:
        return None
    return int(number) if number == number.to_integral_value() else number


def to_single(number: float) -> float:
    """The nearest value that a 32-bit float holds. One beyond its range stays as it is."""
    try:
        rounded: float = struct.unpack("<f", struct.pack("<f", number))[0]
    except OverflowError:
        return number
    return rounded


def shortest_single(number: float) -> float:
    """0.1 for the 0.10000000149011612 that a 32-bit float holds in its place."""
    if not math.isfinite(number):
        return number
    return next(short for digits in range(1, 18) if to_single(short := float(f"{number:.{digits}g}")) == number)


def read_cell(value: object, kind: Kind, zone: tzinfo) -> object:
    """Reads text from `set`, or a script's JSON value, as a column's type. Raises ValueError if it is not of it."""
    if value is None:
        return None
    if kind is Kind.JSON:
        if isinstance(value, str) and not json_values.is_valid(value):
            raise ValueError("text for a JSON column must be JSON, with its own quotes if it is a string")
        return value if isinstance(value, str) else json_values.encode(value)
    if not isinstance(value, str | int | Decimal):
        raise ValueError
    if kind is Kind.ANY:
        return value
    if kind in NUMBERS or kind is Kind.BOOLEAN:
        return _number_cell(value, kind)
    if kind in (Kind.TEXT, Kind.OTHER, Kind.ARRAY) and not isinstance(value, bool):
        return str(value)
    if not isinstance(value, str):
        raise ValueError
    if kind is Kind.BYTES:
        return bytes.fromhex(value)
    return _clock_cell(value, zone) if kind is Kind.CLOCK else _time_cell(value, kind, zone)


def _number_cell(value: str | int | Decimal, kind: Kind) -> object:
    number = value if type(value) is int and abs(value) < 2**63 else read_number(str(value), truths=True)
    if number is None or (kind is Kind.INTEGER and not isinstance(number, int)):
        raise ValueError
    if kind is Kind.BOOLEAN:
        if number not in (0, 1):
            raise ValueError
        return bool(number)
    if kind is Kind.SINGLE:
        return to_single(float(number))
    return float(number) if kind is Kind.FLOAT else number


def _clock_cell(text: str, zone: tzinfo) -> str:
    if text.lower() == "now":
        return f"{datetime.now(zone):%H:%M:%S}"
    if times.parse_clock(text) is None:
        raise ValueError
    return text


def _time_cell(text: str, kind: Kind, zone: tzinfo) -> object:
    now = text.lower() == "now"
    moment = datetime.now(zone).replace(microsecond=0) if now else times.parse(text)
    if moment is None:
        raise ValueError
    if kind is Kind.TIME:
        return times.place(moment, zone)
    local = times.local(moment, zone)
    if kind is Kind.WALL_TIME:
        return local
    if local.time() != time() and not now:
        raise ValueError
    return local.date()
