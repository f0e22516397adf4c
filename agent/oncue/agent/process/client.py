"""The agent's side of its supervisor. Everything here belongs to the event loop's thread."""

import asyncio
import logging
import os
import subprocess
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, cast

from oncue.agent import clock
from oncue.agent.process import protocol
from oncue.agent.process.environment import inherited
from oncue.agent.process.launcher import Launcher, kill_trees
from oncue.agent.process.protocol import GRACE, Command, Decoder, Exit, Message, encode
from oncue.agent.threads import in_thread

log = logging.getLogger(__name__)

_CLEANUP_SECONDS = 30
_MAX_FRAME_MESSAGES = 128  # Of thousands of leases, the first are at work while this agent prepares the rest.


def _ignore(*_: object) -> None:
    pass


class Handle:
    """Something that the supervisor runs or holds for this agent."""

    # Most handles need few of these, so they are class defaults, which cost nothing to set up.
    on_exit: Callable[[Exit], None] = _ignore
    on_chunk: Callable[[int, bytes], None] = _ignore
    """For an attempt: the offset and bytes of masked output. Each must be acknowledged."""
    on_printed: Callable[[int, bytes], None] = _ignore
    """For a helper or a worker: 0 for output or 1 for errors, and the bytes, which are not masked."""
    on_ready: Callable[[], None] = _ignore
    cleanup: Command | None = None

    def __init__(self, supervisor: "Supervisor", key: int) -> None:
        self.supervisor = supervisor
        self.key = key

    def stop(self, cause: str = protocol.ABORTED, detail: str = "", grace: float = GRACE) -> None:
        """Begins to end it. `on_exit` comes when all of it is gone, and gives `cause` and `detail` back."""
        self.supervisor.send(("stop", self.key, grace, cause, detail))

    def retire(self) -> None:
        """Has a worker leave when it has no call and none waits in its pool."""
        self.supervisor.send(("retire", self.key))

    def write(self, data: bytes) -> None:
        """Adds to an attempt's output."""
        self.supervisor.send(("write", self.key, data))

    def acknowledge(self, offset: int) -> None:
        self.supervisor.send(("acknowledge", self.key, offset))


class Supervisor(asyncio.Protocol):
    """Timeouts and leases are in microseconds, and 0 is none. A `note` is given back to the next agent."""

    _by_loop: ClassVar[dict[asyncio.AbstractEventLoop, "Supervisor"]] = {}

    def __init__(
        self, folder: Path, new_incarnation: Callable[[], str], *, descriptors: int = 1024, transient: bool = False
    ) -> None:
        """With `transient`, jobs end with this agent."""
        self._loop = asyncio.get_running_loop()
        self._launcher = Launcher(folder)
        self._new_incarnation = new_incarnation
        self._descriptors, self._transient = descriptors, transient
        self.incarnation = ""
        """Lasts for as long as it is known exactly which attempts were started: across restarts of the agent, but not
        across the death of a supervisor."""
        self.renewed_at = 0
        """When the last answered heartbeat was sent."""
        self.survivors: list[tuple[Handle, Any, bool]] = []
        """Each attempt that the last agent left, with its note, and whether the work outlived that agent."""
        self._running: dict[int, Handle] = {}
        self._unreleased: set[int] = set()
        self._messages: list[Message] = []
        self._transport: asyncio.Transport | None = None
        self._decoder = Decoder()
        self._attached: asyncio.Future[Message] = self._loop.create_future()
        self._lost = asyncio.Event()
        self._deferred: list[Message] | None = []
        self._last_key = 0
        self._outdated = False

    @classmethod
    def current(cls) -> "Supervisor":
        return cls._by_loop[asyncio.get_running_loop()]

    async def open(self, on_none: Callable[[], None] = _ignore) -> None:
        """Connects and fills `survivors`. Their news waits for `resume`. `on_none` is called if none was running."""
        self._by_loop[self._loop] = self
        self.incarnation = offered = self._new_incarnation()
        attempts = await self._connect(on_none, None)
        self._outdated = self.incarnation != offered  # Only one that this agent started has taken it.
        for key, note, survived in attempts:
            self._unreleased.add(key)
            handle = self._running[key] = Handle(self, key)
            self.survivors.append((handle, note, survived))

    def resume(self) -> None:
        """Call it once the survivors' handles have their callbacks."""
        self.survivors = []
        deferred, self._deferred = self._deferred or [], None
        for message in deferred:
            self._dispatch(message)

    async def keep(self) -> None:
        """Replaces the supervisor if it dies, and one that an earlier agent started as soon as it has nothing to do."""
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._lost.wait(), 1 if self._outdated else None)
            if self._lost.is_set():
                await self._recover()
            elif not self._running and not self._unreleased:
                self._outdated = False
                await self._quit()
                await self._connect(_ignore, ())

    async def close(self, *, leave_running: bool = False) -> None:
        """Unless it is left running for the next agent, the supervisor kills what is left, and ends."""
        del self._by_loop[self._loop]
        self.flush()
        if self._transport and leave_running:
            self._transport.close()
            await self._lost.wait()
        elif self._transport:
            await self._quit()

    def start(self, command: Command, note: Any, needles: list[bytes], timeout: int, lease: int) -> Handle:
        """Starts an attempt's process. `needles` are masked in its output."""
        handle = self._add(kept=True)
        if command.cleanup:
            handle.cleanup = command
        self.send(("start", handle.key, _fields(command), note, needles, timeout, lease))
        return handle

    def helper(self, command: Command, *, split: bool, lease: int = 0) -> Handle:
        """Starts a process that ends with this agent. With `split`, its errors are kept apart from its output."""
        handle = self._add(kept=False)
        self.send(("helper", handle.key, _fields(command), split, lease))
        return handle

    def worker(self, command: Command, pool: str, *, shared: bool = False) -> Handle:
        """Starts a process that uses `WorkerLink` to make a pool's calls: one at a time, or if `shared` all at once.

        When this agent goes, the worker finishes the pool's calls and leaves. The next agent must use other names.
        """
        handle = self._add(kept=False)
        self.send(("worker", handle.key, _fields(command), pool, shared))
        return handle

    def call(self, pool: str, request: Any, note: Any, needles: list[bytes], timeout: int, lease: int) -> Handle:
        """Queues an attempt for the next worker of a pool that has room. Its timeout starts then."""
        handle = self._add(kept=True)
        self.send(("call", handle.key, pool, request, note, needles, timeout, lease))
        return handle

    def hold(self, note: Any = None, lease: int = 0) -> Handle:
        """Records work that the agent does itself, until it is released. `on_ready` confirms that.

        With a lease, the supervisor kills the agent rather than let the work outlive it.
        """
        handle = self._add(kept=True)
        self.send(("hold", handle.key, note, lease))
        return handle

    def release(self, handles: list[Handle]) -> None:
        """Lets the supervisor forget attempts that have ended, and work that it holds."""
        keys = [handle.key for handle in handles]
        self._unreleased.difference_update(keys)
        for key in keys:
            self._running.pop(key, None)
        self.send(("release", keys))

    def renew(self, sent_at: int) -> None:
        self.renewed_at = max(self.renewed_at, sent_at)
        self.send(("renew", self.renewed_at))

    async def kill_unstopped(self, handles: list[Handle]) -> None:
        """For leases that are about to lapse although the supervisor should have acted: it may be frozen."""
        self._launcher.kill(only_if_frozen=True)
        await in_thread(partial(kill_trees, [protocol.mark_of(self._record.generation, each.key) for each in handles]))

    def send(self, message: Message) -> None:
        if not self._messages:
            self._loop.call_soon(self.flush)
        self._messages.append(message)
        if len(self._messages) >= _MAX_FRAME_MESSAGES:
            self.flush()

    def data_received(self, data: bytes) -> None:
        for message in self._decoder.feed(data):
            if message[0] == "attached":
                self._attached.set_result(message)
            elif self._deferred is not None:
                self._deferred.append(message)
            else:
                self._dispatch(message)

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        self._lost.set()
        if not self._attached.done():
            self._attached.set_result(())

    def _add(self, *, kept: bool) -> Handle:
        key = self._last_key = self._last_key + 1
        handle = self._running[key] = Handle(self, key)
        if kept:
            self._unreleased.add(key)
        return handle

    def flush(self) -> None:
        """Sends now what would otherwise wait for the loop's next turn."""
        if self._messages and self._transport and not self._transport.is_closing():
            messages, self._messages = self._messages, []
            self._transport.write(encode(messages))

    def _dispatch(self, message: Message) -> None:
        kind, key = message[:2]
        handle = self._running.pop(key, None) if kind == "ended" else self._running.get(key)
        try:
            if not handle:
                return
            if kind == "ended":
                on_exit, handle.on_exit, handle.on_chunk = handle.on_exit, _ignore, _ignore
                on_exit(Exit(*message[2]))
            elif kind == "chunk":
                handle.on_chunk(*message[2:])
            elif kind == "printed":
                handle.on_printed(*message[2:])
            else:
                handle.on_ready()
        except Exception:  # If this escaped, the connection would close, and every job would be taken for an orphan.
            log.exception("A fault in the agent")

    async def _connect(self, on_none: Callable[[], None], marks: Collection[int] | None) -> list[tuple[int, Any, bool]]:
        umask = os.umask(0o077)
        os.umask(umask)
        answer: Message = ()
        while not answer:
            connection, self._record = await in_thread(
                partial(self._launcher.connect, self.incarnation, on_none, marks)
            )
            self._decoder, self._attached = Decoder(), self._loop.create_future()
            self._lost.clear()
            transport, _ = await self._loop.create_connection(lambda: self, sock=connection)
            greeting = ("attach", os.getpid(), _cwd(), umask, self._descriptors, self._transient)
            transport.write(encode([greeting]))
            answer = await self._attached
        _, self.incarnation, renewed_at, last_key, survivors, workers = answer
        self._running |= {key: Handle(self, key) for key in workers}
        self._last_key = max(self._last_key, last_key)
        self.renewed_at = max(self.renewed_at, renewed_at)
        if not self._lost.is_set():
            self._transport = transport
        self._messages.insert(0, ("renew", self.renewed_at))
        self.flush()
        return cast(list[tuple[int, Any, bool]], survivors)

    async def _quit(self) -> None:
        self.send(("quit",))
        self.flush()
        transport, self._transport = self._transport, None  # What is asked from now on waits for the next supervisor.
        if transport:
            transport.close()
            await self._lost.wait()
        await in_thread(partial(self._launcher.wait_until_gone, GRACE))

    async def _recover(self) -> None:
        log.warning("The supervisor died; killing its %d jobs and starting another", len(self._running))
        # Some of these may never have reached it, but there is no telling which.
        orphans = list(self._running.values())
        self._running.clear()
        self._unreleased.clear()
        self._messages.clear()
        self._launcher.kill()  # Only the connection may have broken, and its jobs must not run on unknown.
        self._outdated, self.incarnation = False, self._new_incarnation()
        await self._connect(_ignore, [protocol.mark_of(self._record.generation, each.key) for each in orphans])
        await asyncio.gather(*(in_thread(partial(_clean_up, each.cleanup)) for each in orphans if each.cleanup))
        for handle in orphans:
            self._running[handle.key] = handle
            self._dispatch(("ended", handle.key, (None, protocol.ORPHANED, "", clock.now())))


def _fields(command: Command) -> tuple[Any, ...]:
    argv, env, cwd, account, *rest = command
    return argv, inherited() if env is None else env, cwd, account and tuple(account), *rest


def _cwd() -> str:
    try:
        return os.getcwd()
    except OSError:  # It has been removed.
        return ""


def _clean_up(command: Command) -> None:
    env = {os.fsdecode(name): os.fsdecode(value) for name, value in (command.env or inherited()).items()}
    with suppress(OSError, subprocess.SubprocessError):
        subprocess.run(command.cleanup or [], env=env, capture_output=True, timeout=_CLEANUP_SECONDS)
