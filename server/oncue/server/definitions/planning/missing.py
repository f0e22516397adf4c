"""Deletes, suspends or lists what is stored and not in the file."""

from collections.abc import Iterator
from dataclasses import replace

from oncue.server.definitions.model import KINDS, Stored
from oncue.server.definitions.planning import apps
from oncue.server.definitions.planning.proposal import Proposal
from oncue.server.definitions.validation.resolving import put_task, remove

MAX_MISSING_LISTED = 1000


def handle_missing(proposal: Proposal) -> Iterator[None]:
    project, owner, prune = proposal.project, proposal.options.owner, proposal.options.prune
    missing, used_by_apps = 0, (yield from apps.used_by_apps(proposal))
    for kind in KINDS:
        present = proposal.drafts[kind]
        for batch in proposal.batches(proposal.old.stored[kind].values()):
            yield
            for row in batch:
                if row.name in present:
                    continue
                lacking = row.project == project and apps.is_covered(proposal, row)
                if (kind, row.name) in used_by_apps:
                    continue
                if prune and lacking:
                    delete(proposal, row)
                    yield
                elif row.suspended:
                    continue
                elif owner and row.owner == owner and kind == "task" and proposal.author.edits(row.project):
                    _suspend(proposal, row)
                    yield
                elif lacking:
                    missing += 1
                    if missing <= MAX_MISSING_LISTED:
                        proposal.note(row, "missing")
    proposal.plan.unlisted = max(0, missing - MAX_MISSING_LISTED)


def _suspend(proposal: Proposal, row: Stored) -> None:
    proposal.write(replace(row, suspended=True, version=row.version + 1))
    put_task(proposal.new, replace(proposal.old.tasks[row.name], suspended=True, revision=row.version + 1))
    proposal.touched[row.name] = None
    proposal.effort += 20
    proposal.note(row, "suspended")


def delete(proposal: Proposal, row: Stored) -> None:
    reference, revision = (row.kind, row.name), proposal.plan.revision
    remove(proposal.new, row)
    proposal.plan.deletes.append(row)
    proposal.note(row, "deleted")
    if reference == ("queue", "default"):
        # The default queue always exists, so deleting it only resets its settings.
        revision.queues.append(proposal.new.queues["default"])
        return
    proposal.moved.add(reference)
    proposal.scope.doomed.add(reference)
    if row.kind == "task":
        revision.deleted_tasks.append(row.name)
    elif row.kind == "queue":
        revision.deleted_queues.append(row.name)
