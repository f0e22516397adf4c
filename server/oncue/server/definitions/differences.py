"""The old and new values of the keys in which two stored definitions differ. These hold no credential."""

import json
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from google.protobuf.message import Message

from oncue import taskfile
from oncue.v1.definition_service_pb2 import Difference

MAX_DIFFERENCES = 100
MAX_VALUE = 1000
_ABSENT = object()


def differences(old: Message, new: Message) -> list[Difference]:
    # `to_data` is looked up only now, because it brings YAML with it.
    return limited(_compare("", taskfile.to_data(old), taskfile.to_data(new)))


def limited(found: Iterator[Difference]) -> list[Difference]:
    shown, rest = list(islice(found, MAX_DIFFERENCES)), sum(1 for _ in found)
    return [*shown, Difference(key=f"and {rest:,} more")] if rest else shown


def _compare(key: str, old: Any, new: Any) -> Iterator[Difference]:
    if old == new:
        return
    if _has_keys(old) and _has_keys(new):
        before: dict[str, Any] = {} if old is _ABSENT else old
        after: dict[str, Any] = {} if new is _ABSENT else new
        if before or after:
            for name in before | after:
                inner = f"{key}.{name}" if key else name
                yield from _compare(inner, before.get(name, _ABSENT), after.get(name, _ABSENT))
            return
    if isinstance(old, list) and isinstance(new, list) and any(isinstance(item, dict) for item in old + new):
        for position, pair in enumerate(zip_longest(old, new, fillvalue=_ABSENT)):
            yield from _compare(f"{key}.{position}", *pair)
        return
    if isinstance(old, str) and isinstance(new, str):
        old, new = _differing_part(old, new)
    yield Difference(key=key[:MAX_VALUE], old=_text(old), new=_text(new))


def _has_keys(value: Any) -> bool:
    """A reference such as {secret: NAME} is one value."""
    return value is _ABSENT or (isinstance(value, dict) and list(value) not in (["secret"], ["file"]))


def _differing_part(old: str, new: str) -> tuple[str, str]:
    """Drops the start that two long texts share, so that the change is not cut off."""
    if max(len(old), len(new)) <= MAX_VALUE:
        return old, new
    same = next((place for place, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    start = max(old.rfind("\n", 0, same) + 1, same - 100)
    return (f"...{old[start:]}", f"...{new[start:]}") if start else (old, new)


def _text(value: Any) -> str | None:
    if value is _ABSENT:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= MAX_VALUE else f"{text[:MAX_VALUE]}..."
