"""One file on the agent."""

import os
import stat
from collections.abc import Iterator

from oncue.agent.connections.errors import SourceError
from oncue.agent.watching.sources import disk
from oncue.agent.watching.sources.listing import Entry
from oncue.agent.watching.sources.look import Look
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import FileSource


def read(source: FileSource, look: Look) -> Reading:
    path = disk.absolute(source.path)
    return look.files.reading(look.disk.inside(os.path.dirname(path), _find(path)), look.disk)


def _find(path: str) -> Iterator[Entry]:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return
    if not stat.S_ISREG(status.st_mode):
        raise SourceError(f"{path} is not a file; the source for a folder is `folder`")
    yield disk.entry(path, status)
