"""Starts processes on Unix, with no fork where possible, and collects their exits with no thread."""

import errno
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from oncue.agent.errors import JobError
from oncue.agent.process.loop import Loop
from oncue.agent.process.protocol import Account, Command
from oncue.agent.process.system.posix_trees import MARK_VARIABLE, PORTABLE, RLIMIT_LOCKS, Tree

_READ_SIZE = 1 << 16
_MAX_PIPE_SIZE = 1 << 20
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
# Most short jobs have ended by then, and the loop need never watch their pipes.
_WATCH_AFTER = 0.005
# Told to reset them all, the C library saves asking about each one first.
_SIGNALS = tuple(map(int, signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}))

Sink = Callable[[bytes], None]


class Pipe:
    """Hands on what a process writes, and b"" when the last writer has closed it."""

    __slots__ = ("_fd", "_loop", "_watched", "sink", "write_end")

    def __init__(self, loop: Loop, sink: Sink) -> None:
        self._loop = loop
        self._watched = False
        self.sink = sink
        self._fd, self.write_end = os.pipe()
        os.set_blocking(self._fd, False)

    @property
    def open(self) -> bool:
        return self._fd >= 0

    def pause(self) -> None:
        if self._watched:
            self._watched = False
            self._loop.watch(self._fd, None)

    def resume(self) -> None:
        if self._fd >= 0 and not self._watched:
            self._watched = True
            self._loop.watch(self._fd, self._read)

    def drain(self) -> None:
        """Hands on all that has been written so far."""
        left = _MAX_PIPE_SIZE
        while left > 0 and (size := self._read()):
            left -= size

    def close(self) -> None:
        if self._fd >= 0:
            self.pause()
            os.close(self._fd)
            self._fd = -1

    def _read(self) -> int:
        if self._fd < 0:
            return 0
        try:
            data = os.read(self._fd, _READ_SIZE)
        except BlockingIOError:
            return 0
        if not data:
            self.close()
        self.sink(data)
        return len(data)


class Process:
    """A process that has been started. `pipes` has its output, and then its errors if they are kept apart."""

    def __init__(self, loop: Loop, tree: Tree, pipes: list[Pipe], stdin: int) -> None:
        self.tree = tree
        self.pipes = pipes
        self._loop = loop
        self._stdin = stdin
        self._unwritten = bytearray()

    def write(self, data: bytes) -> None:
        """Writes to its standard input, without waiting."""
        waiting = bool(self._unwritten)
        self._unwritten += data
        if not waiting and not self._write_some():
            self._loop.watch(self._stdin, None, self._writable)

    def close_input(self) -> None:
        if self._stdin >= 0:
            self._loop.watch(self._stdin, None)
            os.close(self._stdin)
            self._stdin = -1

    def release(self) -> None:
        """Called once it has ended. What it left in the background lives on."""
        self.close_input()

    def _writable(self) -> None:
        if self._stdin >= 0 and self._write_some():
            self._loop.watch(self._stdin, None)

    def _write_some(self) -> bool:
        """Tells whether nothing is left."""
        try:
            del self._unwritten[: os.write(self._stdin, self._unwritten)]
        except BlockingIOError:
            pass
        except OSError:  # It has died, and its exit will say so.
            self._unwritten.clear()
        return not self._unwritten


class Spawner:
    """It takes over this process's signals, children and working folder."""

    def __init__(self, loop: Loop, on_terminate: Callable[[], None]) -> None:
        self._loop = loop
        self._on_terminate = on_terminate
        self._on_exit: dict[int, Callable[[int, int, int], None]] = {}
        self._unwatched: list[Pipe] = []
        self._nothing = os.open(os.devnull, os.O_RDONLY)
        self._own_path = os.environb.get(b"PATH")
        self._can_spawn = not PORTABLE
        self._own_locks = (0, 0) if PORTABLE else resource.getrlimit(RLIMIT_LOCKS)
        self._signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        # A job would inherit a signal that is ignored or blocked, as under nohup, but a handler becomes the default.
        ignored = {number for number in signal.valid_signals() if signal.getsignal(number) == signal.SIG_IGN}
        for number in ignored | {signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGTERM}:
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        loop.watch(self._signals, self._handle_signals)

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

        `on_exit` gets the exit code or minus the signal, the microseconds of CPU time, and the peak memory in bytes.
        """
        pipes: list[Pipe] = []
        stdin, writer = self._nothing, -1
        account = command.account if command.account and command.account.uid != os.geteuid() else None
        try:
            for sink in sinks:
                pipes.append(Pipe(self._loop, sink))
                if account:
                    os.fchown(pipes[-1].write_end, account.uid, account.gid)  # Or the job could not open /dev/stderr.
            if interactive:
                stdin, writer = os.pipe()
                os.set_blocking(writer, False)
            elif command.stdin:
                stdin = os.open(command.stdin, os.O_RDONLY)
            start = self._start_in_folder if command.cwd else self._start
            pid = start(command, mark, (stdin, pipes[0].write_end, pipes[-1].write_end), account)
        except BaseException as error:
            for pipe in pipes:
                pipe.close()
            if writer >= 0:
                os.close(writer)
            if isinstance(error, OSError | ValueError):
                raise JobError(_why_not(error, command)) from None
            raise
        finally:
            for pipe in pipes:
                os.close(pipe.write_end)
            if stdin != self._nothing:
                os.close(stdin)
        self._on_exit[pid] = on_exit
        if not self._unwatched:
            self._loop.call_later(_WATCH_AFTER, self._watch_pipes)
        self._unwatched += pipes
        return Process(self._loop, Tree(mark, pid), pipes, writer)

    def _start_in_folder(self, command: Command, mark: int, fds: tuple[int, int, int], account: Account | None) -> int:
        # The folder is entered first and checked afterwards, so a link that is swapped meanwhile changes nothing.
        home = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
        try:
            if account:
                _check_entry(account, command.cwd)
            os.chdir(command.cwd)
            if (root := command.cwd_within) and os.path.commonpath([root, os.getcwd()]) != root:
                raise JobError(
                    f"this agent runs only scripts in {root}, not with {command.cwd} as their working folder"
                )
            return self._start(command, mark, fds, account)
        finally:
            os.fchdir(home)
            os.close(home)

    def _start(self, command: Command, mark: int, fds: tuple[int, int, int], account: Account | None) -> int:
        argv, env = command.argv, command.env or {}
        if PORTABLE:
            env = {**env, MARK_VARIABLE.encode(): b"%d" % mark}
        else:
            resource.setrlimit(RLIMIT_LOCKS, (mark, self._own_locks[1]))
        try:
            # posix_spawnp cannot change user, and searches this process's PATH rather than the job's.
            if not account and self._can_spawn and ("/" in argv[0] or env.get(b"PATH") == self._own_path):
                dup2 = os.POSIX_SPAWN_DUP2
                actions = ((dup2, fds[0], 0), (dup2, fds[1], 1), (dup2, fds[2], 2))
                try:
                    return os.posix_spawnp(argv[0], argv, env, file_actions=actions, setsid=True, setsigdef=_SIGNALS)
                except NotImplementedError:  # A Python that is built for an old C library, as conda's is, lacks setsid.
                    self._can_spawn = False
            child = subprocess.Popen(
                argv, env=env, stdin=fds[0], stdout=fds[1], stderr=fds[2], start_new_session=True, **_switch(account)
            )
            child.returncode = 0  # Popen must not wait for it: _handle_signals does.
            return child.pid
        finally:
            if not PORTABLE:
                resource.setrlimit(RLIMIT_LOCKS, self._own_locks)

    def _watch_pipes(self) -> None:
        for pipe in self._unwatched:
            pipe.resume()
        self._unwatched.clear()

    def _handle_signals(self) -> None:
        if signal.SIGTERM in os.read(self._signals, 4096):
            self._on_terminate()
        while self._on_exit:
            pid, status, usage = os.wait4(-1, os.WNOHANG)
            if not pid:
                return
            if on_exit := self._on_exit.pop(pid, None):
                cpu_micros = int((usage.ru_utime + usage.ru_stime) * 1e6)
                on_exit(os.waitstatus_to_exitcode(status), cpu_micros, usage.ru_maxrss * _MAXRSS_UNIT)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"


def _switch(account: Account | None) -> dict[str, Any]:
    return {"user": account.uid, "group": account.gid, "extra_groups": account.groups} if account else {}


def _check_entry(account: Account, folder: str) -> None:
    """The folder is entered before the user is changed, which would pass directories that are closed to that user."""
    if os.path.isdir(folder) and subprocess.call(
        ["/bin/sh", "-c", '[ -x "$0/." ]', folder], env={}, **_switch(account)
    ):
        raise PermissionError(errno.EACCES, f"the user {account.name} may not enter it", folder)


def _why_not(error: OSError | ValueError, command: Command) -> str:
    program, cwd = command.argv[0], command.cwd
    if isinstance(error, ValueError):
        return f"cannot start {program}: its arguments or environment are not valid ({error})"
    if cwd and error.filename == cwd:
        return f"cannot work in the folder {cwd}: {error.strerror}"
    hint = _hint(os.path.join(cwd, program), error) if "/" in program else None
    return f"cannot start {program}: {hint or error.strerror}"


def _hint(path: str, error: OSError) -> str | None:
    """The system's messages for the usual mistakes in a script are misleading."""
    if error.errno == errno.ENOEXEC:
        return "it is not a program; a script must begin with a line such as #!/bin/sh"
    if error.errno == errno.ENOENT and os.path.isfile(path):
        return "the interpreter that it names is missing; check its #! line, and that it has no Windows line endings"
    if error.errno == errno.EACCES and os.path.isfile(path) and not os.access(path, os.X_OK):
        return "it is not executable; use chmod +x"
    return None
