"""Refuses `inputs` and `each.from` that name a task whose runs cannot lead to theirs."""

from collections.abc import Generator, Iterator

from oncue.server.definitions.model import Path, ResultPath, TaskDef
from oncue.server.definitions.planning.proposal import Proposal
from oncue.server.definitions.validation.names import quote


def refuse_unreachable_results(proposal: Proposal) -> Iterator[None]:
    """A change of any task may cut the way between two others, so all are looked at."""
    tasks = proposal.new.tasks
    for batch in proposal.batches(list(proposal.new.stored["task"].values()) if proposal.touched else ()):
        yield
        for task in filter(None, (tasks.get(row.name) for row in batch)):
            if task.suspended or not (task.inputs or task.each):
                continue
            draft = proposal.drafts["task"].get(task.name)
            for path, source in _sources(task):
                if source.task not in tasks or (yield from _leads_to(proposal, source.task, task)):
                    continue
                if draft:
                    said = f"{quote(source.written)} is not upstream of this task: no `after` leads from it to here"
                    proposal.report(draft.locate(path), said)
                elif task.project == proposal.project:
                    proposal.report(
                        (), f"{task.name} reads {source.text}, so {source.written} must stay upstream of it"
                    )


def _sources(task: TaskDef) -> Iterator[tuple[Path, ResultPath]]:
    yield from ((("inputs", name), source) for name, source in task.inputs.items())
    if task.each and task.each.source:
        yield ("each", "from"), task.each.source


def _leads_to(proposal: Proposal, name: str, task: TaskDef) -> Generator[None, None, bool]:
    seen, stack = set[str](), [task]
    while stack:
        for trigger in stack.pop().triggers:
            for upstream in (each.upstream for each in (trigger, *trigger.members)):
                if upstream == name:
                    return True
                if upstream in proposal.new.tasks and upstream not in seen:
                    seen.add(upstream)
                    stack.append(proposal.new.tasks[upstream])
        proposal.effort += 2
        yield
    return False
