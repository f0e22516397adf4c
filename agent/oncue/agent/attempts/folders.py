"""The files that a job is given and leaves."""

import io
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from oncue.agent.errors import JobError
from oncue.agent.process.child import Account


class WorkFolder:
    """A private temporary folder. Fill it, then hand it over to the user that the job runs as."""

    def __init__(self, parent: Path | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="oncue-", dir=parent))

    def hand_over(self, account: Account | None) -> None:
        if account and account.uid != os.geteuid():
            for path in (*self.path.iterdir(), self.path):
                os.chown(path, account.uid, account.gid)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def __enter__(self) -> "WorkFolder":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


@contextmanager
def open_left(path: str | Path, variable: str, account: Account | None) -> Iterator[BinaryIO]:
    """Opens a file that a job may have left, and removes it. A missing one reads as empty.

    The agent may be more powerful than the job, so it follows no link and reads only what the job's user owns.
    """
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        fd = None
    except OSError as error:
        raise JobError(f"cannot read {variable}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            os.unlink(path)
    if fd is not None:
        facts = os.fstat(fd)
        if not stat.S_ISREG(facts.st_mode) or (account and facts.st_uid != account.uid):
            os.close(fd)
            raise JobError(f"{variable} is not a plain file of the job's user")
    with io.BytesIO() if fd is None else open(fd, "rb") as file:
        yield file


def take_file(path: str | Path, variable: str, account: Account | None, limit: int) -> bytes:
    """One byte over `limit` shows that the file is too long."""
    with open_left(path, variable, account) as file:
        return file.read(limit + 1)
