"""Starts processes on Windows, each in a job object that ends with the supervisor."""

import _winapi
import msvcrt
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import PureWindowsPath
from typing import IO

import psutil
import pywintypes
import win32file
import win32job

from oncue.agent.errors import JobError
from oncue.agent.process.loop import Loop
from oncue.agent.process.protocol import Command
from oncue.agent.process.system.windows_commands import command_line
from oncue.agent.process.system.windows_trees import Tree, job_name, new_job, set_limits

assert sys.platform == "win32"

_PIPE_SIZE = 1 << 20
_MIN_PAUSE, _MAX_PAUSE = 0.001, 0.05
_CREATE_SUSPENDED = 4

Sink = Callable[[bytes], None]


class Pipe:
    """Hands on what a process writes, and b"" when the last writer has closed it.

    The loop cannot wait for a pipe here, so it polls: often while there is output, and seldom otherwise.
    """

    def __init__(self, loop: Loop, sink: Sink) -> None:
        self._loop = loop
        self.sink = sink
        self._handle, write_end = _winapi.CreatePipe(None, _PIPE_SIZE)
        self.write_end = msvcrt.open_osfhandle(write_end, 0)
        self.open = True
        self._poll_number = 0  # Raising it cancels the poll that is due.

    def pause(self) -> None:
        self._poll_number += 1

    def resume(self) -> None:
        self.pause()
        self._loop.call_later(0, partial(self._poll, self._poll_number, _MIN_PAUSE))

    def drain(self) -> None:
        """Hands on all that has been written so far."""
        if self._read():
            self._read()

    def close(self) -> None:
        if self.open:
            self.open = False
            _winapi.CloseHandle(self._handle)

    def _poll(self, number: int, pause: float) -> None:
        if number == self._poll_number and self.open:
            pause = _MIN_PAUSE if self._read() else min(pause * 1.5, _MAX_PAUSE)
            self._loop.call_later(pause, partial(self._poll, number, pause))

    def _read(self) -> bool:
        if not self.open:
            return False
        try:
            if not (size := _winapi.PeekNamedPipe(self._handle)[0]):
                return False
            data = _winapi.ReadFile(self._handle, size)[0]  # type: ignore[arg-type]
        except BrokenPipeError:
            data = b""
            self.close()
        self.sink(data)
        return bool(data)


class Process:
    """A process that has been started. `pipes` has its output, and then its errors if they are kept apart."""

    def __init__(self, tree: Tree, pipes: list[Pipe], stdin: IO[bytes] | None) -> None:
        self.tree = tree
        self.pipes = pipes
        self._input: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        if stdin:
            threading.Thread(target=self._feed, args=(stdin,), daemon=True).start()

    def write(self, data: bytes) -> None:
        """Writes to its standard input, without waiting."""
        self._input.put(data)
        self.pipes[0].resume()  # An answer is likely.

    def close_input(self) -> None:
        self._input.put(b"")

    def release(self) -> None:
        """Called once it has ended. What it left in the background lives on."""
        self.close_input()
        set_limits(self.tree.job, 0)

    def _feed(self, stdin: IO[bytes]) -> None:
        with suppress(OSError), stdin:  # It has died, and its exit will say so.
            for data in iter(self._input.get, b""):
                stdin.write(data)
                stdin.flush()


class Spawner:
    def __init__(self, loop: Loop, on_terminate: Callable[[], None]) -> None:
        self._loop = loop

    def spawn(
        self,
        command: Command,
        mark: int,
        sinks: list[Sink],
        on_exit: Callable[[int, int, int], None],
        *,
        interactive: bool = False,
    ) -> Process:
        """Starts it at once, or raises JobError. With `interactive`, its standard input is `Process.write`.

        `on_exit` gets the exit code, the microseconds of CPU time, and the peak memory in bytes.
        """
        env = {os.fsdecode(name).upper(): os.fsdecode(value) for name, value in (command.env or {}).items()}
        # A batch file is a program in itself, so the text of `shell: cmd` needs no interpreter before it.
        argv = command.argv[1:] if command.script and command.argv[0] == "cmd" else command.argv
        with ExitStack() as always, ExitStack() as on_failure:
            try:
                line, env, cwd = command_line(argv, env, _enter(command, always))
                pipes = []
                for sink in sinks:
                    pipes.append(pipe := Pipe(self._loop, sink))
                    always.callback(os.close, pipe.write_end)
                    on_failure.callback(pipe.close)
                stdin = always.enter_context(open(command.stdin or os.devnull, "rb"))
                job = new_job(job_name(mark), win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
                # Suspended, so that it can start nothing before it is in the job.
                child = subprocess.Popen(
                    line,
                    env=env,
                    cwd=cwd,
                    stdin=subprocess.PIPE if interactive else stdin,
                    stdout=pipes[0].write_end,
                    stderr=pipes[-1].write_end,
                    creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP,
                )
                on_failure.callback(child.kill)
                win32job.AssignProcessToJobObject(job, int(child._handle))  # type: ignore[attr-defined]
                psutil.Process(child.pid).resume()
            except (OSError, ValueError, pywintypes.error, psutil.Error) as error:
                raise JobError(f"cannot start {argv[0]}: {getattr(error, 'strerror', None) or error}") from None
            on_failure.pop_all()

        def wait() -> None:
            code = child.wait()
            times = win32job.QueryInformationJobObject(job, win32job.JobObjectBasicAccountingInformation)
            memory = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
            cpu_micros = (times["TotalUserTime"] + times["TotalKernelTime"]) // 10
            self._loop.post(partial(on_exit, code, cpu_micros, memory["PeakProcessMemoryUsed"]))

        threading.Thread(target=wait, daemon=True).start()
        for pipe in pipes:
            pipe.resume()
        return Process(Tree(mark, job), pipes, child.stdin)


def describe_exit(code: int) -> str:
    # Crashes have codes such as 0xC0000005, and are looked up in that form.
    return f"exited with code 0x{code:08X}" if code >> 31 else f"exited with code {code}"


def _enter(command: Command, until_started: ExitStack) -> str:
    """The working folder, with links resolved if it is confined."""
    cwd = os.path.abspath(command.cwd or ".")
    if not os.path.isdir(cwd):
        raise JobError(f"cannot work in the folder {command.cwd}: there is no such folder")
    if root := command.cwd_within:
        # While it is open without FILE_SHARE_DELETE, neither it nor a folder above it can be replaced by a link.
        sharing, as_folder = (
            win32file.FILE_SHARE_READ | win32file.FILE_SHARE_WRITE,
            win32file.FILE_FLAG_BACKUP_SEMANTICS,
        )
        held = win32file.CreateFile(
            cwd, win32file.GENERIC_READ, sharing, None, win32file.OPEN_EXISTING, as_folder, None
        )
        until_started.callback(held.Close)
        cwd = win32file.GetFinalPathNameByHandle(held, 0).replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")
        if not PureWindowsPath(cwd).is_relative_to(root):
            raise JobError(f"this agent runs only scripts in {root}, not with {command.cwd} as their working folder")
    return cwd
