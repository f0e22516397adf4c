"""From a firing to a run, or to the reason for none."""

from collections import Counter
from collections.abc import Sequence

from oncue.server.definitions import params
from oncue.server.definitions.model import Overlap
from oncue.server.engine.decisions import decide, note_follower
from oncue.server.engine.details import NO_DETAILS, Details
from oncue.server.engine.queues import gates, overlap
from oncue.server.engine.runs import lifecycle, lineage
from oncue.server.engine.state import Run, State, Task, Trigger
from oncue.server.engine.statuses import COMPLETED, DISABLED, FAILED, RUNNING

MAX_RUNS_PER_TASK = 250_000
MAX_RUNS = 1_000_000
MAX_RUN_BYTES_OF_A_TASK = 64 << 20
MAX_RUN_BYTES = 256 << 20


# Decisions of these kinds keep back a follower that should have run, and so fail its chain.
REFUSALS = ("needs", "queue", "limit", "error")


def fire(
    state: State,
    trigger: Trigger,
    due_at: int,
    details: Details,
    *,
    usually: Overlap = "wait",
    catch_up: bool = False,
    chain: int = 0,
) -> Run | str:
    """`usually` is the rule for a task that sets no `overlap`. `chain` is that of the run which the trigger follows."""
    task = trigger.task
    # A missed instant that is caught up, a backfill and a retry are never skipped, and replace nothing.
    waits = catch_up or (chain and ("backfill" in details or "as_of" in details))
    rule = "wait" if waits else task.definition.overlap or usually
    # A schedule's decision is looked up by its instant; any other, by when it was made.
    at = due_at if trigger.definition.timetable else 0
    made = refuse_inactive(state, trigger, due_at) or _make(
        state, task, trigger, trigger.definition.name, due_at, details, rule, at, chain
    )
    if isinstance(made, Run):
        trigger.runs += 1
        if task.latest_due < due_at <= state.now:
            task.latest_due = due_at
    elif chain:
        assert trigger.last_decision
        chains, refused = [chain, *details.get("joined", ())], trigger.last_decision.kind in REFUSALS
        note_follower(state, trigger, chains, details["parent"], made, refused=refused)
    return made


def request(
    state: State,
    task: Task,
    label: str,
    due_at: int,
    details: Details,
    rule: Overlap = "",
    *,
    chain: int = 0,
    params_checked: bool = False,
) -> Run | str:
    """A firing that a person asked for, or a job of that `chain`."""
    # Nothing forces a suspended task, whose queue need not admit it any more.
    if task.definition.suspended or (not task.enabled and "force" not in details):
        return decide(state, task, "disabled", why_inactive(task))
    if "dry_run" in details:
        rule = "wait"  # it must not replace a real run
    return _make(state, task, task, label, due_at, details, rule or task.definition.overlap, 0, chain, params_checked)


def refuse_inactive(state: State, trigger: Trigger, due_at: int) -> str:
    """Refuses a firing of a trigger that is switched off, or on a day that its `only` excludes."""
    if not trigger.active:
        reason = "the trigger is disabled" if trigger.task.active else why_inactive(trigger.task)
        return decide(state, trigger, "disabled", reason)
    only = trigger.definition.only
    if only and not only(due_at):
        return decide(state, trigger, "only", "its due time is not on a day that `only` allows")
    return ""


def why_inactive(task: Task) -> str:
    return "the task is suspended, being no longer in its file" if task.definition.suspended else "the task is disabled"


def obstacle(
    state: State, task: Task, force: bool = False, chain: int = 0, details: Details = NO_DETAILS
) -> tuple[str, str] | None:
    """What keeps a run of this task from being made, as a decision's kind and reason."""
    queue = task.definition.queue
    if state.queues[queue].state == DISABLED:
        return "queue", f"queue {queue} is disabled"
    if len(state.runs) >= MAX_RUNS:
        return "limit", f"the server holds its limit of {MAX_RUNS:,} unfinished runs"
    if len(task.runs) - task.running >= MAX_RUNS_PER_TASK and task.definition.name:
        return "limit", f"the task has its limit of {MAX_RUNS_PER_TASK:,} waiting runs"
    if task.run_bytes and (reason := lack_of_memory(state, task)):
        return "limit", reason
    for name in () if force else task.definition.needs:
        needed = state.tasks[name]
        own = lineage.own_run(state, chain, details, name) if chain else 0
        if own == FAILED:
            return "needs", f"it needs {name}, whose run in this chain did not complete"
        if not own and needed.last.status != COMPLETED and not needed.begun:
            return "needs", gates.how_need_fails(needed)
    return None


def lack_of_room(state: State, tasks: Sequence[Task]) -> str:
    """Why a run of each of these cannot be made, if they must be made all or not at all."""
    if len(state.runs) + len(tasks) > MAX_RUNS:
        return f"the server holds at most {MAX_RUNS:,} unfinished runs"
    for task, count in Counter(tasks).items():
        if reason := lack_of_memory(state, task):
            return reason
        if task.definition.name and len(task.runs) - task.running + count > MAX_RUNS_PER_TASK:
            return f"task {task.definition.name} holds at most {MAX_RUNS_PER_TASK:,} waiting runs"
    return ""


def lack_of_memory(state: State, task: Task) -> str:
    """A task with no large run is never refused, so one flood does not stop the rest."""
    if task.run_bytes >= MAX_RUN_BYTES_OF_A_TASK:
        whose = "the task's unfinished runs" if task.definition.name else "your unfinished one-off runs"
        return f"{whose} hold their limit of 64 MiB of parameters; send large data as an event's payload"
    if task.run_bytes and state.run_bytes >= MAX_RUN_BYTES:
        return "the server's unfinished runs hold their limit of 256 MiB of parameters"
    return ""


def _make(
    state: State,
    task: Task,
    owner: Task | Trigger,
    label: str,
    due_at: int,
    details: Details,
    rule: Overlap,
    at: int,
    chain: int = 0,
    params_checked: bool = False,
) -> Run | str:
    if refusal := obstacle(state, task, "force" in details, chain, details):
        return decide(state, owner, *refusal, at=at)
    if not params_checked and (rules := task.definition.param_rules):
        try:
            details = details | {"params": params.read_all(rules, task.definition.params, details.get("params", {}))}
        except ValueError as error:
            return decide(state, owner, "error", str(error), at=at)
    if task.definition.overlap_by_agent and rule in ("skip", "replace"):
        details = details | {"overlap": rule}
    elif task.runs and rule in ("skip", "replace"):
        # A firing waits its turn behind a backfill, `--due` or a retry.
        rivals = (run for run in overlap.earlier_runs(task, details) if not lineage.is_rerun(run.details))
        if rule == "skip":
            # A stalled run may wait for ever, and must not cost the task all its later firings.
            for earlier in rivals:
                if not (earlier.awaits and earlier in lineage.stalled(state, earlier.chain)):
                    return decide(state, owner, "overlap", f"run {earlier.id} had not finished", at=at)
        else:
            for earlier in list(rivals):
                stop = lifecycle.abort if earlier.status == RUNNING else lifecycle.cancel
                stop(state, earlier, f"replaced by run {state.next_run_id}")
    owner.last_decision = None
    return lifecycle.create(state, task, label, due_at, details, chain=chain)
