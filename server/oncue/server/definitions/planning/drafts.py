"""Brings a file's definitions into the form in which they are stored."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

from oncue.server.definitions.model import KINDS, MESSAGES, Kind, Path
from oncue.server.definitions.planning.credentials import extract_credentials
from oncue.server.definitions.planning.references import ForeignNames
from oncue.server.definitions.validation.names import name_fault
from oncue.taskfile.repository.folding import fold_defaults, fold_zone
from oncue.v1 import definitions_pb2

MAX_DEFINITION_BYTES = 1024 * 1024


class TooLarge(Exception):
    """Ends a plan at once. Its arguments are a path and a message."""


@dataclass(slots=True)
class Draft:
    """A definition of the file, folded and without its credentials."""

    kind: Kind
    name: str
    body: bytes
    inherited: Container[Any] = ()  # what it took from `defaults`
    origin: Path = ()  # for a connection made from a source's URL: where that stands
    secrets: dict[str, str] | None = None
    errors: list[tuple[Path, str]] | None = None
    edited: bool = False  # it differs from what is stored

    def locate(self, path: Path) -> Path:
        """Where in the file a part of it was written."""
        if self.origin:
            return self.origin
        if path and (path[0] in self.inherited or path[:2] in self.inherited):
            return ("defaults", *path)
        return (f"{self.kind}s", self.name, *path)


def drafts(definitions: definitions_pb2.Definitions, timezone: str, foreign: ForeignNames) -> Iterator[Draft]:
    defaults = definitions.defaults if definitions.defaults.ListFields() else None
    key_sets: dict[Container[Any], Container[Any]] = {}
    for kind in KINDS:
        for given in getattr(definitions, f"{kind}s"):
            message = MESSAGES[kind]()
            message.CopyFrom(given)
            inherited = fold_defaults(message, defaults) if defaults and kind == "task" else ()
            fold_zone(kind, message, timezone)
            draft = Draft(kind, message.name, b"", key_sets.setdefault(inherited, inherited))
            draft.errors = foreign.qualify(kind, message)
            yield from _draft(draft, message)


def _draft(draft: Draft, message: Any) -> Iterator[Draft]:
    if message.ByteSize() > MAX_DEFINITION_BYTES:
        raise TooLarge(draft.locate(()), f"the {draft.kind} is over the limit of 1 MiB")
    found = extract_credentials(draft.kind, message)
    message.DiscardUnknownFields()
    draft.body = message.SerializeToString(deterministic=True)
    if fault := name_fault(draft.kind, draft.name):
        found.errors.append(((), fault))
    draft.secrets, draft.errors = found.secrets or None, [*(draft.errors or ()), *found.errors] or None
    yield draft
    for path, connection in found.connections:
        yield from _draft(Draft("connection", connection.name, b"", origin=draft.locate(path)), connection)
