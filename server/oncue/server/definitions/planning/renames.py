"""`renamed_from`: moves a stored task to its new name first, so that the rest of the plan sees an ordinary change."""

from collections.abc import Iterator
from dataclasses import replace

from oncue.server.definitions.identities import after_renames
from oncue.server.definitions.model import Rename
from oncue.server.definitions.planning.proposal import Proposal
from oncue.server.definitions.validation.names import name_fault, quote, suggestion
from oncue.server.names import bare_name, full_name
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.task_pb2 import Task

MAX_SUGGESTIONS = 20


def rename_tasks(proposal: Proposal, definitions: Definitions) -> Iterator[None]:
    if definitions.defaults.renamed_from:
        proposal.report(("defaults", "renamed_from"), "`renamed_from` belongs to one task, so it cannot be a default")
    renamed = [task for task in definitions.tasks if task.renamed_from]
    if not renamed:
        return
    proposal.old = proposal.old.copy()
    in_file, claimed = {task.name for task in definitions.tasks}, dict[str, str]()
    for task in renamed:
        if claimed.setdefault(task.renamed_from, task.name) != task.name:
            fault = f"the task {quote(claimed[task.renamed_from])} is renamed from {quote(task.renamed_from)} too"
        else:
            fault = name_fault("task", task.renamed_from) or _rename(proposal, task, in_file)
        if fault:
            proposal.report(("tasks", task.name, "renamed_from"), fault)
        proposal.effort += 50
        yield
    yield from _keep_followers(proposal)
    former, options = {each.new: each.old for each in proposal.plan.renames}, proposal.options
    proposal.options = replace(
        options,
        runs_made=lambda name: options.runs_made(former.get(name, name)),
        switches=lambda name: options.switches(former.get(name, name)),
    )


def _keep_followers(proposal: Proposal) -> Iterator[None]:
    """Their triggers keep their state, so the plan must not say that they start afresh."""
    new_names, tasks = {each.old: each.new for each in proposal.plan.renames}, proposal.old.tasks
    for batch in proposal.batches(proposal.old.stored["task"].values() if new_names else ()):
        for row in batch:
            if not proposal.moved.isdisjoint(row.uses):
                triggers = tuple(after_renames(trigger, new_names) for trigger in tasks[row.name].triggers)
                tasks[row.name] = replace(tasks[row.name], triggers=triggers)
        yield


def _rename(proposal: Proposal, task: Task, in_file: set[str]) -> str:
    """Returns a fault, if there is one."""
    project, rows = proposal.project, proposal.stored_now.stored["task"]
    old, new = full_name(project, task.renamed_from), full_name(project, task.name)
    if old == new:
        return "a task cannot be renamed from itself"
    if new in rows:
        is_done = old not in rows or rows[new].message().renamed_from == task.renamed_from
        return "" if is_done else f"both {quote(task.renamed_from)} and {quote(task.name)} exist; delete one of them"
    if old not in rows:
        # On a new server there is nothing to rename. A near miss, though, would lose the history.
        others = (bare_name(row.name) for row in rows.values() if row.project == project)
        if len(proposal.plan.problems) < MAX_SUGGESTIONS and (hint := suggestion(task.renamed_from, others)):
            message = f"there is no task {quote(task.renamed_from)} to rename{hint}"
            proposal.report(("tasks", task.name, "renamed_from"), message, warning=True)
        return ""
    if task.renamed_from in in_file:
        return f"the file still defines {quote(task.renamed_from)}; use that name again only in a later apply"
    shift = proposal.options.deleted_revisions.get(new, 0)
    for catalog in (proposal.old, proposal.new):
        row = catalog.stored["task"].pop(old)
        catalog.stored["task"][new] = replace(row, name=new, version=row.version + shift)
        catalog.tasks[new] = replace(catalog.tasks.pop(old), name=new)
    proposal.moved.add(("task", old))
    proposal.scope.renamed["task", old] = task.name
    proposal.scope.doomed.add(("task", old))
    proposal.plan.renames.append(Rename(old, new, shift))
    return ""
