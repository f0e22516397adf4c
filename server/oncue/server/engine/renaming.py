"""Moves a task's live state to its new name. Installing its changed definition does the rest."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from oncue.server.definitions.identities import after_renames
from oncue.server.definitions.model import Rename
from oncue.server.engine.chains import arrivals
from oncue.server.engine.state import Run, State
from oncue.server.errors import WrongState
from oncue.server.names import relative_name


def check(state: State, renames: Iterable[Rename]) -> None:
    for each in renames:
        if state.tasks[each.old].memory.backfill:
            raise WrongState(f"cannot rename task {each.old} during its backfill; wait for that to end, or cancel it")


def rename(state: State, renames: Sequence[Rename]) -> None:
    new_names = {each.old: each.new for each in renames}
    for each in renames:
        _move_task(state, each)
    followers = [trigger for name in new_names for trigger in state.followers.get(name, ())]
    for trigger in dict.fromkeys(each.parent or each for each in followers):
        trigger.definition = after_renames(trigger.definition, new_names)
        for member, definition in zip(trigger.members, trigger.definition.members, strict=True):
            member.definition = definition
    if followers or state.needed_runs.rounds:
        _rename_in_chains(state, new_names)


def members_of(name: str) -> tuple[str, str, str]:
    """How a task's outcomes are filed: for `after`, for `after_failure`, and for `needs`."""
    return f"after:{name}", f"after_failure:{name}", name


def _move_task(state: State, each: Rename) -> None:
    task = state.tasks[each.new] = state.tasks.pop(each.old)
    state.changes.delete("definitions", ("task", each.old))
    state.changes.delete("task_states", (each.old,))
    for trigger in task.every_trigger():
        state.changes.delete("trigger_states", (each.old, trigger.definition.name))
    task.mark_dirty()
    for run in (*task.runs.values(), *(task.twin.runs.values() if task.twin else ())) if each.shift else ():
        if run.revision:
            run.revision += each.shift
            state.touch(run)


def _rename_in_chains(state: State, new_names: Mapping[str, str]) -> None:
    """Outcomes name their member and their chain's first task. So do runs, and the tasks of their inputs."""
    members = {a: b for old, new in new_names.items() for a, b in zip(members_of(old), members_of(new), strict=True)}
    joins = [trigger.join for task in state.tasks.values() for trigger in task.triggers if trigger.join]
    for join in (state.needed_runs, *joins):
        for arrival in arrivals.every(join):
            outcome, first = arrival.outcome, new_names.get(arrival.outcome.details.get("first", ""))
            if first or outcome.member in members:
                details = outcome.details | {"first": first} if first else outcome.details
                member = members.get(outcome.member, outcome.member)
                arrivals.rewrite(state, join, arrival, replace(outcome, member=member, details=details))
    for run in state.runs.values():
        if run.details and (first := new_names.get(run.details.get("first", ""))):
            state.amend(run, {"first": first})
        if "inputs" in run.details:
            _rename_inputs(state, run, new_names)
    state.recent.update(
        {each.id: each._replace(task=new_names[each.task]) for each in state.recent.values() if each.task in new_names}
    )


def _rename_inputs(state: State, run: Run, new_names: Mapping[str, str]) -> None:
    definition, values = run.task.definition, run.details["inputs"]
    new_paths = {
        path.text: ".".join([relative_name(definition.project, new_names[path.task]), *path.keys])
        for path in definition.inputs.values()
        if path.task in new_names
    }
    if new_paths:
        state.amend(run, {"inputs": {new_paths.get(path, path): value for path, value in values.items()}})
