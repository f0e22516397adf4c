"""What jobs do, the same for everyone. Workers import this, so it imports little.

A job appends a time to the "marks" file, which shows progress without loading the scheduler's store. Its kind is:
  noop     nothing more
  true     starts true(1); so does "hop", a link of a chain
  stamp    starts date(1), and marks the time that it printed
  compute  keeps a core busy
"""

import asyncio
import functools
import os
import shutil
import time

TRUE, DATE = shutil.which("true"), shutil.which("date")
MARK_BYTES = 20

# The shell commands of the workflows. Each prints its result.
NEXT = "echo $((N + 1))"
DOUBLE = "echo $((N * 2))"
SUM = """echo $(($(echo "$N" | tr -d "[]' " | tr , +)))"""


@functools.cache
def _marks():
    return os.open(os.environ["BENCH_MARKS"], os.O_WRONLY | os.O_APPEND)


def _spawn(kind):
    if kind != "stamp":
        return os.posix_spawn(TRUE, [TRUE], {}), None
    read, write = os.pipe()
    pid = os.posix_spawn(DATE, [DATE, "+%s%N"], {}, file_actions=[(os.POSIX_SPAWN_DUP2, write, 1)])
    os.close(write)
    return pid, read


def _mark(pipe=None):
    if pipe is None:
        os.write(_marks(), b"%d\n" % time.time_ns())
    else:
        os.write(_marks(), os.read(pipe, MARK_BYTES))
        os.close(pipe)


def run_job(kind, number=0):
    """`number` only makes each job's arguments differ."""
    if kind == "compute":
        sum(n * n for n in range(8_000_000))
    if kind in ("noop", "compute"):
        return _mark()
    pid, pipe = _spawn(kind)
    os.waitpid(pid, 0)
    return _mark(pipe)


async def run_job_async(kind, number=0):
    if kind == "noop":
        return _mark()
    pid, pipe = _spawn(kind)
    loop, exited, pidfd = asyncio.get_running_loop(), asyncio.Event(), os.pidfd_open(pid)
    loop.add_reader(pidfd, exited.set)
    await exited.wait()
    loop.remove_reader(pidfd)
    os.close(pidfd)
    os.waitpid(pid, 0)
    return _mark(pipe)
