"""One term of serving: the engine, the clock that drives it, and the commits that make its changes real."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial
from types import TracebackType
from typing import Any, TypeVar

from sqlalchemy import Connection

from oncue.server.access import Access, Caller
from oncue.server.engine import loop, timers
from oncue.server.engine.changes import Changes
from oncue.server.engine.dispatch import agents
from oncue.server.engine.persistence import saving
from oncue.server.engine.state import Run, State
from oncue.server.engine.watches import assignment
from oncue.server.errors import Refusal, Unavailable
from oncue.server.runtime.committer import Committer, Statement
from oncue.server.runtime.feeds import Feeds
from oncue.server.runtime.idempotency import Keys
from oncue.server.runtime.loading import load_state
from oncue.server.runtime.sessions import Sessions
from oncue.server.schedules import show_span
from oncue.server.store.errors import StoreError
from oncue.server.store.store import Store
from oncue.server.times import SECOND

T = TypeVar("T")
log = logging.getLogger(__name__)

# A longer silence of the loop means that the server was frozen, which must not count against its agents.
MAX_CLOCK_STEP = 2 * SECOND
NOTABLE_JUMP = 5 * SECOND
RECOVERY_SECONDS = 10.0


class Core:
    state: State

    def __init__(self, store: Store, access: Access) -> None:
        self.store = store
        self.access = access
        self.definitions_lock = asyncio.Lock()
        self.retry_lock = asyncio.Lock()  # or two callers could each find a run not yet retried
        self.on_commit: list[Callable[[saving.Batch], None]] = []
        self.sessions = Sessions(access)
        self.feeds = Feeds()
        self.job_waits: dict[Run, list[Run]] = {}  # the runs that each job is waiting for, in calls that are open
        self.keys = Keys(self._peek)  # those that the journal may still hold are in memory too
        self._loop = asyncio.get_running_loop()
        self._stopped: asyncio.Future[None] = self._loop.create_future()
        self._committer = Committer(store, self._cut, self._can_linger, self.fail)
        self._statements: list[Statement] = []
        self._monotonic = time.monotonic_ns() // 1000
        self._alarm: tuple[int, asyncio.Handle] | None = None
        self._ticking = False
        self.clock_steady_for = 0  # since the term began, or the wall clock last jumped
        self._background: set[asyncio.Task[None]] = set()

    async def load(self) -> None:
        self.state = await self.read(lambda connection: load_state(connection, self.store.timezone, self.keys))
        self.state.claimed = self.access.claimed_queues()
        self._monotonic = time.monotonic_ns() // 1000 - (time.time_ns() // 1000 - self.state.now)

    async def run(self) -> None:
        """Keeps time until cancelled. Raises whatever makes the state in memory unfit to go on with."""
        self._ticking = True
        try:
            while not self._stopped.done():
                if self.accepting:
                    with self.command():
                        agents.sweep(self.state)
                    self.keys.age()
                    self._tick()
                await asyncio.wait([self._stopped], timeout=1)
        finally:
            self._ticking = False
        self._stopped.result()

    async def close(self) -> None:
        self._ticking = False
        for task in self._background:
            task.cancel()
        await self._committer.close()
        self.sessions.close()

    @property
    def accepting(self) -> bool:
        return not self._committer.trouble

    @property
    def changes(self) -> Changes:
        return self.state.changes

    def begin(self) -> State:
        """Sets the engine's clock for new work, which is refused while the store fails."""
        if self._committer.trouble:
            raise Unavailable(self._committer.trouble, reason="store_failing")
        return self.advance()

    def advance(self) -> State:
        now, monotonic = time.time_ns() // 1000, time.monotonic_ns() // 1000
        step, self._monotonic = monotonic - self._monotonic, monotonic
        self.clock_steady_for += step
        if abs(jump := now - self.state.now - step) > NOTABLE_JUMP:
            self.clock_steady_for = 0
            log.warning("the clock jumped %s by %s", "ahead" if jump > 0 else "back", show_span(abs(jump)))
        loop.advance(self.state, now, min(step, MAX_CLOCK_STEP) if self.store.trusted() else 0)
        return self.state

    def command(self, *, new_work: bool = True) -> "Command":
        """A block, with no await in it, that changes the engine's state."""
        return Command(self, self.begin() if new_work else self.advance())

    def write(self, statement: Statement) -> None:
        self._statements.append(statement)

    def audit(self, caller: Caller, project: str, action: str, subject: str) -> None:
        state = self.state
        state.changes.put("audit", (state.next_id("audit"),), state.now, caller.user, project, action, subject)

    def commit_soon(self) -> None:
        self._committer.wake()

    async def commit(self) -> None:
        """Returns when all that has happened so far is durable."""
        await self._committer.durable(self._has_work())

    async def sync(self) -> None:
        """`commit` for a call that only reads. It goes on while the store can be read but not written."""
        try:
            await self.commit()
        except Unavailable:
            if self._committer.abandoned or not await self._peek(self.store.holds_term):
                raise

    async def make_room(self) -> None:
        """For a purge on a full disk: gives up the store's reserve, and waits for commits to work again."""
        if not self.accepting and await asyncio.to_thread(self.store.database.release_reserve):
            await self._committer.recovered(RECOVERY_SECONDS)

    async def read(self, query: Callable[[Connection], T]) -> T:
        return await _in_thread(partial(self.store.read, query, may_write=self.accepting))

    async def _peek(self, query: Callable[[Connection], T]) -> T:
        return await _in_thread(partial(self.store.peek, query))

    def refresh_jobs(self) -> None:
        """Drops what was prepared for agents, after a change of a secret, a grant or a definition."""
        for task in (*self.state.tasks.values(), *self.state.one_offs.values()):
            task.job = b""
            if task.twin:
                task.twin.job = b""
        for watch in self.state.watches.values():
            assignment.resend(self.state, watch)

    def agent_tokens_changed(self) -> None:
        self.state.claimed = self.access.claimed_queues()
        agents.link_all(self.state)

    def fail(self, error: BaseException) -> None:
        """Ends the term with nothing more written, so that the next one starts from the store."""
        self._committer.abandon()
        if not self._stopped.done():
            self._stopped.set_exception(error)
            self._stopped.exception()  # or asyncio logs it as a fault, if the term has already ended another way

    def start_background(self, work: Any) -> asyncio.Task[Any]:
        task = self._loop.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task

    def _has_work(self) -> bool:
        state = self.state
        pending = state.has_follow_up or state.dirty_gates or self._statements or self.sessions.owed
        return bool(pending) or not saving.is_clean(state)

    def _can_linger(self) -> bool:
        """Whether there are changes, and no agent, follower of a run or further step of the engine waits for them."""
        state = self.state
        loop.settle(state)
        awaited = state.outbound or state.lookups or state.checks or state.dirty_gates or self.feeds.has_waiters
        return not awaited and bool(state.dirty_runs)

    def _cut(self) -> tuple[Changes, list[Statement], Callable[[], Callable[[float], None]]] | None:
        """Gives the committer the next transaction, and a function to call while that is under way."""
        loop.settle(self.state)
        self._set_alarm()
        if not self._has_work():
            return None
        batch = saving.cut(self.state)
        statements, self._statements = self._statements, []

        def prepare() -> Callable[[float], None]:
            outbound, news = self.sessions.prepare(self.state, batch), self.feeds.prepare(self.state, batch)

            def announce(seconds: float) -> None:
                batch.seconds = seconds
                for session, message in outbound:
                    session.send(message)
                self.sessions.fail_oversized(self.advance)
                self.feeds.announce(batch, news)
                for listener in self.on_commit:
                    listener(batch)

            return announce

        return batch.changes, statements, prepare

    def _set_alarm(self) -> None:
        at = timers.next_alarm(self.state)
        # Later alarms are left to the tick of each second, which also notices a clock that has jumped.
        if at is None or at > self.state.now + 2 * SECOND or (self._alarm and self._alarm[0] <= at):
            return
        if self._alarm:
            self._alarm[1].cancel()
        self._alarm = at, self._loop.call_later(max(0, at / SECOND - time.time()), self._tick)

    def _tick(self) -> None:
        if self._alarm:
            self._alarm[1].cancel()
            self._alarm = None
        if self._ticking and self.accepting:
            try:
                with self.command() as state:
                    loop.tick(state)
            except Exception:
                return  # the command has ended the term with it
            self._set_alarm()


async def _in_thread(read: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(read)
    except StoreError as error:
        raise Unavailable(f"the store cannot be read: {error}", reason="store_failing") from None


class Command:
    """A refusal leaves the state as it was. Any other error may leave it half changed, so it ends the term."""

    __slots__ = ("_core", "_state")

    def __init__(self, core: Core, state: State) -> None:
        self._core, self._state = core, state

    def __enter__(self) -> State:
        return self._state

    def __exit__(self, _: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None or isinstance(error, Refusal):
            self._core.commit_soon()
        else:
            self._core.fail(error)
