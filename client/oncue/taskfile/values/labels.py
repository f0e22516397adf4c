"""Agents' labels, as an agent declares them and as a task or a command chooses by them."""

import re
from collections.abc import Iterable

from oncue.taskfile.values.words import quote

MAX_LABELS = 64
MAX_VALUE_LENGTH = 200
BUILT_IN = ("name", "os")
_NAME = re.compile(r"\w[\w./-]{0,62}")


def label_fault(name: str, value: str) -> str:
    if not _NAME.fullmatch(name):
        return f"{quote(name)} is not a label's name, which has up to 63 letters, digits and _ . / -"
    if not value.strip():
        return f"the label {quote(name)} has no value"
    if len(value) > MAX_VALUE_LENGTH or not value.isprintable() or value != value.strip():
        return f"the label {quote(name)} needs a value of up to {MAX_VALUE_LENGTH} characters with no space round it"
    if "," in value and name != "name":
        return f"the label {quote(name)} has a comma in its value; an agent has one value, and a task may list several"
    return ""


def parse_selector(texts: Iterable[str]) -> dict[str, list[str]]:
    """Reads role=web, dc=fra,ams or role=web,dc=fra. A label that is named twice takes either value."""
    found: dict[str, list[str]] = {}
    for text in texts:
        if "=" not in text.partition(",")[0]:
            raise ValueError(f"{quote(text)} is not NAME=VALUE, such as role=web")
        for part in text.split(","):
            if "=" in part:
                name, _, part = part.partition("=")
            if fault := label_fault(name.strip(), part.strip()):
                raise ValueError(fault)
            found.setdefault(name.strip(), []).append(part.strip())
    if len(found) > MAX_LABELS:
        raise ValueError(f"there are over {MAX_LABELS} labels")
    return found


def parse_labels(texts: Iterable[str]) -> dict[str, str]:
    """Reads an agent's own labels, which have one value each."""
    found = parse_selector(texts)
    for name, values in found.items():
        if name in BUILT_IN:
            raise ValueError(f"every agent has the label {quote(name)} already" + "; use --name" * (name == "name"))
        if len(set(values)) > 1:
            raise ValueError(
                f"the label {quote(name)} has several values; use a label for each, such as {values[0]}=yes"
            )
    return {name: values[0] for name, values in found.items()}
