"""Moves a task's live state to its new name. Installing its changed definition does the rest."""

from collections.abc import Iterable

from oncue.server.definitions.model import Rename
from oncue.server.engine.state import State
from oncue.server.errors import WrongState


def check(state: State, renames: Iterable[Rename]) -> None:
    for each in renames:
        if state.tasks[each.old].memory.backfill:
            raise WrongState(f"cannot rename task {each.old} during its backfill; wait for that to end, or cancel it")


def rename(state: State, each: Rename) -> None:
    task = state.tasks[each.new] = state.tasks.pop(each.old)
    state.changes.delete("definitions", ("task", each.old))
    state.changes.delete("task_states", (each.old,))
    for trigger in task.every_trigger():
        state.changes.delete("trigger_states", (each.old, trigger.definition.name))
    task.mark_dirty()
    for run in task.runs.values() if each.shift else ():
        if run.revision:
            run.revision += each.shift
            state.touch(run)
