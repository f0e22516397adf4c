"""Turns leases into attempts, and stops attempts that are aborted, out of time or about to lose their lease."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Protocol

from oncue.agent import clock
from oncue.agent.attempts import secret_files
from oncue.agent.attempts.attempt import ABORTED, LAPSED, LOST, READY, Attempt, Host, TaskRun
from oncue.agent.attempts.folders import SHIPPED, WorkFolder
from oncue.agent.attempts.jobs import Prepared
from oncue.agent.attempts.shipped import ShippedFiles
from oncue.agent.disk_space import is_full, with_room_for_job
from oncue.agent.errors import JobError, NotYet
from oncue.agent.executors.base import Executor
from oncue.agent.executors.command import result_path
from oncue.agent.policy import Policy
from oncue.agent.process.leases import kill_after, stop_after
from oncue.v1.agent_service_pb2 import AttemptId, Inputs, Lease
from oncue.v1.job_pb2 import Job

_JOBS_KEPT = 4096
_RETRY_SECONDS = 0.25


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
    def __init__(self, host: Host, policy: Policy, executors: Mapping[str, Executor]) -> None:
        """`executors` are by the `kind` of job that each takes."""
        self.host = host
        self.draining = False
        self.frozen = False
        """Set for a restart. The server sends the next agent the leases that this one has not started."""
        self._executors = executors
        self._shipped = ShippedFiles(host.work_folder.with_name("shipped"))
        self._prepare = lru_cache(_JOBS_KEPT)(lambda data: Prepared(Job.FromString(data), policy))

    @property
    def busy_itself(self) -> bool:
        """Whether work is running that would not survive a restart."""
        return any(attempt.started and not attempt.supervised for attempt in self.host.live.values())

    async def recover(self) -> set[str]:
        """Takes up the attempts that the last agent left, and returns the paths of their files."""
        paths = self._take_up_supervised()
        executors = set(self._executors.values())
        for executor in executors:
            await self._take_up_elsewhere(executor)
        for executor in executors:
            await executor.recover()
        return paths

    def _take_up_supervised(self) -> set[str]:
        host, paths = self.host, set()
        for handle, (data, folder, state), survived in host.supervisor.survivors:
            lease = Lease.FromString(data)
            attempt = Attempt(host, lease, lease.token, self._prepare(lease.job))
            attempt.started, attempt.state, attempt.handle = True, state, handle
            attempt.folder = WorkFolder(existing=folder) if folder else None
            attempt.has_loose_files = not folder
            paths |= {folder, result_path(attempt), *attempt.loose_files()}
            if survived:  # The supervisor has its true end, and sends that again.
                host.reports.withdraw(attempt.token)
                attempt.adopt(handle)
            elif attempt.token in host.reports.held:
                host.unreleased[attempt.token] = attempt
                continue
            host.live[attempt.token] = attempt
            # An agent that was started without this kind of executor can still see a process to its end.
            attempt.work = executor = self._executors.get(attempt.job.kind) or self._executors["run"]
            executor.attach(attempt)
        host.supervisor.resume()
        return paths

    async def _take_up_elsewhere(self, executor: Executor) -> None:
        host = self.host
        for lease, state in await executor.survivors():
            if lease.token not in host.reports.held:
                attempt = host.live[lease.token] = Attempt(host, lease, lease.token, self._prepare(lease.job))
                attempt.started, attempt.state, attempt.work = True, state, executor
                executor.attach(attempt)

    def take(self, leases: Iterable[Lease], link: Link) -> None:
        host, live, reported, prepare = self.host, self.host.live, self.host.reports.held, self._prepare
        # With over a third of a lease gone since the last answered heartbeat, too little of it is left to start on.
        renewed_at = host.supervisor.renewed_at
        shortest = (clock.now() - renewed_at) * 3
        for lease in leases:
            token = lease.token
            if token in live or token in reported:
                continue
            job = prepare(lease.job)
            attempt = live[token] = Attempt(host, lease, token, job)
            stale = 0 < job.lease < shortest
            if self.draining:
                attempt.finish(READY)
            elif stale or job.is_incomplete or (attempt.has_more_inputs and _must_await(lease.inputs)):
                lapse = renewed_at + job.lease if stale else 0
                _Preparation(attempt, self._get_ready(attempt, link, lapse)).then = self._start
            else:
                self._start(attempt)

    def abort(self, tokens: Iterable[int], reason: str = "") -> None:
        for token in tokens:
            if attempt := self.host.live.get(token):
                attempt.stop(ABORTED, reason)

    def shortest_lease(self) -> int:
        return min({attempt.job.lease for attempt in self.host.live.values()} - {0}, default=0)

    async def enforce_leases(self) -> None:
        """Stops the agent's own work when its lease is nearly over, and what the supervisor has failed to kill."""
        supervisor = self.host.supervisor
        silence = clock.now() - supervisor.renewed_at
        overdue = []
        for attempt in list(self.host.live.values()):
            if not (attempt.started and (lease := attempt.job.lease)):
                continue
            if not attempt.supervised and silence >= stop_after(lease):
                attempt.stop(LOST, LAPSED)
            elif attempt.supervised and attempt.handle and silence >= kill_after(lease):
                attempt.ending = attempt.ending or (LOST, LAPSED)
                overdue.append(attempt.handle)
        if overdue:
            await supervisor.kill_unstopped(overdue)

    async def _get_ready(self, attempt: Attempt, link: Link, lapse: int) -> bool:
        """False if the attempt is to be given back. `lapse` is the earliest that a stale lease can have run out."""
        if lapse:
            with suppress(TimeoutError):
                await asyncio.wait_for(link.beat(), (lapse - clock.now()) / clock.SECOND)
            if clock.now() >= lapse:
                return False
        inputs = attempt.lease.inputs
        steps = [partial(_fetch, attempt, link, name) for name in inputs.attachments if name not in inputs.inline]
        if attempt.job.is_incomplete:
            steps.append(partial(self._complete, attempt, link))
        try:
            for step in steps:
                await with_room_for_job(step, attempt.tell_delay)
        except ConnectionError:
            return False
        return not inputs.trigger_path or await link.path_exists(inputs.trigger_path)

    async def _complete(self, attempt: Attempt, link: Link) -> None:
        """Gives the attempt a job of its own, with its secret files read and its shipped files in place."""
        job, policy = Job.FromString(attempt.lease.job), attempt.job.policy
        if job.ship:
            policy.require_beyond_scripts("shipped files")
            fetch = partial(link.attachment, AttemptId(run_id=attempt.lease.run_id, token=attempt.token))
            await self._shipped.fill_in(job, attempt.make_folder().path / SHIPPED, fetch)
        if job.env_files:
            await secret_files.fill_in(job, policy)
        # The lease is what the next agent would take it up from.
        attempt.job, attempt.lease.job = Prepared(job, policy), job.SerializeToString()

    def _start(self, attempt: Attempt) -> None:
        if self.frozen:
            return
        attempt.started = True
        try:
            if not (executor := self._executors.get(attempt.job.kind)):
                if attempt.job.kind == "image":
                    raise JobError("this agent was not started with --containers")
                raise JobError("this agent does not know that kind of work; it may need an upgrade")
            if attempt.has_more_inputs and attempt.lease.inputs.inline and not _write_if_room(attempt):
                attempt.started = False
                _Preparation(attempt, _write_when_room(attempt)).then = self._start
                return
            attempt.work = executor
            executor.start(attempt)
        except NotYet as delay:
            attempt.started, attempt.work = False, None
            attempt.tell_delay(str(delay))
            self.host.loop.call_later(_RETRY_SECONDS, self._start_again, attempt)
        except Exception as error:
            attempt.fail(error)

    def _start_again(self, attempt: Attempt) -> None:
        if self.draining:
            attempt.finish(READY)
        elif not attempt.is_finished:
            self._start(attempt)
        if attempt.started or attempt.is_finished:
            attempt.tell_delay("")


async def _fetch(attempt: Attempt, link: Link, name: str) -> None:
    attempt.make_folder()
    with Path(attempt.attachment_path(name)).open("wb") as file:
        async for data in link.attachment(AttemptId(run_id=attempt.lease.run_id, token=attempt.token), name):
            file.write(data)


def _write_if_room(attempt: Attempt) -> bool:
    try:
        attempt.write_inline_attachments()
    except OSError as error:
        if is_full(error):
            return False
        raise
    return True


async def _write_when_room(attempt: Attempt) -> bool:
    async def write() -> None:
        attempt.write_inline_attachments()

    await with_room_for_job(write, attempt.tell_delay)
    return True


def _must_await(inputs: Inputs) -> bool:
    return bool(inputs.trigger_path) or len(inputs.attachments) > len(inputs.inline)
