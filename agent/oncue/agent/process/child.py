"""One process tree: started with no fork where possible, awaited with no thread, and known to the guardian."""

import asyncio
import errno
import os
import resource
import signal
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from oncue.agent.errors import JobError, TooLateError
from oncue.agent.process import reaper, trees
from oncue.agent.process.process_table import Roster
from oncue.agent.threads import in_thread

Environment = dict[bytes, bytes]

roster = Roster()

_NOTHING = os.open(os.devnull, os.O_RDONLY)
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_OWN_PATH = os.environb.get(b"PATH")
_READ_SIZE = 1 << 16
_LARGEST_PIPE = 1 << 20


def _has_pidfd() -> bool:
    try:
        os.close(os.pidfd_open(os.getpid()))
    except OSError:  # Before Linux 5.3, or in a strict sandbox.
        return False
    return True


_PIDFD = not trees.PORTABLE and _has_pidfd()
_own_locks = (0, 0) if trees.PORTABLE else resource.getrlimit(trees.RLIMIT_LOCKS)


def mark_other_children() -> None:
    """Makes one more tree of the processes that functions start, so that the guardian ends them with the agent."""
    global _own_locks
    _, mark = roster.enrol(0)
    if trees.PORTABLE:
        os.environ[trees.MARK_VARIABLE] = str(mark)
    else:
        _own_locks = mark, _own_locks[1]
        resource.setrlimit(trees.RLIMIT_LOCKS, _own_locks)


@dataclass(frozen=True)
class Account:
    """A system user."""

    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str

    @property
    def switch(self) -> dict[str, Any]:
        """What makes a subprocess this user's: nothing, if the agent is that user."""
        return {} if self.uid == os.geteuid() else {"user": self.uid, "group": self.gid, "extra_groups": self.groups}

    def check_entry(self, folder: str) -> None:
        """A subprocess changes folder before it changes user, and so would pass doors that are closed to this one."""
        command = ["/bin/sh", "-c", '[ -x "$0/." ]', folder]
        if os.path.isdir(folder) and subprocess.call(command, env={}, **self.switch):
            raise PermissionError(errno.EACCES, f"the user {self.name} may not enter it", folder)


class Pipe:
    """Hands on what a process writes."""

    __slots__ = ("_fd", "_loop", "_sink", "write_end")

    def __init__(self, loop: asyncio.AbstractEventLoop, sink: Callable[[bytes], None]) -> None:
        self._loop = loop
        self._sink: Callable[[bytes], None] | None = sink
        self._fd, self.write_end = os.pipe()
        os.set_blocking(self._fd, False)

    def pause(self) -> None:
        if self._fd >= 0:
            self._loop.remove_reader(self._fd)

    def resume(self) -> None:
        if self._fd >= 0:
            self._loop.add_reader(self._fd, self._read)

    def finish(self) -> None:
        """Hands on what is in the pipe. What background processes write later is dropped, sparing them SIGPIPE."""
        left = _LARGEST_PIPE
        while self._fd >= 0 and left > 0 and (size := self._read()):
            left -= size
        self._sink = None
        self.resume()

    def _read(self) -> int:
        try:
            data = os.read(self._fd, _READ_SIZE)
        except BlockingIOError:
            return 0
        if not data:
            self._loop.remove_reader(self._fd)
            os.close(self._fd)
            self._fd = -1
        elif self._sink:
            self._sink(data)
        return len(data)


class Process:
    """Starts at once, or raises JobError. `on_exit` gets the exit code, or minus the signal that ended the process."""

    lapsed = False
    """The guardian killed it, because its lease was about to lapse."""
    _code: int | None = None
    _stopping = False
    _popen: "subprocess.Popen[bytes] | None" = None

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        argv: Sequence[str],
        env: Environment,
        on_output: Callable[[bytes], None],
        on_exit: Callable[[int], None],
        *,
        on_errors: Callable[[bytes], None] | None = None,
        cwd: str = "",
        account: Account | None = None,
        stdin: int | None = None,
        lease: int = 0,
    ) -> None:
        self._loop = loop
        self._on_exit: Callable[[int], None] | None = on_exit
        self._pipes: list[Pipe] = []
        self._place, self._mark = roster.enrol(lease)
        if roster.too_late(lease):
            roster.release(self._place)
            raise TooLateError
        try:
            self.output = errors = Pipe(loop, on_output)
            self._pipes.append(errors)
            if on_errors:
                errors = Pipe(loop, on_errors)
                self._pipes.append(errors)
            if account and account.switch:
                account.check_entry(cwd)
                for pipe in self._pipes:
                    os.fchown(pipe.write_end, account.uid, account.gid)  # Or the job could not open /dev/stderr.
            fds = (_NOTHING if stdin is None else stdin, self.output.write_end, errors.write_end)
            self.pid = self._spawn(argv, env, fds, cwd, account)
        except (OSError, ValueError) as error:
            roster.release(self._place)
            self._read_pipes()  # which closes them
            raise JobError(_why_not(error, argv[0], cwd)) from None
        finally:
            for pipe in self._pipes:
                os.close(pipe.write_end)
        roster.set_pid(self._place, self.pid)
        self._watch()

    def stop(self, grace: float = reaper.GRACE) -> None:
        """Ends the whole tree. `on_exit` then waits for the last of it, so that a retry cannot overlap."""
        if self._code is None and not self._stopping:
            self._stopping = True
            reaper.stop(trees.Tree(self._mark, self.pid), grace, self._gone)

    def _spawn(
        self, argv: Sequence[str], env: Environment, fds: tuple[int, int, int], cwd: str, account: Account | None
    ) -> int:
        if trees.PORTABLE:
            env = {**env, trees.MARK_VARIABLE.encode(): b"%d" % self._mark}
        else:
            resource.setrlimit(trees.RLIMIT_LOCKS, (self._mark, _own_locks[1]))
        try:
            # posix_spawnp cannot change folder or user, and searches the agent's PATH rather than the job's.
            if _PIDFD and not cwd and not account and env.get(b"PATH") == _OWN_PATH:
                dup2 = os.POSIX_SPAWN_DUP2
                actions = ((dup2, fds[0], 0), (dup2, fds[1], 1), (dup2, fds[2], 2))
                return os.posix_spawnp(
                    argv[0], tuple(argv), env, file_actions=actions, setsid=True, setsigdef=_IGNORED_BY_PYTHON
                )
            self._popen = subprocess.Popen(
                argv,
                env=env,
                stdin=fds[0],
                stdout=fds[1],
                stderr=fds[2],
                cwd=cwd or None,
                start_new_session=True,
                **(account.switch if account else {}),
            )
            return self._popen.pid
        finally:
            if not trees.PORTABLE:
                resource.setrlimit(trees.RLIMIT_LOCKS, _own_locks)

    def _read_pipes(self) -> None:
        for pipe in self._pipes:
            pipe.resume()

    def _watch(self) -> None:
        if _PIDFD:
            pidfd = os.pidfd_open(self.pid)  # Closing the pipe's other end has just freed a descriptor.
            # When many start at once, the short ones have ended by then, and the loop need never watch them.
            self._loop.call_soon(self._collect_or_await, pidfd)
        else:
            self._read_pipes()
            in_thread(self._wait).add_done_callback(lambda waited: self._exited(waited.result()))

    def _collect_or_await(self, pidfd: int) -> None:
        if os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            self._collect(pidfd)
        else:
            self._loop.add_reader(pidfd, self._collect, pidfd)
            self._read_pipes()

    def _wait(self) -> int:
        return self._popen.wait() if self._popen else os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def _collect(self, pidfd: int) -> None:
        self._loop.remove_reader(pidfd)
        os.close(pidfd)
        self._exited(self._wait())

    def _exited(self, code: int) -> None:
        self._code = code
        self._finish()

    def _gone(self) -> None:
        self._stopping = False
        self._finish()

    def _finish(self) -> None:
        if self._code is None or self._stopping or not self._on_exit:
            return
        self.lapsed = roster.release(self._place)
        for pipe in self._pipes:
            pipe.finish()
        on_exit, self._on_exit = self._on_exit, None
        on_exit(self._code)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"


def _why_not(error: OSError | ValueError, program: str, cwd: str) -> str:
    if isinstance(error, ValueError):
        return f"cannot start {program}: its arguments or environment are not valid ({error})"
    if cwd and error.filename == cwd:
        return f"cannot work in the folder {cwd}: {error.strerror}"
    return (
        f"cannot start {program}: {_fault_of(os.path.join(cwd, program), error) if '/' in program else error.strerror}"
    )


def _fault_of(path: str, error: OSError) -> str | None:
    """The system's words for the usual faults of a script point away from them."""
    if error.errno == errno.ENOEXEC:
        return "it is not a program; a script must begin with a line such as #!/bin/sh"
    if error.errno == errno.ENOENT and os.path.isfile(path):
        return "the interpreter that it names is missing; check its #! line, and that it has no Windows line endings"
    if error.errno == errno.EACCES and os.path.isfile(path) and not os.access(path, os.X_OK):
        return "it is not executable; use chmod +x"
    return error.strerror
