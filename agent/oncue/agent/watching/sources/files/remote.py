"""What FTP and SFTP share: a path on another machine, which may be a file or a folder."""

import posixpath
from collections.abc import Callable
from typing import Protocol
from urllib.parse import unquote, urlsplit

from oncue.agent.connections.errors import SourceError
from oncue.agent.watching.sources.files.hashing import new_hash
from oncue.agent.watching.sources.files.listing import Entry, Files, one_line, walk
from oncue.agent.watching.sources.poll import Poll
from oncue.v1.reading_pb2 import Listing, Reading
from oncue.v1.source_pb2 import RemoteFolderSource


class Server(Protocol):
    def home(self) -> str:
        """The folder in which a session starts."""

    def scan(self, folder: str, wanted: Callable[[str], bool]) -> tuple[list[Entry], list[str]] | None:
        """A folder's wanted files and the names of the folders in it, or None if there is no such folder.

        A folder that is there and cannot be listed is an error.
        """

    def download(self, path: str, take: Callable[[bytes], object]) -> None:
        """Passes on a file's content, piece by piece."""


def read_path(server: Server, source: RemoteFolderSource, poll: Poll) -> Reading:
    folder, files = _list(server, source, poll)
    if source.content:  # Only when asked: a server may take a download for the file's collection, and remove it.
        files = [_with_content(server, file) for file in files]
    return poll.kept(Files).reading(files, Listing(root=one_line(folder), anchor=one_line(folder)))


def _with_content(server: Server, file: Entry) -> Entry:
    content = new_hash()
    server.download(file.path, content.update)
    return file._replace(content=content.hexdigest())


def _list(server: Server, source: RemoteFolderSource, poll: Poll) -> tuple[str, list[Entry]]:
    """The folder that was listed, which for a file is its parent, and the files."""
    parts = [part for part in (unquote(urlsplit(poll.connection.url).path), source.path) if part not in ("", "/")]
    written = posixpath.join(server.home(), *parts) if source.path != "/" else "/"
    path, memory = posixpath.normpath(written), poll.kept(Files)
    missing = False

    def scan(folder: str, wanted: Callable[[str], bool]) -> tuple[list[Entry], list[str]]:
        nonlocal missing
        found = server.scan(posixpath.join(path, folder), wanted)
        missing |= found is None and not folder
        return found or ([], [])

    files = list(walk(scan, source.pattern, source.recursive))
    if not missing:
        memory.was_folder = True
        return path, files
    if memory.was_folder or written.endswith("/") or source.pattern or source.recursive or source.removals:
        raise SourceError(f"the server has no folder {path}, or refuses to open it")
    parent, name = posixpath.split(path)
    beside = server.scan(parent, name.__eq__)
    if beside is None or name in beside[1]:
        raise SourceError(f"the server has no folder {path if beside else parent}, or refuses to open it")
    return parent, beside[0]
