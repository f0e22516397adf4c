"""What the file and folder sources share: whether a folder is there, and how a file is told from its earlier self."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from oncue.agent.connections.errors import SourceError
from oncue.agent.watching.sources.listing import Entry

FSTAB = "/etc/fstab"
HASHED_SIZE = 1 << 20  # A larger file is sampled at first, so that hashing it delays no run.
SAMPLES = 16
SAMPLE_SIZE = 4096
BYTES_PER_LOOK = 64 << 20
BYTES_AT_START = 1 << 30  # An agent that starts must not read a whole archive.

new_hash = partial(hashlib.blake2b, digest_size=8)


def absolute(path: str) -> str:
    """For a job that has another working folder."""
    return str(Path(path).absolute())


class Disk:
    """What one watch remembers of the local disk.

    Inode and device numbers differ between the machines that mount a share, and the ctime moves on chmod and chown.
    So the ctime only has a file read again, and its content decides.
    """

    def __init__(self) -> None:
        self._was_mounted: bool | None = None
        self._unhashed: dict[str, _Hashing] = {}

    def inside(self, folder: str, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Lazy `entries`, if the folder is there before and after: else it would look as if its files had gone."""
        self._check_folder(folder)
        yield from entries
        self._check_folder(folder)

    def _check_folder(self, path: str) -> None:
        if not os.path.isdir(path):
            raise SourceError(f"the folder {path} does not exist or cannot be reached")
        real = os.path.realpath(path)
        mounted = os.path.ismount(real)
        if self._was_mounted is None and not mounted and _awaits_mount(real):
            raise SourceError(f"the folder {path} is a mount point in {FSTAB}, and is not mounted")
        if self._was_mounted and not mounted:
            raise SourceError(f"the folder {path} is no longer mounted")
        self._was_mounted = mounted

    @property
    def busy(self) -> bool:
        return bool(self._unhashed)

    def first_word(self, file: Entry) -> str | None:
        try:
            word = _quick_hash(file)
            if not _is_still(file):
                return None
        except FileNotFoundError:
            return None
        if word and file.size > HASHED_SIZE:
            self._unhashed[file.path] = _Hashing(file)
        return word

    def last_words(self, *, starting: bool) -> Iterator[tuple[Entry, str]]:
        if starting:
            self._keep_newest(BYTES_AT_START)
        room = BYTES_PER_LOOK
        for hashing in sorted(self._unhashed.values(), key=lambda hashing: hashing.left):
            if room <= 0:
                return
            file = hashing.file
            del self._unhashed[file.path]
            with suppress(OSError):  # Its samples go on standing for it.
                room -= hashing.read(room)
                if not _is_still(file):
                    continue
                if hashing.left:
                    self._unhashed[file.path] = hashing
                else:
                    yield file, hashing.hash.hexdigest()

    def _keep_newest(self, room: int) -> None:
        for hashing in sorted(self._unhashed.values(), key=lambda hashing: hashing.file.modified_ns, reverse=True):
            if hashing.left <= room:
                room -= hashing.left
            else:
                del self._unhashed[hashing.file.path]


class _Hashing:
    """The file is not kept open between looks, since on a share that would lock it."""

    def __init__(self, file: Entry) -> None:
        self.file, self.left, self.hash = file, file.size, new_hash()

    def read(self, most: int) -> int:
        count = min(most, self.left)
        with open(self.file.path, "rb") as stream:
            stream.seek(self.file.size - self.left)
            for done in range(0, count, HASHED_SIZE):
                self.hash.update(stream.read(min(HASHED_SIZE, count - done)))
        self.left -= count
        return count


def _awaits_mount(real: str) -> bool:
    try:
        lines = Path(FSTAB).read_text(errors="replace").splitlines()
    except OSError:
        return False
    points = (words[1].replace("\\040", " ") for words in map(str.split, lines) if words[1:] and words[0][0] != "#")
    # ismount misses a folder that is bound from the same file system.
    return real in map(os.path.normpath, points) and all(m.mountpoint != real for m in psutil.disk_partitions(all=True))


def entry(path: str, status: os.stat_result) -> Entry:
    return Entry(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _is_still(file: Entry) -> bool:
    return entry(file.path, os.stat(file.path)) == file


def _quick_hash(file: Entry) -> str:
    """Empty if reading is refused: the job may run as a user who can read it."""
    try:
        with open(file.path, "rb") as stream:
            if file.size <= HASHED_SIZE:
                return hashlib.file_digest(stream, new_hash).hexdigest()
            places = ((file.size - SAMPLE_SIZE) * number // (SAMPLES - 1) for number in range(SAMPLES))
            return new_hash(b"".join(os.pread(stream.fileno(), SAMPLE_SIZE, place) for place in places)).hexdigest()
    except PermissionError:
        return ""
