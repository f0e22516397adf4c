"""Group commit: what happens while one transaction is under way goes out together in the next."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import TypeVar

from sqlalchemy import Connection

from oncue.server.engine.changes import Changes
from oncue.server.errors import Unavailable
from oncue.server.store.errors import LostLeadership, StoreError
from oncue.server.store.store import Store

log = logging.getLogger(__name__)

T = TypeVar("T")
Statement = Callable[[Connection], object]
Announce = Callable[[float], None]
Cut = Callable[[], tuple[Changes, list[Statement], Callable[[], Announce]] | None]

FIRST_RETRY_SECONDS = 0.05
MAX_RETRY_SECONDS = 1.0
CLOSE_TIMEOUT_SECONDS = 5.0
# Changes that nobody waits for, such as the end of a lone run, wait this long to share the next caller's commit.
# A commit of their own would make that caller wait for two.
LINGER_SECONDS = 0.002
REST_AFTER_SECONDS = 0.5
STOPPING = "this server has stopped leading"


class Committer:
    def __init__(
        self, store: Store, cut: Cut, can_linger: Callable[[], bool], fail: Callable[[BaseException], None]
    ) -> None:
        self.trouble = ""  # why nothing can be committed now
        self._store, self._cut, self._can_linger, self._fail = store, cut, can_linger, fail
        self._loop = asyncio.get_running_loop()
        self._transactions: SimpleQueue[tuple[Changes, list[Statement]] | None] = SimpleQueue()
        self._abandoned = threading.Event()
        self._thread: threading.Thread | None = None
        self._woken = False
        self._lingering: asyncio.TimerHandle | None = None
        self._announce: Announce | None = None  # set while a transaction is under way
        self._waiting_now: list[asyncio.Future[None]] = []
        self._waiting_next: list[asyncio.Future[None]] = []

    def wake(self) -> None:
        if not self._woken and self._announce is None:
            self._woken = True
            self._loop.call_soon(self._begin)

    async def durable(self, has_work: bool) -> None:
        if self.trouble:
            raise Unavailable(self.trouble, reason="store_failing")
        if has_work or self._announce:
            # Each caller has its own future, because any of them may be cancelled.
            future = self._loop.create_future()
            (self._waiting_next if has_work else self._waiting_now).append(future)
            self.wake()
            await future

    async def recovered(self, seconds: float) -> None:
        """Waits, but no longer than that, until the stalled transaction has gone through."""
        deadline = time.monotonic() + seconds
        while self.trouble and time.monotonic() < deadline:
            await asyncio.sleep(FIRST_RETRY_SECONDS)

    @property
    def abandoned(self) -> bool:
        return self._abandoned.is_set()

    def abandon(self) -> None:
        self._abandoned.set()
        self._transactions.put(None)
        self._refuse(STOPPING)

    async def close(self) -> None:
        with contextlib.suppress(Unavailable, TimeoutError, StoreError, LostLeadership):
            await asyncio.wait_for(self.durable(True), CLOSE_TIMEOUT_SECONDS)
            # So that other programs find all of it in the tables.
            await asyncio.wait_for(asyncio.to_thread(self._store.catch_up), CLOSE_TIMEOUT_SECONDS)
        self.abandon()
        if self._thread:
            await asyncio.to_thread(self._thread.join, CLOSE_TIMEOUT_SECONDS)

    def _begin(self, has_lingered: bool = False) -> None:
        self._woken = False
        if self._announce or self._abandoned.is_set():
            return None
        try:
            if not (has_lingered or self._waiting_next) and self._can_linger():
                self._lingering = self._lingering or self._loop.call_later(LINGER_SECONDS, self._begin, True)
                return None
            if self._lingering:
                self._lingering.cancel()
                self._lingering = None
            cut = self._cut()
            self._waiting_now, self._waiting_next = self._waiting_next, []
            if cut is None:
                return self._release()
            changes, statements, prepare = cut
            if changes or statements:
                self._hand_over(changes, statements)
            else:
                self._loop.call_soon(self._end, 0.0)
            self._announce = prepare()
        except Exception as error:
            self._fail(error)
        return None

    def _hand_over(self, changes: Changes, statements: list[Statement]) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._write, name="oncue-writer", daemon=True)
            self._thread.start()
        self._transactions.put((changes, statements))

    def _end(self, seconds: float) -> None:
        announce, self._announce = self._announce, None
        if announce is None or self._abandoned.is_set():
            return
        try:
            announce(seconds)
        except Exception as error:
            self._fail(error)
        self._release()
        self.wake()

    def _release(self) -> None:
        waiting, self._waiting_now = self._waiting_now, []
        for future in waiting:
            if not future.done():
                future.set_result(None)

    def _refuse(self, trouble: str) -> None:
        self.trouble = trouble
        waiting, self._waiting_now, self._waiting_next = self._waiting_now + self._waiting_next, [], []
        for future in waiting:
            if not future.done():
                future.set_exception(
                    Unavailable(
                        f"{trouble}. The call may yet take effect: repeat it with the same key", reason="store_failing"
                    )
                )

    def _stall(self, error: StoreError) -> None:
        if not self.trouble:
            log.error("the store cannot be written, so new work is refused: %s", error)
            self._refuse(f"the store cannot be written: {error}")

    def _resume(self) -> None:
        if self.trouble and not self._abandoned.is_set():
            log.warning("the store works again")
            self.trouble = ""

    def _write(self) -> None:
        """The writer's thread. Between commits it empties the store's journal."""
        sequence, pause = self._store.sequence, None
        try:
            while True:
                with contextlib.suppress(Empty):
                    if not (transaction := self._next_transaction(pause)):
                        return
                    sequence += 1
                    seconds = self._repeat(partial(self._commit, sequence, *transaction))
                    self._loop.call_soon_threadsafe(self._end, seconds)
                    del transaction  # or a large one would stay in memory until the next
                pause = self._repeat(self._store.tend_journal)
        except Exception as error:
            if not self._abandoned.is_set():  # or the loop may have closed
                self._loop.call_soon_threadsafe(self._fail, error)

    def _next_transaction(self, pause: float | None) -> tuple[Changes, list[Statement]] | None:
        """Raises Empty once the pause is over. Without one the journal is empty, and the store may soon rest."""
        if pause is None:
            with contextlib.suppress(Empty):
                return self._transactions.get(timeout=REST_AFTER_SECONDS)
            self._repeat(self._store.rest)
        return self._transactions.get(timeout=pause)

    def _commit(self, sequence: int, changes: Changes, statements: list[Statement]) -> float:
        began = time.perf_counter()
        self._store.commit(sequence, changes, statements)
        return time.perf_counter() - began

    def _repeat(self, write: Callable[[], T]) -> T:
        """A write that fails is made again until it works, since the engine has already moved past it."""
        pause = FIRST_RETRY_SECONDS
        while not self._abandoned.is_set():
            try:
                result = write()
            except StoreError as error:
                self._loop.call_soon_threadsafe(self._stall, error)
                self._abandoned.wait(pause)
                pause = min(2 * pause, MAX_RETRY_SECONDS)
            else:
                if pause > FIRST_RETRY_SECONDS:
                    self._loop.call_soon_threadsafe(self._resume)
                return result
        raise Unavailable(STOPPING)
