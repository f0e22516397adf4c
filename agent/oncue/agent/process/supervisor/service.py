"""The supervisor's main loop, and the requests that an agent can make of it."""

import gc
import os
import sys
import time
from collections import deque
from contextlib import suppress
from typing import Any

import psutil

from oncue.agent import clock
from oncue.agent.process import protocol, system
from oncue.agent.process.loop import Loop
from oncue.agent.process.protocol import Account, Command, Message, Record
from oncue.agent.process.supervisor.children import Child, Helper
from oncue.agent.process.supervisor.jobs import NEVER, Context, InAgent
from oncue.agent.process.supervisor.link import Link
from oncue.agent.process.supervisor.workers import Call, Pool, SharedWorker, SingleWorker, Worker

_TICK = 0.2  # Waiting does not count a suspend of the machine, so deadlines are looked at this often.
_SPAWN_TURN = 2_000  # Microseconds of starting processes before anything else gets the loop.
# Microseconds for which news is held back: at most, and for a job that has only just begun.
_MAX_HOLD, _HOLD_FOR_NEWEST = 10_000, 1_000
_FIRST_AGENT_WITHIN = 60 * clock.SECOND
_KEEP_RESULTS_FOR = 7 * 24 * 3600 * clock.SECOND
# Even with no job it waits for the next agent. Only it can vouch that the runs which were on their way to the last one
# never started, so that they are sent again and are not lost.
_STAY_IDLE_FOR = 600 * clock.SECOND


def serve(folder: str, incarnation: str) -> None:
    """Returns when no agent is left to serve, or at once if the folder has a supervisor already."""
    path = os.path.join(folder, "lock")
    lock = os.open(path, os.O_RDWR)
    # An agent takes the lock for a moment to see whether it is free.
    for _ in range(50):
        if system.try_lock(lock):
            return Service(os.path.join(folder, "jobs"), path, lock, incarnation).run()
        time.sleep(0.02)
    return None


class Service:
    def __init__(self, folder: str, lock_path: str, lock: int, incarnation: str) -> None:
        self._lock_path, self._lock = lock_path, lock
        self._loop = loop = Loop()
        self._link = Link(loop, self._handle, self._agent_lost)
        spawner = system.Spawner(loop, self._end_with_agent)
        generation = (1 << 25) | int.from_bytes(os.urandom(3))
        self._context = Context(loop, self._link, spawner, folder, generation)
        self._to_start: deque[tuple[Child, Command]] = deque()
        self._pools: dict[str, Pool] = {}
        self._pools_to_feed: dict[str, Pool] = {}
        self._agent: psutil.Process | None = None
        self._attaching = False
        self._incarnation = incarnation
        self._last_key = 0
        self._held_since = 0
        self._ends_with_agent = False
        self._leave_at = self._keep_results_until = clock.now() + _FIRST_AGENT_WITHIN
        self._inode = os.fstat(lock).st_ino
        Record(protocol.VERSION, os.getpid(), generation, self._inode, self._link.address, self._link.password).write(
            lock
        )

    def run(self) -> None:
        context, link = self._context, self._link
        gc.freeze()
        flush_at = NEVER
        while link.connected or self._needed():
            # Read before the loop's turn: renewals that arrived while this process was frozen must count.
            now = clock.now()
            idle = _TICK if context.running or not link.connected else 60
            self._loop.turn(
                0 if self._to_start else min(idle, (min(context.next_check, flush_at) - now) / clock.SECOND)
            )
            if now >= context.next_check:
                context.next_check = NEVER
                due = min((job.check(now) for job in list(context.running.values()) if not job.exit), default=NEVER)
                context.next_check = min(context.next_check, max(due, now + 10_000))
            if self._to_start:
                self._start_some()
            while self._pools_to_feed:
                self._pools_to_feed.popitem()[1].feed()
            if self._attaching:
                self._finish_attaching()
            context.backlogs.send_some()
            flush_at = self._flush_news() if link.has_news else NEVER
            while context.paused and not (context.backlogs.full or link.congested):
                context.paused.pop().resume()
        Record.clear(self._lock)  # Tells the next agent that no process is left.
        link.close()
        system.unlock(self._lock)
        os.close(self._lock)
        os.chdir(os.sep)
        while context.abandoned:
            self._loop.turn(60)

    def _flush_news(self) -> int:
        """Returns when to call it again.

        A message costs the agent and the server as much as dozens of the endings in it. So endings are held back while
        more are about to come. No processor idles meanwhile, since there is work that waits or has only just begun.
        """
        now, newest = clock.now(), self._context.newest
        self._held_since = self._held_since or now
        until = self._held_since + _MAX_HOLD
        if not self._to_start:
            until = min(until, newest.began + _HOLD_FOR_NEWEST) if newest and not newest.exit else now
        if now < until:
            return until
        self._held_since = 0
        self._context.link.flush()
        return NEVER

    def _needed(self) -> bool:
        """Whether to go on with no agent. It stops the jobs if none can come."""
        context, now = self._context, clock.now()
        try:
            reachable = os.stat(self._lock_path).st_ino == self._inode
        except OSError as error:
            reachable = not isinstance(error, FileNotFoundError)
        if self._ends_with_agent or not reachable:
            for job in list(context.running.values()):
                job.stop(0, protocol.ORPHANED)
            return bool(context.running)
        for pool in self._pools.values():
            if not pool.workers:
                pool.give_up()
        if context.running:
            self._keep_results_until = now + _KEEP_RESULTS_FOR
        return now < (self._keep_results_until if context.jobs else self._leave_at)

    def _start_some(self) -> None:
        until = clock.now() + _SPAWN_TURN
        while self._to_start and clock.now() < until:
            child, command = self._to_start.popleft()
            child.start(command)
            if isinstance(child, Worker):
                child.feed()

    def _queue(self, child: Child, fields: tuple[Any, ...]) -> None:
        command = Command(*fields)
        self._last_key = child.key
        self._to_start.append((child, command._replace(account=Account(*fields[3])) if fields[3] else command))

    def _handle(self, message: Message) -> None:
        getattr(self, "on_" + message[0])(*message[1:])

    def _end_with_agent(self) -> None:
        self._ends_with_agent = True

    def _agent_lost(self) -> None:
        self._attaching = False
        self._leave_at = clock.now() + _STAY_IDLE_FOR
        self._keep_results_until = clock.now() + _KEEP_RESULTS_FOR
        for job in list(self._context.running.values()):
            if isinstance(job, Worker):
                job.retire()  # The next agent starts workers of its own, on the code that is installed then.
            elif not job.survives:
                job.stop(0, protocol.ORPHANED)

    def _kill_agent(self) -> None:
        if self._agent:
            with suppress(psutil.Error):
                self._agent.kill()
            with suppress(OSError):
                print("killed the agent: it was frozen in work that would have outlived its lease", file=sys.stderr)
            self._agent = None

    def _finish_attaching(self) -> None:
        context = self._context
        # The new agent reports the old one's own work as lost, so the processes of that work must be gone first.
        if any(not job.survives for job in context.running.values()):
            return
        self._attaching = False
        self._link.attached = True
        attempts = [job for job in context.jobs.values() if job.note is not None]
        found = [(job.key, job.note, job.survives) for job in attempts]
        workers = [job.key for job in context.running.values() if job.note is None]
        self._link.send(("attached", self._incarnation, context.renewed_at, self._last_key, found, workers))
        context.backlogs.in_flight = 0
        for job in attempts:
            if job.backlog:
                job.backlog.rewind()
            job.report()

    # What an agent may ask. `Supervisor`, in process/client.py, says what each means.

    def on_attach(self, pid: int, cwd: str, umask: int, descriptors: int, transient: bool) -> None:
        with suppress(psutil.Error):
            self._agent = psutil.Process(pid)
        with suppress(OSError):
            os.chdir(cwd)
        os.umask(umask)
        system.allow_descriptors(descriptors)
        self._ends_with_agent = transient
        self._attaching = True

    def on_renew(self, sent_at: int) -> None:
        self._context.renewed_at = sent_at

    def on_start(self, key: int, command: Any, note: Any, needles: list[bytes], timeout: int, lease: int) -> None:
        self._queue(Child(self._context, key, note, needles, timeout, lease), command)

    def on_helper(self, key: int, command: Any, split: bool, lease: int) -> None:
        helper = Helper(self._context, key, None, [], 0, lease)
        helper.split = split
        self._queue(helper, command)

    def on_worker(self, key: int, command: Any, pool: str, shared: bool) -> None:
        self._queue((SharedWorker if shared else SingleWorker)(self._context, key, self._pool(pool)), command)

    def on_call(self, key: int, pool: str, request: Any, *job: Any) -> None:
        self._last_key = key
        found = self._pools_to_feed[pool] = self._pool(pool)
        Call(self._context, key, *job).queue(found, request)

    def on_hold(self, key: int, note: Any, lease: int) -> None:
        self._last_key = key
        InAgent(self._context, key, note, lease, self._kill_agent)
        self._link.send(("ready", key))

    def on_stop(self, key: int, grace: float, cause: str, detail: str) -> None:
        if job := self._context.running.get(key):
            job.stop(clock.now() + int(grace * clock.SECOND), cause, detail)

    def on_retire(self, key: int) -> None:
        if isinstance(worker := self._context.running.get(key), Worker):
            worker.retire()

    def on_write(self, key: int, data: bytes) -> None:
        if job := self._context.running.get(key):
            job.write(data)

    def on_acknowledge(self, key: int, offset: int) -> None:
        job = self._context.jobs.get(key)
        if job and job.backlog:
            job.backlog.acknowledge(offset)

    def on_release(self, keys: list[int]) -> None:
        jobs = self._context.jobs
        for key in keys:
            if (job := jobs.get(key)) and (job.exit or isinstance(job, InAgent)):
                job.discard()
            elif job:  # A fault in the agent has given it up.
                job.note = None
                job.stop(0, protocol.ORPHANED)

    def on_quit(self) -> None:
        self._ends_with_agent = True
        self._link.drop_agent()

    def _pool(self, name: str) -> Pool:
        if name not in self._pools:
            self._pools = {name: pool for name, pool in self._pools.items() if pool.workers or pool.waiting}
            self._pools[name] = Pool()
        return self._pools[name]
