"""Plain words and numbers, and what the other parsers share."""

import re
from collections.abc import Iterable

from oncue.v1.queue_pb2 import Concurrency

_MAX_LENGTH = 1000
_TRUTHS = dict.fromkeys(("true", "yes", "on", "y", "1"), True) | dict.fromkeys(("false", "no", "off", "n", "0"), False)
# Word processors turn a hyphen into an en dash, em dash or minus sign.
_DASHES = str.maketrans("\u2013\u2014\u2212", "---")
_INTEGER = re.compile(r"([-+]?[0-9]{1,30})(?:\.0{1,2})?")


def tidy(text: str) -> str:
    """Lower case, with single spaces and plain hyphens. Every parser starts here."""
    if len(text) > _MAX_LENGTH:
        raise ValueError(f"{quote(text)} is longer than the limit of {_MAX_LENGTH} characters")
    return " ".join(text.lower().translate(_DASHES).split())


def quote(text: str) -> str:
    """A user's text for a message: short, on one line, with unseen characters spelled out."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def either(choices: Iterable[str]) -> str:
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last


def split_list(text: str) -> list[str]:
    """The members of a list that is written as one text, such as "mon, wed and fri"."""
    return [part.strip() for part in re.split(r"[,;](?: and )?| and ", tidy(text))]


def parse_bool(text: str) -> bool:
    truth = _TRUTHS.get(tidy(text))
    if truth is None:
        raise ValueError(f"{quote(text)} is neither true nor false")
    return truth


def parse_int(text: str, lowest: int = -(2**31), highest: int = 2**31 - 1) -> int:
    """Reads a whole number, always in decimal."""
    match = _INTEGER.fullmatch(tidy(text))
    if not match:
        raise ValueError(f"{quote(text)} is not a whole number; write digits only")
    number = int(match[1])
    if number < lowest:
        raise ValueError(f"{number} is too small; the least is {lowest}")
    if number > highest:
        raise ValueError(f"{number} is too large; the most is {highest}")
    return number


def parse_concurrency(text: str) -> Concurrency:
    words = tidy(text)
    if words == "unlimited":
        return Concurrency(unlimited=True)
    if not _INTEGER.fullmatch(words):
        raise ValueError(f"{quote(text)} is neither a whole number nor 'unlimited'")
    return Concurrency(limit=parse_int(text, 0))


def format_concurrency(concurrency: Concurrency) -> str:
    return "unlimited" if concurrency.unlimited else str(concurrency.limit)
