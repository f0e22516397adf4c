"""Puts together what an agent needs for a run, a watch or a condition. Only here do secrets leave the server."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from oncue.server.access import ADMIN
from oncue.server.access.references import texts_in
from oncue.server.definitions.model import TaskDef
from oncue.server.engine import one_offs
from oncue.server.engine.queues import lanes
from oncue.server.engine.runs import leases
from oncue.server.engine.state import Queue, Run, Trigger, Watch
from oncue.v1 import agent_service_pb2, connection_pb2, job_pb2, task_pb2, values_pb2

if TYPE_CHECKING:
    from oncue.server.runtime.core import Core


def job_bytes(core: "Core", run: Run) -> bytes:
    # Messages that are joined read as one.
    return _task_job(core, run) + _one_off_action(run.job) if run.job else _task_job(core, run)


def _task_job(core: "Core", run: Run) -> bytes:
    task = run.task
    in_own_queue = run.queue.definition.name == task.definition.queue
    if task.job and in_own_queue:
        return task.job
    message = task.definition.message()
    job = _job(core, task.definition, message, run.queue)
    job.lease_micros, job.retries = leases.length(run), task.definition.retries
    job.MergeFrom(_action(message))
    if message.HasField("update"):
        _fill_data(core, job, task.definition, [message.update.dataset])
    if message.HasField("timeout"):
        job.timeout_micros = message.timeout.ToMicroseconds()
    data = job.SerializeToString()
    if in_own_queue:
        task.job = data
    return data


@lru_cache(64)
def _one_off_action(job: str) -> bytes:
    return _action(one_offs.message_of(job)).SerializeToString()


def _action(message: task_pb2.Task) -> job_pb2.Job:
    names = (message.WhichOneof("action"), "args")
    return job_pb2.Job(**{field.name: value for field, value in message.ListFields() if field.name in names})


def fill_inputs(lease: agent_service_pb2.Lease, run: Run) -> None:
    details = run.details
    if params := details.get("params"):
        lease.inputs.params.update(params)
    if "args" in details:
        args = details["args"]
        lease.inputs.args.CopyFrom(
            values_pb2.Words(line=args) if isinstance(args, str) else values_pb2.Words(items=args)
        )
    if "value" in details:
        lease.inputs.env["ONCUE_VALUE"] = details["value"]
    if "previous" in details:
        lease.inputs.env["ONCUE_PREVIOUS_VALUE"] = details["previous"]
    if "attachments" in details:
        lease.inputs.attachments.extend(details["attachments"])
    if "dry_run" in details:
        lease.inputs.dry_run = True
    if path := lanes.lane_key(run).path:
        lease.inputs.trigger_path = path


def watch_job(core: "Core", watch: Watch) -> job_pb2.WatchJob:
    definition = watch.definition
    job = job_pb2.WatchJob(id=watch.id, watch=definition.message)
    if definition.connection:
        job.secrets.extend(_fill_connection(core, job.connection, definition.project, definition.connection))
    return job


def condition_job(core: "Core", trigger: Trigger, due_at: int) -> job_pb2.ConditionJob:
    definition, conditions = trigger.task.definition, trigger.definition.conditions
    job = _job(core, definition, definition.message(), core.state.queues[definition.queue])
    names = [entry.dataset for entry in conditions if entry.dataset]
    names += [source.dataset for entry in conditions for source in entry.inputs]
    _fill_data(core, job, definition, names)
    return job_pb2.ConditionJob(job=job, conditions=conditions, due_micros=due_at)


def _job(core: "Core", definition: TaskDef, message: task_pb2.Task, queue: Queue) -> job_pb2.Job:
    job = job_pb2.Job(
        task=definition.name,
        folder=queue.definition.folder,
        user=definition.user,
        cwd=message.cwd,
        timezone=definition.timezone,
    )
    if definition.params:
        job.params.update(definition.params)
    for name, text in message.env.items():
        job.env[name] = _reveal(core, definition.project, text)
        if text.secret:
            job.secrets.append(job.env[name])
    return job


def _fill_data(core: "Core", job: job_pb2.Job, definition: TaskDef, names: Iterable[str]) -> None:
    data = job.data
    for name in names:
        dataset = core.state.catalog.datasets[name]
        data.datasets[name].CopyFrom(dataset)
        if dataset.connection not in data.connections:
            target = data.connections[dataset.connection]
            job.secrets.extend(_fill_connection(core, target, definition.project, dataset.connection))
    data.user = definition.run_as
    data.sees_all = core.access.caller_for(definition.run_as).may(ADMIN, definition.project)
    if user := core.access.users.get(definition.run_as):
        for label, grant in user.sees.items():
            data.sees[label].items.extend(grant.values)


def _fill_connection(core: "Core", target: connection_pb2.Connection, project: str, name: str) -> list[str]:
    """Returns the secrets that it filled in."""
    target.CopyFrom(core.state.catalog.connections[name])
    hidden = [text for text in texts_in(target) if text.secret]
    for text in hidden:
        text.text = _reveal(core, project, text)
    return [text.text for text in hidden]


def _reveal(core: "Core", project: str, text: values_pb2.Text) -> str:
    # A secret cannot be deleted while a definition uses it.
    return (core.access.secret(project, text.secret) or "") if text.secret else text.text
