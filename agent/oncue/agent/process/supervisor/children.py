"""Jobs that are a process tree."""

import os
import shutil
import tempfile
from contextlib import suppress
from functools import partial
from typing import Any

from oncue.agent import clock
from oncue.agent.errors import JobError
from oncue.agent.process import protocol, system
from oncue.agent.process.protocol import Command
from oncue.agent.process.supervisor.jobs import Context, Job
from oncue.agent.process.supervisor.reaper import Lingering, Stopping

_CLEANUP_TIMEOUT = 30 * clock.SECOND


class Child(Job):
    """An attempt's process. Its two streams are one."""

    interactive = False
    process: system.Process | None = None
    _usage: tuple[int, int, int] | None = None  # The exit code, CPU time and peak memory of the first process.
    _stopping: Stopping | None = None
    _lingering: Lingering | None = None
    _finishing = False
    _script_folder = ""
    _cleanup: Command | None = None

    def start(self, command: Command) -> None:
        if self.exit or not self.begin():
            return
        context = self.context
        if command.cleanup:
            self._cleanup = Command(command.cleanup, command.env, account=command.account)
        try:
            if command.script:
                command = command._replace(argv=[*command.argv, self._write_script(command, *command.script)])
            mark = protocol.mark_of(context.generation, self.key)
            self.process = context.spawner.spawn(command, mark, self.sinks(), self.exited, interactive=self.interactive)
        except JobError as error:
            self.cause, self.detail = protocol.CANNOT_START, str(error)
            self.end()

    def sinks(self) -> list[Any]:
        return [partial(self._read, 0)]

    def received(self, stream: int, data: bytes) -> bool:
        """Takes output, and tells whether there is room for more."""
        self.write(data)
        return not self.context.backlogs.full

    def stop(self, kill_at: int, cause: str, detail: str = "") -> None:
        if not self._usage or self._stopping:
            super().stop(kill_at, cause, detail)
        elif self._lingering:  # It has ended by itself, and that outcome stands.
            self._lingering.cancelled = True

    def interrupt(self, kill_at: int) -> None:
        """The job ends only when the whole tree is gone, so that a retry cannot overlap it."""
        if not self.process:
            self.end()
        elif self._stopping:
            self._stopping.kill_at = min(self._stopping.kill_at, kill_at)
        else:
            self._stopping = Stopping(self.process.tree, kill_at, self._tree_gone)
            self.context.reaper.add(self._stopping)

    def exited(self, code: int, cpu_micros: int, peak_bytes: int) -> None:
        self._usage = code, cpu_micros, peak_bytes
        if self._stopping:
            return None
        assert self.process
        for pipe in self.process.pipes:
            pipe.drain()
        if self.cause or not self._pipes_open():
            return self._finish()
        self._lingering = Lingering(self.process.tree, self._finish)
        for pipe in self.process.pipes:
            pipe.resume()
        return self.context.reaper.add(self._lingering)

    def end(self, code: int | None = None, cpu_micros: int = 0, peak_bytes: int = 0, *answer: Any) -> None:
        if self._script_folder:
            shutil.rmtree(self._script_folder, ignore_errors=True)
        super().end(code, cpu_micros, peak_bytes)

    def _read(self, stream: int, data: bytes) -> None:
        assert self.process
        if data and not self.received(stream, data):
            self.process.pipes[stream].pause()
            self.context.paused.append(self.process.pipes[stream])
        if self._lingering:
            self._lingering.active_at = clock.now()
            if not self._pipes_open():
                self._finish()

    def _pipes_open(self) -> bool:
        assert self.process
        return self.process.pipes[0].open or self.process.pipes[-1].open

    def _tree_gone(self) -> None:
        self._stopping = None
        if self._usage:
            self._finish()

    def _finish(self) -> None:
        if self._finishing:
            return
        self._finishing = True
        assert self.process and self._usage
        if self._lingering:
            self._lingering.cancelled = True
        for pipe in self.process.pipes:
            pipe.drain()
            if pipe.open:
                _abandon(self.context, pipe)
        self.process.release()
        if self._cleanup and (self.cause or self._usage[0]):
            self._clean_up(self._cleanup, self._usage)
        else:
            self.end(*self._usage)
        self.process = None

    def _clean_up(self, command: Command, usage: tuple[int, int, int]) -> None:
        context = self.context
        mark = protocol.mark_of(context.generation, self.key)

        def exited(*_: int) -> None:
            process.release()
            self.end(*usage)

        def give_up() -> None:
            if not self.exit:
                context.reaper.add(Stopping(process.tree, 0, lambda: None))

        try:
            process = context.spawner.spawn(command, mark, [lambda _: None], exited)
        except JobError:
            return self.end(*usage)
        return context.loop.call_later(_CLEANUP_TIMEOUT / clock.SECOND, give_up)

    def _write_script(self, command: Command, name: str, content: bytes) -> str:
        try:
            # Another user cannot enter the state folder.
            self._script_folder = tempfile.mkdtemp(
                prefix="oncue-", dir=None if command.account else self.context.folder
            )
            path = os.path.join(self._script_folder, name)
            with open(path, "wb") as file:
                file.write(content)
            if account := command.account:
                with suppress(PermissionError):  # It is the agent's own user.
                    shutil.chown(path, account.uid, account.gid)
                    shutil.chown(self._script_folder, account.uid, account.gid)
        except OSError as error:
            raise JobError(f"cannot write its text to a file: {error.strerror}") from None
        return path


class Helper(Child):
    """A process that serves the agent's own work, such as a watch's program. Its output goes to the agent as it is."""

    survives = False
    split = False

    def sinks(self) -> list[Any]:
        return [partial(self._read, stream) for stream in range(1 + self.split)]

    def received(self, stream: int, data: bytes) -> bool:
        self.context.link.send(("printed", self.key, stream, data))
        return not self.context.link.congested


def _abandon(context: Context, pipe: system.Pipe) -> None:
    context.abandoned.add(pipe)
    pipe.sink = lambda data: None if data else context.abandoned.discard(pipe)
    pipe.resume()
