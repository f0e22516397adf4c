"""A worker that makes one call at a time. All that it prints is that call's output, and stopping the call ends it."""

import os
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from types import CoroutineType

from oncue.agent.executors.python.worker.functions import Call, Functions, Reply
from oncue.agent.process.worker_link import WorkerLink
from oncue.app.context import Scope

if sys.platform == "win32":
    import psutil
else:
    import resource

MAX_GROWTH = 512 << 20
"""A worker whose memory has once grown by this much leaves after its call, which bounds what a leak can take."""


class Stopped(BaseException):
    """Raised in the function when its run is stopped, so that its `finally` blocks run."""


def serve(link: WorkerLink, functions: Functions) -> None:
    home, pid = os.getcwd(), os.getpid()
    cpu_before, peak = _usage()
    max_peak = peak + MAX_GROWTH
    _stop_by_exception()
    with suppress(Stopped):
        link.ready()
        for key, request in link.one_by_one():
            began = time.perf_counter_ns()
            reply = _make(Call(request), functions)
            took = (time.perf_counter_ns() - began) // 1000
            if os.getpid() != pid:  # The function forked, and the child has returned too.
                os._exit(bool(reply[0]))
            _tidy(home)
            cpu, peak = _usage()
            if peak > max_peak:
                link.leave()
            link.done(key, reply, cpu - cpu_before, peak, took)
            cpu_before = cpu
        return
    os._exit(1)  # Without waiting for the function's threads.


def _make(call: Call, functions: Functions) -> Reply:
    Scope.in_process = call.run
    env = {**call.job.env, **call.run.access} if call.job.may_start else call.job.env
    outer = _set_environment(env) if env else None
    try:
        call.prepare(functions)
        value = call.function.call(**call.arguments)
        if isinstance(value, CoroutineType):  # A decorator can hide that a function is async.
            import asyncio

            value = asyncio.run(value)
        return call.returned(value)
    except Stopped:
        raise
    except BaseException as error:
        return call.raised(error, partial(os.write, 2))
    finally:
        Scope.in_process = None
        if outer:
            _set_environment(outer)


def _set_environment(values: Mapping[str, str | None]) -> dict[str, str | None]:
    """Returns what undoes it."""
    outer = {name: os.environ.get(name) for name in values}
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return outer


def _tidy(home: str) -> None:
    try:
        os.chdir(home)
        sys.stdout.flush()
        sys.stderr.flush()
    except (OSError, ValueError, AttributeError):
        pass  # The function may have closed or replaced the streams.


def _usage() -> tuple[int, int]:
    """This process's microseconds of CPU time, and its peak memory in bytes."""
    if sys.platform == "win32":
        return time.process_time_ns() // 1000, int(psutil.Process().memory_info().peak_wset)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return int((usage.ru_utime + usage.ru_stime) * 1e6), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _stop_by_exception() -> None:
    def stop(*_: object) -> None:
        raise Stopped

    signal.signal(signal.SIGTERM, stop)
    if sys.platform != "win32":
        # A forked child gets the default back. Python would drop a signal that came before that, so it is held off.
        def unblock() -> None:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

        def reset() -> None:
            if signal.getsignal(signal.SIGTERM) is stop:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
            unblock()

        block = partial(signal.pthread_sigmask, signal.SIG_BLOCK, [signal.SIGTERM])
        os.register_at_fork(before=block, after_in_parent=unblock, after_in_child=reset)
