"""What a run must have from its chain before it joins its queue: the runs that it needs, and its `inputs`."""

from functools import partial

from oncue.server.definitions.model import ResultPath
from oncue.server.engine.chains import arrivals, results
from oncue.server.engine.memory import Outcome
from oncue.server.engine.runs import lifecycle, lineage
from oncue.server.engine.state import Ended, Run, State
from oncue.server.engine.statuses import COMPLETED, FAILED

MAX_INPUT_BYTES = 1 << 20


def prepare(state: State, run: Run) -> None:
    if run.finished_at or not run.awaits:
        return
    if not _has_its_needs(state, run):
        return
    # Whoever runs the task by hand may give a declared parameter in place of an input.
    given = {} if lineage.upstream_of(run.trigger, run.details) else run.details.get("params", {})
    known = run.details.get("inputs", {})
    inputs = run.task.definition.inputs
    if wanted := {name: path for name, path in inputs.items() if path.text not in known and name not in given}:
        run.awaits = "for its inputs to be read"
        results.find(state, run, {path.task for path in wanted.values()}, partial(_take_inputs, state, run, wanted))
    else:
        lifecycle.prepared(state, run)


def run_ended(state: State, run: Run) -> None:
    """For the run of a task that others need."""
    name = run.task.definition.name
    if "dry_run" in run.details:
        return
    if run.rounds:
        well, chains = run.status == COMPLETED, lineage.chains_of(run)
        outcome = Outcome(
            name, well, run.finished_at, state.now, run.due_at, {}, "", run.id, chains, run.rounds, "dropped"
        )
        arrivals.add(state, state.needed_runs, outcome)
    # Running the task by hand is a way to mend a chain in which it failed.
    mended = run.status == COMPLETED and run.trigger == "manual"
    for chain in list(state.needing.get(name, ()) if mended else lineage.chains_of(run)):
        for waiting in state.needing.get(name, {}).pop(chain, {}).values():
            if (
                mended
                and not waiting.finished_at
                and lineage.own_run(state, waiting.chain, waiting.details, name) == FAILED
            ):
                _meet(state, waiting, name)
            state.unprepared.append(waiting)


def forget(state: State, run: Run) -> None:
    """For a run that has ended before it was prepared."""
    for name in run.task.definition.needs:
        waiting = state.needing.get(name, {})
        for chain in lineage.chains_of(run):
            if waiting.get(chain, {}).pop(run.id, None) and not waiting[chain]:
                del waiting[chain]


def _has_its_needs(state: State, run: Run) -> bool:
    """A need that its own chain has met is settled for good. Of any other, the task's last run decides."""
    if not run.chain_id or "force" in run.details:
        return True
    for name in run.task.definition.needs:
        if name in run.details.get("met", ()):
            continue
        own = lineage.own_run(state, run.chain, run.details, name)
        if own == COMPLETED:
            _meet(state, run, name)
        elif own:
            failed = f"because it needs {name}, whose run in this chain did not complete"
            run.awaits = failed if own == FAILED else f"for {name} to finish, which it needs"
            for chain in lineage.chains_of(run):
                state.needing.setdefault(name, {}).setdefault(chain, {})[run.id] = run
            return False
    return True


def _meet(state: State, run: Run, name: str) -> None:
    state.amend(run, {"met": [*run.details.get("met", ()), name]})


def _take_inputs(state: State, run: Run, wanted: dict[str, ResultPath], found: dict[str, Ended]) -> None:
    if run.finished_at or not run.awaits:
        return None
    values = dict(run.details.get("inputs", {}))
    for name, path in wanted.items():
        try:
            values[path.text] = results.as_text(results.value_at(path, found))
        except results.BadResultError as error:
            return lifecycle.fail_in_place(state, run, f"its input {name} cannot be taken from {path.text}: {error}")
    if sum(map(len, values.values())) > MAX_INPUT_BYTES:
        return lifecycle.fail_in_place(state, run, "its inputs together are over the limit of 1 MiB")
    state.amend(run, {"inputs": values})
    return prepare(state, run)  # its task may have changed meanwhile
