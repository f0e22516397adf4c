"""A plan in the making: the next catalog, and what has been found on the way to it."""

from collections.abc import Iterable, Iterator
from itertools import islice

from oncue.server.definitions.differences import differences
from oncue.server.definitions.model import KINDS, Catalog, Kind, Options, Path, Plan, Reference, Revision, Stored
from oncue.server.definitions.planning.changes import add_firings, consequences
from oncue.server.definitions.planning.drafts import Draft
from oncue.server.definitions.switches import as_switched
from oncue.server.definitions.validation.scope import Scope
from oncue.server.names import relative_name
from oncue.v1.definition_service_pb2 import ApplyResponse
from oncue.v1.values_pb2 import Problem

MAX_PROBLEMS = 1000
MAX_FORECASTS = 200
MAX_COMPARED = 1000
BATCH = 1000


class Proposal:
    def __init__(self, catalog: Catalog, project: str, options: Options) -> None:
        self.old, self.new = catalog, catalog.copy()
        self.stored_now = catalog  # the same as `old`, except that there renamed tasks already have their new names
        self.project, self.options, self.author = project, options, options.author
        self.plan = Plan(project, Revision(self.new))
        self.scope = Scope(self.new, options)
        self.drafts: dict[Kind, dict[str, Draft]] = {kind: {} for kind in KINDS}  # by full name
        self.moved: set[Reference] = set()  # changed or deleted definitions, whose users must be resolved again
        self.touched: dict[str, None] = {}  # the tasks that the engine must install again
        # With no clock to read, work is counted in rough microseconds.
        self.effort = 0
        self._reported: set[tuple[Path, str]] = set()
        self._counts = {False: 0, True: 0}  # of errors and of warnings
        self._forecasts = self._compared = 0
        # Messages that belong to one parent share its memory; each on its own would take over a kilobyte.
        self._changes = ApplyResponse().changes

    def report(self, path: Path, message: str, warning: bool = False) -> None:
        # A fault in `defaults` shows in every task.
        if self._counts[warning] > MAX_PROBLEMS or (path, message) in self._reported:
            return
        self._reported.add((path, message))
        self._counts[warning] += 1
        if self._counts[warning] > MAX_PROBLEMS:
            path, message = (), f"there are more {'warnings' if warning else 'errors'} than these {MAX_PROBLEMS:,}"
        # It may quote a key of the user's, and must stay one line.
        message = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in message)
        self.plan.problems.append(Problem(path=map(str, path), message=message, warning=warning))

    def report_findings(self, draft: Draft) -> None:
        for path, message, warning in self.scope.findings:
            self.report(draft.locate(path), message, warning)

    def write(self, row: Stored) -> None:
        self.new.stored[row.kind][row.name] = row
        self.new.projects.add(row.project)
        self.plan.writes.append(row)

    def shown(self, row: Stored) -> str:
        """A definition's name as this file would write it."""
        return row.name if row.kind == "queue" else relative_name(self.project, row.name)

    def note(self, row: Stored, action: str, notes: Iterable[str] = ()) -> None:
        change = self._changes.add(kind=row.kind, name=self.shown(row), action=action, notes=notes)
        self.plan.changes.append(change)
        self.effort += 5
        before = self.old.stored[row.kind].get(row.name)
        if self.options.differences and before and before.body != row.body and self._compared < MAX_COMPARED:
            self._compared += 1
            self.effort += 200 + len(row.body)
            change.differences.extend(differences(before.message(), row.message()))
        if row.kind != "task" or action == "missing":
            return
        old, new = self.old.tasks.get(row.name), self.new.tasks.get(row.name)
        if old and new:
            switches = self.options.switches(row.name)
            change.notes.extend(consequences(old, new, switches))
            old, new = as_switched(old, old, switches), as_switched(old, new, switches)
        elif old:
            old = as_switched(old, old, self.options.switches(row.name))
        if self._forecasts < MAX_FORECASTS and any(task and task.triggers for task in (old, new)):
            self._forecasts += 1
            self.effort += 200
            add_firings(change, old, new, self.options)

    def batches(self, rows: Iterable[Stored]) -> Iterator[list[Stored]]:
        """For a scan that does nothing with most rows."""
        rest = iter(rows)
        while batch := list(islice(rest, BATCH)):
            self.effort += len(batch) // 4
            yield batch
