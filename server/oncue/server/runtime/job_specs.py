"""Puts together what an agent needs for a run, a watch or a condition. Only here do secrets leave the server."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache

from oncue.server.access import ADMIN, Access
from oncue.server.access.crypto.key import Key
from oncue.server.access.references import texts_in
from oncue.server.definitions.model import TaskDef
from oncue.server.definitions.validation.variables import MAX_TEXT_BYTES
from oncue.server.engine import one_offs
from oncue.server.engine.chains import results
from oncue.server.engine.runs import leases, lineage
from oncue.server.engine.state import Queue, Run, State, Trigger, Watch
from oncue.server.engine.watches import assignment
from oncue.server.errors import OverLimit, WrongState
from oncue.server.names import bare_name, full_name
from oncue.v1 import agent_service_pb2, connection_pb2, job_pb2, task_pb2, values_pb2

# A larger job is made anew for each run, or ten thousand tasks could each keep a megabyte.
MAX_CACHED_BYTES = 16 << 10
MAX_INLINE_BYTES = 16 << 10


class _Texts:
    """Fills in the secrets of one job, and counts its size. Raises OverLimit."""

    def __init__(self, access: Access, project: str) -> None:
        self._access, self._project = access, project
        self._size = 0
        self.secrets: dict[str, str] = {}  # those used so far, by name

    def reveal(self, text: values_pb2.Text) -> str:
        value = text.text
        if name := text.secret:
            if name not in self.secrets:
                # A secret cannot be deleted while a definition uses it.
                self.secrets[name] = self._access.secret(self._project, name) or ""
            value = self.secrets[name]
        self._size += len(value.encode())
        if self._size > MAX_TEXT_BYTES:
            raise OverLimit("its variables and credentials, with the secrets filled in, are over the limit of 1 MiB")
        return value


def job_bytes(state: State, access: Access, run: Run) -> bytes:
    """Raises a Refusal if the attempt cannot be given to an agent."""
    if run.whole or run.task.definition.inputs:
        _check_inputs(run.whole or run)
    if run.revision != run.task.definition.revision:  # an apply came between the lease and its commit
        run.revision = run.task.definition.revision
        state.touch(run)
    job = _task_job(state, access, run) + _lease_length(leases.length(state, run))
    # Protobuf reads two joined messages as one, with the fields of both.
    return job + _one_off_action(run.job, run.details.get("script", "")) if run.job else job


def _check_inputs(run: Run) -> None:
    """Inputs are read before a run begins, and an apply may add one between its attempts or parts."""
    for name, path in run.task.definition.inputs.items():
        if path.text not in run.details.get("inputs", ()) and name not in run.details.get("params", ()):
            raise WrongState(f"its task got the input {name} after the run began; retry the run to read it")


def _task_job(state: State, access: Access, run: Run) -> bytes:
    task = run.task
    in_own_queue = run.queue.definition.name == task.definition.queue
    if task.job and in_own_queue:
        return task.job
    message = task.definition.message()
    datasets = [message.update.dataset] if message.HasField("update") else None
    job = _job(state, access, task.definition, message, run.queue, datasets)
    _add_action(job, message)
    definition = task.definition
    job.retries, job.may_start, job.ship = definition.retries, bool(definition.may_start), definition.ship
    if message.HasField("timeout"):
        job.timeout_micros = message.timeout.ToMicroseconds()
    if codes := message.ok_exit_codes:
        job.ok_exit_codes.extend(codes)
    data = job.SerializeToString()
    if in_own_queue and len(data) <= MAX_CACHED_BYTES:
        task.job = data
    return data


@lru_cache(256)
def _lease_length(micros: int) -> bytes:
    return job_pb2.Job(lease_micros=micros).SerializeToString()


@lru_cache(64)
def _one_off_action(job: str, edited_script: str) -> bytes:
    message = one_offs.message_of(job)
    if edited_script:
        message.script = edited_script
    _add_action(action := job_pb2.Job(), message)
    return action.SerializeToString()


def _add_action(job: job_pb2.Job, message: task_pb2.Task) -> None:
    action = message.WhichOneof("action")
    if action in ("script", "call"):
        setattr(job, action, getattr(message, action))
    for name in ("run", "update", "args", "shell", "image"):
        if message.HasField(name):
            getattr(job, name).CopyFrom(getattr(message, name))


def credential(access: Access, run: Run) -> str:
    """The secret with which this attempt's job starts runs. Lease tokens will not do: one gives away its neighbours."""
    return hashlib.blake2b(
        b"%d %d" % (run.id, run.token), key=_credential_key(access.job_key), digest_size=16
    ).hexdigest()


@lru_cache(1)
def _credential_key(key: Key) -> bytes:
    return key.derive("attempts")


def fill_inputs(state: State, lease: agent_service_pb2.Lease, run: Run) -> None:
    """A part has the inputs of its whole run, and its item."""
    source = run.whole or run
    details, definition = source.details, source.task.definition
    if "params" in details:
        params = lease.inputs.params
        for name, value in details["params"].items():  # twice as quick as the message's own `update`
            params[name] = value
    if values := details.get("inputs"):
        lease.inputs.params.update(
            {name: values[at.text] for name, at in definition.inputs.items() if at.text in values}
        )
    if run.whole:
        # The task's command may have been changed since the part was made, and `as` with it.
        variable = details["parts"]["variable"]
        lease.inputs.params[definition.each.variable if definition.each else variable] = run.details["params"][variable]
    if "parent" in details or "upstream" in details:
        _add_upstream(state, lease, run)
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
        split = definition.each.of if run.whole and definition.each else ""
        lease.inputs.attachments.extend(name for name in details["attachments"] if name != split)
        if "files" in lease.inputs.attachments:
            watches = (trigger.watch for trigger in run.task.every_trigger())
            lease.inputs.watch_ids.extend(watch.id for watch in watches if watch and watch.definition.lists_files)
    if "headers" in details:
        lease.inputs.attachments.append("headers")
    if "dry_run" in details:
        lease.inputs.dry_run = True
    if path := run.trigger_path:
        lease.inputs.trigger_path = path


def _add_upstream(state: State, lease: agent_service_pb2.Lease, run: Run) -> None:
    """ONCUE_UPSTREAM goes with the lease if it is small and at hand. Otherwise the agent fetches it."""
    source = run.whole or run
    if ids := lineage.upstream_of(source.trigger, source.details):
        lease.inputs.attachments.append("upstream")
        found = [state.recent[run_id] for run_id in ids if run_id in state.recent]
        size = sum(100 if results.is_omitted(run, each) else 100 + len(each.result) for each in found)
        if len(found) == len(ids) and size <= MAX_INLINE_BYTES:
            lease.inputs.inline["upstream"] = results.upstream_file(run, found)


def watch_job(state: State, access: Access, watch: Watch) -> job_pb2.WatchJob:
    definition = watch.definition
    job = job_pb2.WatchJob(id=watch.id, watch=definition.message, hashed_until_micros=assignment.hashed_until(watch))
    if definition.connection:
        texts = _Texts(access, definition.project)
        _fill_connection(state, texts, job.connection, definition.connection)
        job.secrets.extend(texts.secrets.values())
    return job


def condition_job(state: State, access: Access, trigger: Trigger, due_at: int) -> job_pb2.ConditionJob:
    definition, conditions = trigger.task.definition, trigger.definition.conditions
    names = [entry.dataset for entry in conditions if entry.dataset]
    names += [source.dataset for entry in conditions for source in entry.inputs]
    job = _job(state, access, definition, definition.message(), state.queues[definition.queue], names)
    return job_pb2.ConditionJob(job=job, conditions=conditions, due_micros=due_at)


def _job(
    state: State, access: Access, definition: TaskDef, message: task_pb2.Task, queue: Queue, datasets: list[str] | None
) -> job_pb2.Job:
    job = job_pb2.Job(
        task=bare_name(definition.name),
        folder=queue.definition.folder,
        user=definition.user,
        cwd=message.cwd,
        timezone=definition.timezone,
    )
    for name, value in definition.params.items():
        job.params[name] = value
    texts, env = _Texts(access, definition.project), message.env
    for name in env:
        if (text := env[name]).file:
            job.env_files[name] = text.file
        else:
            job.env[name] = texts.reveal(text)
    if datasets is not None:
        _fill_datasets(state, texts, job, definition.project, datasets)
        _fill_grants(access, job, definition)
    if texts.secrets:
        job.secrets.extend(texts.secrets.values())
    return job


def _fill_datasets(state: State, texts: _Texts, job: job_pb2.Job, project: str, names: Iterable[str]) -> None:
    data = job.data
    for name in names:
        dataset = state.catalog.datasets[full_name(project, name)]
        data.datasets[name].CopyFrom(dataset)
        if dataset.connection not in data.connections:
            _fill_connection(state, texts, data.connections[dataset.connection], full_name(project, dataset.connection))


def _fill_grants(access: Access, job: job_pb2.Job, definition: TaskDef) -> None:
    data = job.data
    data.user = definition.run_as
    data.sees_all = access.caller_for(definition.run_as).may(ADMIN, definition.project)
    if user := access.users.get(definition.run_as):
        for label, grant in user.sees.items():
            data.sees[label].items.extend(grant.values)


def _fill_connection(state: State, texts: _Texts, target: connection_pb2.Connection, name: str) -> None:
    target.CopyFrom(state.catalog.connections[name])
    for text in [text for text in texts_in(target) if text.secret]:
        text.text = texts.reveal(text)
