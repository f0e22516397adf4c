"""Reports on leased attempts, and leases that lapse."""

from collections.abc import Iterable

from msgspec.structs import replace

from oncue.server.engine.details import from_json
from oncue.server.engine.runs import lifecycle
from oncue.server.engine.state import MAX_REASON, Agent, Run, State
from oncue.server.engine.statuses import ABORTED, COMPLETED, FAILED, LOST, READY, RUNNING
from oncue.server.schedules import show_span, show_time
from oncue.server.times import DAY, MINUTE
from oncue.v1 import agent_service_pb2

SHORT_LEASE = 10 * MINUTE
# An agent begins to stop a job shortly before its lease ends, which must not come before the timeout.
TIMEOUT_MARGIN = MINUTE
# Agents check results, but a faulty one must not spoil every list. This leaves room for escapes and masks.
MAX_RESULT = 2 << 20
POD_SLACK = 120_000_000  # microseconds: a pod's time to stop, and clocks that differ
MAX_OUTPUT_OFFSET = 1 << 62  # only a faulty agent goes past it, and the end of its piece would overflow
MAX_RESULT_DEPTH = 100  # most JSON libraries recurse, and give up after a few hundred levels


def length(state: State, run: Run) -> int:
    """How long a running attempt may go on with its agent out of contact. 0 is for ever.

    When a lease ends, the agent kills the job so that a retry can start elsewhere. With no retry left that gains
    nothing, so the default is then long enough for a healthy job to finish.
    """
    definition = run.task.definition
    chosen = run.queue.definition.lease if definition.lease is None else definition.lease
    if chosen is not None:
        return chosen
    if run.attempt <= definition.retries or state.agents[run.agent_id].ephemeral:
        return SHORT_LEASE
    if definition.timeout:
        return max(SHORT_LEASE, definition.timeout + TIMEOUT_MARGIN)
    longest = state.tasks.get(definition.name, run.task).memory.longest_run
    return max(SHORT_LEASE, 3 * longest) if longest else DAY


def longest_given(state: State, run: Run) -> int:
    """An agent goes by the lease that it was given, whatever has changed since."""
    now = length(state, run)
    given = run.details.get("lease", now)
    return max(now, given) if now and given else 0


def keep_lengths(state: State, unfinished: Iterable[Run]) -> None:
    """Call it before a change that may shorten the leases of these runs."""
    for run in unfinished:
        if run.status == RUNNING and run.agent_id:
            state.amend(run, {"lease": longest_given(state, run)})


def describe_end(state: State, run: Run) -> str:
    """For a run whose agent is out of contact."""
    agent, lease = state.agents[run.agent_id], longest_given(state, run)
    at = show_time(state.now + lease - (state.served - agent.renewed), run.task.definition.timezone)
    return f"its lease ends at {at}" if lease else "its lease never ends"


def _note_duration(state: State, run: Run, duration: int) -> None:
    task = state.tasks.get(run.task.definition.name)
    if task and duration > task.memory.longest_run and "dry_run" not in run.details:
        if not task.memory.longest_run:
            keep_lengths(state, (other for other in run.task.runs.values() if other is not run))
        # Rounded up, so that a short task's record is written once.
        task.memory = replace(task.memory, longest_run=-(-duration // MINUTE) * MINUTE)


def outlast_pod(state: State, run: Run) -> None:
    """A pod runs on without its agent, so its lease must not lapse until its own deadline is sure to have passed.

    It may wait for a node for the length of its timeout, and then run for as long. Without one it has no deadline.
    """
    if "image" in run.task.definition.requires:
        timeout = run.task.definition.message().timeout.ToMicroseconds()
        state.amend(run, {"lease": timeout and 2 * timeout + POD_SLACK})


def take_reports(
    state: State, agent: Agent, reports: Iterable[agent_service_pb2.Report]
) -> list[agent_service_pb2.Report]:
    """Returns the reports of attempts that are not leased any more: repeats, and late ones."""
    unknown = []
    for report in reports:
        run = agent.runs.get(report.run_id)
        if run is None or run.token != report.token:
            unknown.append(report)
            continue
        status, at = report.status, state.now
        if status == READY:
            lifecycle.take_back(state, run, agent)
            continue
        if report.HasField("outcome"):
            outcome = report.outcome
            at = max(run.started_at, at - max(0, outcome.age_micros))
            run.cpu_micros, run.peak_memory = max(outcome.cpu_micros, 0), max(outcome.peak_memory, 0)
            run.exit_code = outcome.exit_code if outcome.HasField("exit_code") else -1
            run.reason, run.result = outcome.reason[:MAX_REASON], outcome.result
            if run.result and (fault := _fault_of(run.result)):
                status, run.reason, run.result = FAILED, fault, ""
            if outcome.output:
                keep_output(state, run, outcome.output_offset, outcome.output)
            run.printed |= outcome.output_offset > 0
        status = status if status in (COMPLETED, ABORTED, LOST) else FAILED
        if status == COMPLETED and at - run.started_at >= run.task.memory.longest_run:
            _note_duration(state, run, max(1, at - run.started_at))
        lifecycle.end_attempt(state, run, agent, status, at, no_retry=status == FAILED and report.outcome.no_retry)
    return unknown


def _fault_of(result: str) -> str:
    if len(result) > MAX_RESULT:
        return "its result is over the limit of 1 MiB"
    too_deep = f"its result is nested more than {MAX_RESULT_DEPTH} levels deep"
    try:
        level = [from_json(result)]
    except RecursionError:
        return too_deep
    except ValueError:
        return "its result is not JSON"
    if result.count("[") + result.count("{") <= MAX_RESULT_DEPTH:
        return ""
    for _ in range(MAX_RESULT_DEPTH):
        containers = [each.values() if isinstance(each, dict) else each for each in level if type(each) in (dict, list)]
        level = [inner for container in containers for inner in container]
    return too_deep if any(type(each) in (dict, list) for each in level) else ""


def keep_output(state: State, run: Run, offset: int, data: bytes) -> None:
    run.printed = True
    if 0 <= offset < MAX_OUTPUT_OFFSET:
        state.changes.put("output", (run.id, run.attempt, offset), data)


def reconcile(state: State, agent: Agent, holding: set[tuple[int, int]], same_incarnation: bool) -> None:
    """Compares what a connecting agent holds with what it was given."""
    outbound = state.outbound_to(agent)
    given = {(run.id, run.token): run for run in agent.runs.values()}
    outbound.aborts += sorted(holding - given.keys())
    for attempt, run in given.items():
        if attempt in holding:
            if "aborting" in run.details:
                outbound.aborts.append(attempt)
        elif not same_incarnation:
            lose(state, run, agent, f"agent {agent.name} restarted without it")
        elif "aborting" in run.details:
            lifecycle.take_back(state, run, agent)
        else:
            outbound.leases.append(run)


def lapse(state: State, agent: Agent) -> None:
    silence = state.served - agent.renewed
    for run in list(agent.runs.values()):
        if 0 < (lease := longest_given(state, run)) < silence:
            state.outbound_to(agent).aborts.append((run.id, run.token))
            reason = f"agent {agent.name} was out of contact for longer than the lease of {show_span(lease)}"
            lose(state, run, agent, reason)


def lose(state: State, run: Run, agent: Agent, reason: str) -> None:
    run.reason = reason
    lifecycle.end_attempt(state, run, agent, LOST, state.now)
