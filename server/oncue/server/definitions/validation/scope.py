"""What every check needs: the names in reach, the author's rights, and a place for problems."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message

from oncue.server.definitions.model import (
    KINDS,
    MIN_LEASE,
    Author,
    Catalog,
    Kind,
    Options,
    Path,
    Reference,
    Stored,
    key_of,
)
from oncue.server.definitions.validation.names import name_fault, quote, suggestion
from oncue.server.names import absolute_name, relative_name
from oncue.server.schedules import ScheduleError, show_span, zone
from oncue.server.times import DAY, SECOND
from oncue.v1 import schedule_pb2, values_pb2

TRUSTED = Author()
SHARED_KINDS = ("task", "calendar")  # what a definition may refer to in another project
MAX_SPAN = 100 * 366 * DAY
MAX_SUGGESTIONS = 50  # limited, because each suggestion scans every name

Finding = tuple[Path, str, bool]  # where, what, and whether it is only a warning


class Scope:
    """Checks one definition after another against a catalog. Paths start inside the definition."""

    def __init__(self, catalog: Catalog, options: Options | None = None) -> None:
        self.catalog = catalog
        self.options = options or Options(now=0)
        self.made_secrets: set[str] = set()
        self._secret_sizes: dict[str, int | None] = {}
        self.doomed: set[Reference] = set()
        self.renamed: dict[Reference, str] = {}  # the new names of those among them that live on
        self.resolved: dict[tuple[Any, ...], Any] = {}  # what several tasks can share
        self._suggestions_left = MAX_SUGGESTIONS
        self._use_lists: dict[tuple[Reference, ...], tuple[Reference, ...]] = {}
        self.enter("default")

    def enter(self, project: str, author: Author | None = None) -> None:
        """Begins a definition. Without an author it was accepted earlier, and rights are not checked again."""
        self.project = project
        self.is_new = author is not None
        self.author = author or TRUSTED
        self.findings: list[Finding] = []
        self.faults = 0
        self.uses: dict[Reference, None] = {}

    @contextmanager
    def trusted(self) -> Iterator[None]:
        """For a shared trigger inside a task: its author and its problems were dealt with where it is defined."""
        outer = self.findings, self.author, self.is_new
        self.findings, self.author, self.is_new = [], TRUSTED, False
        try:
            yield
        finally:
            self.findings, self.author, self.is_new = outer

    def use_list(self) -> tuple[Reference, ...]:
        uses = tuple(self.uses)
        return self._use_lists.setdefault(uses, uses)

    def error(self, path: Path, message: str) -> None:
        self.faults += 1
        self.findings.append((path, message, False))

    def warn(self, path: Path, message: str) -> None:
        self.findings.append((path, message, True))

    def schedule_error(self, path: Path, error: ScheduleError) -> None:
        self.error((*path, error.key) if error.key else path, error.message)

    def pitfalls(self, path: Path, refuse: Callable[[], None]) -> None:
        """What `refuse` raises is an error in a new definition, but only a warning in a stored one, which works on."""
        try:
            refuse()
        except ScheduleError as error:
            (self.error if self.is_new else self.warn)((*path, error.key), error.message)

    def require(self, path: Path, what: str, message: Message, *keys: str) -> None:
        for key in keys:
            if not getattr(message, key).strip():
                self.error(path, f"{what} needs `{key}`")

    def name(self, path: Path, kind: str, name: str) -> None:
        if fault := name_fault(kind, name):
            self.error(path, fault)

    def suggest(self, name: str, known: Iterable[str]) -> str:
        self._suggestions_left -= 1
        return suggestion(name, known) if self._suggestions_left >= 0 else ""

    def key(self, kind: Kind, name: str) -> str:
        """The full name of what this definition refers to. Only a task or a calendar can be another project's."""
        return absolute_name(self.project, name) if kind in SHARED_KINDS else key_of(kind, self.project, name)

    def find(self, path: Path, kind: Kind, name: str) -> Stored | None:
        """Follows a reference, reporting one that leads nowhere or to a project that the author may not see."""
        key = self.key(kind, name)
        self.uses[kind, key] = None
        found = self.catalog.stored[kind].get(key)
        if found and (found.project == self.project or self.author.views(found.project)):
            return found
        if new_name := self.renamed.get((kind, key)):
            self.error(path, f"the {kind} {quote(name)} is renamed to {quote(new_name)}")
        elif (kind, key) in self.doomed:
            self.error(path, f"the {kind} {quote(name)} is not in this file, so pruning would delete it")
        else:
            self.error(path, self._not_found(kind, name))
        return None

    def _not_found(self, kind: Kind, name: str) -> str:
        rows = self.catalog.stored[kind]
        seen = {project for project in self.catalog.projects if project == self.project or self.author.views(project)}
        for project in sorted(seen):
            if key_of(kind, project, name) in rows:
                return f"the {kind} {quote(name)} belongs to the project {quote(project)}, not to this one"
        usable = seen if kind in SHARED_KINDS else {self.project}
        known = (relative_name(self.project, key) for key, row in rows.items() if row.project in usable)
        return f"there is no {'shared trigger' if kind == 'trigger' else kind} {quote(name)}{self.suggest(name, known)}"

    def calendars(self, name: str) -> dict[str, schedule_pb2.Calendar]:
        """The calendar that a schedule names, if it is sound, as the schedule compiler takes it."""
        calendar = self.catalog.calendars.get(self.key("calendar", name))
        return {} if calendar is None else {name: calendar}

    def queue(self, path: Path, name: str) -> None:
        self.uses["queue", name] = None
        queues = self.catalog.queues
        queue = queues.get(name)
        if queue is None and ("queue", name) in self.doomed:
            self.error(path, f"the queue {quote(name)} is not in this file, so pruning would delete it")
        elif queue is None:
            usable = (other.name for other in queues.values() if self.project in (other.project, *other.projects))
            hint = self.suggest(name, usable) or "; define it under `queues`"
            self.error(path, f"there is no queue {quote(name)}{hint}")
        elif not (
            self.project == queue.project
            or self.project in queue.projects
            or (name == "default" and self.author.is_admin)
        ):
            self.error(
                path,
                f"the queue {quote(name)} does not admit the project {quote(self.project)}; "
                "use a queue of your own, or have the project added to that queue's `projects`",
            )

    def text(self, path: Path, text: values_pb2.Text) -> str:
        """Checks the secret that a text names, if any, and returns its name."""
        name = text.secret
        if text.HasField("file") and (path[0] != "env" or not text.file.strip()):
            self.error(path, "{file: PATH} takes a path, and goes only in a task's `env`; elsewhere use {secret: NAME}")
        if text.HasField("secret"):
            self.uses["secret", name] = None
            if fault := name_fault("secret", name):
                self.error(path, fault)
            elif self.is_new and name not in self.made_secrets and self.secret_size(name) is None:
                project = "" if self.project == "default" else f" --project {self.project}"
                self.error(path, f"there is no secret {quote(name)}; set it with `oncue secret set {name}{project}`")
        return name

    def secret_size(self, name: str) -> int | None:
        """None if there is no such secret. Each is decrypted once, however often it is named."""
        if name not in self._secret_sizes:
            value = self.options.secret(self.project, name) if self.options.secret else ""
            self._secret_sizes[name] = None if value is None else len(value.encode())
        return self._secret_sizes[name]

    def zone(self, path: Path, name: str) -> bool:
        try:
            zone(name)
        except ScheduleError as error:
            self.error(path, error.message)
            return False
        return True

    def span(self, path: Path, message: Any, key: str, default: int = 0, *, least: int = 1000) -> int:
        """The microseconds of a duration field."""
        if not message.HasField(key):
            return default
        return self._micros((*path, key), getattr(message, key), least)

    def _micros(self, path: Path, duration: Duration, least: int) -> int:
        micros = duration.seconds * SECOND + duration.nanos // 1000
        if micros < least:
            bound = "more than zero" if least == 1000 else f"at least {show_span(least)}" if least else "zero or more"
            self.error(path, f"`{path[-1]}` must be {bound}")
        elif micros > MAX_SPAN:
            self.error(path, f"`{path[-1]}` is over the limit of 100 years")
        return min(max(micros, least), MAX_SPAN)

    def lease(self, length: values_pb2.LeaseLength) -> int | None:
        if length.HasField("duration"):
            return self._micros(("lease",), length.duration, MIN_LEASE)
        return 0 if length.forever else None

    def choice(self, path: Path, message: Any, key: str) -> None:
        """Refuses a number that its enum does not have, which only a caller of the API can send."""
        value = getattr(message, key)
        if value and value not in message.DESCRIPTOR.fields_by_name[key].enum_type.values_by_number:
            self.error((*path, key), f"{value} is not one of the choices for `{key}`")

    def no_nul(self, path: Path, value: Any) -> None:
        """Neither a process nor PostgreSQL can take a NUL in text."""
        if isinstance(value, str):
            if "\0" in value:
                self.error(path, "text cannot hold a NUL character")
        elif isinstance(value, Message):
            for field, inner in value.ListFields():
                key = field.json_name if field.name in ("conditions", "equals", "one_of") else field.name
                self.no_nul(path if key in ("items", "line", "text") else (*path, key), inner)
        elif hasattr(value, "items"):
            for key, inner in value.items():
                self.no_nul(path, key)
                self.no_nul((*path, key), inner)
        elif not isinstance(value, int):
            for place, inner in enumerate(value):
                self.no_nul((*path, place), inner)


def users_of(catalog: Catalog, kind: str, name: str, project: str) -> Iterator[Stored]:
    """The definitions of a project that refer to something."""
    reference = (kind, name)
    for user_kind in KINDS:
        for row in catalog.stored[user_kind].values():
            if reference in row.uses and row.project == project:
                yield row
