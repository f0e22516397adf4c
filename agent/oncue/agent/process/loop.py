"""The supervisor's event loop. asyncio would double the memory of a process that is meant to be small."""

import heapq
import selectors
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count

Callback = Callable[[], object]


class Loop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._timers: list[tuple[float, int, Callback]] = []
        self._order = count()
        self._posted: deque[Callback] = deque()
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self.watch(self._woken.fileno(), self._run_posted)

    def watch(self, fd: int, on_readable: Callback | None, on_writable: Callback | None = None) -> None:
        """Replaces the callbacks of a descriptor. With neither, it is no longer watched."""
        events = (selectors.EVENT_READ if on_readable else 0) | (selectors.EVENT_WRITE if on_writable else 0)
        if fd in self._selector.get_map():
            self._selector.unregister(fd)
        if events:
            self._selector.register(fd, events, (on_readable, on_writable))

    def call_later(self, seconds: float, callback: Callback) -> None:
        heapq.heappush(self._timers, (time.monotonic() + seconds, next(self._order), callback))

    def post(self, callback: Callback) -> None:
        """Has the loop call it soon. This is the one method that other threads may use."""
        self._posted.append(callback)
        with suppress(BlockingIOError):
            self._waker.send(b"\0")

    def turn(self, max_wait: float) -> None:
        """Waits until something happens, and handles it."""
        timers = self._timers
        if timers:
            max_wait = min(max_wait, timers[0][0] - time.monotonic())
        for key, events in self._selector.select(max(max_wait, 0)):
            on_readable, on_writable = key.data
            if on_writable and events & selectors.EVENT_WRITE:
                on_writable()
            if on_readable and events & selectors.EVENT_READ:
                on_readable()
        now = time.monotonic()
        while timers and timers[0][0] <= now:
            heapq.heappop(timers)[2]()

    def _run_posted(self) -> None:
        self._woken.recv(4096)
        for _ in range(len(self._posted)):
            self._posted.popleft()()
