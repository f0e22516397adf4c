"""Trigger paths, looked at off the event loop so that a dead mount holds up nothing but its own folders."""

import asyncio
import os
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from oncue.agent.threads import in_thread

_POLL_EVERY = 0.25
# A folder has this many short waits to answer. A pause of the whole agent would use up a single long one.
_WAITS, _WAIT = 10, 0.02
_LIST_ABOVE = 64  # With more paths than this in one folder, listing it is cheaper than asking for each.
_MESSAGE_PATHS = 5000


class _Folder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.names: set[str] = set()
        self.present: set[str] = set()
        self.busy = False

    def look(self) -> set[str]:
        names = self.names
        # On Windows a name may be written in another letter case than the listing has.
        if len(names) > _LIST_ABOVE and os.name != "nt":
            try:
                names = names.intersection(["", ".", "..", *os.listdir(self.path or ".")])
            except PermissionError:
                pass  # A folder that cannot be listed may still be entered.
            except (OSError, ValueError):
                return set()
        return {name for name in list(names) if os.path.exists(self.path + name)}


class Paths:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self.folders: dict[str, _Folder] = {}
        self.changes: dict[str, bool] = {}
        self._new: set[str] = set()
        self._looking = asyncio.Lock()
        self._asked = asyncio.Event()

    def watch(self, paths: Iterable[str]) -> None:
        for path in paths:
            parent, name = _split(path)
            folder = self.folders.get(parent) or self.folders.setdefault(parent, _Folder(parent))
            folder.names.add(name)
            self._new.add(path)
        self._asked.set()

    def forget(self, paths: Iterable[str]) -> None:
        for path in paths:
            parent, name = _split(path)
            self._new.discard(path)
            self.changes.pop(path, None)
            if folder := self.folders.get(parent):
                folder.names.discard(name)
                folder.present.discard(name)
                if not folder.names and not folder.busy:
                    del self.folders[parent]

    def take_changes(self) -> dict[str, bool]:
        return {path: self.changes.pop(path) for path in list(islice(self.changes, _MESSAGE_PATHS))}

    async def poll(self) -> None:
        while True:
            timer = asyncio.get_running_loop().call_later(_POLL_EVERY, self._asked.set) if self.folders else None
            await self._asked.wait()
            self._asked.clear()
            if timer:
                timer.cancel()
            await self.refresh()

    async def exists(self, path: str) -> bool:
        """A look of its own, for a run that is about to start."""
        try:
            return await asyncio.wait_for(in_thread(partial(os.path.exists, path)), 5)
        except TimeoutError:
            return False

    async def refresh(self) -> None:
        """Looks at every path now. Those in a folder that does not answer count as missing until it does."""
        async with self._looking:
            new, self._new = self._new, set()
            folders = list(self.folders.values())
            found = await _look_at(folders)
            for folder in folders:
                present = found.get(folder, set()) & folder.names
                if present != folder.present:
                    self.changes |= {folder.path + name: name in present for name in present ^ folder.present}
                    folder.present = present
                elif not folder.names and not folder.busy and self.folders.get(folder.path) is folder:
                    del self.folders[folder.path]
            for path in new:
                parent, name = _split(path)
                if parent in self.folders and name in self.folders[parent].names:
                    self.changes[path] = name in self.folders[parent].present
            if self.changes:
                self._wake()


async def _look_at(folders: list[_Folder]) -> dict[_Folder, set[str]]:
    found: dict[_Folder, set[str]] = {}
    left = [folder for folder in folders if not folder.busy]

    def work() -> None:
        try:
            while True:
                folder = left.pop()
                folder.busy = True
                found[folder] = folder.look()
                folder.busy = False
        except IndexError:
            return

    # One thread does them all. If it makes no headway, it is left with its folder and another takes the rest.
    while left:
        worker = in_thread(work)
        fruitless = 0
        while not worker.done() and fruitless < _WAITS:
            progress = len(found)
            await asyncio.wait([worker], timeout=_WAIT)
            fruitless = 0 if len(found) > progress else fruitless + 1
    return found


def _split(path: str) -> tuple[str, str]:
    name = os.path.basename(path)
    return path.removesuffix(name), name
