"""What a simulation has in place of real results and of a store."""

from collections.abc import Sequence
from typing import Any

from oncue.server.definitions.model import ResultPath
from oncue.server.engine.changes import RunRow
from oncue.server.engine.details import to_json
from oncue.server.engine.persistence import saving
from oncue.server.engine.state import State

ITEMS = 3


def results(state: State) -> dict[str, str]:
    """For each task a result that has every value which other tasks read from it."""
    trees: dict[str, Any] = {}
    for task in (each.definition for each in state.tasks.values()):
        wanted: list[tuple[ResultPath, Any]] = [(path, {}) for path in task.inputs.values()]
        if task.each and task.each.source:
            wanted.append((task.each.source, [str(number + 1) for number in range(ITEMS)]))
        for path, leaf in wanted:
            # The result of a run with parts is the list of theirs.
            keys = path.keys[1:] if state.tasks[path.task].definition.each else path.keys
            *way, last = [path.task, *keys]
            node = trees
            for key in way:
                node = node.setdefault(key, {}) if isinstance(node, dict) else node
            if isinstance(node, dict) and not node.get(last):
                node[last] = leaf
    return {name: to_json(tree) or "{}" for name, tree in trees.items()}


class History:
    """Answers the engine's lookups."""

    def __init__(self) -> None:
        self._runs: dict[int, RunRow] = {}
        self._attachments: dict[int, dict[str, bytes]] = {}

    def take(self, batch: saving.Batch) -> None:
        self._runs |= {run.id: RunRow._make(saving.run_row(run)) for run in batch.finished if run.result}
        for run_id, name, data in filter(None, batch.changes.rows.get("attachments", {}).values()):
            self._attachments.setdefault(run_id, {})[name] = data
        for run in batch.finished:
            self._attachments.pop(run.id, None)

    def runs(self, ids: Sequence[int]) -> dict[int, RunRow]:
        return {run_id: self._runs[run_id] for run_id in ids if run_id in self._runs}

    def finished_parts(self, run_id: int) -> list[tuple[int, str, str]]:
        return []  # only a restart or a retry asks, and a simulation has neither

    def attachment(self, run_id: int, name: str) -> bytes | None:
        return self._attachments.get(run_id, {}).get(name)
