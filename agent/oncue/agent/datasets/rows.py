"""Rows as JSON Lines."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, tzinfo
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any

from oncue.agent.datasets import times
from oncue.agent.datasets.json_values import Json, decode, encode_number
from oncue.agent.errors import JobError

Converter = Callable[[Any], object]

_MAX_SHOWN = 200


class Encoder:
    """Writes what a database gives. A time without a zone gets the offset of `zone`."""

    def __init__(self, columns: Mapping[str, Converter | None], zone: tzinfo) -> None:
        """`columns` has, by name, what first turns each column's raw values into Python's usual types."""
        self._template = "{" + ", ".join(encode_basestring(name).replace("%", "%%") + ": %s" for name in columns) + "}"
        self._converters = list(columns.values())
        self._by_type: dict[type, Callable[[Any], str]] = {
            type(None): lambda _: "null",
            bool: lambda value: "true" if value else "false",
            int: str,
            float: encode_number,
            Decimal: encode_number,
            str: encode_basestring,
            Json: str,
            bytes: lambda value: f'"{value.hex()}"',
            date: lambda value: f'"{value}"',
            datetime: lambda value: f'"{times.spell(value, zone)}"',
        }

    def cell(self, row: Sequence[object], index: int) -> str:
        value = row[index]
        if (convert := self._converters[index]) and value is not None:
            value = convert(value)
        return self._by_type[type(value)](value)

    def row(self, row: Sequence[object]) -> str:
        """Values beyond the named columns are left out."""
        return self._template % tuple([self.cell(row, index) for index in range(len(self._converters))])


def read_objects(lines: Iterable[bytes], source: str) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """Yields the number, the text and the object of each line that is not blank."""
    for number, line in enumerate(lines, 1):
        if not (line := line.strip()):
            continue
        try:
            text = line.decode()
            value = decode(text)
        except (ValueError, ArithmeticError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise JobError(f"line {number} of {source} is not a JSON object")
        yield number, text, value


def show(value: object) -> str:
    """A value for a message. A long one is left out whole, since a secret that was cut could not be masked."""
    if isinstance(value, dict | list):
        return "a list or an object"
    text = f'"{value}"' if isinstance(value, str) else str(value).lower() if value is not None else "null"
    return text if len(text) <= _MAX_SHOWN else f"a value of {len(str(value))} characters"
