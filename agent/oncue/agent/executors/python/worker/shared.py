"""A worker that makes many calls at once: coroutines on its event loop, and other functions in threads."""

import asyncio
import io
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, copy_context
from functools import partial
from types import CoroutineType
from typing import Any

from oncue.agent.executors.python.worker.functions import Call, Functions, Reply
from oncue.agent.process.protocol import Message
from oncue.agent.process.worker_link import WorkerLink
from oncue.app.context import Scope

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

_STOPPED: Reply = "it was stopped", "", False


class _Router(io.BufferedIOBase):
    """Sends what is printed to the run that the printing code belongs to."""

    def __init__(self, fd: int) -> None:
        self._fd, self._pid = fd, os.getpid()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._fd

    def write(self, data: Any) -> int:
        run = Scope.in_context.get()
        if run and run.write and os.getpid() == self._pid:
            run.write(bytes(data))
            return len(data)
        return os.write(self._fd, data)


def route_output() -> None:
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(_Router(fd), "utf-8", "backslashreplace", write_through=True)  # type: ignore[type-var]
        for fd in (1, 2)
    )


def serve(link: WorkerLink, functions: Functions) -> None:
    run(_Server(link, functions).run())


class _Server:
    def __init__(self, link: WorkerLink, functions: Functions) -> None:
        self._link, self._functions = link, functions
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._threads = ThreadPoolExecutor(sys.maxsize)  # The agent's slots are the limit.
        self._flush_due = False

    async def run(self) -> None:
        loop, closed = asyncio.get_running_loop(), asyncio.Event()

        def listen() -> None:
            while (messages := self._link.receive()) is not None:
                loop.call_soon_threadsafe(self._handle, messages)
            loop.call_soon_threadsafe(closed.set)

        threading.Thread(target=listen, daemon=True).start()
        self._link.ready()
        await closed.wait()

    def _handle(self, messages: list[Message]) -> None:
        loop = asyncio.get_running_loop()
        for kind, key, request in messages:
            if kind == "call":
                self._tasks[key] = loop.create_task(self._make(key, Call(request)), context=Context())
            elif key in self._tasks:
                loop.call_soon(self._tasks[key].cancel)  # Not at once: a task that has not begun would never reply.

    async def _make(self, key: int, call: Call) -> None:
        write = call.run.write = partial(self._write, key)
        Scope.in_context.set(call.run)
        try:
            call.prepare(self._functions)
            value = call.function.call(**call.arguments) if call.function.is_async else await self._in_thread(call)
            reply = call.returned(await value if isinstance(value, CoroutineType) else value)
        except BaseException as error:
            stopped = isinstance(error, asyncio.CancelledError) and self._tasks[key].cancelling()
            reply = _STOPPED if stopped else call.raised(error, write)
        del self._tasks[key]
        self._link.done(key, reply)
        if not self._flush_due:  # The calls that end in one turn of the loop share a message.
            self._flush_due = True
            asyncio.get_running_loop().call_soon(self._flush)

    async def _in_thread(self, call: Call) -> Any:
        """A thread cannot be stopped, so this outwaits a cancellation. The supervisor kills the worker if need be."""
        work = partial(copy_context().run, call.function.call, **call.arguments)
        returned = asyncio.wrap_future(self._threads.submit(work))
        try:
            return await asyncio.shield(returned)
        except asyncio.CancelledError:
            return await returned

    def _write(self, key: int, data: bytes) -> None:
        self._link.output(key, data)
        self._link.flush()

    def _flush(self) -> None:
        self._flush_due = False
        self._link.flush()
