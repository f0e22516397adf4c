"""Locks, users, limits and signals on Unix."""

import fcntl
import os
import pwd
import resource
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from oncue.agent.errors import JobError
from oncue.agent.process.protocol import Account

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)

DETACHED: dict[str, Any] = {"start_new_session": True}
"""Arguments of Popen for a process that neither Ctrl-C nor a closed terminal reaches."""


def try_lock(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(fd: int) -> None:
    fcntl.flock(fd, fcntl.LOCK_UN)


def find_account(user: str) -> Account:
    try:
        entry = pwd.getpwnam(user)
    except KeyError:
        raise JobError(f"this machine has no user named {user}") from None
    if os.geteuid() not in (0, entry.pw_uid):
        raise JobError(f"the agent must run as root to run jobs as {user}")
    return Account(user, entry.pw_uid, entry.pw_gid, os.getgrouplist(user, entry.pw_gid), entry.pw_dir)


def open_plain_file(path: str | os.PathLike[str]) -> int:
    """Opens it for reading. A link is refused, and a named pipe does not block."""
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


def allow_descriptors(needed: int) -> None:
    """Raises the limit on open files only as far as needed, since jobs inherit it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < needed:
        allowed = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def new_event_loop() -> "AbstractEventLoop":
    import uvloop

    return uvloop.new_event_loop()


def handle_signals(loop: "AbstractEventLoop", stop: Callable[[], None], hang_up: Callable[[bool], None]) -> None:
    """`hang_up` is told whether the terminal has closed. Under nohup that is ignored."""
    nohup, had_terminal = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN, _has_terminal()
    # A restart in place must not forget either.
    nohup, had_terminal = (flag == "1" for flag in os.environ.setdefault("ONCUE_HANGUP", f"{nohup:d}{had_terminal:d}"))

    def on_sighup() -> None:
        nonlocal had_terminal
        closed = had_terminal and not _has_terminal()
        if closed and nohup:
            had_terminal = False
        else:
            hang_up(closed)

    loop.add_signal_handler(signal.SIGHUP, on_sighup)
    loop.add_signal_handler(signal.SIGINT, stop)
    loop.add_signal_handler(signal.SIGTERM, stop)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)


def restart_in_place() -> int:
    """Replaces this program with a new start of itself. Signals wait until that has called `handle_signals`."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
