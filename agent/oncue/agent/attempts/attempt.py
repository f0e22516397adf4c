"""One attempt, from its lease to its report, whatever kind of work it is."""

import asyncio
import logging
import math
import os
import threading
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from oncue.agent import clock
from oncue.agent.attempts import results
from oncue.agent.attempts.folders import WorkFolder
from oncue.agent.attempts.jobs import Prepared, to_dict
from oncue.agent.attempts.output import Output
from oncue.agent.errors import JobError
from oncue.agent.outbox.delays import Delays
from oncue.agent.outbox.reports import Ended, Reports
from oncue.agent.outbox.uploads import Uploads
from oncue.agent.process import protocol
from oncue.agent.process.client import Handle, Supervisor
from oncue.agent.process.environment import access_variables, run_variables
from oncue.agent.process.leases import stop_after
from oncue.agent.process.protocol import Command, Exit
from oncue.agent.threads import pool
from oncue.v1.agent_service_pb2 import Inputs, Lease, Outcome
from oncue.v1.run_pb2 import Run

log = logging.getLogger(__name__)

READY, COMPLETED, FAILED = Run.STATUS_READY, Run.STATUS_COMPLETED, Run.STATUS_FAILED
ABORTED, LOST = Run.STATUS_ABORTED, Run.STATUS_LOST
LAPSED = "the agent stopped it, having had no contact with the server for most of its lease"
ORPHANED = "the agent killed it, because the process that supervised it had died"

_MAX_REASON = 1000
_first_write = threading.Lock()


class Work(Protocol):
    def stop(self, attempt: "Attempt") -> None:
        """Begins to end it. The attempt is finished when it has ended."""


@dataclass
class Host:
    """What attempts share."""

    loop: asyncio.AbstractEventLoop
    supervisor: Supervisor
    uploads: Uploads
    reports: Reports
    work_folder: Path
    live: dict[int, "Attempt"] = field(default_factory=dict)
    unreleased: dict[int, "Attempt"] = field(default_factory=dict)
    """Finished attempts that the supervisor still holds, in case this agent dies before the server has the report."""
    delays: Delays = field(default_factory=Delays)
    access: dict[str, str] = field(default_factory=dict)
    """The template for `access_variables`, which leads to the server that this agent last reached."""
    refresh_watches: Callable[[Iterable[str]], Coroutine[Any, Any, None]] | None = None

    def release(self, tokens: list[int]) -> None:
        attempts = [attempt for token in tokens if (attempt := self.unreleased.pop(token, None))]
        if attempts:
            self.supervisor.release([attempt.handle for attempt in attempts if attempt.handle])
        for attempt in attempts:
            if attempt.folder or attempt.result_file or attempt.has_loose_files:
                attempt.remove_files()


class Attempt:
    # Most attempts need few of these, so they are class defaults, which cost nothing to set up.
    work: Work | None = None
    """What `stop` stops: its executor, or a coroutine of the agent's."""
    handle: Handle | None = None
    supervised = False
    """Whether the supervisor or a cluster runs it, and so enforces its limits and keeps its output."""
    exit: Exit | None = None
    state: Any = None
    """Plain data that its executor sets before `spawn` or `call`, and finds again in `attach`."""
    folder: WorkFolder | None = None
    result_file = ""
    """Set once the job has made it, so that it is removed with the attempt."""
    has_result = False
    """Whether it gave one. Its file is then plain and small, so removing it needs no thread."""
    has_loose_files = False
    """Whether it has attachments and no folder, which would cost more to make and remove than a short job takes."""
    ending: "tuple[Run.Status.ValueType, str] | None" = None
    """What it was stopped as, which overrules how the work then ends."""
    has_more_inputs = False
    """Whether its lease has inputs other than parameters."""
    started = False
    no_retry = False
    _output: Output | None = None
    _timer: asyncio.TimerHandle | None = None
    _guard: Handle | None = None
    _refresh: asyncio.Task[None] | None = None

    def __init__(self, host: Host, lease: Lease, token: int, job: Prepared) -> None:
        self.host = host
        self.lease = lease
        self.token = token
        self.job = job
        self.params: dict[str, str] = {}
        """Those that replace its job's."""
        if lease.HasField("inputs"):
            # Asking protobuf for each field in turn would take twice as long.
            for descriptor, value in lease.inputs.ListFields():
                if descriptor.number == Inputs.PARAMS_FIELD_NUMBER:
                    self.params = to_dict(value)
                else:
                    self.has_more_inputs = True

    def facts(self) -> tuple[int, int, str, str]:
        """The arguments of `run_variables`."""
        lease = self.lease
        return lease.run_id, lease.attempt, lease.trigger, self.job.due_text(lease.due_micros)

    def variables(self) -> dict[str, str]:
        """What this run adds to its job's environment."""
        self.job.policy.check_variables(self.params)
        access = self.access() if self.job.may_start else {}
        return {**self.params, **self.input_variables(), **run_variables(*self.facts()), **access}

    def input_variables(self) -> dict[str, str]:
        """What its inputs add, apart from parameters."""
        if not self.has_more_inputs:
            return {}
        inputs = self.lease.inputs
        self.job.policy.check_variables(inputs.env)
        return {**inputs.env, **{f"ONCUE_{name.upper()}": self.attachment_path(name) for name in inputs.attachments}}

    def access(self) -> dict[str, str]:
        """The variables with which a client acts as this attempt, if it may start runs."""
        return access_variables(self.host.access, self.lease.run_id, self.lease.credential)

    def make_folder(self) -> WorkFolder:
        # Another user cannot enter the state folder.
        self.folder = self.folder or WorkFolder(None if self.job.user else self.host.work_folder)
        return self.folder

    def attachment_path(self, name: str) -> str:
        if not name.isidentifier():
            raise JobError(f"{name!r} cannot be the name of an attachment")
        if self.folder:
            return os.path.join(self.folder.path, name)
        return os.path.join(self.host.work_folder, f"{self.token:x}.{name}")

    def write_inline_attachments(self) -> None:
        """For those whose content came with the lease."""
        inputs = self.lease.inputs
        if self.job.needs_folder or inputs.watch_ids:
            self.make_folder()
        paths = {name: self.attachment_path(name) for name in (*inputs.attachments, *inputs.inline)}
        self.has_loose_files = not self.folder
        for name, data in inputs.inline.items():
            with open(paths[name], "wb") as file:
                file.write(data)
        inputs.ClearField("inline")  # The supervisor keeps a copy of the lease, and has no use for them.

    def loose_files(self) -> list[str]:
        return list(map(self.attachment_path, self.lease.inputs.attachments)) if self.has_loose_files else []

    def remove_files(self) -> None:
        for path in self.loose_files():
            with suppress(OSError):
                os.unlink(path)
        if self.folder:
            pool.submit(self.folder.remove)
        elif self.result_file and self.has_result:
            WorkFolder.remove_path(self.result_file)
        elif self.result_file:
            pool.submit(partial(WorkFolder.remove_path, self.result_file))

    # Work that the supervisor runs.

    def spawn(self, command: Command) -> Handle:
        """Has the supervisor start its process. The caller sets `on_exit`, which must call `ended` first."""
        job = self.job
        return self.adopt(self.host.supervisor.start(command, self._note(), self._needles(), job.timeout, job.lease))

    def call(self, pool: str, request: Any) -> Handle:
        """Like `spawn`, for a call that a worker of that pool makes."""
        job = self.job
        supervisor = self.host.supervisor
        return self.adopt(supervisor.call(pool, request, self._note(), self._needles(), job.timeout, job.lease))

    def adopt(self, handle: Handle) -> Handle:
        self.handle, self.supervised = handle, True
        handle.on_chunk = self._send_chunk
        return handle

    def ended(self, exit: Exit) -> None:
        """Takes over the supervisor's account. If the supervisor ended the work early, `ending` then says why."""
        self.exit = exit
        match exit.cause:
            case "":
                # It ended by itself before a stop reached it, unless the agent had to kill it.
                self.ending = self.ending if self.ending == (LOST, LAPSED) and exit.code else None
            case protocol.ABORTED:
                self.ending = ABORTED, exit.detail
            case protocol.TIMED_OUT:
                self.ending = FAILED, self._timeout_reason()
            case protocol.LAPSED:
                self.ending = LOST, LAPSED
            case protocol.NOT_STARTED:
                self.ending = READY, ""
            case protocol.CANNOT_START:
                self.ending = FAILED, exit.detail
            case _:
                self.ending = self.ending or (LOST, ORPHANED)

    # Work that the agent does itself.

    def start_timer(self) -> None:
        if timeout := self.job.timeout:
            self._timer = self.host.loop.call_later(timeout / clock.SECOND, self.time_out)

    def time_out(self) -> None:
        self.stop(FAILED, self._timeout_reason())

    async def register(self) -> None:
        """Returns once the next agent would know that it was started, and so would not start it again."""
        self.handle = self.host.supervisor.hold(self._note())
        await _confirmed(self.handle)

    def guard(self) -> Handle:
        """From now on the supervisor kills the agent, if it has to, rather than let this outlive its lease."""
        self._guard = self.host.supervisor.hold(lease=self.job.lease)
        return self._guard

    async def guard_last_step(self) -> float:
        """For a step that cannot be undone. Returns the seconds for which the lease is sure to last."""
        if self.job.lease and self.lease_left() > 0:
            await _confirmed(self.guard())
        if (left := self.lease_left()) <= 0:
            self.stop(LOST, LAPSED)
        if self.ending:
            raise JobError("it was stopped")
        return left / clock.SECOND

    def lease_left(self) -> float:
        """Microseconds until it must be stopped, unless a heartbeat is answered first."""
        lease = self.job.lease
        return self.host.supervisor.renewed_at + stop_after(lease) - clock.now() if lease else math.inf

    # Work that runs elsewhere.

    def open_output(self, offset: int) -> Output:
        """Goes on from where an earlier agent got to."""
        host = self.host
        self._output = Output(host.loop, host.uploads, self.lease.run_id, self.token, self._needles(), offset)
        return self._output

    def tell_delay(self, text: str) -> None:
        """Words that follow "waiting", for `why`; none once it no longer waits."""
        self.host.delays.tell(self.token, "" if self.is_finished else self.job.secrets.mask(text)[:_MAX_REASON])

    # Any work.

    @property
    def is_finished(self) -> bool:
        return self.host.live.get(self.token) is not self or self._refresh is not None

    def write(self, data: bytes) -> None:
        """Adds to the output. Any thread may, unless it is supervised."""
        if self.exit:
            self.exit = self.exit._replace(output=self.exit.output + self.job.secrets.mask_bytes(data)[-(1 << 16) :])
        elif self.supervised and self.handle:
            self.handle.write(data)
        else:
            host = self.host
            with _first_write:
                if host.live.get(self.token) is not self:
                    return
                self._output = self._output or Output(
                    host.loop, host.uploads, self.lease.run_id, self.token, self._needles()
                )
            self._output.write(data)

    def stop(self, status: "Run.Status.ValueType", reason: str) -> None:
        # An abort overrules a timeout, which would be retried.
        if self.ending and (self.ending[0], status) != (FAILED, ABORTED):
            return
        self.ending = status, reason
        if self.work:
            self.work.stop(self)
        else:
            self.finish(status)

    def fail(self, error: BaseException) -> None:
        if isinstance(error, JobError):
            self.finish(FAILED, str(error))
        elif isinstance(error, OSError):
            self.finish(FAILED, f"the agent could not run it: {error}")
        else:
            log.error("Run %d met a fault in the agent: %s", self.lease.run_id, self.job.secrets.mask(repr(error)))
            self.finish(FAILED, f"a fault in the agent: {error!r}")

    def succeed(self, value: object) -> None:
        try:
            self.finish(COMPLETED, "", None, "" if value is None else results.from_value(value, self.job.secrets))
        except JobError as error:
            self.fail(error)

    def finish(
        self, status: "Run.Status.ValueType", reason: str = "", exit_code: int | None = None, result: str = ""
    ) -> None:
        """Reports it. Only the first call counts."""
        host, exit = self.host, self.exit
        if self.is_finished:
            return
        self.work = None
        if self._timer:
            self._timer.cancel()
        if self._guard:
            host.supervisor.release([self._guard])
        if self.ending:
            status, reason = self.ending
        outcome = None
        has_account = exit and (exit.peak_bytes or exit.output or exit.output_offset)
        if reason or result or has_account or self._output or exit_code is not None:
            outcome, self.has_result = Outcome(exit_code=exit_code, result=result), bool(result)
            if reason:
                outcome.no_retry = self.no_retry and not self.ending
                outcome.reason = self.job.secrets.mask(reason)[:_MAX_REASON]
            if exit:
                outcome.output_offset, outcome.output = exit.output_offset, exit.output
                outcome.cpu_micros, outcome.peak_memory = exit.cpu_micros, exit.peak_bytes
            elif self._output:
                outcome.output_offset, outcome.output = self._output.close()
        ended = self.lease.run_id, self.token, status, outcome, exit.at if exit else clock.now()
        if self.folder and self.started and self.lease.inputs.watch_ids and host.refresh_watches:
            # It stays live meanwhile, or a new session would not list it, and the server would send it again.
            self._refresh = host.loop.create_task(host.refresh_watches(self.lease.inputs.watch_ids))
            self._refresh.add_done_callback(lambda _: self._report(ended))
        else:
            self._report(ended)

    def _report(self, ended: Ended) -> None:
        host = self.host
        del host.live[self.token]
        if self.handle:
            host.unreleased[self.token] = self
        else:
            self.remove_files()
        host.reports.add(ended)

    def _needles(self) -> list[bytes]:
        """A job that prints its environment must not hand its token to everyone who can read the output."""
        needles = self.job.secrets.needles
        return [*needles, self.lease.credential.encode()] if self.job.may_start else needles

    def _note(self) -> tuple[bytes, str, Any]:
        """All that the next agent needs to take it up. It holds secrets, and never leaves the supervisor's memory."""
        return self.lease.SerializeToString(), str(self.folder.path) if self.folder else "", self.state

    def _send_chunk(self, offset: int, data: bytes) -> None:
        assert self.handle
        self.host.uploads.add(self.lease.run_id, self.token, offset, data, partial(self.handle.acknowledge, offset))

    def _timeout_reason(self) -> str:
        return f"timed out after {self.job.timeout / clock.SECOND:.10g} s"


async def _confirmed(handle: Handle) -> None:
    answered = asyncio.Event()
    handle.on_ready, handle.on_exit = answered.set, lambda _: answered.set()
    await answered.wait()


class TaskRun:
    """Work that is a coroutine of the agent's own: it returns the result or raises JobError, and may be cancelled."""

    def __init__(self, attempt: Attempt, work: Coroutine[Any, Any, object]) -> None:
        self._attempt = attempt
        self._task = attempt.host.loop.create_task(work)
        self._task.add_done_callback(self._done)
        attempt.work = self

    def stop(self, attempt: Attempt) -> None:
        if not self._task.cancelling():
            self._task.cancel()

    def _done(self, task: asyncio.Task[object]) -> None:
        if task.cancelled():
            self._attempt.finish(ABORTED)
        elif error := task.exception():
            self._attempt.fail(error)
        else:
            self.returned(self._attempt, task.result())

    def returned(self, attempt: Attempt, value: object) -> None:
        attempt.ending = None  # It could no longer be stopped, and what it did stands.
        attempt.succeed(value)
