"""Finds the supervisor of a state folder, or starts one."""

import hmac
import logging
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

import psutil

from oncue.agent import clock
from oncue.agent.disk_space import with_room
from oncue.agent.errors import AgentError
from oncue.agent.process import protocol, system
from oncue.agent.process.protocol import Record
from oncue.agent.process.supervisor.reaper import Stopping

log = logging.getLogger(__name__)

_WARN_AFTER = 5 * clock.SECOND


class Launcher:
    """`connect` and `wait_until_gone` block."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with_room(lambda: folder.mkdir(mode=0o700, exist_ok=True))
        self._lock = with_room(lambda: os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600))
        self._connected_to: psutil.Process | None = None
        self._child: subprocess.Popen[bytes] | None = None

    def connect(
        self, incarnation: str, on_none: Callable[[], None], marks: Collection[int] | None = None
    ) -> tuple[socket.socket, Record]:
        """Calls `on_none` before it starts a supervisor, once no process of a dead one is left.

        `marks` are those of the trees that were running when it died, if that is known. A new supervisor has the
        `incarnation` from its start, and so keeps it even if this agent dies before the two have met.
        """
        began, warned, starting = clock.now(), False, False
        while True:
            if not (starting and self._child and self._child.poll() is None) and system.try_lock(self._lock):
                try:
                    if starting:
                        raise AgentError(f"the supervisor did not start; see {self._folder / 'log'}")
                    self._clear_remains(marks)
                    on_none()
                    with_room(self._prepare)
                finally:
                    system.unlock(self._lock)
                self._start(incarnation)
                starting = True
            elif (record := Record.read(self._lock)) and (connection := _dial(record)):
                with suppress(psutil.Error):
                    self._connected_to = psutil.Process(record.pid)
                return connection, record
            if not warned and clock.now() > began + _WARN_AFTER:
                warned = True
                log.warning("Waiting for the supervisor of %s to answer", self._folder.parent)
            time.sleep(0.005)

    def kill(self, *, only_if_frozen: bool = False) -> None:
        with suppress(psutil.Error):
            if (process := self._connected_to) and (not only_if_frozen or process.status() == psutil.STATUS_STOPPED):
                process.kill()

    def wait_until_gone(self, seconds: float) -> None:
        give_up = time.monotonic() + seconds
        while not system.try_lock(self._lock):
            if time.monotonic() > give_up:
                return
            time.sleep(0.005)
        system.unlock(self._lock)

    def _clear_remains(self, marks: Collection[int] | None) -> None:
        record = Record.read(self._lock)
        if record and record.inode == os.fstat(self._lock).st_ino:
            if marks is None:
                marks = [mark for mark in system.marks_in_use() if protocol.generation_of(mark) == record.generation]
            kill_trees(marks)
        shutil.rmtree(self._folder / "jobs", ignore_errors=True)

    def _prepare(self) -> None:
        Record.clear(self._lock)
        (self._folder / "jobs").mkdir(mode=0o700, exist_ok=True)
        (self._folder / "log").touch(0o600)

    def _start(self, incarnation: str) -> None:
        if self._child:
            self._child.poll()
        # It has a log of its own, since whoever reads the agent's output must see that end with the agent.
        with open(self._folder / "log", "ab") as errors:
            self._child = subprocess.Popen(
                # -P keeps files in the working folder from standing in for Python's own modules.
                [sys.executable, "-P", "-m", "oncue.agent.process.supervisor", str(self._folder), incarnation],
                env={name: value for name, value in os.environ.items() if name != "ONCUE_TOKEN"},
                stdin=subprocess.DEVNULL,
                stdout=errors,
                stderr=errors,
                **system.DETACHED,
            )


def kill_trees(marks: Collection[int]) -> None:
    """Returns when they are gone."""
    left = [Stopping(system.Tree(mark), 0, lambda: None) for mark in marks]
    while left:
        system.survey([each.tree for each in left])
        left = [each for each in left if not each.step(clock.now())]
        time.sleep(0.01)


def _dial(record: Record) -> socket.socket | None:
    if record.version != protocol.VERSION:
        raise AgentError(
            f"the state folder's supervisor, process {record.pid}, belongs to a release that this one cannot work with;"
            " start that release's agent and let it finish its runs"
        )
    over_tcp = record.address.isdigit()
    connection = socket.socket(socket.AF_INET if over_tcp else socket.AF_UNIX)
    try:
        connection.settimeout(5)
        connection.connect(("127.0.0.1", int(record.address)) if over_tcp else record.address)
        connection.sendall(record.password[:32].encode())
        answer = b""
        while len(answer) < 32 and (more := connection.recv(32 - len(answer))):
            answer += more
        if hmac.compare_digest(answer, record.password[32:].encode()):
            return connection
    except OSError:
        pass
    connection.close()
    return None
