"""Keeps a guardian alive beside the agent."""

import asyncio
import fcntl
import logging
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from oncue.agent.disk_space import with_room
from oncue.agent.process import trees
from oncue.agent.process.process_table import Roster, life_of

log = logging.getLogger(__name__)


class Guard:
    def __init__(self, folder: Path, roster: Roster) -> None:
        """Returns once nothing is left of the processes of the agent's previous life."""
        self._roster = roster
        # The guardian inherits the lock, so it is free only when the old agent and its guardian are both gone.
        self._lock = with_room(lambda: os.open(folder / "guardian.lock", os.O_RDWR | os.O_CREAT, 0o600))
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.warning("Waiting for the last agent's guardian to end its processes")
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        if unguarded := int.from_bytes(os.pread(self._lock, 8, 0)):
            _kill_life(unguarded)

    def begin(self) -> None:
        with_room(lambda: os.pwrite(self._lock, self._roster.life.to_bytes(8), 0))
        self._start()

    async def keep(self) -> None:
        """Replaces the guardian whenever it dies."""
        while True:
            await asyncio.get_running_loop().sock_recv(self._socket, 1)
            log.warning("The guardian died; starting another")
            self.close()
            await asyncio.sleep(0.1)
            self._start()

    def close(self) -> None:
        """Lets the guardian end whatever is left, and waits for it."""
        with self._socket, suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._guardian.wait()

    def _start(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        fds = (self._roster.fd, self._lock)
        with theirs:
            self._guardian = subprocess.Popen(
                [sys.executable, "-P", "-m", "oncue.agent.process.guardian", *map(str, (os.getpid(), *fds))],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                pass_fds=fds,
                start_new_session=True,
            )


def _kill_life(life: int) -> None:
    """Ends what a life left when its guardian was killed together with it."""
    marks = {mark for *_, mark in trees.marked_processes(os.getpid()) if life_of(mark) == life}
    trees.kill([trees.Tree(mark, 0) for mark in marks], os.getpid())
