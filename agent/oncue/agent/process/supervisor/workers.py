"""Long-lived worker processes, and the calls that they make."""

import os
import sys
import time
from abc import ABC, abstractmethod
from collections import deque
from functools import partial
from typing import Any

from oncue.agent import clock
from oncue.agent.process import protocol
from oncue.agent.process.output import unfinished
from oncue.agent.process.protocol import Decoder, Message, encode
from oncue.agent.process.supervisor.children import Helper
from oncue.agent.process.supervisor.jobs import NEVER, Context, Job

_CHANNEL, _ERRORS = 0, 1

BATCH_SECONDS = 0.003
"""The longest that a call of a batch waits behind another."""
# Taking calls back needs pipes that can be read to their end at once, and on Windows threads read them.
_MAX_BATCH = 1 if sys.platform == "win32" else 16
_BATCH_WORK = 1_000  # Microseconds that a batch is meant to take.


class Pool:
    """Calls that wait, and the workers that any of them may go to."""

    def __init__(self) -> None:
        self.waiting: deque[Call] = deque()
        self.workers: list[Worker] = []
        self.call_micros: float = _BATCH_WORK
        """A moving average of how long its calls take."""

    def feed(self) -> None:
        # Always in the same order, so that the last workers go idle when there are too many.
        for worker in self.workers:
            worker.feed()

    def give_up(self) -> None:
        """For when no worker will come. The server gives the calls out again."""
        while self.waiting:
            self.waiting.popleft().stop(0, protocol.NOT_STARTED)


class Call(Job):
    worker: "Worker | None" = None
    kill_at = NEVER
    """When its worker is killed, if it has not stopped as it was asked to."""

    def queue(self, pool: Pool, request: Any) -> None:
        self.request = request
        pool.waiting.append(self)

    def interrupt(self, kill_at: int) -> None:
        if self.worker:
            self.worker.stop_call(self, kill_at)
        else:
            self.cause = protocol.NOT_STARTED if self.cause == protocol.LAPSED else self.cause
            self.end()

    def check(self, now: int) -> int:
        due = super().check(now)
        if self.worker and now >= self.kill_at:
            self.worker.stop(now, protocol.ABORTED)
            return due
        return min(due, self.kill_at)


class Worker(Helper, ABC):
    """Its standard input and output carry messages: see `WorkerLink`."""

    interactive = split = survives = True

    def __init__(self, context: Context, key: int, pool: Pool) -> None:
        super().__init__(context, key, None, [], 0, 0)
        self.pool = pool
        self._calls: dict[int, Call] = {}
        self._decoder = Decoder()
        self._before_ready: bytes | None = b""
        self._retiring = self._leaving = self._closed = False
        self._wants_calls = True
        pool.workers.append(self)

    @abstractmethod
    def stop_call(self, call: Call, kill_at: int) -> None: ...

    @abstractmethod
    def _send_calls(self) -> None: ...

    def retire(self) -> None:
        """It leaves when it has no call and none is waiting."""
        self._retiring = True
        self.feed()

    def feed(self) -> None:
        if self._closed or self.cause or not self.process or not self._wants_calls:
            return
        if self.pool.waiting and self._before_ready is None and not self._leaving:
            self._send_calls()
        if not self._calls and (self._leaving or (self._retiring and not self.pool.waiting)):
            self._closed = True
            self.process.close_input()
            self.deadline = clock.now() + int(protocol.GRACE * clock.SECOND)  # A thread may keep it from exiting.
            self.context.next_check = min(self.context.next_check, self.deadline)

    def received(self, stream: int, data: bytes) -> bool:
        if stream != _CHANNEL:
            return self._printed(data)
        if self._before_ready is not None:
            printed, ready, data = (self._before_ready + data).partition(protocol.WORKER_READY)
            self._before_ready = None if ready else printed[-(1 << 16) :]
            if ready:
                self.context.link.send(("ready", self.key))
                if printed:
                    super().received(_ERRORS, printed)
        try:
            for message in self._decoder.feed(data):
                self._handle(*message)
        except (ValueError, EOFError, TypeError):  # User code has written to the channel.
            self.stop(0, protocol.ABORTED)
        self.feed()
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
        if self._retiring and not self.pool.workers:  # The pool may be that of an agent which has gone.
            self.pool.give_up()
        super().end(code, cpu_micros, peak_bytes)

    def _take_calls(self, limit: int) -> list[tuple[int, Any]]:
        """Moves waiting calls to this worker, and gives the key and request of each."""
        waiting, taken = self.pool.waiting, list[tuple[int, Any]]()
        while waiting and len(taken) < limit:
            call = waiting.popleft()
            if not call.exit and call.begin():
                call.worker, self._calls[call.key] = self, call
                taken.append((call.key, call.request))
        return taken

    def _tell(self, messages: list[Message]) -> None:
        if self.process and not self._closed:
            self.process.write(encode(messages))

    def _printed(self, data: bytes) -> bool:
        return super().received(_ERRORS, data)

    def _handle(self, name: str, key: int, *arguments: Any) -> None:
        if name == "done" and key in self._calls and not self.cause:
            call = self._calls.pop(key)
            call.worker = call.request = None
            call.end(None, *arguments)
        elif name == "output" and key in self._calls:
            self._calls[key].write(*arguments)
        elif name == "leave":
            self._leaving = True


class SharedWorker(Worker):
    """Makes every call of its pool at once. A call is asked to stop, and the worker is killed only if it does not."""

    def stop_call(self, call: Call, kill_at: int) -> None:
        if call.kill_at == NEVER:
            self._tell([("cancel", call.key, None)])
        call.kill_at = min(call.kill_at, kill_at)
        self.context.next_check = min(self.context.next_check, kill_at)

    def _send_calls(self) -> None:
        self._tell([("call", key, request) for key, request in self._take_calls(NEVER)])


class SingleWorker(Worker):
    """Makes one call at a time. What it prints meanwhile is that call's output, and stopping the call stops it.

    Waking a process costs more than a quick call does, so quick calls go in batches. The worker writes how each ended
    among what it prints, behind a random mark. That keeps the two in order, survives a crash of the next call, and
    wakes nobody, since that pipe is left alone until the batch has ended or its time is up.

    The worker looks at the clock after each such write, and begins no further call once the time is up. So from then
    on, only the first call that has not ended can have begun, and the others can safely go to another worker.
    """

    def __init__(self, context: Context, key: int, pool: Pool) -> None:
        super().__init__(context, key, pool)
        self._mark = b"\0" + os.urandom(11)
        self._marks_may_come = False
        self._unread = b""  # The beginning of a mark or of the frame behind one.
        self._until = 0.0  # When the time of its batch is up, while that may hold calls that have not begun.

    def stop_call(self, call: Call, kill_at: int) -> None:
        self._recall(self._until)
        if call.worker is self:
            self.stop(kill_at, protocol.ABORTED)

    def stop(self, kill_at: int, cause: str, detail: str = "") -> None:
        self._recall(self._until)
        super().stop(kill_at, cause, detail)

    def exited(self, code: int, cpu_micros: int, peak_bytes: int) -> None:
        self._closed = True
        assert self.process
        self.process.pipes[_CHANNEL].drain()
        self._recall(self._until)
        self._read_last_marks()
        super().exited(code, cpu_micros, peak_bytes)

    def _send_calls(self) -> None:
        assert self.process
        if not (calls := self._take_calls(min(_MAX_BATCH, int(_BATCH_WORK / (self.pool.call_micros + 1)) or 1))):
            return
        self._wants_calls = False
        if len(calls) > 1:
            self._marks_may_come, self._until = True, time.monotonic() + BATCH_SECONDS
            self.context.loop.call_later(BATCH_SECONDS, partial(self._recall, self._until))
            self.process.pipes[_ERRORS].pause()
        self._tell([("batch", calls, self._until, self._mark)])

    def _recall(self, until: float) -> None:
        """Takes back the calls that have not begun, if the batch whose time is up at `until` is still going."""
        if until and until == self._until:
            time.sleep(max(until - time.monotonic(), 0))  # Only a stop or a crash comes early.
            assert self.process
            self.process.pipes[_ERRORS].drain()
            self._end_batch(keep=1)

    def _end_batch(self, keep: int) -> None:
        assert self.process
        self._until = 0
        self.process.pipes[_ERRORS].resume()
        if len(self._calls) <= keep:
            return
        while len(self._calls) > keep:
            _, call = self._calls.popitem()
            call.worker, call.deadline = None, NEVER
            if call.cause:
                call.interrupt(0)
            else:
                self.pool.waiting.appendleft(call)
        self.context.loop.call_later(0, self.pool.feed)

    def _handle(self, name: str, key: int, *arguments: Any) -> None:
        if name == "last":  # What follows on the channel comes after all that the batch printed.
            self._read_last_marks()
        elif name == "next" and not self.cause:
            self._end_batch(keep=0)
            self._wants_calls = True
        else:
            if name == "done":
                self.pool.call_micros += (min(arguments[-1], 4 * _BATCH_WORK) - self.pool.call_micros) / 4
            super()._handle(name, key, *arguments)

    def _read_last_marks(self) -> None:
        assert self.process
        self.process.pipes[_ERRORS].drain()
        self._marks_may_come, rest, self._unread = False, self._unread, b""
        if rest:
            self._write_output(rest)

    def _printed(self, data: bytes) -> bool:
        if not self._marks_may_come:
            return self._write_output(data)
        mark, room = self._mark, True
        data, position = self._unread + data, 0
        while True:
            found = data.find(mark, position)
            end = found if found >= 0 else max(unfinished(data, mark), position)
            if end > position:
                room = self._write_output(data[position:end])
            frame = protocol.decode(data, found + len(mark)) if found >= 0 else None
            if not frame:
                self._unread = data[end:]
                return room
            messages, position = frame
            for message in messages:
                self._handle(*message)

    def _write_output(self, data: bytes) -> bool:
        if not self._calls:
            return super()._printed(data)
        next(iter(self._calls.values())).write(data)
        return not self.context.backlogs.full
