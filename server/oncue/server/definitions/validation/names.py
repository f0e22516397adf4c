"""What may be a name, and the nearest one to a mistyped name."""

import difflib
import re
from collections.abc import Iterable
from itertools import islice

MAX_LENGTH = 128
PLAIN = re.compile(r"\w[\w.-]*")
# Secrets and connections that an apply makes are named after their place, such as task/extract/event.
PLACED = re.compile(r"\w[\w./-]*")
MAX_PLACED_LENGTH = 512
MAX_COMPARED = 200


def quote(text: str) -> str:
    """A user's text, fit for a one-line message."""
    return repr(text if len(text) <= MAX_LENGTH else text[:MAX_LENGTH] + "...")


def name_fault(kind: str, name: str) -> str:
    """Says why this cannot be the name of a thing of that kind, or "" if it can."""
    pattern, limit = (PLACED, MAX_PLACED_LENGTH) if kind in ("secret", "connection") else (PLAIN, MAX_LENGTH)
    if not name:
        return f"the {kind} has no name"
    if len(name) > limit:
        return f"the {kind} name {quote(name)} is over the limit of {limit} characters"
    if not pattern.fullmatch(name):
        return f"{quote(name)} is not a valid {kind} name: use letters, digits and _, then also - and ."
    return ""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message that offers the nearest known name, or "" if none is near."""
    near = nearest(name, known)
    return f"; did you mean {quote(near)}?" if near else ""


def nearest(name: str, known: Iterable[str]) -> str:
    names = list(known)
    if len(names) > MAX_COMPARED:
        # One typo leaves half of a name intact, which is far cheaper to test than similarity.
        head, tail = name[: len(name) // 2], name[len(name) // 2 :]
        names = list(islice((other for other in names if other.startswith(head) or other.endswith(tail)), MAX_COMPARED))
    by_lower_case = {other.lower(): other for other in names}
    near = difflib.get_close_matches(name[:MAX_LENGTH].lower(), by_lower_case, n=1)
    return by_lower_case[near[0]] if near else ""


class Numbering:
    """Gives out the first of base, base-2, base-3... that is free."""

    def __init__(self, taken: set[str]) -> None:
        self._taken = taken
        self._counts: dict[str, int] = {}

    def take(self, base: str) -> str:
        name = base
        while name in self._taken:
            self._counts[base] = self._counts.get(base, 1) + 1
            name = f"{base}-{self._counts[base]}"
        self._taken.add(name)
        return name
