"""JSON in which numbers keep every digit."""

import json
from decimal import Decimal
from typing import Any

_NOT_FINITE = {"nan": '"NaN"', "inf": "1e999", "-inf": "-1e999", "infinity": "1e999", "-infinity": "-1e999"}
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda word: None if word == "NaN" else Decimal(word))
_STRICT_DECODER = json.JSONDecoder(parse_constant=int)  # Raises ValueError for NaN and Infinity, which JSON lacks.


class Json(str):
    """Text that is JSON already, and goes into a row as it is."""


def decode(text: str) -> Any:
    return _DECODER.decode(text)


def is_valid(text: str) -> bool:
    try:
        _STRICT_DECODER.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def embed(stored: object) -> object:
    """A JSON column's value for a row.

    A string or JSON's null stays JSON text. Otherwise null could not be told from SQL's NULL, nor a string that a
    script gives back from the text of a document.
    """
    if not isinstance(stored, str) or stored.lstrip().startswith(('"', "null")) or not is_valid(stored):
        return stored
    return Json(stored.replace("\n", " ").replace("\r", " "))


def encode_number(value: float | Decimal) -> str:
    text = str(value)
    return _NOT_FINITE.get(text.lower(), text)


def encode(value: object) -> str:
    """The inverse of `decode`."""
    match value:
        case dict():
            return "{" + ", ".join(f"{encode(name)}: {encode(member)}" for name, member in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(encode, value)) + "]"
        case Decimal():
            return encode_number(value)
    return json.dumps(value, ensure_ascii=False)


def is_copy(given: object, original: object) -> bool:
    """Whether a script gave a decoded value back, allowing for a JSON library that reads decimals as floats."""
    if isinstance(original, dict):
        return (
            isinstance(given, dict)
            and given.keys() == original.keys()
            and all(is_copy(given[name], member) for name, member in original.items())
        )
    if isinstance(original, list):
        return isinstance(given, list) and len(given) == len(original) and all(map(is_copy, given, original))
    if isinstance(original, Decimal) and isinstance(given, Decimal):
        return given in (original, Decimal(repr(float(original))))
    return given == original and (type(given) is type(original) or (type(given), type(original)) == (int, Decimal))
