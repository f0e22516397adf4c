"""Shows the old and new values of a definition's keys."""

import difflib
from collections.abc import Iterable, Iterator

from oncue.client.results import Difference


def difference_lines(differences: Iterable[Difference]) -> Iterator[str]:
    for each in differences:
        if each.old is None and each.new is None:
            yield each.key
        elif "\n" in f"{each.old}{each.new}":
            yield f"{each.key}:"
            lines = difflib.unified_diff((each.old or "").splitlines(), (each.new or "").splitlines(), lineterm="", n=1)
            yield from (f"  {line[0]} {line[1:]}" for line in list(lines)[3:] if not line.startswith("@@"))
        else:
            yield f"{each.key}: {_value(each.old)} -> {_value(each.new)}"


def _value(text: str | None) -> str:
    return "(not set)" if text is None else text or "(empty)"
