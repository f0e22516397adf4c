"""Works out what applying or deleting definitions comes to, without changing anything.

A plan is a generator that yields every few milliseconds, so that a server can go on firing meanwhile.
"""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace

from oncue.server.definitions.model import KINDS, Catalog, Options, Plan, Revision, Stored
from oncue.server.definitions.planning.apps import with_missing_queues
from oncue.server.definitions.planning.changes import differing_keys, warn_of_new_triggers
from oncue.server.definitions.planning.cycles import refuse_loops
from oncue.server.definitions.planning.dependents import resolve_dependent
from oncue.server.definitions.planning.drafts import Draft, TooLarge
from oncue.server.definitions.planning.missing import delete, handle_missing
from oncue.server.definitions.planning.orphans import delete_orphans
from oncue.server.definitions.planning.proposal import Proposal
from oncue.server.definitions.planning.renames import rename_tasks
from oncue.server.definitions.planning.staging import stage
from oncue.server.definitions.planning.trigger_counts import triggers_of_each_task
from oncue.server.definitions.planning.upstream import refuse_unreachable_results
from oncue.server.definitions.validation.names import name_fault, quote
from oncue.server.definitions.validation.resolving import put_task, resolve
from oncue.server.errors import Stale
from oncue.server.names import full_name
from oncue.v1.definitions_pb2 import Definitions

MAX_TRIGGERS = 1_000_000
SLICE = 5000

Planning = Generator[None, None, Plan]


def plan(catalog: Catalog, definitions: Definitions, options: Options) -> Planning:
    """Raises Stale if a task's version is not the one expected."""
    project = definitions.project or "default"
    for name, version in options.task_versions.items():
        row = catalog.stored["task"].get(full_name(project, name))
        if (row.version if row else 0) != version:
            what = "already exists" if not version else "was changed meanwhile" if row else "was deleted meanwhile"
            raise Stale(f"the task {quote(name)} {what}")
    proposal = Proposal(catalog, project, options)
    return (yield from _in_slices(proposal, _apply(proposal, definitions)))


def plan_deletion(catalog: Catalog, rows: Iterable[Stored], options: Options) -> Planning:
    proposal = Proposal(catalog, "default", options)
    return (yield from _in_slices(proposal, _delete(proposal, rows)))


def check(definitions: Definitions, *, timezone: str, now: int) -> Plan:
    """Plans for an empty server on which every secret and user exists.

    With no other project to tell it from, the file's stands in as the default one, so that all names stay bare.
    """
    proposal = Proposal(Catalog(timezone), "default", Options(now))
    return finish(_in_slices(proposal, _apply(proposal, definitions)))


def finish(planning: Planning) -> Plan:
    while True:
        try:
            next(planning)
        except StopIteration as stop:
            result: Plan = stop.value
            return result


def _in_slices(proposal: Proposal, steps: Iterator[None]) -> Planning:
    for _ in steps:
        if proposal.effort >= SLICE:
            proposal.effort = 0
            yield
    if proposal.plan.failed:
        return Plan(proposal.project, Revision(proposal.stored_now), proposal.plan.problems)
    proposal.plan.revision.tasks = [proposal.new.tasks[name] for name in proposal.touched]
    return proposal.plan


def _apply(proposal: Proposal, definitions: Definitions) -> Iterator[None]:
    if fault := name_fault("project", definitions.project or "default"):
        proposal.report(("project",), fault)
    if "\0" in proposal.options.owner:
        proposal.report((), "the owner cannot hold a NUL character")
    definitions = with_missing_queues(proposal.old, definitions)
    try:
        yield from _count_triggers(proposal, definitions)
        yield from rename_tasks(proposal, definitions)
        yield from stage(proposal, definitions)
        if not proposal.options.partial:
            yield from handle_missing(proposal)
        for _ in _resolve_all(proposal):
            # Fails early. Later tasks may still drop triggers, but at most as many as the server has now.
            _check_triggers(proposal.new.trigger_count - proposal.old.trigger_count)
            yield
        yield from refuse_loops(proposal)
        yield from refuse_unreachable_results(proposal)
        yield from delete_orphans(proposal)
        _check_triggers(proposal.new.trigger_count)
    except TooLarge as error:
        proposal.report(*error.args)


def _count_triggers(proposal: Proposal, definitions: Definitions) -> Iterator[None]:
    total = 0
    for count in triggers_of_each_task(proposal.old, proposal.project, definitions):
        total += count
        _check_triggers(total)
        proposal.effort += 2 + count
        yield


def _check_triggers(count: int) -> None:
    if count > MAX_TRIGGERS:
        raise TooLarge(("tasks",), f"the server would be over its limit of {MAX_TRIGGERS:,} triggers")


def _delete(proposal: Proposal, rows: Iterable[Stored]) -> Iterator[None]:
    for row in rows:
        delete(proposal, row)
        yield
    yield from _resolve_all(proposal)
    yield from delete_orphans(proposal)


def _resolve_all(proposal: Proposal) -> Iterator[None]:
    """Resolves the file's definitions, and whatever else refers to something that has changed."""
    moved = proposal.moved
    for kind in KINDS:
        rows, drafts = proposal.new.stored[kind], proposal.drafts[kind]
        for name, draft in drafts.items():
            if draft.edited:
                _resolve_edited(proposal, rows[name], draft)
            else:
                _resolve_unchanged(proposal, rows[name], draft)
            proposal.effort += 30 + len(draft.body) // 2
            yield
        for batch in proposal.batches(list(rows.values()) if moved else ()):
            yield
            for row in batch:
                if not moved.isdisjoint(row.uses) and row.name not in drafts:
                    resolve_dependent(proposal, row)
                    proposal.effort += 40 + len(row.body) // 2
                    yield


def _resolve_edited(proposal: Proposal, row: Stored, draft: Draft) -> None:
    scope, name, old = proposal.scope, row.name, proposal.old.stored[row.kind].get(row.name)
    scope.enter(proposal.project, proposal.author)
    resolve(scope, row)
    if row.kind == "task":
        proposal.touched[name] = None
        warn_of_new_triggers(scope, proposal.old.tasks.get(name), proposal.new.tasks[name])
        if draft.name.isdecimal():
            scope.warn((), "commands that take a task or a run will read this name as a run's id")
    elif row.kind == "queue":
        queue, before = proposal.new.queues[name], proposal.old.queues.get(name)
        proposal.plan.revision.queues.append(queue)
        if before and not before.projects <= queue.projects:
            proposal.moved.add(("queue", name))
    proposal.report_findings(draft)
    if old is None:
        proposal.note(row, "added")
        return
    notes = differing_keys(old, row.body)
    notes += (f"the secret {secret}" for secret in draft.secrets or () if secret in proposal.plan.secrets)
    if old.project != row.project:
        notes.append(f"moved from the project {old.project}")
    if old.edited and not row.edited:
        notes.append(f"overwrites the edit that {old.applied_by} made in the console")
    if name not in proposal.stored_now.stored[row.kind]:
        proposal.note(
            row, "renamed", [f"was {old.message().name}", *(n for n in notes if n not in ("name", "renamed_from"))]
        )
    else:
        proposal.note(row, "resumed" if old.suspended else "changed", notes)


def _resolve_unchanged(proposal: Proposal, row: Stored, draft: Draft) -> None:
    scope = proposal.scope
    if not proposal.moved.isdisjoint(row.uses) and scope.doomed.isdisjoint(row.uses):
        proposal.plan.unchanged += not resolve_dependent(proposal, row, draft)
        return
    # Only to report faults: those that pruning would cause, and those with which it was loaded.
    scope.enter(proposal.project)
    resolve(scope, replace(row))
    proposal.report_findings(draft)
    proposal.plan.unchanged += 1
    # The engine is not sent unchanged definitions, so the catalog must keep the objects that it holds.
    if row.kind == "task":
        put_task(proposal.new, proposal.old.tasks[row.name])
    elif row.kind == "queue":
        proposal.new.queues[row.name] = proposal.old.queues[row.name]
