"""The files that a job is given and leaves."""

import io
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from oncue.agent.errors import JobError
from oncue.agent.process.protocol import Account
from oncue.agent.process.system import open_plain_file

SHIPPED = "shipped"  # in a work folder: the copy of the task's shipped files


class WorkFolder:
    """A private temporary folder. Fill it, then hand it over to the user that the job runs as."""

    def __init__(self, parent: Path | None = None, *, existing: str = "") -> None:
        self.path = Path(existing or tempfile.mkdtemp(prefix="oncue-", dir=parent))

    def hand_over(self, account: Account | None) -> None:
        if account and account.uid != self.path.stat().st_uid:
            for path in (*self.path.iterdir(), self.path):
                shutil.chown(path, account.uid, account.gid)

    def remove(self) -> None:
        self.remove_path(self.path)

    @staticmethod
    def remove_path(path: str | Path) -> None:
        try:
            os.unlink(path)
        except OSError:
            shutil.rmtree(path, ignore_errors=True)
            # Shipped files are read-only. That does not stop root, who must not follow a job's links to change modes.
            if os.path.lexists(path) and not (hasattr(os, "geteuid") and os.geteuid() == 0):
                _make_writable(os.path.join(path, SHIPPED))
                shutil.rmtree(path, ignore_errors=True)

    def __enter__(self) -> "WorkFolder":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


def _make_writable(top: str) -> None:
    for folder, _, files in os.walk(top):
        for path in (folder, *(os.path.join(folder, name) for name in files)):
            with suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)


def open_left(path: str | Path, variable: str, account: Account | None) -> BinaryIO:
    """Opens a file that a job may have left. A missing one reads as empty."""
    return _open_owned(path, variable, account.uid if account else None)


def read_left(path: str | Path, variable: str, owner: int | None, limit: int) -> bytes:
    """One byte over `limit` shows that the file is too long."""
    with _open_owned(path, variable, owner) as file:
        data = file.read(io.DEFAULT_BUFFER_SIZE)  # A read sets aside all the memory that it asks for.
        return data if len(data) < io.DEFAULT_BUFFER_SIZE else data + file.read(limit + 1 - len(data))


def _open_owned(path: str | Path, variable: str, owner: int | None) -> BinaryIO:
    """The agent may be more powerful than the job, so it follows no link and reads only what the job's user owns."""
    try:
        fd = open_plain_file(path)
    except FileNotFoundError:
        return io.BytesIO()
    except OSError as error:
        raise JobError(f"cannot read {variable}: {error.strerror}") from None
    facts = os.fstat(fd)
    if not stat.S_ISREG(facts.st_mode) or owner not in (None, facts.st_uid):
        os.close(fd)
        raise JobError(f"{variable} is not a plain file of the job's user")
    return open(fd, "rb")
