"""The files in a folder on the agent."""

import errno
import os
from collections.abc import Callable

from oncue.agent.watching.sources.files import disk, hashing
from oncue.agent.watching.sources.files.listing import Entry, walk
from oncue.agent.watching.sources.poll import Poll
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import FolderSource


def read(source: FolderSource, poll: Poll) -> Reading:
    root = disk.absolute(source.path)

    def scan(folder: str, wanted: Callable[[str], bool]) -> tuple[list[Entry], list[str]]:
        files: list[Entry] = []
        folders = []
        try:
            items = list(os.scandir(os.path.join(root, folder)))
        except FileNotFoundError:
            if not folder:
                raise
            items = []  # It went after its parent was listed.
        for item in items:
            try:
                if item.is_dir(follow_symlinks=False):
                    folders.append(item.name)
                elif wanted(item.name) and item.is_file():
                    files.append(hashing.entry(item.path, item.stat()))
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ELOOP, errno.ENOTDIR):  # Gone, or a link to nothing.
                    raise
        return files, folders

    return disk.read_folder(root, walk(scan, source.pattern, source.recursive), poll)
