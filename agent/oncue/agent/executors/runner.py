"""Turns leases into attempts, and stops attempts that are aborted, out of time or about to lose their lease."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Protocol

from oncue.agent import clock
from oncue.agent.attempts.attempt import ABORTED, FAILED, LAPSED, LOST, READY, Attempt, Host, TaskRun
from oncue.agent.attempts.jobs import Prepared
from oncue.agent.datasets import run_update
from oncue.agent.errors import JobError
from oncue.agent.executors.command import ProgramRun
from oncue.agent.executors.python.calls import Calls
from oncue.agent.policy import Policy
from oncue.agent.process.child import roster
from oncue.agent.process.process_table import stop_after
from oncue.v1.agent_service_pb2 import AttemptId, Lease
from oncue.v1.job_pb2 import Job

_JOBS_KEPT = 4096
_SPAWN_TURN = 20_000  # Microseconds of starting processes before anything else gets the loop.


class Link(Protocol):
    """What an attempt may need from the session before it starts."""

    async def beat(self) -> None: ...
    async def path_exists(self, path: str) -> bool: ...
    def attachment(self, attempt: AttemptId, name: str) -> AsyncIterator[bytes]: ...


class _Preparation(TaskRun):
    then: Callable[[Attempt], None]

    def returned(self, attempt: Attempt, value: object) -> None:
        attempt.work = None
        if value and not attempt.ending:
            self.then(attempt)
        else:
            attempt.finish(READY)


class Runner:
    def __init__(self, host: Host, policy: Policy, calls: Calls) -> None:
        self.host = host
        self.draining = False
        self._calls = calls
        self._prepare = lru_cache(_JOBS_KEPT)(lambda data: Prepared(Job.FromString(data), policy))
        self._to_spawn: deque[Attempt] = deque()

    def take(self, leases: Iterable[Lease], link: Link) -> None:
        host, live, reported, prepare = self.host, self.host.live, self.host.reports.held, self._prepare
        # With over a third of a lease gone since the last answered heartbeat, too little of it is left to start on.
        shortest = (clock.now() - roster.base) * 3
        for lease in leases:
            token = lease.token
            if token in live or token in reported:
                continue
            job = prepare(lease.job)
            attempt = live[token] = Attempt(host, lease, token, job)
            stale = 0 < job.lease < shortest
            if self.draining:
                attempt.finish(READY)
            elif stale or (lease.HasField("inputs") and (lease.inputs.attachments or lease.inputs.trigger_path)):
                lapse = roster.base + job.lease if stale else 0
                _Preparation(attempt, self._get_ready(attempt, link, lapse)).then = self._queue
            elif job.action == "call":
                self._start(attempt)
            else:
                self._queue(attempt)

    def spawn_waiting(self) -> None:
        """Starts what `take` queued without waiting for the loop's next turn, which gRPC would use first."""
        if len(self._to_spawn) == 1:
            self._spawn_some()

    def abort(self, tokens: Iterable[int], reason: str = "") -> None:
        for token in tokens:
            if attempt := self.host.live.get(token):
                attempt.stop(ABORTED, reason)

    def check_leases(self) -> int:
        """Stops the attempts whose lease is nearly over, and returns the shortest lease held, or 0."""
        silence = clock.now() - roster.base
        attempts = self.host.live.values()
        shortest = min({attempt.job.lease for attempt in attempts} - {0}, default=0)
        if shortest and silence >= stop_after(shortest):
            for attempt in list(attempts):
                if attempt.started and attempt.job.lease and silence >= stop_after(attempt.job.lease):
                    attempt.stop(LOST, LAPSED)
        return shortest

    async def _get_ready(self, attempt: Attempt, link: Link, lapse: int) -> bool:
        """False if the attempt is to be given back. `lapse` is the earliest that a stale lease can have run out."""
        if lapse:
            with suppress(TimeoutError):
                await asyncio.wait_for(link.beat(), (lapse - clock.now()) / clock.SECOND)
            if clock.now() >= lapse:
                return False
        inputs = attempt.lease.inputs
        for name in inputs.attachments:
            if not name.isidentifier():
                raise JobError(f"{name!r} cannot be the name of an attachment")
            try:
                with (attempt.make_folder().path / name).open("wb") as file:
                    async for data in link.attachment(
                        AttemptId(run_id=attempt.lease.run_id, token=attempt.token), name
                    ):
                        file.write(data)
            except ConnectionError:
                return False
        return not inputs.trigger_path or await link.path_exists(inputs.trigger_path)

    def _queue(self, attempt: Attempt) -> None:
        if not self._to_spawn:
            self.host.loop.call_soon(self._spawn_some)
        self._to_spawn.append(attempt)

    def _spawn_some(self) -> None:
        until = clock.now() + _SPAWN_TURN
        while self._to_spawn:
            now = clock.now()
            if now > until:
                self.host.loop.call_soon(self._spawn_some)
                return
            attempt = self._to_spawn.popleft()
            if attempt.job.lease and now - roster.base >= stop_after(attempt.job.lease):
                attempt.finish(READY)
            elif not attempt.ending:
                self._start(attempt)

    def _start(self, attempt: Attempt) -> None:
        job = attempt.job
        attempt.started = True
        if job.timeout:
            reason = f"timed out after {job.timeout:.10g} s"
            attempt.timer = self.host.loop.call_later(job.timeout, attempt.stop, FAILED, reason)
        try:
            match job.action:
                case "call":
                    self._calls.start(attempt)
                case "run" | "script":
                    ProgramRun(attempt)
                case "update":
                    TaskRun(attempt, run_update(attempt))
                case _:
                    raise JobError("this agent does not know that kind of work; it may need an upgrade")
        except Exception as error:
            attempt.fail(error)
