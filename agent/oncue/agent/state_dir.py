"""The state folder, which gives an agent its identity."""

import fcntl
import os
import re
import secrets
import shutil
from itertools import count
from pathlib import Path

from oncue.agent.disk_space import with_room
from oncue.agent.errors import AgentError
from oncue.client.settings import data_dir


class State:
    """Locks the folder until this process ends."""

    def __init__(self, folder: Path | None, name: str) -> None:
        self.name = name
        if folder:
            self.folder = folder.absolute()
            if not with_room(self._lock):
                raise AgentError(f"another agent is using the state folder {folder}")
        else:
            # Agents of one name on one machine take the first folder that is free, so a restart finds its own again.
            for number in count(1):
                self.name = name if number == 1 else f"{name}-{number}"
                self.folder = data_dir().absolute() / "agents" / re.sub(r"[^\w-]", "_", self.name)
                if with_room(self._lock):
                    break
        self.id = with_room(self._identity)
        self.work = self.folder / "work"

    def clear_work(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)
        with_room(lambda: self.work.mkdir(mode=0o700, exist_ok=True))

    def _identity(self) -> str:
        path = self.folder / "id"
        if not path.exists() or not path.stat().st_size:
            with path.open("w") as file:
                file.write(secrets.token_hex(16))
                file.flush()
                os.fsync(file.fileno())
        return path.read_text().strip()

    def _lock(self) -> bool:
        # The data folder may be made here first, and a server will keep its admin token in it.
        for path in (*reversed(self.folder.parents), self.folder):
            path.mkdir(mode=0o700, exist_ok=True)
        fd = os.open(self.folder / "agent.lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            # Unlike flock, this lock is not inherited by what a function forks.
            fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            os.close(fd)
            return False
        return True
