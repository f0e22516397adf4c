"""`after` and `after_failure`: the end of a run fires the tasks that follow it."""

from oncue.server.engine.chains import joins
from oncue.server.engine.decisions import decide
from oncue.server.engine.details import Details
from oncue.server.engine.state import COMPLETED, FAILED, LOST, Run, State, Trigger, how_it_ended

FIRES = {COMPLETED: "after", FAILED: "after_failure", LOST: "after_failure"}


def run_ended(state: State, run: Run, followers: dict[Trigger, None]) -> None:
    kind = FIRES.get(run.status)
    if kind is None or "dry_run" in run.details:
        return
    for trigger in followers:
        if trigger.definition.kind != kind:
            reason = f"run {run.id} of {run.task.definition.name} {how_it_ended(run.status)}, undoing the one before"
            joins.withdraw(state, trigger, run, reason)
        elif "no_downstream" in run.details:
            decide(state, trigger, "disabled", f"run {run.id} was asked to start nothing downstream")
        else:
            joins.signal(state, trigger, run.due_at, _inherited(run, trigger))


def _inherited(run: Run, trigger: Trigger) -> Details:
    details: Details = {"parent": run.id}
    declared = trigger.task.definition.params
    if declared and (params := {name: text for name, text in run.params.items() if name in declared}):
        details["params"] = params
    if "as_of" in run.details:
        details["as_of"] = run.details["as_of"]
    if "backfill" in run.details:
        details["backfill"] = run.details["backfill"]
    return details
