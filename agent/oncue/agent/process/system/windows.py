"""Locks, stop requests and restarts on Windows."""

import msvcrt
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import win32event
import win32job

from oncue.agent.errors import JobError
from oncue.agent.process.protocol import Account
from oncue.agent.process.system.windows_trees import new_job

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

assert sys.platform == "win32"

DETACHED: dict[str, Any] = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
"""Arguments of Popen for a process that neither Ctrl-C nor a closed console reaches."""

STOP_EVENT = "ONCUE_STOP_EVENT"
"""The variable that names an event with which a service stops its agent."""

_HAS_PARENT = "ONCUE_RESTARTS_THROUGH_PARENT"
_RESTART_CODE = 75
_LOCKED_BYTE = 1 << 20  # A lock here also bars reading, so it lies beyond the file's content.


def try_lock(fd: int) -> bool:
    os.lseek(fd, _LOCKED_BYTE, os.SEEK_SET)
    try:
        msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
    except OSError:
        return False
    return True


def unlock(fd: int) -> None:
    os.lseek(fd, _LOCKED_BYTE, os.SEEK_SET)
    msvcrt.locking(fd, msvcrt.LK_UNLCK, 1)


def find_account(user: str) -> Account:
    raise JobError(f"on Windows jobs run as the agent's own account, so start an agent as {user}")


def open_plain_file(path: str | os.PathLike[str]) -> int:
    return os.open(path, os.O_RDONLY | os.O_BINARY)


def allow_descriptors(needed: int) -> None:
    """Windows has no limit that needs raising."""


def new_event_loop() -> "AbstractEventLoop":
    import asyncio

    return asyncio.new_event_loop()


def handle_signals(loop: "AbstractEventLoop", stop: Callable[[], None], hang_up: Callable[[bool], None]) -> None:
    for number in (signal.SIGINT, signal.SIGBREAK):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
    if name := os.environ.get(STOP_EVENT):
        event = win32event.OpenEvent(win32event.SYNCHRONIZE, False, name)

        def wait() -> None:
            win32event.WaitForSingleObject(event, win32event.INFINITE)
            loop.call_soon_threadsafe(stop)

        threading.Thread(target=wait, daemon=True).start()


def restart_in_place() -> int:
    """Windows cannot replace a process, so the first agent stays as the parent of all later ones."""
    if _HAS_PARENT in os.environ:
        return _RESTART_CODE
    for number in (signal.SIGINT, signal.SIGBREAK):
        signal.signal(number, lambda *_: None)  # The console sends these to the child too.
    return run_agent([sys.executable, *sys.orig_argv[1:]], dict(os.environ))


def run_agent(argv: list[str], env: dict[str, str], **options: Any) -> int:
    """Starts an agent, again whenever it asks for a restart, and returns its last exit code."""
    # The agent dies with this process. What it starts, which is its supervisor, does not.
    job = new_job("", win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | win32job.JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK)
    while True:
        agent = subprocess.Popen(argv, env=env | {_HAS_PARENT: "1"}, **options)
        win32job.AssignProcessToJobObject(job, int(agent._handle))  # type: ignore[attr-defined]
        if (code := agent.wait()) != _RESTART_CODE:
            return code
