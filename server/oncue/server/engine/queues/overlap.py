"""Which unfinished runs a new one overlaps with: all of its task, or those with the same value or agent."""

from collections.abc import Collection

from oncue.server.engine.details import Details
from oncue.server.engine.state import Run, Task


def earlier_runs(task: Task, details: Details) -> Collection[Run]:
    """Those that a run with these details overlaps with, oldest first."""
    if not (task.definition.overlap_by or task.definition.overlap_by_agent):
        return task.runs.values()
    if task.runs_by_value is None:
        task.runs_by_value = {}
        for run in task.runs.values():
            add(run)
    return task.runs_by_value.get(_value(task, details), {}).values()


def add(run: Run) -> None:
    if (index := run.task.runs_by_value) is not None:
        index.setdefault(_value(run.task, run.details), {})[run.id] = run


def remove(run: Run) -> None:
    if (index := run.task.runs_by_value) is not None:
        value = _value(run.task, run.details)
        del index[value][run.id]
        if not index[value]:
            del index[value]


def _value(task: Task, details: Details) -> tuple[str, str]:
    name = task.definition.overlap_by
    return details.get("params", {}).get(name, task.definition.params.get(name, "")), details.get("host", "")
