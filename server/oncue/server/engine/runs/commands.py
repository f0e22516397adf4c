"""What people do to runs and queues. Each command checks all its runs before it changes one."""

from collections.abc import Mapping, Sequence

from oncue.server.engine.details import Details
from oncue.server.engine.runs import approvals, lifecycle
from oncue.server.engine.state import Run, State
from oncue.server.engine.statuses import FINAL, HELD, READY, RUNNING, WORDS, Status
from oncue.server.errors import Stale, WrongState

# The statuses in which each step is legal.
LEGAL: dict[str, tuple[Status, ...]] = {
    "hold": (READY,),
    "release": (HELD,),
    "cancel": (READY, HELD),
    "abort": (RUNNING,),
    "edit": (READY, HELD),
    "approve": (HELD,),
    "reject": (HELD,),
    "purge": FINAL,
}
INSTEAD = {("cancel", RUNNING): "abort", ("abort", READY): "cancel", ("abort", HELD): "cancel"}


def check_step(step: str, run_id: int, status: Status) -> None:
    if status not in LEGAL[step]:
        advice = f"; {INSTEAD[step, status]} it instead" if (step, status) in INSTEAD else ""
        raise WrongState(f"cannot {step} run {run_id}: it is {WORDS[status]}{advice}")


def take_step(state: State, step: str, chosen: Sequence[Run], by: str) -> None:
    for run in chosen:
        check_step(step, run.id, run.status)
        if step == "release" and run.awaits_approval:
            raise WrongState(f"cannot release run {run.id}: it awaits approval; approve it instead")
    for run in chosen:
        if step == "hold":
            lifecycle.hold(state, run)
        elif step == "release":
            lifecycle.release(state, run)
        elif step == "cancel":
            lifecycle.cancel(state, run, f"cancelled by {by}")
        else:
            lifecycle.abort(state, run, f"aborted by {by}")


def edit(
    state: State,
    chosen: Sequence[Run],
    version: int | None,
    priority: int,
    at: int | Mapping[int, int] | None,
    more: Details,
) -> None:
    """`at` is the new start time, or one for each run by its id; 0 is now."""
    for run in chosen:
        check_step("edit", run.id, run.status)
        if run.part_of:
            raise WrongState(f"cannot edit run {run.id}: it is a part of run {run.part_of}")
        if run.attempt:
            raise WrongState(f"cannot edit run {run.id}: it has started, and waits to be tried again")
        if version is not None and version != run.details.get("version", 0):
            raise Stale(f"run {run.id} was changed by someone else meanwhile; look at it again")
    for run in chosen:
        params = run.details.get("params", {}) | more.get("params", {})
        state.amend(run, more | {"version": run.details.get("version", 0) + 1, "params": params})
        run.priority, run.task.runs_by_value = priority or run.priority, None
        if at is not None:
            # `start_within` counts from here, so a run that is brought forward gets the whole of it.
            start = at if isinstance(at, int) else at[run.id]
            run.not_before = start or (state.now if run.not_before > state.now else run.not_before)
            if run.trigger == "submit":
                run.due_at = run.not_before or run.due_at
        state.touch(run)
        lifecycle.requeue(state, run)
        if "approval" in run.details:
            approvals.ask_again(state, run)  # it is no longer what was approved
