"""The server process: it listens from start to end, and has a core for as long as it leads."""

import asyncio
import logging
import signal
import sys
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any, TypeVar

from oncue.client import logs
from oncue.server.access import Keyring, open_keyring
from oncue.server.access.crypto.key import read_keys
from oncue.server.access.crypto.keyring import admin_token_id
from oncue.server.access.crypto.tls import Transport, choose_transport, http_context
from oncue.server.access.oidc.provider import Provider
from oncue.server.api.console import Console
from oncue.server.api.http import listener, routes
from oncue.server.api.rpc.server import RpcServer
from oncue.server.errors import Outage, StartError, Unavailable
from oncue.server.notify import notifier
from oncue.server.runtime import access_checks, conditions, lookups
from oncue.server.runtime.chores import pruner, renames, search_index
from oncue.server.runtime.core import Core
from oncue.server.runtime.node import Node
from oncue.server.runtime.process import memory, open_files
from oncue.server.runtime.process.data_folder import DataFolder
from oncue.server.settings import Settings, split_address
from oncue.server.store import backup
from oncue.server.store.errors import LostLeadership, StoreError
from oncue.server.store.store import Store
from oncue.server.telemetry.metrics import Metrics
from oncue.server.times import SECOND

__all__ = ["Server", "Settings", "run"]

log = logging.getLogger(__name__)

STANDBY_PAUSE_SECONDS = 0.5
MAX_FAULT_PAUSE_SECONDS = 30.0

T = TypeVar("T")
Companion = Callable[["Server"], Coroutine[Any, Any, None]]


def run(settings: Settings, companion: Companion | None = None) -> None:
    """Serves until SIGTERM, SIGINT or SIGHUP. Raises StartError.

    A companion starts once the server is ready. A signal cancels it first, and the server stops when it has ended.
    """
    logs.configure(settings.log_format, settings.log_level)
    memory.tune_gc()
    if companion is None:  # a companion's jobs would inherit the limit
        open_files.raise_limit()
    # The writer's thread waits up to this long for the interpreter after each statement, while the loop is busy.
    sys.setswitchinterval(0.001)
    with asyncio.Runner(loop_factory=_new_loop) as runner:
        runner.run(_main(settings, companion))


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


async def _main(settings: Settings, companion: Companion | None) -> None:
    server = Server(settings)

    async def accompany() -> None:
        await server.ready.wait()
        await (companion(server) if companion else asyncio.Future())

    foreground = asyncio.create_task(accompany())
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        try:
            loop.add_signal_handler(number, foreground.cancel)
        except NotImplementedError:  # Windows
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(foreground.cancel))
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        # A closing terminal sends it twice, and a second signal would cut the shutdown short.
        loop.add_signal_handler(signal.SIGHUP, lambda: foreground.cancelling() or foreground.cancel())
    await _race(foreground, asyncio.create_task(server.serve()), asyncio.create_task(memory.trim_for_ever()))


async def _race(*tasks: "asyncio.Future[None]") -> None:
    """Waits until one ends, then cancels the others and waits for them. Raises the first error."""
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        ends = await asyncio.gather(*tasks, return_exceptions=True)
    for end in ends:
        if isinstance(end, Exception):
            raise end


class MissingKey(Exception):
    """The store's key has been rotated, and this server's key file does not have the new one yet."""


class Server(Node):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.ready = asyncio.Event()  # set while there is a core
        self.metrics = Metrics()
        self._last_logged = ""

    async def serve(self) -> None:
        """Runs until it is cancelled."""
        async with AsyncExitStack() as stack:
            await self._open(stack)
            await self._stand_by()

    async def _open(self, stack: AsyncExitStack) -> None:
        settings = self.settings
        host, _ = split_address(settings.listen)
        split_address(settings.http)
        transport = choose_transport(settings)
        self._provider = Provider(settings.oidc) if settings.oidc else None
        self.store = await self._retry_in_outage(lambda: Store(settings))
        stack.push_async_callback(asyncio.to_thread, self.store.close)
        self._folder = await self._retry_in_outage(lambda: DataFolder(settings.data_dir))
        stack.callback(self._folder.close)
        self.keyring = await self._retry_in_outage(lambda: self._open_keyring(transport))
        self._rpc = RpcServer(self, transport)
        await self._rpc.start()
        stack.push_async_callback(self._rpc.stop)
        tls = await self._retry_in_outage(lambda: http_context(settings, lambda: self.keyring.authority))
        application = routes.application(self, self.metrics, Console(self))
        self.http_url = await stack.enter_async_context(listener.listening(application, settings.http, tls))
        self.address = f"{host}:{self._rpc.port}"
        if self._folder.alone:
            await self._retry_in_outage(self._publish)
        log.info("listening on %s (%s); HTTP on %s", self.address, transport.value, self.http_url)
        stack.callback(log.info, "stopping")

    async def _retry_in_outage(self, step: Callable[[], T]) -> T:
        """Repeats a step of starting for as long as the database is away or a disk is full."""
        while True:
            try:
                return step()
            except Outage as error:
                await self._wait(logging.WARNING, f"waiting to start: {error}")

    def _open_keyring(self, transport: Transport) -> Keyring:
        if self._folder.alone:
            backup.remove_leftovers(self.settings.data_dir)
        with self.store.database.starting():
            keyring = open_keyring(self.store.engine, self.settings, transport)
            self._folder.check_same_store(keyring, admin_token_id(self.store.engine))
        return keyring

    def _publish(self) -> None:
        with self.store.database.starting():
            token_id = admin_token_id(self.store.engine)
        self._folder.publish(self.keyring, token_id, self.address, self.http_url)

    async def _stand_by(self) -> None:
        loop = asyncio.get_running_loop()
        fault_pause = 0.0
        while True:
            deposed, began = asyncio.Event(), time.monotonic()
            try:
                await asyncio.to_thread(self._follow_rotations)
                if await asyncio.to_thread(self.store.lead, partial(loop.call_soon_threadsafe, deposed.set)):
                    self._last_logged = ""
                    await self._lead(deposed)
                await self._wait(logging.INFO, "standing by, since another server leads")
            except LostLeadership as error:
                log.warning("no longer the leader: %s", error)
            except (StoreError, Unavailable) as error:
                await self._wait(logging.WARNING, f"waiting for the store: {error}")
            except MissingKey as error:
                await self._wait(logging.ERROR, f"cannot take over: {error}")
            except StartError:
                raise
            except Exception:
                # What the fault left in memory is dropped. If the store's content caused it, it will come again.
                repeated = time.monotonic() - began < MAX_FAULT_PAUSE_SECONDS
                fault_pause = min(MAX_FAULT_PAUSE_SECONDS, 0.1 + 2 * fault_pause * repeated)
                self.metrics.faults += 1
                log.exception("the engine failed, and starts again from the store in %.1f s", fault_pause)
                await asyncio.sleep(fault_pause)

    def _follow_rotations(self) -> None:
        """A server must not win a term that it lacks the key for."""
        first_key = ""
        with suppress(StartError):  # the file may be half copied, and is needed only after a rotation
            first_key = read_keys(self.settings.key_path, create=False)[0].check
        self.store.announce_standby(first_key)
        try:
            self.store.read(self.keyring.refresh)
        except StartError as error:
            raise MissingKey(str(error)) from None

    async def _wait(self, level: int, why: str) -> None:
        if why != self._last_logged:
            self._last_logged = why
            log.log(level, "%s", why)
        await asyncio.sleep(STANDBY_PAUSE_SECONDS)

    async def _lead(self, deposed: asyncio.Event) -> None:
        """One term. It ends only with an error, or by being cancelled."""

        async def until_deposed() -> None:
            await deposed.wait()
            raise LostLeadership("another server has taken over")

        core = await self._load()
        core.on_commit += [self.metrics.observe, partial(conditions.start_checks, core), partial(lookups.serve, core)]
        core.start_background(renames.finish(core))
        try:
            chores = (
                pruner.prune_for_ever(
                    core, self.settings.audit_keep_seconds * SECOND, self.settings.revision_keep_seconds * SECOND
                ),
                notifier.notify_for_ever(core, self.settings.console_url or self.http_url),
                access_checks.check_for_ever(core),
                access_checks.recheck_for_ever(core),
                search_index.index_for_ever(core),
            )
            work = (core.run(), *chores, until_deposed(), self._offer(core))
            await _race(*map(asyncio.create_task, work))
        finally:
            self.ready.clear()
            await self._rpc.withdraw()
            await core.close()

    async def _offer(self, core: Core) -> None:
        try:
            await asyncio.to_thread(self._publish)
        except StartError as error:
            log.warning("local commands may not find this server: %s", error)
        await self._rpc.serve(core)
        self.ready.set()
        state = core.state
        message = "serving from %s in zone %s, with %d tasks and %d unfinished runs"
        log.info(message, self.store.database.label, self.store.timezone, len(state.tasks), len(state.runs))
        await asyncio.Future()

    async def _load(self) -> Core:
        with memory.new_term():
            await asyncio.to_thread(self.store.read, self.keyring.refresh)
            core = Core(self.store, await self.load_access())
            core.access.provider = self._provider
            await core.load()
            return core
