"""One attempt, from its lease to its report, whatever kind of work it is."""

import asyncio
import logging
import threading
from collections.abc import Coroutine
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from oncue.agent import clock
from oncue.agent.attempts import results
from oncue.agent.attempts.folders import WorkFolder
from oncue.agent.attempts.jobs import Prepared
from oncue.agent.attempts.output import Output
from oncue.agent.errors import JobError, TooLateError
from oncue.agent.outbox.reports import Reports
from oncue.agent.outbox.uploads import Uploads
from oncue.agent.threads import pool
from oncue.v1.agent_service_pb2 import Lease, Outcome
from oncue.v1.run_pb2 import Run

log = logging.getLogger(__name__)

READY, COMPLETED, FAILED = Run.STATUS_READY, Run.STATUS_COMPLETED, Run.STATUS_FAILED
ABORTED, LOST = Run.STATUS_ABORTED, Run.STATUS_LOST
LAPSED = "the agent stopped it, having had no contact with the server for most of its lease"

_REASON_LENGTH = 1000
_first_write = threading.Lock()


class Work(Protocol):
    def stop(self) -> None:
        """Begins to end it. The attempt is finished when it has ended."""


@dataclass
class Host:
    """What attempts share."""

    loop: asyncio.AbstractEventLoop
    uploads: Uploads
    reports: Reports
    work_folder: Path
    live: dict[int, "Attempt"] = field(default_factory=dict)


class Attempt:
    # Most attempts need none of these, so they are class defaults, which cost nothing to set up.
    work: Work | None = None
    output: Output | None = None
    folder: WorkFolder | None = None
    timer: asyncio.TimerHandle | None = None
    ending: "tuple[Run.Status.ValueType, str] | None" = None
    """What it was stopped as, which overrules how the work then ends."""
    started = False

    def __init__(self, host: Host, lease: Lease, token: int, job: Prepared) -> None:
        self.host = host
        self.lease = lease
        self.token = token
        self.job = job

    def variables(self) -> dict[str, str]:
        """What this run adds to its job's environment."""
        lease = self.lease
        variables = {
            "ONCUE_RUN_ID": str(lease.run_id),
            "ONCUE_ATTEMPT": str(lease.attempt),
            "ONCUE_TRIGGER": lease.trigger,
            "ONCUE_DUE_AT": self.job.due_text(lease.due_micros),
        }
        if not lease.HasField("inputs"):
            return variables
        inputs = lease.inputs
        self.job.policy.check_variables([*inputs.params, *inputs.env])
        if self.folder:
            variables |= {f"ONCUE_{name.upper()}": str(self.folder.path / name) for name in inputs.attachments}
        return {**inputs.params, **inputs.env, **variables}

    def make_folder(self) -> WorkFolder:
        # Another user cannot enter the state folder.
        self.folder = self.folder or WorkFolder(None if self.job.user else self.host.work_folder)
        return self.folder

    def write(self, data: bytes) -> None:
        """Adds to the output, from any thread."""
        if self.output is None:
            host = self.host
            with _first_write:
                if host.live.get(self.token) is not self:
                    return
                self.output = self.output or Output(
                    host.loop, host.uploads, self.lease.run_id, self.token, self.job.secrets
                )
        self.output.write(data)

    def stop(self, status: "Run.Status.ValueType", reason: str) -> None:
        # An abort overrules a timeout, which may be waiting for a function so as to be retried.
        if self.ending and (self.ending[0], status) != (FAILED, ABORTED):
            return
        self.ending = status, reason
        if self.work:
            self.work.stop()
        else:
            self.finish(status)

    def fail(self, error: BaseException) -> None:
        if isinstance(error, TooLateError):
            self.finish(READY)
        elif isinstance(error, JobError):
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
        host = self.host
        if host.live.get(self.token) is not self:
            return
        del host.live[self.token]
        self.work = None
        if self.timer:
            self.timer.cancel()
        if self.folder:
            pool.submit(self.folder.remove)
        if self.ending:
            status, reason = self.ending
        outcome = None
        if reason or result or self.output or exit_code is not None:
            outcome = Outcome(exit_code=exit_code, result=result)
            if reason:
                outcome.reason = self.job.secrets.mask(reason)[:_REASON_LENGTH]
            if self.output:
                outcome.output_offset, outcome.output = self.output.close()
        host.reports.add((self.lease.run_id, self.token, status, outcome, clock.now()))


class TaskRun:
    """Work that is a coroutine of the agent's own: it returns the result or raises JobError, and may be cancelled."""

    def __init__(self, attempt: Attempt, work: Coroutine[Any, Any, object]) -> None:
        self._attempt = attempt
        self._task = attempt.host.loop.create_task(work)
        self._task.add_done_callback(self._done)
        attempt.work = self

    def stop(self) -> None:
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
