"""One session with one server: a stream each way, and the calls that go beside it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import grpc

from oncue.agent import clock
from oncue.agent.errors import JobError
from oncue.agent.executors.runner import Runner
from oncue.agent.link.probes import Questions, refusal
from oncue.agent.policy import Policy
from oncue.agent.watching.trigger_paths import Paths
from oncue.agent.watching.watches import Watches
from oncue.v1 import agent_service_pb2 as pb
from oncue.v1.agent_service_pb2_grpc import AgentServiceStub

log = logging.getLogger(__name__)

_BEAT_EVERY = 5 * clock.SECOND
_ANSWER_WITHIN = 20 * clock.SECOND  # gRPC's pings are answered even by a server whose event loop is stuck.
_CALL_SECONDS = 60
_PERMANENT_ERRORS = {grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.NOT_FOUND}


class Session:
    def __init__(
        self,
        channel: grpc.aio.Channel,
        metadata: tuple[tuple[str, str], ...],
        runner: Runner,
        policy: Policy,
        watches: Watches,
        wake: asyncio.Event,
        restart: Callable[[], None],
    ) -> None:
        self._stub: Any = AgentServiceStub(channel)
        self._metadata = metadata
        self._runner = runner
        self._supervisor = runner.host.supervisor
        self._reports = runner.host.reports
        self._policy = policy
        self._watches = watches
        self._wake = wake
        self._restart = restart
        self.on_new_authority: Callable[[str], None] = lambda _: None
        self._paths = Paths(wake.set)
        self._questions = Questions(policy, watches, partial(self._deliver, self._stub.SendAnswer))
        self._refused_watches = pb.SendReadingsRequest()
        self._refusing = asyncio.Event()
        self._heard = asyncio.Event()
        self._beat_wanted = self._said_draining = False
        self._incarnation = self._supervisor.incarnation
        self._last_beat = self._unanswered_since = 0
        self._sequence = self._stored = 0

    @property
    def drained(self) -> bool:
        """The server knows that no more work is wanted, and all that it sent before has arrived."""
        return self._said_draining and self._stored == self._sequence

    async def run(self, hello: pb.Hello, on_open: Callable[[], None]) -> None:
        """Raises AioRpcError or ConnectionError when the session ends. Nothing of it is read after that."""
        self._reports.send_again()
        self._runner.host.delays.send_again()
        self._refused_watches.agent_id = hello.id
        self._last_beat = self._unanswered_since = clock.now()
        stream = self._stub.Session(metadata=self._metadata)
        tasks: list[asyncio.Task[None]] = []
        try:
            async with asyncio.timeout(_ANSWER_WITHIN / clock.SECOND):
                await _write(stream, pb.AgentMessage(beat=self._last_beat, hello=hello, draining=self._runner.draining))
                self._handle(await _read(stream))
            on_open()
            self._wake.set()
            uploads = self._runner.host.uploads.send(partial(self._deliver, self._stub.SendOutput))
            jobs = (
                self._receive_messages(stream),
                self._send_messages(stream),
                uploads,
                self._paths.poll(),
                self._refuse_watches(),
            )
            tasks = [asyncio.create_task(job) for job in jobs]
            await asyncio.gather(*tasks)
        except TimeoutError:
            raise ConnectionError("it does not answer") from None
        finally:
            self._questions.clear()
            self._watches.clear()
            for task in tasks:
                task.cancel()
            stream.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def tick(self, shortest_lease: int, period: int) -> None:
        """Beats if the next tick would be too late."""
        every = min(shortest_lease // 5, _BEAT_EVERY) or _BEAT_EVERY
        if clock.now() + period > self._last_beat + every:
            self._beat_wanted = True
            self._wake.set()

    async def beat(self) -> None:
        asked = clock.now()
        self._beat_wanted = True
        self._wake.set()
        while self._supervisor.renewed_at < asked:
            self._heard.clear()
            await self._heard.wait()

    async def path_exists(self, path: str) -> bool:
        self._policy.require_host("trigger paths")
        return await self._paths.exists(path)

    async def attachment(self, attempt: pb.AttemptId, name: str) -> AsyncIterator[bytes]:
        request = pb.FetchAttachmentRequest(attempt=attempt, name=name)
        try:
            async for part in self._stub.FetchAttachment(request, metadata=self._metadata):
                yield part.data
        except grpc.aio.AioRpcError as error:
            if error.code() in _PERMANENT_ERRORS:
                raise JobError(f"cannot fetch the run's {name}: {error.details()}") from None
            await asyncio.sleep(1)  # The run will come straight back.
            raise ConnectionError from None
        except (grpc.aio.UsageError, asyncio.CancelledError):
            raise ConnectionError from None  # The channel was closed.

    async def send_readings(self, request: pb.SendReadingsRequest) -> None:
        await self._deliver(self._stub.SendReadings, request)

    async def _receive_messages(self, stream: Any) -> None:
        while True:
            self._handle(await _read(stream))

    def _handle(self, message: pb.ServerMessage) -> None:
        if message.heard:
            self._supervisor.renew(message.heard)
            self._unanswered_since = 0
            self._heard.set()
        if message.forget_paths:
            self._paths.forget(message.forget_paths)
        if message.watch_paths and not self._policy.only_images:
            self._paths.watch(message.watch_paths)
        self._runner.take(message.leases, self)
        if message.aborts:
            self._runner.abort(attempt.token for attempt in message.aborts)
        for watch_id in message.forget_watches:
            self._watches.forget(watch_id)
        for job in message.watches:
            if reading := refusal(self._policy):
                self._watches.forget(job.id)
                self._refused_watches.readings[job.id].CopyFrom(reading)
                self._refusing.set()
            else:
                self._watches.start(job)
        if message.read_watches:
            self._watches.read_now(message.read_watches)
        for question in message.questions:
            self._questions.ask(question)
        if message.ca_fingerprint:
            self.on_new_authority(message.ca_fingerprint)
        if message.restart:
            self._restart()
        self._supervisor.flush()  # gRPC would use the loop's next turn first.
        if message.stored:  # Last, so that new jobs start while the files of old ones are removed.
            self._stored = message.stored
            self._reports.stored(message.stored)

    async def _send_messages(self, stream: Any) -> None:
        """Sends whatever gathered while the last message was on its way."""
        reports, paths = self._reports, self._paths
        while True:
            if not reports.ready and not paths.changes:
                await self._wake.wait()
            self._wake.clear()
            if self._supervisor.incarnation != self._incarnation:
                # Until the server knows, it would take leases that a broken link swallows for lost.
                raise ConnectionError("this agent has a new supervisor, and must say hello again")
            message = pb.AgentMessage()
            count = len(reports.ready)
            if count and paths.folders:
                await paths.refresh()  # A file that these runs made must count before the next run is chosen.
            if paths.changes:
                message.paths.update(paths.take_changes())
                count = 0 if paths.changes else count
            if (delays := self._runner.host.delays).changes:
                message.delays.update(delays.take_changes())
            if self._runner.draining and not self._said_draining:
                message.draining = self._said_draining = True
            if count or message.draining:
                message.sequence = self._sequence = self._sequence + 1
                reports.fill(message, count, self._sequence)
            if self._beat_wanted:
                self._beat_wanted = False
                message.beat = self._last_beat = clock.now()
                self._unanswered_since = self._unanswered_since or self._last_beat
                if self._last_beat - self._unanswered_since > _ANSWER_WITHIN:
                    raise TimeoutError
            if count or message.ByteSize():
                await _write(stream, message)

    async def _refuse_watches(self) -> None:
        while True:
            await self._refusing.wait()
            self._refusing.clear()
            request = self._refused_watches
            self._refused_watches = pb.SendReadingsRequest(agent_id=request.agent_id)
            await self.send_readings(request)

    async def _deliver(self, method: Callable[..., Awaitable[object]], request: object) -> None:
        """Repeats a call until the server has it, or will never take it."""
        while True:
            try:
                await method(request, metadata=self._metadata, timeout=_CALL_SECONDS)
                return
            except grpc.aio.AioRpcError as error:
                if error.code() in _PERMANENT_ERRORS:
                    log.warning("The server refused a message: %s", error.details())
                    return
                log.debug("A call failed, and will be repeated: %s", error.details())
                await asyncio.sleep(0.5)


async def _read(stream: Any) -> pb.ServerMessage:
    message = await stream.read()
    if not isinstance(message, pb.ServerMessage):
        raise ConnectionError("it ended the session")
    return message


async def _write(stream: Any, message: pb.AgentMessage) -> None:
    # Why the stream has ended is for its reader to find out: a failed write says only that it has.
    with suppress(asyncio.InvalidStateError):
        await stream.write(message)
