"""Long-lived worker processes, and the calls that they make."""

from collections import deque
from typing import Any

from oncue.agent import clock
from oncue.agent.process import protocol
from oncue.agent.process.protocol import Decoder, Message, encode
from oncue.agent.process.supervisor.children import Helper
from oncue.agent.process.supervisor.jobs import NEVER, Context, Job

_CHANNEL, _ERRORS = 0, 1


class Pool:
    """Calls that wait, and the workers that any of them may go to."""

    def __init__(self) -> None:
        self.waiting: deque[Call] = deque()
        self.workers: list[Worker] = []

    def feed(self) -> None:
        # Always in the same order, so that the last workers go idle when there are too many.
        for worker in self.workers:
            worker.feed()


class Call(Job):
    worker: "Worker | None" = None
    _kill_at = NEVER

    def queue(self, pool: Pool, request: Any) -> None:
        self.request = request
        pool.waiting.append(self)

    def interrupt(self, kill_at: int) -> None:
        if not self.worker:
            self.cause = protocol.NOT_STARTED if self.cause == protocol.LAPSED else self.cause
            self.end()
        elif self.worker.capacity == 1:
            self.worker.stop(kill_at, protocol.ABORTED)
        else:
            if self._kill_at == NEVER:
                self.worker.tell([("cancel", self.key)])
            self._kill_at = min(self._kill_at, kill_at)
            self.context.next_check = min(self.context.next_check, kill_at)

    def check(self, now: int) -> int:
        due = super().check(now)
        if self.worker and now >= self._kill_at:
            self.worker.stop(now, protocol.ABORTED)
            return due
        return min(due, self._kill_at)


class Worker(Helper):
    """Its standard input and output carry messages: see `WorkerLink`.

    With a capacity of 1, what it prints during a call is that call's output, and stopping the call stops the worker.
    With more, a call is asked to stop, and the worker is killed only if it does not.
    """

    interactive = split = survives = True

    def __init__(self, context: Context, key: int, pool: Pool, capacity: int) -> None:
        super().__init__(context, key, None, [], 0, 0)
        self.pool = pool
        self.capacity = capacity
        self._calls: dict[int, Call] = {}
        self._decoder = Decoder()
        self._before_ready: bytes | None = b""
        self._retiring = self._leaving = self._closed = False
        pool.workers.append(self)

    def retire(self) -> None:
        """It leaves when it has no call and none is waiting."""
        self._retiring = True
        self.feed()

    def feed(self) -> None:
        if self._closed or self.cause or not self.process:
            return
        calls, waiting, messages = self._calls, self.pool.waiting, []
        while waiting and len(calls) < self.capacity and self._before_ready is None and not self._leaving:
            call = waiting.popleft()
            if not call.exit and call.begin():
                call.worker, calls[call.key] = self, call
                messages.append(("call", call.key, call.request))
                call.request = None
        if messages:
            self.tell(messages)
        elif not calls and (self._leaving or (self._retiring and not waiting)):
            self._closed = True
            self.process.close_input()
            self.deadline = clock.now() + int(protocol.GRACE * clock.SECOND)  # A thread may keep it from exiting.
            self.context.next_check = min(self.context.next_check, self.deadline)

    def tell(self, messages: list[Message]) -> None:
        if self.process and not self._closed:
            self.process.write(encode(messages))

    def received(self, stream: int, data: bytes) -> bool:
        if stream == _CHANNEL and self._before_ready is not None:
            printed, ready, data = (self._before_ready + data).partition(protocol.WORKER_READY)
            self._before_ready = None if ready else printed[-(1 << 16) :]
            if ready:
                self.context.link.send(("ready", self.key))
                if printed:
                    super().received(_ERRORS, printed)
        if stream == _CHANNEL:
            self._handle(data)
        elif self.capacity == 1 and self._calls:
            next(iter(self._calls.values())).write(data)
        else:
            return super().received(stream, data)
        return not self.context.backlogs.full

    def exited(self, code: int, cpu_micros: int, peak_bytes: int) -> None:
        self._closed = True
        assert self.process
        self.process.pipes[_CHANNEL].drain()
        if self._calls:  # What the calls started must not overlap their retries.
            self.interrupt(0)
        super().exited(code, cpu_micros, peak_bytes)

    def end(self, code: int | None = None, cpu_micros: int = 0, peak_bytes: int = 0, *answer: Any) -> None:
        self.pool.workers.remove(self)
        for call in self._calls.values():
            call.worker = None
            call.end(code)
        self._calls.clear()
        super().end(code, cpu_micros, peak_bytes)

    def _handle(self, data: bytes) -> None:
        assert self.process
        try:
            for name, key, *arguments in self._decoder.feed(data):
                if name == "output" and key in self._calls:
                    self._calls[key].write(*arguments)
                elif name == "leave":
                    self._leaving = True
                elif name == "done" and key in self._calls and not self.cause:
                    if self.capacity == 1:
                        self.process.pipes[_ERRORS].drain()
                    call = self._calls.pop(key)
                    call.worker = None
                    call.end(None, *arguments)
        except (ValueError, EOFError, TypeError):  # User code has written to the channel.
            self.stop(0, protocol.ABORTED)
        self.feed()
