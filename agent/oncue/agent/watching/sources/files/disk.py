"""What the file and folder sources share: whether a folder is there, and which folder it is."""

import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from oncue.agent.connections.errors import SourceError
from oncue.agent.watching.sources.files.hashing import Hashes
from oncue.agent.watching.sources.files.listing import Entry, Files, one_line
from oncue.agent.watching.sources.poll import Poll
from oncue.agent.watching.sources.values import digest
from oncue.v1.reading_pb2 import Listing, Reading

FSTAB = "/etc/fstab"
SHARED_FILE_SYSTEMS = ("nfs", "cifs", "smb", "ceph", "lustre", "gpfs", "beegfs", "gfs2", "ocfs2", "fuse.glusterfs")


def absolute(path: str) -> str:
    """For a job that has another working folder."""
    return str(Path(path).absolute())


def read_folder(folder: str, entries: Iterable[Entry], poll: Poll) -> Reading:
    """`entries` must be lazy."""
    mount = poll.kept(_Mount)
    where = mount.describe(folder)

    def checked() -> Iterator[Entry]:
        yield from entries
        mount.describe(folder)  # If it went meanwhile, it would look as if its files had.

    return poll.kept(Files).reading(checked(), where, poll.kept(Hashes))


class _Mount:
    """The file system that a watched folder was last seen on."""

    def __init__(self) -> None:
        self._seen: tuple[int, str] | None = None
        self._point = self._origin = ""

    def describe(self, folder: str) -> Listing:
        if not os.path.isdir(folder):
            raise SourceError(f"the folder {folder} does not exist or cannot be reached")
        real = os.path.realpath(folder)
        status = os.stat(real)
        if self._seen != (status.st_dev, real):  # The table of mounts is too slow to read at every poll.
            mounts = {mount.mountpoint: mount for mount in psutil.disk_partitions(all=True)}
            above = [str(path) for path in (Path(real), *Path(real).parents)]
            self._point = next((path for path in above if path in mounts), above[-1])
            if awaited := _mount_points().intersection(above[: above.index(self._point)]):
                raise SourceError(f"{max(awaited)} is a mount point in {FSTAB}, and is not mounted")
            mount = mounts.get(self._point)
            is_shared = mount and mount.fstype.startswith(SHARED_FILE_SYSTEMS)
            self._origin = mount.device if mount and is_shared else f"{_machine()} {status.st_dev}"
            self._seen = status.st_dev, real
        place = digest(f"{self._origin} {status.st_ino} {folder}")
        return Listing(root=one_line(folder), place=place, anchor=one_line(self._point))


@cache
def _machine() -> str:
    """Machines made from one image may share a name, a machine id and inode numbers, but not a boot id."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text()
    return socket.gethostname()


def _mount_points() -> set[str]:
    try:
        lines = Path(FSTAB).read_text(errors="replace").splitlines()
    except OSError:
        return set()
    rows = (words for words in map(str.split, lines) if words[1:] and not words[0].startswith("#"))
    return {os.path.normpath(words[1].replace("\\040", " ")) for words in rows}
