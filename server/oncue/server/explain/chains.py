"""Where a chain stands, and why each follower that has not started has not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from oncue.server import views
from oncue.server.engine.chains import followers, matching
from oncue.server.engine.changes import RunRow
from oncue.server.engine.details import from_json
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import State, Trigger
from oncue.server.engine.statuses import COMPLETED, HELD, how_it_ended
from oncue.server.names import bare_name, project_of
from oncue.server.store.chains import Note, StoredChain
from oncue.server.times import stamp
from oncue.v1.chain_service_pb2 import Chain, NotStarted

MAX_RUNS_SHOWN = 2000
MAX_NAMED = 3


@dataclass(frozen=True, slots=True)
class VisibleChain:
    """A chain as one caller may know it. Runs of other projects do not even count towards its status."""

    state: State
    id: int
    rows: list[RunRow]
    current: list[RunRow]  # those that no later run has taken the place of
    notes: list[Note]  # those that still hold
    awaiting: dict[Trigger, str]  # each `all` that holds an outcome of it and waits for more, with what it lacks
    may_see: Callable[[str], bool]

    @classmethod
    def of(cls, state: State, stored: StoredChain, may_see: Callable[[str], bool]) -> "VisibleChain":
        rows = [row for row in stored.runs if may_see(row.project)]
        newest = {row.task: row.id for row in rows}
        retried = {row.id for row in stored.runs if row.retried_by}
        notes = [
            note
            for note in stored.notes
            if may_see(project_of(note.task)) and newest.get(note.task, 0) <= note.run_id and note.run_id not in retried
        ]
        awaiting = {join: lacks for join, lacks in _awaiting(state, stored.id) if may_see(join.task.definition.project)}
        return cls(state, stored.id, rows, _current(rows, newest), notes, awaiting, may_see)

    @property
    def unmended(self) -> list[RunRow]:
        return [row for row in self.current if row.finished_at and row.status != COMPLETED]

    @property
    def refusals(self) -> list[Note]:
        return [note for note in self.notes if note.refused]

    def standing(self) -> tuple[Chain.Status.ValueType, str]:
        unfinished = [row for row in self.rows if not row.finished_at]
        stalled = {run.id for run in lineage.stalled(self.state, self.id)}
        if any(row.status != HELD and row.id not in stalled for row in unfinished):
            return Chain.STATUS_RUNNING, ""
        troubles = [f"run {row.id} of {_name(row)} {how_it_ended(row.status)}" for row in self.unmended]
        troubles += [f"{bare_name(note.task)} was not started: {note.reason}" for note in self.refusals]
        troubles += [f"run {row.id} of {_name(row)} lacks what it needs" for row in unfinished if row.id in stalled]
        if troubles:
            return Chain.STATUS_FAILED, _first_few(troubles)
        waits = [f"run {row.id} of {_name(row)} {self._hold(row)}" for row in unfinished]
        waits += [f"{bare_name(join.task.definition.name)} waits for {lacks}" for join, lacks in self.awaiting.items()]
        return (Chain.STATUS_WAITING, _first_few(waits)) if waits else (Chain.STATUS_COMPLETED, "")

    def message(self, *, with_runs: bool) -> Chain:
        first, (status, reason) = self.rows[0], self.standing()
        counted = [row for row in self.rows if not row.retried_by]
        ends = [row.finished_at for row in self.rows]
        chain = Chain(
            id=self.id,
            status=status,
            reason=reason,
            task=bare_name(first.task),
            project=first.project,
            title=views.stored_run(first).title,
            trigger=first.trigger,
            due_at=stamp(first.due_at),
            created_at=stamp(first.created_at),
            finished_at=stamp(max(ends)) if all(ends) and status != Chain.STATUS_WAITING else None,
            run_count=len(counted),
            completed_count=sum(row.status == COMPLETED for row in counted),
        )
        if with_runs:
            chain.runs.extend(views.current_run(self.state, row) for row in self.rows[:MAX_RUNS_SHOWN])
            chain.not_started.extend(self._not_started(self.current[:MAX_RUNS_SHOWN]))
        return chain

    def _hold(self, row: RunRow) -> str:
        run = self.state.runs.get(row.id)
        return "awaits approval" if run and run.awaits_approval else "is held"

    def _not_started(self, current: list[RunRow]) -> Iterator[NotStarted]:
        notes, started = {note.task: note for note in self.notes}, {row.task for row in self.rows}
        following: dict[str, list[tuple[Trigger, RunRow]]] = {}
        for row in current:
            for trigger in self.state.followers.get(row.task, ()):
                definition = trigger.task.definition
                if self.may_see(definition.project) and (definition.name not in started or definition.name in notes):
                    following.setdefault(definition.name, []).append((trigger, row))
        for name in list(dict.fromkeys([*following, *notes]))[:MAX_RUNS_SHOWN]:
            links, note = following.get(name, []), notes.get(name)
            ids = sorted({row.id for _, row in links}) or [notes[name].run_id]
            kind, reason = self._cause(links, note)
            yield NotStarted(task=bare_name(name), project=project_of(name), upstream_ids=ids, reason=reason, kind=kind)

    def _cause(self, links: list[tuple[Trigger, RunRow]], note: Note | None) -> tuple[NotStarted.Kind.ValueType, str]:
        if note and note.refused:
            return NotStarted.KIND_REFUSED, note.reason
        ended_otherwise = [
            (trigger, row)
            for trigger, row in links
            if row.finished_at and trigger.definition.kind != followers.FIRES.get(row.status)
        ]
        denied = {trigger.parent or trigger for trigger, _ in ended_otherwise}
        for trigger, row in links:
            if (trigger.parent or trigger) in denied:
                continue
            if not row.finished_at:
                only_if = ", and only if that fails" if trigger.definition.kind == "after_failure" else ""
                return NotStarted.KIND_PENDING, f"it follows run {row.id} of {_name(row)}{only_if}"
            if trigger.parent in self.awaiting:
                return NotStarted.KIND_PENDING, f"its `all` waits for {self.awaiting[trigger.parent]}"
            if trigger.parent and not note and self.id in self.state.chains:
                return NotStarted.KIND_PENDING, "its `all` waits for the rest of this chain"
        for _, row in ended_otherwise:
            return NotStarted.KIND_SKIPPED, f"run {row.id} of {_name(row)} {how_it_ended(row.status)}"
        if note:
            return NotStarted.KIND_SKIPPED, note.reason
        joins = any(trigger.parent for trigger, _ in links)
        return (
            NotStarted.KIND_SKIPPED,
            "its `all` did not get every member" if joins else "it did not follow that run then",
        )


def _current(rows: list[RunRow], newest: dict[str, int]) -> list[RunRow]:
    """Leaves out retried runs, and those whose task has run again because a completed run before them was repeated."""
    repeats = {row.id: row.retried_by for row in rows if row.retried_by and row.status == COMPLETED}
    current = []
    for row in rows:
        details = from_json(row.details) if repeats else {}
        # The parent of a retry is the run that it repeats, which may have been repeated once more since.
        before = (repeats.get(each, 0) for each in (details.get("parent", 0), *details.get("upstream", ())))
        if repeat := max((each for each in before if each != row.id), default=0):
            repeats.setdefault(row.id, repeat)
        if not (row.retried_by or (row.finished_at and repeat and newest[row.task] > max(repeat, row.id))):
            current.append(row)
    return current


def _awaiting(state: State, chain: int) -> Iterator[tuple[Trigger, str]]:
    """A chain does not wait for what only a failure could bring, nor for a task that leads to itself."""
    for arrival, join in state.kept.get(chain, {}).items():
        outcome, within = arrival.outcome, join.trigger.definition.within
        apart = outcome.place == "apart"
        since = outcome.made_at if apart else outcome.at
        if not outcome.happened or since < state.now - within or outcome.member in matching.loops(state, join):
            continue
        found = join.rounds.get(arrival.row, {}) if apart else join.held.get(outcome.value, {})
        at = 0 if apart else state.now
        if any(member.definition.kind != "after_failure" for member in matching.missing(join, found, at)):
            yield join.trigger, matching.lacks(join, found, at)


def _name(row: RunRow) -> str:
    return bare_name(row.task) or "a one-off command"


def _first_few(clauses: list[str]) -> str:
    more = f"; and {len(clauses) - MAX_NAMED:,} more" if len(clauses) > MAX_NAMED else ""
    return "; ".join(clauses[:MAX_NAMED]) + more
