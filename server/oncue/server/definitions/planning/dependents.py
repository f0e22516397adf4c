"""Resolves again the unchanged definitions that refer to something that has changed or gone."""

from dataclasses import replace

from oncue.server.definitions.model import KINDS, Path, Reference, Stored
from oncue.server.definitions.planning.drafts import Draft
from oncue.server.definitions.planning.proposal import Proposal
from oncue.server.definitions.validation.names import quote
from oncue.server.definitions.validation.resolving import resolve
from oncue.server.names import bare_name

# A change of one of these can change which rows a task reads or writes.
SELECTS_ROWS = ("connection", "dataset", "trigger")


def resolve_dependent(proposal: Proposal, row: Stored, draft: Draft | None = None) -> bool:
    """Says whether it is reported as changed. `draft` is given if it stands in the file."""
    scope, kind, name = proposal.scope, row.kind, row.name
    causes = [reference for reference in row.uses if reference in proposal.moved]
    visible = proposal.author.views(row.project)
    who = f"the {kind} {quote(proposal.shown(row))}" if visible else f"a {kind} of another project"
    if gone := [cause for cause in causes if cause in scope.doomed]:
        for gone_kind, gone_name in gone:
            fate = "renamed" if (gone_kind, gone_name) in scope.renamed else "deleted"
            proposal.report((), f"the {gone_kind} {quote(bare_name(gone_name))} cannot be {fate}: {who} refers to it")
        return False

    row = proposal.new.stored[kind][name] = replace(row)
    scope.enter(row.project)
    resolve(scope, row)
    if draft:
        proposal.report_findings(draft)
    elif not row.suspended:  # a suspended task does not run, so it may be broken
        for _, message, warning in scope.findings:
            if not warning:
                said = f"this would break {who}: {message}" if visible else f"this would break {who}"
                proposal.report(_place(proposal, causes), said)
    if kind == "trigger" and name not in proposal.old.triggers:
        proposal.moved.add((kind, name))  # it was loaded with a fault, and may be sound now
    if kind != "task":
        return False

    proposal.touched[name] = None
    if row.suspended or not visible or all(cause_kind in ("queue", "task") for cause_kind, _ in causes):
        return False
    if any(cause_kind in SELECTS_ROWS for cause_kind, _ in causes) and any(used == "dataset" for used, _ in row.uses):
        _take_ownership(proposal, row, causes)
    proposal.note(
        row, "changed", [f"uses the {cause_kind} {bare_name(cause_name)}" for cause_kind, cause_name in causes]
    )
    return True


def _take_ownership(proposal: Proposal, row: Stored, causes: list[Reference]) -> None:
    """The author becomes the task's user. Otherwise they could reach rows with another user's grants."""
    author, task = proposal.author, proposal.new.tasks[row.name]
    if task.run_as == author.user or author.administers(row.project):
        return
    if task.message().run_as:
        who = f"the task {quote(proposal.shown(row))}"
        said = f"only an admin may change this, because {who} uses it as {quote(task.run_as)}"
        proposal.report(_place(proposal, causes), said)
    else:
        task.run_as = row.applied_by = author.user
        task.revision = row.version = row.version + 1
        proposal.write(row)


def _place(proposal: Proposal, causes: list[Reference]) -> Path:
    """Where the file defines one of the causes."""
    drafts = (proposal.drafts[kind].get(name) for kind in KINDS for cause_kind, name in causes if cause_kind == kind)
    return next((draft.locate(()) for draft in drafts if draft), ())
