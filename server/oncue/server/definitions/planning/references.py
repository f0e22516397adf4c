"""Writes the project into each bare name that leads to another project's task or calendar.

A file may say `after: payroll` if its own project has no such task and its author sees exactly one. That is stored as
`hr/payroll`, so that no task that is added later can take the reference over.
"""

from collections.abc import Iterator
from typing import Any

from oncue.server.definitions.model import Catalog, Kind, Options, Path, Stored, key_of
from oncue.server.definitions.validation.names import quote
from oncue.server.names import absolute_name, full_name, relative_name
from oncue.v1 import definitions_pb2, trigger_pb2

# Where a name stands: its path in the definition, the kind that it names, and the message or list with its key.
Slot = tuple[Path, Kind, Any, str | int]


class ForeignNames:
    def __init__(self, catalog: Catalog, definitions: definitions_pb2.Definitions, options: Options) -> None:
        self._catalog = catalog
        self._project = definitions.project or "default"
        self._others = sorted(filter(options.author.views, catalog.projects - {self._project}))
        self._alone = catalog.projects <= {self._project}
        self._in_file: dict[Kind, set[str]] = {
            "task": set() if self._alone else {task.name for task in definitions.tasks},
            "calendar": {calendar.name for calendar in definitions.calendars},
        }

    def qualify(self, kind: Kind, message: Any) -> list[tuple[Path, str]]:
        """Changes the message in place, and returns an error for each name that several projects have."""
        errors = []
        stored = self._catalog.stored[kind].get(key_of(kind, self._project, message.name))
        for path, named_kind, holder, key in _slots(kind, message):
            name = holder[key] if isinstance(key, int) else getattr(holder, key)
            matches = self._matches(named_kind, name, stored)
            if len(matches) > 1:
                errors.append((path, f"several projects have a {named_kind} {quote(name)}: {', '.join(matches)}"))
            if matches and isinstance(key, int):
                holder[key] = matches[0]
            elif matches:
                setattr(holder, str(key), matches[0])
        return errors

    def _matches(self, kind: Kind, name: str, stored: Stored | None) -> list[str]:
        rows = self._catalog.stored[kind]
        if "/" in name:
            return [relative_name(self._project, absolute_name(self._project, name))]
        if self._alone or not name or name in self._in_file[kind] or full_name(self._project, name) in rows:
            return []
        # Applying the same file again keeps what the name meant the first time.
        used = [rows[key] for each, key in (stored.uses if stored else ()) if each == kind and key in rows]
        keys = [row.name for row in used if row.name == full_name(row.project, name)]
        keys = keys or [key for project in self._others if (key := full_name(project, name)) in rows]
        return [relative_name(self._project, key) for key in keys]


def _slots(kind: Kind, message: Any) -> Iterator[Slot]:
    if kind == "trigger":
        yield from _trigger_slots((), message)
    elif kind == "task":
        for index in range(len(message.needs)):
            yield ("needs", index), "task", message.needs, index
        for index, trigger in enumerate(message.triggers):
            yield from _trigger_slots(("triggers", index), trigger)


def _trigger_slots(path: Path, trigger: trigger_pb2.Trigger) -> Iterator[Slot]:
    kind = trigger.WhichOneof("kind")
    if kind == "after" or kind == "after_failure":
        yield (*path, kind), "task", trigger, kind
    elif kind == "schedule":
        yield (*path, "schedule", "calendar"), "calendar", trigger.schedule, "calendar"
    elif kind == "all":
        for index, member in enumerate(trigger.all.items):
            yield from _trigger_slots((*path, "all", index), member)
    if trigger.HasField("only"):
        yield (*path, "only", "calendar"), "calendar", trigger.only, "calendar"
