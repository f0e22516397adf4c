"""What the supervisor knows about each piece of work, whatever its kind."""

import sys
from collections.abc import Callable
from typing import Any

from oncue.agent import clock
from oncue.agent.process import protocol, system
from oncue.agent.process.leases import kill_after, stop_after
from oncue.agent.process.loop import Loop
from oncue.agent.process.supervisor.backlog import Backlog, Backlogs
from oncue.agent.process.supervisor.link import Link
from oncue.agent.process.supervisor.reaper import Reaper

NEVER = sys.maxsize


class Context:
    """What all jobs share."""

    def __init__(self, loop: Loop, link: Link, spawner: system.Spawner, folder: str, generation: int) -> None:
        self.loop = loop
        self.link = link
        self.spawner = spawner
        self.folder = folder
        self.generation = generation
        self.reaper = Reaper(loop)
        self.backlogs = Backlogs(loop, link, folder)
        self.jobs: dict[int, Job] = {}
        self.running: dict[int, Job] = {}
        self.renewed_at = 0
        """When the last answered heartbeat was sent."""
        self.next_check = NEVER
        """No timeout or lease needs attention before this."""
        self.newest: Job | None = None
        """The last to begin."""
        self.paused: list[system.Pipe] = []
        self.abandoned: set[system.Pipe] = set()
        """Pipes that daemons hold after their run has ended. They are still read, or printing would kill the daemon."""


class Job:
    """One with a `note` is an attempt: it is kept, with its output and exit, until an agent releases it."""

    # Most jobs need none of these, so they are class defaults, which cost nothing to set up.
    cause = detail = ""
    deadline = NEVER
    began = 0
    backlog: Backlog | None = None
    exit: protocol.Message | None = None
    survives = True
    """Whether it goes on when its agent has gone."""

    def __init__(self, context: Context, key: int, note: Any, needles: list[bytes], timeout: int, lease: int) -> None:
        self.context = context
        self.key = key
        self.note = note
        self.needles = needles
        self.timeout = timeout
        self.lease = lease
        context.jobs[key] = context.running[key] = self
        if lease:
            context.next_check = min(context.next_check, context.renewed_at + stop_after(lease))

    def begin(self) -> bool:
        """Starts the timeout. If the lease is nearly over, it ends the job instead and returns False."""
        context, now = self.context, clock.now()
        if self.lease and now >= context.renewed_at + stop_after(self.lease):
            self.cause = protocol.NOT_STARTED
            self.end()
            return False
        self.began, context.newest = now, self
        if self.timeout:
            self.deadline = now + self.timeout
            context.next_check = min(context.next_check, self.deadline)
        return True

    def check(self, now: int) -> int:
        """Enforces the timeout and the lease, and returns when to look again."""
        grace = int(protocol.GRACE * clock.SECOND)
        if now >= self.deadline:
            self.deadline = NEVER
            self.stop(now + grace, protocol.TIMED_OUT)
        if not self.lease:
            return self.deadline
        renewed_at = self.context.renewed_at
        if now < (stop_at := renewed_at + stop_after(self.lease)):
            return min(self.deadline, stop_at)
        self.stop(min(now + grace, renewed_at + kill_after(self.lease)), protocol.LAPSED)
        return self.deadline

    def stop(self, kill_at: int, cause: str, detail: str = "") -> None:
        """Begins to end it. A second call can bring `kill_at` forward."""
        if not self.exit:
            # An abort overrules a timeout, which would be retried.
            if not self.cause or (self.cause, cause) == (protocol.TIMED_OUT, protocol.ABORTED):
                self.cause, self.detail = cause, detail
            self.interrupt(kill_at)

    def interrupt(self, kill_at: int) -> None:
        self.end()

    def write(self, data: bytes) -> None:
        if not self.backlog:
            self.backlog = Backlog(self.context.backlogs, self.key, self.needles, self.report)
        self.backlog.write(data)

    def end(self, code: int | None = None, cpu_micros: int = 0, peak_bytes: int = 0, *answer: Any) -> None:
        """`answer` is the rest of `Exit`, from `reply` on."""
        context = self.context
        del context.running[self.key]
        offset, output = self.backlog.close() if self.backlog else (0, b"")
        fields = code, self.cause, self.detail, clock.now(), cpu_micros, peak_bytes, offset, output, *answer
        self.exit = ("ended", self.key, fields)
        self.report()
        if self.note is None:
            self.discard()

    def report(self) -> None:
        """Tells the agent how it ended, once all its output has gone ahead."""
        if self.exit and not (self.backlog and self.backlog.unsent):
            self.context.link.send(self.exit)

    def discard(self) -> None:
        self.context.jobs.pop(self.key, None)
        self.context.running.pop(self.key, None)
        if self.backlog:
            self.backlog.discard()
            self.backlog = None


class InAgent(Job):
    """Stands for work that the agent does itself. With a lease, the agent is killed before that can lapse."""

    survives = False

    def __init__(self, context: Context, key: int, note: Any, lease: int, kill_agent: Callable[[], None]) -> None:
        super().__init__(context, key, note, [], 0, lease)
        self._kill_agent = kill_agent

    def report(self) -> None:
        """The next agent learns of it from its note alone."""

    def check(self, now: int) -> int:
        if self.lease and now < (kill_at := self.context.renewed_at + kill_after(self.lease)):
            return kill_at
        if self.lease:
            self._kill_agent()
        return NEVER
