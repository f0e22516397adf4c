"""`approval`: a run stays held until a person lets it go."""

from collections.abc import Sequence

from oncue.server.engine.runs import lifecycle
from oncue.server.engine.state import Run, State, Task
from oncue.server.engine.statuses import HELD, READY, WORDS
from oncue.server.errors import Denied, WrongState


def review(state: State, chosen: Sequence[Run], user: str, comment: str, *, approve: bool) -> None:
    """Approves or rejects all of these runs, or none."""
    for run in chosen:
        _check(run, user, approve)
    for run in chosen:
        state.amend(run, {"approval": {"by": user, "at": state.now, "comment": comment, "rejected": not approve}})
        if approve:
            lifecycle.release(state, run)
        else:
            lifecycle.cancel(state, run, f"rejected by {user}" + (f": {comment}" if comment else ""))


def ask_again(state: State, run: Run) -> None:
    """For a waiting run that is no longer what was approved, or whose task has begun to need approval."""
    if not run.attempt and not run.awaits_approval:
        state.amend(run, {"approval": {}})
        state.new_approvals.append(run)
        if run.status == READY:
            lifecycle.hold(state, run)


def task_changed(state: State, task: Task) -> None:
    if task.definition.approval:
        for run in task.runs.values():
            if "approval" not in run.details:
                ask_again(state, run)


def _check(run: Run, user: str, approve: bool) -> None:
    refusal = f"cannot {'approve' if approve else 'reject'} run {run.id}"
    if not (run.status == HELD and run.awaits_approval):
        by = run.details.get("approval", {}).get("by")
        raise WrongState(
            f"{refusal}: " + (f"{by} has approved it" if by else f"it is {WORDS[run.status]}, and needs no approval")
        )
    rule, began_it = run.task.definition.approval, user in run.details.get("starters", ())
    if rule is None or (began_it and not approve):
        return
    if rule.by and user not in rule.by:
        raise Denied(f"{refusal}: only {' or '.join(rule.by)} may")
    if rule.not_by_starter and began_it:
        raise Denied(f"{refusal}: you began, repeated or edited its chain, so someone else must")
