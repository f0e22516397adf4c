"""What a driver supplies for its scheduler, and the processes that it starts."""

import asyncio
import contextlib
import inspect
import itertools
import json
import math
import os
import socket
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

import psutil

from tests.bench.compare.jobs import MARK_BYTES

CALLERS = 32


class Peer:
    """The driver's process is the client. Each of these methods may be plain or async.

    open()                 makes the store and connects
    work()                 is the body of a worker process. It declares `args.schedules`, if they are kept in code
    submit(kind)           asks for one job, and returns when that is stored
    submit_chain(n)        asks for n jobs of the kind "hop", each after the one before
    recorded(n)            says whether the store shows that n jobs, all so far, have completed
    pipeline(n), fanout(n), fleet(n)
                           prepare a workflow, and give a function that runs it and returns its result
    """

    settings: ClassVar = {}  # options of the command line, with the scheduler's own defaults

    def __init__(self, args):
        self.args, self.dir = args, Path(args.dir)
        self.processes, self.numbers = [], itertools.count()

    def open(self):
        pass

    def submit_many(self, kind, n):
        for _ in range(n):
            self.submit(kind)

    async def submit_in_loop(self, kind, n):
        for _ in range(n):
            await call(self.submit, kind)

    def schedule(self, kind, n):
        """Stores n daily schedules that are first due at the epoch second `args.at`."""

    async def wait(self, kind, n, deadline=math.inf):
        """Until n jobs have ended since the last `marks`."""
        while (self.dir / "marks").stat().st_size < MARK_BYTES * n and time.time() < deadline:
            await asyncio.sleep(0.005)

    async def marks(self, kind, n, deadline=math.inf):
        """Waits, and takes their marks."""
        await self.wait(kind, n, deadline)
        marks = [int(line) for line in (self.dir / "marks").read_bytes().split()]
        os.truncate(self.dir / "marks", 0)
        return marks

    def details(self):
        """Checks and further figures, once the measuring is over."""
        return {}

    def start(self, *argv, stdout=sys.stderr, **env):
        """Starts a process that must last until the end."""
        options = {"env": os.environ | env, "stdin": subprocess.DEVNULL, "stdout": stdout, "start_new_session": True}
        self.processes.append(subprocess.Popen(list(map(str, argv)), **options))

    def start_workers(self):
        for index in range(self.args.workers):
            self.start_worker(index)

    def start_worker(self, index):
        module = sys.modules["__main__"].__spec__.name
        self.start(sys.executable, "-m", module, BENCH_WORKER=json.dumps(vars(self.args) | {"index": index}))


async def call(function, *args):
    answer = function(*args)
    return await answer if inspect.isawaitable(answer) else answer


def descendants():
    return psutil.Process().children(recursive=True)


def megabytes(processes, kind):
    return round(sum(getattr(process.memory_full_info(), kind) for process in processes) / 2**20, 1)


def utc(epoch):
    return datetime.fromtimestamp(epoch, UTC)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for_port(port):
    while True:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.02)
