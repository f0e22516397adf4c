"""Attempts that are Python functions: coroutines on the event loop, the others in threads."""

import asyncio
import ctypes
import importlib
import inspect
import os
import sys
import threading
import traceback
import types
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Sequence
from contextlib import suppress
from contextvars import Context, copy_context
from typing import Any

from oncue.agent import capture
from oncue.agent.attempts.attempt import ABORTED, COMPLETED, FAILED, LOST, READY, Attempt
from oncue.agent.attempts.jobs import Prepared
from oncue.agent.errors import AgentError, JobError
from oncue.agent.executors.base import Executor
from oncue.agent.executors.python import sharing, stdio_masking
from oncue.agent.threads import pool

_TURN = 0.005  # How long calls that never suspend may keep the loop.
_PATIENCE = 1.0


class Stopped(BaseException):
    """Raised in a function's thread to end it."""


def import_apps(names: Sequence[str]) -> dict[str, types.ModuleType]:
    if names:
        capture.install()  # First, so that the logging handlers that the modules make are captured too.
        sharing.protect()
        sys.path.insert(0, os.getcwd())
    modules = {}
    for name in names:
        try:
            modules[name] = importlib.import_module(name)
        except Exception as error:
            raise AgentError(f"cannot import {name}: {_describe(error)}") from None
    return modules


class _Call:
    task: asyncio.Task[None] | None = None

    def __init__(self, attempt: Attempt, function: Callable[..., Any]) -> None:
        self.attempt = attempt
        self.function = function
        job = attempt.job
        self.params = job.params
        if attempt.lease.HasField("inputs"):
            self.params = {**job.params, **attempt.lease.inputs.params}
        if job.retries and job.lease and attempt.lease.attempt <= job.retries and attempt.lease_left() > 0:
            attempt.guard()
        attempt.work = self

    def may_begin(self) -> bool:
        attempt = self.attempt
        if not attempt.ending and attempt.lease_left() <= 0:
            attempt.ending = READY, ""
        return not attempt.ending

    def stop(self, attempt: Attempt) -> None:
        self.interrupt()
        self.attempt.host.loop.call_later(_PATIENCE, self._give_up)

    def interrupt(self) -> None:
        if self.task:
            self.task.cancel()

    def end(self, value: object, error: BaseException | None) -> None:
        attempt = self.attempt
        self.task = None
        if error is None:
            attempt.succeed(value)
        elif attempt.ending:
            attempt.finish(FAILED)
        elif isinstance(error, SystemExit) and not error.code:
            attempt.finish(COMPLETED)
        else:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_code.co_filename == __file__:
                frames = frames.tb_next
            attempt.write("".join(traceback.format_exception(type(error), error, frames)).encode(errors="replace"))
            attempt.finish(FAILED, _describe(error))

    def _give_up(self) -> None:
        attempt = self.attempt
        if not attempt.work or not attempt.ending:
            return
        status, reason = attempt.ending
        if status != ABORTED and attempt.lease.attempt <= attempt.job.retries:
            attempt.write(f"[oncue: {reason}; the retry waits until the function has returned]\n".encode())
            return
        attempt.ending = status, f"{reason}; the function has not returned yet".removeprefix("; ")
        attempt.finish(status)


class _ThreadCall(_Call):
    _thread = 0

    def __init__(self, attempt: Attempt, function: Callable[..., Any], done: Callable[..., None]) -> None:
        super().__init__(attempt, function)
        self._lock = threading.Lock()
        self._done = done

    def interrupt(self) -> None:
        with self._lock:
            if self._thread:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self._thread), ctypes.py_object(Stopped))
                self._thread = 0

    def run(self) -> None:
        try:
            try:
                with self._lock:
                    self._thread = threading.get_ident()
                value = Context().run(self._call) if self.may_begin() else None
            finally:
                with self._lock:
                    self._thread = 0
        except BaseException as error:
            self._done(self, None, error)
        else:
            self._done(self, value, None)

    def _call(self) -> object:
        capture.current.set(self.attempt)
        value = self.function(**self.params)
        # A decorator can hide that a function is a coroutine.
        return asyncio.run(value) if inspect.iscoroutine(value) else value


class Calls(Executor):
    def __init__(self, loop: asyncio.AbstractEventLoop, apps: dict[str, types.ModuleType]) -> None:
        self._loop = loop
        self._apps = apps
        self._waiting: deque[_Call] = deque()
        self._workers: set[asyncio.Task[None]] = set()
        self._draining = False
        self._returned: deque[tuple[_Call, object, BaseException | None]] = deque()
        self._collecting = False

    def attach(self, attempt: Attempt) -> None:
        attempt.finish(LOST, "its agent restarted without it")

    def stop(self, attempt: Attempt) -> None:
        """The attempt's _Call is stopped instead."""

    def start(self, attempt: Attempt) -> None:
        attempt.start_timer()
        function, is_async = attempt.job.function or self._find(attempt.job)
        if is_async:
            self._waiting.append(_Call(attempt, function))
            if not self._draining:
                self._add_worker()
        else:
            pool.submit(_ThreadCall(attempt, function, self._thread_done).run)

    def _find(self, job: Prepared) -> tuple[Callable[..., Any], bool]:
        job.policy.require_any_work("functions")
        if job.user or job.cwd:
            raise JobError("a function runs inside the agent, so it cannot have a user or cwd of its own")
        module, _, name = job.job.call.partition(":")
        if module not in self._apps:
            raise JobError(f"this agent was not started with --app {module}")
        function = getattr(self._apps[module], name, None)
        if not callable(function):
            raise JobError(f"the module {module} has no function {name}")
        stdio_masking.hide(job.secrets)
        job.function = function, inspect.iscoroutinefunction(function)
        return job.function

    def _add_worker(self) -> None:
        self._draining = True
        worker = self._loop.create_task(self._drain(), context=Context())
        self._workers.add(worker)
        worker.add_done_callback(self._workers.discard)

    async def _drain(self) -> None:
        """Makes calls until one suspends. That one keeps this task, and a new worker takes the rest."""
        waiting, now, set_current = self._waiting, self._loop.time, capture.current.set
        until = now() + _TURN
        while waiting:
            if now() > until:
                await asyncio.sleep(0)
                until = now() + _TURN
            call = waiting.popleft()
            if not call.may_begin():
                call.end(None, None)
                continue
            context = copy_context()
            context.run(set_current, call.attempt)
            try:
                coroutine = call.function(**call.params)
                awaited = context.run(coroutine.send, None)
            except StopIteration as stop:
                call.end(stop.value, None)
            except BaseException as error:
                call.end(None, error)
            else:
                self._add_worker()
                await _see_through(call, coroutine, context, awaited)
                return
        self._draining = False

    def _thread_done(self, call: _Call, value: object, error: BaseException | None) -> None:
        self._returned.append((call, value, error))
        if not self._collecting:
            self._collecting = True
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._collect, context=Context())

    def _collect(self) -> None:
        self._collecting = False
        for _ in range(len(self._returned)):
            call, value, error = self._returned.popleft()
            call.end(value, error)


@types.coroutine
def _see_through(
    call: _Call, coroutine: Coroutine[Any, Any, object], context: Context, awaited: object
) -> Generator[object, None, None]:
    """Awaits a coroutine that has already taken its first step."""
    call.task = asyncio.current_task()
    while True:
        thrown = None
        try:
            yield awaited
        except GeneratorExit:
            raise
        except BaseException as error:
            thrown = error
        try:
            awaited = context.run(coroutine.throw, thrown) if thrown else context.run(coroutine.send, None)
        except StopIteration as stop:
            return call.end(stop.value, None)
        except BaseException as error:
            return call.end(None, error)


def _describe(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()
