"""Describes the engine's state and the store's rows as messages of the API."""

import shlex
from collections import Counter
from collections.abc import Container, Iterable
from pathlib import PureWindowsPath
from typing import Any

from oncue.server.definitions.summaries import as_line
from oncue.server.engine import one_offs
from oncue.server.engine.chains import matching
from oncue.server.engine.changes import RunRow
from oncue.server.engine.details import Details, PartCounts, from_json
from oncue.server.engine.dispatch.waiting import waiting_for
from oncue.server.engine.parts import wholes
from oncue.server.engine.persistence import saving
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import Agent, Queue, Run, State, Task, Trigger
from oncue.server.engine.statuses import RUNNING, WORDS
from oncue.server.engine.watches import watermarks
from oncue.server.names import bare_name, full_name, relative_name
from oncue.server.store.chains import OMITTED
from oncue.server.times import stamp
from oncue.v1 import decision_pb2, queue_service_pb2, run_pb2, task_service_pb2

# Whoever knows an agent's whole id could connect in its place while it is away.
SHOWN_ID = 8


def live_run(state: State, run: Run) -> run_pb2.Run:
    message = stored_run(RunRow._make(saving.run_row(run)), run.details)
    if not run.finished_at:
        message.reason = waiting_for(state, run)
        message.out_of_contact = _is_out_of_contact(state, run)
        message.trigger_path = run.trigger_path
        if run.parts and (counts := wholes.counts(run)):
            _add_parts(message, counts)
            message.parts.running = sum(part.status == RUNNING for part in run.parts.unfinished.values())
    return message


def current_run(state: State, row: RunRow) -> run_pb2.Run:
    """A stored run, with what it waits for if it still stands so."""
    live = state.runs.get(row.id)
    return live_run(state, live) if live and live.status == row.status else stored_run(row)


def _is_out_of_contact(state: State, run: Run) -> bool:
    agent = state.agents.get(run.agent_id) if run.status == RUNNING else None
    return agent is not None and (agent.silent or not agent.connected)


def stored_run(row: RunRow, details: Details | None = None) -> run_pb2.Run:
    message = run_pb2.Run(
        id=row.id,
        task=bare_name(row.task),
        title=row.title,
        project=row.project,
        queue=row.queue,
        priority=row.priority,
        status=row.status,
        reason=row.reason,
        attempt=row.attempt,
        agent=row.agent,
        cpu_seconds=row.cpu_micros / 1e6,
        peak_memory=row.peak_memory,
        exit_code=None if row.exit_code == -1 else row.exit_code,
        revision=row.revision,
        result="" if row.result == OMITTED else row.result,
        result_omitted=row.result == OMITTED,
        chain_id=row.chain_id or row.id,
        part_of=row.part_of,
        retried_by=row.retried_by,
        dismissed_by=row.dismissed_by,
        trigger=row.trigger,
        due_at=stamp(row.due_at),
        created_at=stamp(row.created_at),
        not_before=stamp(row.not_before),
        started_at=stamp(row.started_at),
        finished_at=stamp(row.finished_at),
        run_as=row.run_as,
    )
    if row.job:
        job = one_offs.message_of(row.job)
        message.command = job.script or job.call or as_line(job.run)
        message.args, message.is_script = as_line(job.args), bool(job.script)
    if row.details:
        _add_details(message, details or from_json(row.details))
    return message


def _add_details(message: run_pb2.Run, details: Details) -> None:
    if "script" in details:
        message.command, message.title = details["script"], f"Run of {PureWindowsPath(details['script']).name}"
    message.title = details.get("title") or message.title
    message.params.update(details.get("params", {}))
    message.trigger_path = details.get("trigger_path", "")
    message.parent_id = details.get("parent") or details.get("job", 0)
    message.upstream_ids.extend(lineage.upstream_of(message.trigger, details))
    if "part" in details:
        message.item = next(iter(details["params"].values()))  # the value of `overlap_by` may follow it
    if "parts" in details:
        _add_parts(message, details["parts"])
        message.parts.of_agents = "hosts" in details
    if (review := details.get("approval")) is not None:
        awaited = not review and not message.HasField("finished_at")
        by, at, comment = review.get("by", ""), stamp(review.get("at", 0)), review.get("comment", "")
        message.approval.CopyFrom(
            run_pb2.Run.Approval(awaited=awaited, by=by, at=at, comment=comment, rejected=review.get("rejected", False))
        )
    message.version = details.get("version", 0)
    message.value = details.get("value", "")
    if "args" in details:
        args = details["args"]
        message.args = args if isinstance(args, str) else shlex.join(args)


def _add_parts(message: run_pb2.Run, counts: PartCounts) -> None:
    message.parts.total, message.parts.completed = counts["total"], counts.get("completed", 0)
    message.parts.failed, message.parts.cancelled = counts.get("failed", 0), counts.get("cancelled", 0)


def task_of(run: run_pb2.Run) -> str:
    """The full name of a run's task, or "" for a one-off."""
    return run.task and full_name(run.project, run.task)


def attempt(row: Any) -> run_pb2.Attempt:
    return run_pb2.Attempt(
        number=row.number,
        status=row.status,
        reason=row.reason,
        agent=row.agent,
        started_at=stamp(row.started_at),
        finished_at=stamp(row.finished_at),
        late_report=row.late_report,
    )


def decision(row: Any) -> decision_pb2.Decision:
    _, task, trigger, kind, reason, count, first_at, last_at, _ = row
    return decision_pb2.Decision(
        task=bare_name(task),
        trigger=trigger,
        kind=kind,
        reason=reason,
        count=count,
        first_at=stamp(first_at),
        last_at=stamp(last_at),
    )


def next_firing(task: Task) -> int:
    return min((trigger.next_at for trigger in task.triggers if trigger.next_at), default=0)


def task_info(state: State, task: Task) -> task_service_pb2.TaskInfo:
    definition = task.definition
    stored = state.catalog.stored["task"][definition.name]
    return task_service_pb2.TaskInfo(
        name=bare_name(definition.name),
        title=definition.title,
        project=definition.project,
        queue=definition.queue,
        enabled=task.active,
        suspended=definition.suspended,
        version=stored.version,
        source=stored.source,
        edited_by=stored.applied_by if stored.edited else "",
        timezone=definition.timezone,
        triggers=[trigger_info(state, trigger) for trigger in task.triggers],
        next_at=stamp(next_firing(task)),
        last_status=WORDS[task.last.status],
        last_run_id=task.last.id,
        last_finished_at=stamp(task.last.finished_at),
        last_success_at=stamp(task.last.success_at),
        running=task.running,
        waiting=len(task.runs) - task.running,
        out_of_contact=_count_out_of_contact(state, task) if task.running else 0,
        late=task.late,
        needs=[relative_name(definition.project, needed) for needed in definition.needs],
        upstream=sorted(
            {
                relative_name(definition.project, t.definition.upstream)
                for t in task.every_trigger()
                if t.definition.upstream
            }
        ),
    )


def _count_out_of_contact(state: State, task: Task) -> int:
    absent = (agent for agent in state.agents.values() if agent.silent or not agent.connected)
    return sum(run.task is task for agent in absent for run in agent.runs.values())


def trigger_info(state: State, trigger: Trigger) -> task_service_pb2.TriggerInfo:
    definition, watch = trigger.definition, trigger.watch
    happened = matching.latest(trigger, state.now) if trigger.enabled else None
    return task_service_pb2.TriggerInfo(
        name=definition.name,
        kind=definition.kind,
        summary=definition.summary,
        upstream=definition.upstream and relative_name(trigger.task.definition.project, definition.upstream),
        enabled=trigger.enabled,
        next_at=stamp(trigger.next_at),
        runs=trigger.runs,
        value=watermarks.as_text(watermarks.stored(trigger)),
        error=watch.error if watch else "",
        read_at=stamp(watch.read_at) if watch else None,
        agent=watch.agent.name if watch and watch.agent else "",
        members=[trigger_info(state, member) for member in trigger.members],
        happened_at=stamp(happened.at) if happened else None,
    )


def queue_info(queue: Queue) -> queue_service_pb2.QueueInfo:
    definition = queue.definition
    return queue_service_pb2.QueueInfo(
        name=definition.name,
        project=definition.project,
        state=queue.state,
        concurrency=definition.concurrency,
        folder=definition.folder,
        running=queue.running,
        ready=queue.ready,
        held=queue.held,
        agents=len(queue.agents),
        paused_until=stamp(queue.paused_until),
    )


def count_runs(runs: Iterable[Run], projects: Container[str]) -> Counter[int]:
    """A queue's load by status, for a caller who may not see every project. A run with parts is not part of it."""
    return Counter(run.status for run in runs if run.task.definition.project in projects and not run.parts)


def agent_status(agent: Agent) -> str:
    if agent.draining:
        return "draining" if agent.connected or agent.runs else "stopped"
    if agent.drained and agent.connected and not agent.silent:
        return "draining" if agent.runs else "drained"
    return "online" if agent.available else "out of contact"


def agent_queues(agent: Agent) -> list[str]:
    return sorted({queue.definition.name for queue in agent.queues}.union(agent.wanted or ()))


def agent_info(agent: Agent) -> queue_service_pb2.AgentInfo:
    return queue_service_pb2.AgentInfo(
        id=agent.id[:SHOWN_ID],
        name=agent.name,
        status=agent_status(agent),
        queues=agent_queues(agent),
        slots=agent.slots,
        running=len(agent.runs),
        heard_at=stamp(agent.heard_at),
        version=agent.version,
        labels=agent.labels,
        drained=agent.drained,
        ephemeral=agent.ephemeral,
        capabilities=sorted(agent.capabilities),
    )
