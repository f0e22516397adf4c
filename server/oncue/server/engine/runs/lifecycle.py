"""Every change of a run's status."""

from collections.abc import Iterable

from oncue.server.engine import timers
from oncue.server.engine.details import Details, to_json
from oncue.server.engine.gate import Gate
from oncue.server.engine.queues import gates, lanes, overlap
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import Agent, LastRun, Parts, Run, State, Task
from oncue.server.engine.statuses import ABORTED, CANCELLED, COMPLETED, FAILED, HELD, LOST, READY, RUNNING, Status
from oncue.server.schedules import show_span
from oncue.server.times import MINUTE, SECOND

MAX_BACKOFF = 10 * MINUTE
# A lease that an agent hands back waits this long, so that the two cannot pass it to and fro at full speed.
PAUSE_AFTER_RETURN = SECOND // 4


def create(
    state: State,
    task: Task,
    trigger: str,
    due_at: int,
    details: Details,
    priority: int = 0,
    not_before: int = 0,
    status: Status = READY,
    *,
    chain: int = 0,
    whole: Run | None = None,
) -> Run:
    definition = task.definition
    if definition.approval:
        status, details = HELD, details | {"approval": {}}
    run = Run(
        state.next_run_id,
        task,
        state.queues[definition.queue],
        definition.title,
        definition.run_as,
        priority or definition.priority,
        trigger,
        due_at,
        state.now,
        status,
        not_before,
        details,
        to_json(details) if details else "",
    )
    if chain:
        run.chain_id = chain
        if whole:
            run.part_of, run.whole = whole.id, whole
        for other in details.get("joined", ()):
            state.changes.put("joined_runs", (run.id, other))
    if definition.approval:
        state.new_approvals.append(run)
    state.next_run_id += 1
    run.dirty = True
    state.dirty_runs.append(run)
    admit(state, run)
    if "watches" in details:
        state.new_watch_runs.append(run)
    return run


def admit(state: State, run: Run) -> None:
    """Takes in a run that is new, or read from the store."""
    task = run.task
    state.runs[run.id] = task.runs[run.id] = run.queue.runs[run.id] = run
    if task.runs_by_value is not None:
        overlap.add(run)
    if run.details_json or run.job:
        state.weigh(run)
    if run.chain_id or task.definition.inputs or task.definition.name in state.followers:
        _enter_chain(state, run)
    if run.status == READY:
        place(state, run)
    elif run.status == HELD:
        run.queue.held += 1
    elif not run.agent_id:
        _open(state, run)
    else:
        _occupy(run, state.agents[run.agent_id], (gates.queue_gate(run), *gates.gates_of(state, run)))
    if run.attempt:
        task.begun += 1
    elif task.definition.start_within:
        set_deadline(state, run)


def prepare_again(state: State, run: Run) -> None:
    """Takes a run that has not started out of its queue until it has what it needs from its chain."""
    definition = run.task.definition
    if not run.attempt and (definition.inputs or (definition.needs and run.chain_id) or run.awaits):
        _dequeue(state, run)
        run.awaits = "for what it needs from its chain"
        state.unprepared.append(run)


def prepared(state: State, run: Run) -> None:
    run.awaits = ""
    requeue(state, run)


def place(state: State, run: Run) -> None:
    if run.awaits:
        return
    if run.not_before > state.now:
        run.start_timer = timers.set_alarm(state, run.not_before, _time_has_come, run, run.priority)
    else:
        lanes.enter(state, run)


def requeue(state: State, run: Run) -> None:
    """Puts a waiting run where it now belongs, after a change of the run or of its task."""
    _dequeue(state, run)
    if run.status == READY:
        place(state, run)
    set_deadline(state, run)


def follow_task(state: State, task: Task, some: Iterable[Run]) -> None:
    """Moves waiting runs to the queue that their task has now. The caller puts them in line there."""
    queue = state.queues[task.definition.queue]
    for run in some:
        if run.status != RUNNING and run.queue is not queue:
            lanes.leave(state, run)
            del run.queue.runs[run.id]
            if run.status == HELD:
                run.queue.held -= 1
                queue.held += 1
            run.queue, queue.runs[run.id], queue.needs_sorting = queue, run, True
            state.changes.moved_runs[run.id] = task.definition.queue
            state.touch(run)


def set_deadline(state: State, run: Run) -> None:
    _drop_deadline(state, run)
    if not run.attempt and (within := run.task.definition.start_within):
        state.deadlines[run] = timers.set_alarm(state, max(run.created_at, run.not_before) + within, _too_late, run)


def _drop_deadline(state: State, run: Run) -> None:
    timers.cancel(state, state.deadlines.pop(run, None))


def hold(state: State, run: Run) -> None:
    _dequeue(state, run)
    run.status = HELD
    run.queue.held += 1
    state.touch(run)


def release(state: State, run: Run) -> None:
    run.status = READY
    run.queue.held -= 1
    state.touch(run)
    place(state, run)


def cancel(state: State, run: Run, reason: str) -> None:
    _dequeue(state, run)
    if run.status == HELD:
        run.queue.held -= 1
    run.reason = reason
    _finish(state, run, CANCELLED, state.now)


def start(state: State, run: Run, agent: Agent, token: int) -> None:
    assert run.lane
    _occupy(run, agent, run.lane.gates)
    lanes.leave(state, run)
    if run.attempt:
        run.exit_code, run.reason, run.result = -1, "", ""
        run.cpu_micros = run.peak_memory = 0
    else:
        run.task.begun += 1
        if state.deadlines:
            _drop_deadline(state, run)
    run.status = RUNNING
    run.attempt += 1
    run.agent_id = agent.id
    run.agent = agent.name
    run.token = token
    run.revision = run.task.definition.revision
    run.started_at = state.now
    state.touch(run)
    state.started.append(run)


def complete_in_place(state: State, run: Run) -> None:
    """Runs a task that only notifies, which takes no agent."""
    _start_in_place(state, run)
    _finish(state, run, COMPLETED, state.now)


def fail_in_place(state: State, run: Run, reason: str) -> None:
    """Fails a run that cannot be given to an agent. Another attempt would fare no better, so there is none."""
    if run.status == HELD:
        run.queue.held -= 1
    _start_in_place(state, run)
    run.reason = reason
    _finish(state, run, FAILED, state.now)


def start_whole(state: State, run: Run) -> None:
    """Starts a run with `each`. It takes its task's turn, and leaves slots and limits to its parts."""
    _start_in_place(state, run)
    run.status = RUNNING
    state.touch(run)
    _open(state, run)


def end_whole(state: State, run: Run, status: Status, reason: str) -> None:
    run.reason, run.parts = reason, None
    run.task.running -= 1
    run.queue.wholes -= 1
    timers.cancel(state, run.start_timer)
    gates.release(state, run)
    _finish(state, run, status, state.now)


def abort(state: State, run: Run, reason: str) -> None:
    if "aborting" not in run.details:
        state.amend(run, {"aborting": reason})
        if run.parts:
            state.dirty_wholes[run] = None
        else:
            state.outbound_to(state.agents[run.agent_id]).aborts.append((run.id, run.token))


def end_attempt(state: State, run: Run, agent: Agent, status: Status, at: int, *, no_retry: bool = False) -> None:
    """Ends the running attempt, whose exit code, reason and result are already on the run."""
    _vacate(state, run, agent)
    if status == COMPLETED:
        return _finish(state, run, status, at)
    definition = run.task.definition
    # Whether a lost update committed is unknown, so doing it again could apply it twice.
    may_retry = (status == FAILED and not no_retry) or (status == LOST and definition.action != "update")
    retry = may_retry and run.attempt <= definition.retries and "aborting" not in run.details
    if retry or status == LOST:
        attempt = (run.token, status, run.reason, run.agent, run.started_at, at, "")
        state.changes.put("attempts", (run.id, run.attempt), *attempt)
    if "aborting" in run.details:
        run.reason = run.details["aborting"] + (f"; {run.reason}" if status == LOST else "")
        return _finish(state, run, ABORTED, at)
    if not retry:
        return _finish(state, run, status, at)
    run.status = READY
    run.not_before = state.now + min(definition.retry_delay << min(run.attempt - 1, 32), max_backoff(run))
    state.touch(run)
    follow_task(state, run.task, [run])
    return place(state, run)


def take_back(state: State, run: Run, agent: Agent) -> None:
    """Undoes a lease that its agent did not start."""
    if "aborting" in run.details:
        return end_attempt(state, run, agent, ABORTED, state.now)
    _vacate(state, run, agent)
    run.status = READY
    run.attempt -= 1
    follow_task(state, run.task, [run])
    state.touch(run)
    if not run.attempt:
        run.agent_id, run.agent, run.started_at = "", "", 0
        run.task.begun -= 1
        gates.wake_dependents(state, run.task)
        set_deadline(state, run)
    run.start_timer = timers.set_alarm(state, state.now + PAUSE_AFTER_RETURN, _time_has_come, run)
    return None


def max_backoff(run: Run) -> int:
    return max(MAX_BACKOFF, run.task.definition.retry_delay)


def _enter_chain(state: State, run: Run) -> None:
    if run.whole:
        assert run.whole.parts
        run.whole.parts.unfinished[run.id] = run
    else:
        lineage.enter(state, run)
        prepare_again(state, run)


def _start_in_place(state: State, run: Run) -> None:
    _dequeue(state, run)
    _drop_deadline(state, run)
    if not run.attempt:
        run.task.begun += 1
    state.completed_in_place += 1
    run.revision = run.task.definition.revision
    run.attempt += 1
    run.started_at, run.agent_id, run.agent = state.now, "", ""
    run.exit_code, run.reason, run.result = -1, "", ""
    state.started.append(run)


def _open(state: State, run: Run) -> None:
    run.parts = Parts()
    run.task.running += 1
    run.queue.wholes += 1
    gates.acquire(run, gates.gates_of(state, run))
    state.dirty_wholes[run] = None


def _occupy(run: Run, agent: Agent, passed: tuple[Gate, ...]) -> None:
    agent.runs[run.id] = run
    agent.free -= 1
    run.task.running += 1
    gates.acquire(run, passed)


def _vacate(state: State, run: Run, agent: Agent) -> None:
    del agent.runs[run.id]
    agent.free += 1
    if agent.free == 1:
        state.wake(agent)
    run.task.running -= 1
    gates.release(state, run)


def _finish(state: State, run: Run, status: Status, at: int) -> None:
    task = run.task
    run.status = status
    run.finished_at = at
    del state.runs[run.id], task.runs[run.id], run.queue.runs[run.id]
    if task.runs_by_value is not None:
        overlap.remove(run)
    if run in state.large_runs:
        state.weigh(run)
    state.touch(run)
    state.finished.append(run)
    state.ended.append(run)
    if state.deadlines:
        _drop_deadline(state, run)
    if not run.attempt:
        return
    task.begun -= 1
    if task.definition.name and not (run.details and _leaves_no_mark(run)):
        # A run that is cancelled between attempts last ran as a failure.
        success_at = at if status == COMPLETED else task.last.success_at
        task.last = LastRun(FAILED if status == CANCELLED else status, run.id, at, success_at)
    if state.needed:
        gates.wake_dependents(state, task)


def _leaves_no_mark(run: Run) -> bool:
    """Whether the run must not count as its task's last."""
    return "dry_run" in run.details or bool(run.part_of) or lineage.is_past(run)


def _dequeue(state: State, run: Run) -> None:
    lanes.leave(state, run)
    timers.cancel(state, run.start_timer)


def _time_has_come(state: State, run: Run, at: int) -> None:
    lanes.enter(state, run)


def _too_late(state: State, run: Run, at: int) -> None:
    cancel(state, run, f"it did not start within {show_span(run.task.definition.start_within)}")
