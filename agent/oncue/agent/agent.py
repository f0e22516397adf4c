"""An agent's life: it keeps a session with whichever server leads, and goes on working between sessions."""

import asyncio
import logging
import random
from collections.abc import Callable
from types import ModuleType

import grpc

from oncue.agent import clock
from oncue.agent.attempts.attempt import Host
from oncue.agent.errors import AgentError
from oncue.agent.executors.python.calls import Calls
from oncue.agent.executors.runner import Runner
from oncue.agent.link.failover import Rota
from oncue.agent.link.session import Session
from oncue.agent.outbox.reports import Reports
from oncue.agent.outbox.spool import PROMPT, Spool
from oncue.agent.outbox.uploads import Uploads
from oncue.agent.policy import Policy
from oncue.agent.state_dir import State
from oncue.agent.watching.watches import Watches
from oncue.client import channel, settings
from oncue.client.errors import UnavailableError
from oncue.v1.agent_service_pb2 import Hello, SendReadingsRequest

log = logging.getLogger(__name__)

_TICK = 0.2
_LAST_WORDS = 5.0  # How long a drained agent waits for the server before it leaves its reports to its next start.
_REFUSALS = {
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.FAILED_PRECONDITION,
}


class Agent:
    def __init__(
        self,
        hello: Hello,
        find_servers: Callable[[], settings.Settings],
        state: State,
        spool: Spool,
        policy: Policy,
        apps: dict[str, ModuleType],
    ) -> None:
        loop = asyncio.get_running_loop()
        self._hello = hello
        self._find_servers = find_servers
        self._policy = policy
        self._wake = asyncio.Event()
        self._spool = spool
        uploads = Uploads(self._spool)
        self._host = Host(loop, uploads, Reports(self._spool, uploads, self._wake.set), state.work)
        self._runner = Runner(self._host, policy, Calls(loop, apps))
        self._watches = Watches(self._send_readings, hello.id)
        self._session: Session | None = None
        self._connected = False
        self._complaints: set[str] = set()
        self._signals = 0
        self._stopping = asyncio.Event()
        self._refusal: AgentError | None = None

    def stop(self) -> None:
        """The first call drains, the second aborts, and the third waits for nothing."""
        self._signals += 1
        self._drain()
        if self._signals == 1 and self._host.live:
            log.info("Waiting for %d runs to end; signal again to abort them", len(self._host.live))
        elif self._signals == 2:
            self._runner.abort(list(self._host.live), "its agent was told to stop")

    async def run(self) -> None:
        """Returns once drained. Raises AgentError if the server will not have this agent."""
        tasks = [asyncio.create_task(job) for job in (self._drained(), self._connect(), self._tick(), self._spill())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._save(everything=True)
            self._spool.close()
        if self._refusal:
            raise self._refusal

    def _drain(self) -> None:
        self._runner.draining = True
        self._stopping.set()
        self._wake.set()

    async def _drained(self) -> None:
        await self._stopping.wait()
        host = self._host
        give_up = host.loop.time() + _LAST_WORDS
        while self._signals < 3:
            if host.live:
                give_up = host.loop.time() + _LAST_WORDS
            elif (
                not (self._session and self._connected)
                or (self._session.drained and not host.reports.held)
                or host.loop.time() > give_up
            ):
                return
            await asyncio.sleep(0.02)

    async def _connect(self) -> None:
        rota = Rota()
        while True:
            servers = self._find_servers()
            for address in rota.round(servers.addresses, clock.now()):
                why = await self._try(servers, address)
                if channel.WRITE_FAILED not in why:  # The next try shows the cause, if it lasts.
                    self._complain(why)
                rota.failed(address, why, clock.now())
            await asyncio.sleep(random.uniform(0.1, 0.4))

    async def _try(self, servers: settings.Settings, address: settings.Address) -> str:
        """Holds a session for as long as it lasts, and says why it ended."""
        try:
            await self._hold_session(servers, address)
        except grpc.aio.AioRpcError as error:
            details = error.details() or error.code().name.lower()
            if error.code() in _REFUSALS:
                await self._refused(f"{address} refused this agent: {details}")
            return channel.connection_failure(address, details) or f"{address}: {details}"
        except (UnavailableError, ConnectionError) as error:
            return str(error) if str(address) in str(error) else f"{address}: {error}"
        return f"{address} ended the session"

    async def _hold_session(self, servers: settings.Settings, address: settings.Address) -> None:
        def opened() -> None:
            log.info("Agent %s is connected to %s", self._hello.name, address)
            self._connected = True
            self._complaints.clear()

        async with await channel.open_async_channel(servers, address) as connection:
            self._session = Session(connection, servers.metadata, self._runner, self._policy, self._watches, self._wake)
            try:
                await self._session.run(self._greeting(), opened)
            finally:
                self._session, self._connected = None, False

    def _greeting(self) -> Hello:
        hello = Hello()
        hello.CopyFrom(self._hello)
        for token, attempt in self._host.live.items():
            hello.holding.add(run_id=attempt.lease.run_id, token=token)
        for token, ended in self._host.reports.held.items():
            hello.holding.add(run_id=ended[0], token=token)
        return hello

    async def _refused(self, message: str) -> None:
        """What is running goes on as it would with no server, and its reports wait for a start with a good token."""
        self._refusal = AgentError(message)
        if self._host.live:
            log.error("%s; leaving when its %d runs have ended", message, len(self._host.live))
        self._drain()
        await asyncio.Future()

    def _complain(self, message: str) -> None:
        if message not in self._complaints and len(self._complaints) < 20:
            self._complaints.add(message)
            log.warning("No contact with a server, and trying again: %s", message)

    async def _send_readings(self, request: SendReadingsRequest) -> None:
        if self._session:
            await self._session.send_readings(request)

    async def _tick(self) -> None:
        # The loop's timers do not count a suspend, so deadlines are looked at often rather than slept for.
        while True:
            shortest = self._runner.check_leases()
            if self._session:
                self._session.tick(shortest, int(_TICK * clock.SECOND))
            await asyncio.sleep(_TICK)

    async def _spill(self) -> None:
        while True:
            await asyncio.sleep(_TICK)
            await self._save()

    async def _save(self, *, everything: bool = False) -> None:
        # Output first: a report must not outlive the output that comes before it. So a report that is made while
        # the output is being written waits for the next turn, if there is one.
        overdue = clock.now() - PROMPT
        await self._host.uploads.spill(everything=everything or bool(self._host.reports.held and not self._connected))
        await self._host.reports.spill(clock.now() if everything else overdue)
