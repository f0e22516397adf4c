"""What is particular to the tasks of Python apps when definitions are applied."""

from collections.abc import Generator
from copy import copy

from oncue.server.definitions.model import Catalog, Reference, Stored
from oncue.server.definitions.planning.proposal import Proposal
from oncue.v1.definitions_pb2 import Definitions


def with_missing_queues(catalog: Catalog, definitions: Definitions) -> Definitions:
    """An app's task may name a queue that nothing defines. It is made with no limit, so that runs go side by side."""
    named = {task.queue for task in definitions.tasks if task.from_app and task.queue}
    if missing := named - catalog.queues.keys() - {queue.name for queue in definitions.queues}:
        definitions = copy(definitions)
        for name in sorted(missing):
            definitions.queues.add(name=name).concurrency.unlimited = True
    return definitions


def is_covered(proposal: Proposal, row: Stored) -> bool:
    """Whether its absence from these definitions means anything: a file speaks for no app, nor an app for a file."""
    task = proposal.old.tasks.get(row.name) if row.kind == "task" else None
    return task.app in proposal.options.apps if task and task.from_app else not proposal.options.apps_only


def used_by_apps(proposal: Proposal) -> Generator[None, None, set[Reference]]:
    """What the apps' tasks that stay refer to. It may have come with an app, so no file is asked to list it."""
    used: set[Reference] = set()
    for batch in proposal.batches(proposal.old.stored["task"].values()):
        yield
        for row in batch:
            task = proposal.old.tasks.get(row.name)
            if task and task.from_app and (row.name in proposal.drafts["task"] or not is_covered(proposal, row)):
                used.update(reference for reference in row.uses if reference[0] != "task")
    return used
