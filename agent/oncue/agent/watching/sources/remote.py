"""What FTP and SFTP share: a path on another machine, which may be a file or a folder."""

import posixpath
from collections.abc import Callable
from typing import Protocol
from urllib.parse import unquote, urlsplit

from oncue.agent.connections.errors import SourceError
from oncue.agent.watching.sources.disk import new_hash
from oncue.agent.watching.sources.listing import Entry, walk
from oncue.agent.watching.sources.look import Look
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import RemoteFolderSource


class Server(Protocol):
    def home(self) -> str:
        """The folder in which a session starts."""

    def scan(self, folder: str, wanted: Callable[[str], bool]) -> tuple[list[Entry], list[str]] | None:
        """A folder's wanted files and the names of the folders in it, or None if there is no such folder."""

    def download(self, path: str, take: Callable[[bytes], object]) -> None:
        """Passes on a file's content, piece by piece."""


def read_path(server: Server, source: RemoteFolderSource, look: Look) -> Reading:
    files = _list(server, source, look)
    # Only when asked: a server may take a download for the file's collection, and remove it.
    return look.files.reading([_with_content(server, file) for file in files] if source.content else files)


def _with_content(server: Server, file: Entry) -> Entry:
    content = new_hash()
    server.download(file.path, content.update)
    return file._replace(content=content.hexdigest())


def _list(server: Server, source: RemoteFolderSource, look: Look) -> list[Entry]:
    parts = [part for part in (unquote(urlsplit(look.connection.url).path), source.path) if part not in ("", "/")]
    written = posixpath.join(server.home(), *parts) if source.path != "/" else "/"
    path = posixpath.normpath(written)
    missing = False

    def scan(folder: str, wanted: Callable[[str], bool]) -> tuple[list[Entry], list[str]]:
        nonlocal missing
        found = server.scan(posixpath.join(path, folder), wanted)
        missing |= found is None and not folder
        return found or ([], [])

    files = list(walk(scan, source.pattern, source.recursive))
    if not missing:
        look.files.was_folder = True
        return files
    if look.files.was_folder or written.endswith("/") or source.pattern or source.recursive or source.removals:
        raise SourceError(f"the server has no folder {path}, or refuses to open it")
    parent, name = posixpath.split(path)
    beside = server.scan(parent, name.__eq__)
    if beside is None or name in beside[1]:
        raise SourceError(f"the server has no folder {path if beside else parent}, or refuses to open it")
    return beside[0]
