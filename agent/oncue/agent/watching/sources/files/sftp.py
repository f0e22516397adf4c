"""A file or folder on an SFTP server whose host key is known."""

import asyncio
import os
import posixpath
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from oncue.agent.connections.errors import SourceError, extra
from oncue.agent.connections.security import login
from oncue.agent.watching.sources.files.listing import Entry
from oncue.agent.watching.sources.files.remote import read_path
from oncue.agent.watching.sources.poll import Poll
from oncue.v1.connection_pb2 import Connection
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import RemoteFolderSource

with extra("sftp", "SFTP"):
    import asyncssh


def read(source: RemoteFolderSource, poll: Poll) -> Reading:
    address = urlsplit(poll.connection.url)
    if address.scheme != "sftp" or not address.hostname:
        raise SourceError("the address must begin with sftp://")
    try:
        with asyncio.Runner() as runner:
            server = _Sftp(runner, poll)
            try:
                server.open(address.hostname, address.port or 22)
                return read_path(server, source, poll)
            finally:
                server.close()
    except asyncssh.HostKeyNotVerifiable as error:
        known = "the connection's host_key" if poll.connection.host_key else "in known_hosts, and host_key is not set"
        raise SourceError(f"the host key of {address.hostname} is not {known}") from error
    except (asyncssh.Error, OSError) as error:
        raise SourceError(f"cannot read from {address.hostname}: {error}") from error


class _Sftp:
    """asyncssh as blocking calls, on a loop that belongs to this thread."""

    def __init__(self, runner: asyncio.Runner, poll: Poll) -> None:
        self._deadline = poll.deadline
        self._runner = runner
        self._options = _options(poll.connection)
        self._ssh: asyncssh.SSHClientConnection | None = None

    def _run(self, call: Awaitable[Any]) -> Any:
        return self._runner.run(asyncio.wait_for(call, self._deadline.left()))

    def open(self, host: str, port: int) -> None:
        self._ssh = ssh = self._run(asyncssh.connect(host, port, **self._options))
        self._sftp: asyncssh.SFTPClient = self._run(ssh.start_sftp_client(path_errors="surrogateescape"))

    def close(self) -> None:
        if self._ssh:
            self._ssh.close()
            self._runner.run(self._ssh.wait_closed())

    def home(self) -> str:
        return str(self._run(self._sftp.getcwd()))

    def download(self, path: str, take: Callable[[bytes], object]) -> None:
        file = self._run(self._sftp.open(path, "rb"))
        while piece := self._run(file.read(1 << 20)):
            take(piece)
        self._run(file.close())

    def scan(self, folder: str, wanted: Callable[[str], bool]) -> tuple[list[Entry], list[str]] | None:
        try:
            if self._run(self._sftp.stat(folder)).type != asyncssh.FILEXFER_TYPE_DIRECTORY:
                return None
            items = self._run(self._sftp.readdir(folder))
            if not items:  # OpenSSH leaves out what it may not look at, which can be everything.
                with suppress(asyncssh.SFTPNoSuchFile):
                    self._run(self._sftp.stat(posixpath.join(folder, ".")))
        except (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath):
            return None
        except asyncssh.SFTPError as error:
            raise SourceError(f"the server refuses to open the folder {folder}: {error}") from error
        files, folders = [], []
        for item in items:
            path, facts = posixpath.join(folder, item.filename), item.attrs
            if facts.type == asyncssh.FILEXFER_TYPE_DIRECTORY:
                folders.append(item.filename)
            elif wanted(item.filename) and (file := self._file(path, facts)):
                files.append(file)
        return files, folders

    def _file(self, path: str, facts: asyncssh.SFTPAttrs) -> Entry | None:
        if facts.type != asyncssh.FILEXFER_TYPE_REGULAR or facts.mtime is None:  # A link, or a listing with few facts.
            try:
                facts = self._run(self._sftp.stat(path))
            except asyncssh.SFTPNoSuchFile:
                return None
        if facts.type not in (asyncssh.FILEXFER_TYPE_REGULAR, asyncssh.FILEXFER_TYPE_UNKNOWN):
            return None
        if facts.size is None or facts.mtime is None:
            raise SourceError(f"the server does not give the size and time of {path}")
        return Entry(path, facts.size, facts.mtime * 10**9 + (facts.mtime_ns or 0))


def _options(connection: Connection) -> dict[str, Any]:
    """Only the connection's own credentials are offered: never the keys or ssh-agent of the agent's user."""
    user, password = login(connection)
    if not user:
        raise SourceError("the connection needs a user")
    options: dict[str, Any] = {"username": user, "config": None, "agent_path": None, "gss_host": None}
    if connection.key.text:
        try:
            options["client_keys"] = [asyncssh.import_private_key(connection.key.text, password or None)]
        except (asyncssh.KeyImportError, asyncssh.KeyEncryptionError) as error:
            raise SourceError(f"cannot use the connection's key: {error}") from error
    else:
        options |= {"client_keys": None, "password": password}
    if connection.host_key:
        lines = filter(None, (line.partition("#")[0].strip() for line in connection.host_key.splitlines()))
        options["known_hosts"] = (list(map(_public_key, lines)), [], [])
    elif not os.path.exists(os.path.expanduser("~/.ssh/known_hosts")):
        options["known_hosts"] = ([], [], [])
    return options


def _public_key(line: str) -> asyncssh.SSHKey:
    for text in (line, line.partition(" ")[2]):  # ssh-keyscan puts the host first.
        with suppress(asyncssh.KeyImportError):
            return asyncssh.import_public_key(text)
    raise SourceError("host_key must be a public key as ssh-keyscan prints it, such as ssh-ed25519 AAAA...")
