"""Slows the guessing of passwords. No call is refused for it, so nobody can be locked out.

A wrong guess is answered late. As a guesser need not wait for answers, it also paces the later calls from its address.
"""

import asyncio
import time
from contextvars import ContextVar
from weakref import WeakValueDictionary

SLOTS = 4096  # names share slots, so made-up names take no memory and behave as real ones do
FIRST_DELAY = 0.05
MAX_DELAY = 3.0
FORGOTTEN_AFTER = 300.0
MAX_WAITING = 128  # each holds its request in memory, so those beyond this wait only briefly
PACE = 0.02  # seconds for each wrong guess from one address
FREE_GUESSES = 10

_address: ContextVar[int | None] = ContextVar("address", default=None)  # the slot of this call's address


class Guesses:
    def __init__(self) -> None:
        self._slots = [(0.0, 0.0)] * SLOTS  # the last delay, and when it is forgotten
        self._waiting = 0
        self._open_at = [0.0] * SLOTS  # when each address may try again
        self._locks: WeakValueDictionary[str | int, asyncio.Lock] = WeakValueDictionary()

    async def take_turn(self, address: str, port: object) -> None:
        """Comes just before a call's password is checked.

        Connections take turns, so that a caller behind the same proxy as a guesser does not wait for all its calls.
        """
        slot = hash(address) % SLOTS
        _address.set(slot)
        if self._open_at[slot] > time.monotonic() or slot in self._locks:
            async with self._lock(f"{address} {port}"), self._lock(slot):
                await asyncio.sleep(self._open_at[slot] - time.monotonic())

    def _lock(self, key: str | int) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    def next_delay(self, name: str, now: float) -> float:
        slot = hash(name) % SLOTS
        last, forgotten_at = self._slots[slot]
        delay = min(2 * last, MAX_DELAY) if now < forgotten_at else FIRST_DELAY
        self._slots[slot] = delay, now + FORGOTTEN_AFTER
        return delay

    async def slow(self, name: str) -> None:
        now = time.monotonic()
        if (slot := _address.get()) is not None:
            self._open_at[slot] = max(self._open_at[slot], now - FREE_GUESSES * PACE) + PACE
        delay = self.next_delay(name, now)
        if self._waiting >= MAX_WAITING:
            delay = FIRST_DELAY
        self._waiting += 1
        try:
            await asyncio.sleep(delay)
        finally:
            self._waiting -= 1
