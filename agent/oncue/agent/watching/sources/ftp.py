"""A file or folder on an FTP server. ftps:// means TLS: from the first byte on port 990, else by AUTH TLS."""

import ftplib
import posixpath
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

from oncue.agent.connections.errors import MAX_REPLY, SourceError, too_large
from oncue.agent.connections.security import login, tls_context
from oncue.agent.watching.sources.listing import Entry
from oncue.agent.watching.sources.look import Look
from oncue.agent.watching.sources.remote import read_path
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import RemoteFolderSource

IMPLICIT_TLS_PORT = 990


def read(source: RemoteFolderSource, look: Look) -> Reading:
    address = urlsplit(look.connection.url)
    if address.scheme not in ("ftp", "ftps") or not address.hostname:
        raise SourceError("the address must begin with ftp:// or ftps://")
    try:
        with closing(_Ftp(look)) as ftp:
            ftp.open(address.hostname, address.port or ftplib.FTP_PORT, secure=address.scheme == "ftps")
            reading = read_path(ftp, source, look)
            with suppress(*ftplib.all_errors):
                ftp.quit()
            return reading
    except ftplib.Error as error:
        raise SourceError(f"the FTP server says: {error}") from error
    except (OSError, EOFError) as error:
        raise SourceError(f"cannot read from {address.hostname}: {str(error) or 'it hung up'}") from error


class _Ftp(ftplib.FTP):
    """Not FTP_TLS, which has no implicit mode and does not resume the TLS session for data, as servers demand."""

    def __init__(self, look: Look) -> None:
        super().__init__(timeout=look.deadline.left())
        self._look = look
        self._secure = False
        self._has_mlsd = True
        self._listed: set[str] = set()

    def open(self, host: str, port: int, *, secure: bool) -> None:
        self.host, self._secure = host, secure
        plain = socket.create_connection((host, port), self.timeout)
        self._look.deadline.guard(plain)
        self.af = plain.family
        self._use(self._wrap(plain) if secure and port == IMPLICIT_TLS_PORT else plain)
        self.getresp()
        if secure and port != IMPLICIT_TLS_PORT:
            self.voidcmd("AUTH TLS")
            self._use(self._wrap(plain))
        self.login(*login(self._look.connection))
        if secure:
            self.voidcmd("PBSZ 0")
            self.voidcmd("PROT P")

    def _use(self, control: socket.socket) -> None:
        if self.file:
            self.file.close()
        self.sock = control
        self.file = control.makefile("r", encoding=self.encoding, errors="surrogateescape")

    def _wrap(self, plain: socket.socket) -> socket.socket:
        session = getattr(self.sock, "session", None)
        return tls_context(self._look.connection).wrap_socket(plain, server_hostname=self.host, session=session)

    def putline(self, line: str) -> None:
        """Sends names back as the bytes that the server gave, even if those are not UTF-8."""
        if "\r" in line or "\n" in line:
            raise SourceError("an FTP name or password cannot hold a line break")
        assert self.sock
        self.sock.sendall(f"{line}\r\n".encode(self.encoding, "surrogateescape"))

    def _transfer(self, command: str, take: Callable[[bytes], object]) -> None:
        data = self.transfercmd(command)
        with data, self._look.deadline.guarding(data), self._wrap(data) if self._secure else data as stream:
            while piece := stream.recv(1 << 16):
                take(piece)
            if unwrap := getattr(stream, "unwrap", None):
                with suppress(OSError):
                    unwrap()
        self.voidresp()

    def _lines(self, command: str) -> list[str]:
        listing = bytearray()

        def take(piece: bytes) -> None:
            listing.extend(piece)
            if len(listing) > MAX_REPLY:
                raise too_large("the list of files")

        self._transfer(command, take)
        return [line.decode(self.encoding, "surrogateescape") for line in listing.splitlines() if line]

    def download(self, path: str, take: Callable[[bytes], object]) -> None:
        self.voidcmd("TYPE I")
        self._transfer(f"RETR {path}", take)

    def home(self) -> str:
        return self.pwd()

    def scan(self, folder: str, wanted: Callable[[str], bool]) -> tuple[list[Entry], list[str]] | None:
        try:
            self.cwd(folder)  # Listing a missing folder can succeed, with no names.
        except ftplib.error_perm:
            return None
        if (place := self.pwd() or folder) in self._listed:  # FTP does not show links, which can lead in a circle.
            return [], []
        self._listed.add(place)
        if self._has_mlsd:
            try:
                return self._scan_with_facts(folder, wanted)
            except ftplib.error_perm as error:
                if not str(error).startswith("50"):
                    raise
                self._has_mlsd = False
        return self._scan_by_name(folder, wanted)

    def _scan_with_facts(self, folder: str, wanted: Callable[[str], bool]) -> tuple[list[Entry], list[str]]:
        files, folders = [], []
        for line in self._lines("MLSD"):
            text, _, name = line.partition(" ")
            facts = {key: value for key, _, value in (fact.partition("=") for fact in text.lower().split(";"))}
            if facts.get("type") == "dir":
                folders.append(name)
            elif facts.get("type") == "file" and wanted(name):
                files.append(Entry(posixpath.join(folder, name), int(facts.get("size", 0)), _time(facts["modify"])))
        return files, folders

    def _scan_by_name(self, folder: str, wanted: Callable[[str], bool]) -> tuple[list[Entry], list[str]]:
        try:
            names = [posixpath.basename(line) for line in self._lines("NLST")]
        except (ftplib.error_perm, ftplib.error_temp) as error:
            if "no files" not in str(error).lower():  # How some servers report an empty folder.
                raise
            names = []
        self.voidcmd("TYPE I")  # SIZE needs it.
        files, others = [], []
        for name in names:
            try:
                if wanted(name):
                    size = self.size(name) or 0
                    files.append(Entry(posixpath.join(folder, name), size, _time(self.voidcmd(f"MDTM {name}")[4:])))
                    continue
            except ftplib.error_perm as error:
                if not str(error).startswith("550"):  # A folder, or a file that has just gone.
                    raise
            others.append(name)  # Entering them shows which are folders.
        return files, others


def _time(text: str) -> int:
    whole, _, fraction = text.strip().partition(".")
    seconds = datetime.strptime(whole, "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
    return int(seconds) * 10**9 + int(fraction[:9].ljust(9, "0"))
