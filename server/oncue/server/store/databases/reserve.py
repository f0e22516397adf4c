"""Disk space set aside beside a SQLite store. Deleting rows needs room too, so a purge on a full disk uses this."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

MIN_BYTES = 1 << 20
MAX_BYTES = 64 << 20


class Reserve:
    def __init__(self, store: Path) -> None:
        self._files = [store, store.with_name(f"{store.name}-wal")]
        self._path = store.with_name(f"{store.name}.reserve")

    def refill(self) -> None:
        """Makes it about as large as the store and its log, unless that would take most of the free space."""
        with suppress(OSError), open(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as file:
            wanted = min(MIN_BYTES + sum(path.stat().st_size for path in self._files if path.exists()), MAX_BYTES)
            missing = wanted - file.tell()
            if sys.platform == "linux" and MIN_BYTES <= missing < shutil.disk_usage(self._path).free // 2:
                os.posix_fallocate(file.fileno(), 0, wanted)  # writing it out would hold up the commits beside it

    def room(self) -> int:
        """The free space that the disk would have without it."""
        try:
            return shutil.disk_usage(self._path.parent).free + self._path.stat().st_size
        except OSError:
            return 0

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def release(self, size: int | None) -> None:
        with suppress(OSError):
            os.truncate(self._path, max(0, self._path.stat().st_size - size) if size else 0)
