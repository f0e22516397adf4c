"""One file on the agent."""

import os
import stat
from collections.abc import Iterator

from oncue.agent.connections.errors import SourceError
from oncue.agent.watching.sources.files import disk, hashing
from oncue.agent.watching.sources.files.listing import Entry
from oncue.agent.watching.sources.poll import Poll
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import FileSource


def read(source: FileSource, poll: Poll) -> Reading:
    path = disk.absolute(source.path)
    return disk.read_folder(os.path.dirname(path), _find(path), poll)


def _find(path: str) -> Iterator[Entry]:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return
    if not stat.S_ISREG(status.st_mode):
        raise SourceError(f"{path} is not a file; the source for a folder is `folder`")
    yield hashing.entry(path, status)
