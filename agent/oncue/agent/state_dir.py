"""The state folder, which gives an agent its identity."""

import json
import os
import re
import secrets
import socket
from collections.abc import Collection
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import psutil

from oncue.agent.attempts.folders import WorkFolder
from oncue.agent.disk_space import with_room
from oncue.agent.errors import AgentError
from oncue.agent.process.system import try_lock
from oncue.client.settings import data_dir


class StateDir:
    """Locks the folder until `unlock`, or until this process ends.

    `profile` tells this agent from others of the same name on the machine: its queues, token and working folder.
    """

    def __init__(self, folder: Path | None, name: str, profile: list[str]) -> None:
        if folder:
            self.folder, self.name = folder.absolute(), name
            if not with_room(self._lock):
                raise AgentError(f"another agent is using the state folder {folder}")
        else:
            self._choose(name, profile)
        self.work = self.folder / "work"
        self.id = with_room(self._read_id)
        known, place = _read_facts(self.folder), _place(self.folder)
        self._home: str = known["home"] if _same_place(known.get("place"), place) else secrets.token_hex(8)
        if known != (facts := {"home": self._home, "place": place, "profile": profile}):
            with_room(lambda: _write(self.folder / "agent.json", json.dumps(facts)))

    def new_incarnation(self) -> str:
        """Its first part changes only when the folder is copied or moved, which is how the server notices that."""
        return f"{self._home}.{secrets.token_hex(16)}"

    def unlock(self) -> None:
        os.close(self._lock_fd)

    def change_id(self) -> None:
        self.id = secrets.token_hex(16)
        _write(self.folder / "id", self.id)

    def read_note(self, name: str) -> str:
        return _text_of(str(self.folder / name))

    def write_note(self, name: str, text: str) -> None:
        _write(self.folder / name, text)

    def clear_work(self, keep: Collection[str] = ()) -> None:
        with suppress(FileNotFoundError):
            for path in self.work.iterdir():
                if str(path) not in keep:
                    WorkFolder.remove_path(path)
        with_room(lambda: self.work.mkdir(mode=0o700, exist_ok=True))

    def _choose(self, name: str, profile: list[str]) -> None:
        """Takes the free folder among NAME, NAME-2 and so on that was most like this agent's, or else a new one."""
        candidates = []
        for number in count(1):
            numbered = name if number == 1 else f"{name}-{number}"
            folder = data_dir().absolute() / "agents" / re.sub(r"[^\w-]", "_", numbered)
            if folder.exists():
                known = _read_facts(folder).get("profile")
                # One difference is a change of this agent's options. With more, it is another agent's folder.
                differences = sum(old != new for old, new in zip(known, profile, strict=False)) if known else 1
                if differences <= 1:
                    candidates.append((differences, number, numbered, folder))
                continue
            for choice in [*sorted(candidates), (0, number, numbered, folder)]:
                self.name, self.folder = choice[2:]
                if with_room(self._lock):
                    return

    def _read_id(self) -> str:
        path = self.folder / "id"
        if not path.exists() or not path.stat().st_size:
            self.change_id()
        return path.read_text().strip()

    def _lock(self) -> bool:
        # The data folder may be made here first, and a server will keep its admin token in it.
        for path in (*reversed(self.folder.parents), self.folder):
            if not path.is_dir():
                path.mkdir(mode=0o700, exist_ok=True)
        fd = os.open(self.folder / "agent.lock", os.O_RDWR | os.O_CREAT, 0o600)
        if not try_lock(fd):
            os.close(fd)
            return False
        self._lock_fd = fd
        return True


def _read_facts(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "agent.json").read_bytes()))
    except (OSError, ValueError):
        return {}


def _write(path: Path, text: str) -> None:
    draft = path.with_suffix(".new")
    with draft.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _place(folder: Path) -> dict[str, Any]:
    lock = (folder / "agent.lock").stat()
    cards = {
        address.address
        for addresses in psutil.net_if_addrs().values()
        for address in addresses
        if address.family == psutil.AF_LINK and address.address.strip("0:-")
    }
    return {
        "inode": lock.st_ino,
        "boot": [_text_of("/proc/sys/kernel/random/boot_id"), lock.st_dev],
        "machine": [_text_of("/etc/machine-id"), socket.gethostname()],
        "cards": sorted(cards),
    }


def _same_place(old: dict[str, Any] | None, new: dict[str, Any]) -> bool:
    """Whether this is the very folder that the last agent used, so that none of its work can be running elsewhere."""
    if not old or old["inode"] != new["inode"]:
        return False
    if new["boot"][0] and old["boot"] == new["boot"]:
        return True
    # A cloned machine may keep its name and id, but not its network cards.
    return bool(old["machine"] == new["machine"] and (set(old["cards"]) & set(new["cards"]) or not old["cards"]))


def _text_of(path: str) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""
