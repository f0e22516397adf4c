"""A file or folder on an FTP server. ftps:// means TLS: from the first byte on port 990, else by AUTH TLS."""

import ftplib
import posixpath
import re
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

from oncue.agent.connections.errors import MAX_REPLY, SourceError, too_large
from oncue.agent.connections.security import login, tls_context
from oncue.agent.watching.sources.files.listing import Entry
from oncue.agent.watching.sources.files.remote import read_path
from oncue.agent.watching.sources.poll import Poll
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import RemoteFolderSource

IMPLICIT_TLS_PORT = 990
# vsftpd and Pure-FTPd give the code for success, and say only in words that the list is empty or cut short.
_INCOMPLETE = re.compile(r"\b(failed|unable|denied|truncated)\b", re.IGNORECASE)
# A line of LIST, as Unix writes it or as Windows does.
_LONG_LINE = re.compile(
    r"(?P<facts>.*? \d+ +[^\W\d]+ +\d\d? +(?:\d\d:\d\d|\d{4})|[\d-]+ +[\d:]+(?:[AP]M)? +\S+ *) (?P<name>.+)"
)


def read(source: RemoteFolderSource, poll: Poll) -> Reading:
    address = urlsplit(poll.connection.url)
    if address.scheme not in ("ftp", "ftps") or not address.hostname:
        raise SourceError("the address must begin with ftp:// or ftps://")
    try:
        with closing(_Ftp(poll)) as ftp:
            ftp.open(address.hostname, address.port or ftplib.FTP_PORT, secure=address.scheme == "ftps")
            reading = read_path(ftp, source, poll)
            with suppress(*ftplib.all_errors):
                ftp.quit()
            return reading
    except ftplib.Error as error:
        raise SourceError(f"the FTP server says: {error}") from error
    except (OSError, EOFError) as error:
        raise SourceError(f"cannot read from {address.hostname}: {str(error) or 'it hung up'}") from error


class _Ftp(ftplib.FTP):
    """Not FTP_TLS, which has no implicit mode and does not resume the TLS session for data, as servers demand."""

    def __init__(self, poll: Poll) -> None:
        super().__init__(timeout=poll.deadline.left())
        self._poll = poll
        self._secure = False
        self._has_mlsd = True
        self._is_binary = False
        self._listed: set[str] = set()
        self._long_listings: dict[str, list[str]] = {}
        self._subfolders: set[str] = set()  # Those that a listing has shown to be, or to be perhaps, a folder.

    def open(self, host: str, port: int, *, secure: bool) -> None:
        self.host, self._secure = host, secure
        plain = socket.create_connection((host, port), self.timeout)
        self._poll.deadline.guard(plain)
        self.af = plain.family
        self._use(self._wrap(plain) if secure and port == IMPLICIT_TLS_PORT else plain)
        self.getresp()
        if secure and port != IMPLICIT_TLS_PORT:
            self.voidcmd("AUTH TLS")
            self._use(self._wrap(plain))
        self.login(*login(self._poll.connection))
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
        return tls_context(self._poll.connection).wrap_socket(plain, server_hostname=self.host, session=session)

    def putline(self, line: str) -> None:
        """Sends names back as the bytes that the server gave, even if those are not UTF-8."""
        if "\r" in line or "\n" in line:
            raise SourceError("an FTP name or password cannot hold a line break")
        assert self.sock
        self.sock.sendall(f"{line}\r\n".encode(self.encoding, "surrogateescape"))

    def _transfer(self, command: str, take: Callable[[bytes], object]) -> str:
        data = self.transfercmd(command)
        with data, self._poll.deadline.guarding(data), self._wrap(data) if self._secure else data as stream:
            while piece := stream.recv(1 << 16):
                take(piece)
            if unwrap := getattr(stream, "unwrap", None):
                with suppress(OSError):
                    unwrap()
        return self.voidresp()

    def _lines(self, command: str, folder: str) -> list[str]:
        listing = bytearray()

        def take(piece: bytes) -> None:
            listing.extend(piece)
            if len(listing) > MAX_REPLY:
                raise too_large("the list of files")

        answer = self._transfer(command, take)
        if _INCOMPLETE.search(re.sub(r'"[^"]*"', "", answer)):  # Some quote the folder's name.
            raise SourceError(f"the FTP server did not list all of {folder}: {answer}")
        return [line.decode(self.encoding, "surrogateescape") for line in listing.splitlines() if line]

    def download(self, path: str, take: Callable[[bytes], object]) -> None:
        self.voidcmd("TYPE I")
        self._transfer(f"RETR {path}", take)

    def home(self) -> str:
        return self.pwd()

    def scan(self, folder: str, wanted: Callable[[str], bool]) -> tuple[list[Entry], list[str]] | None:
        folder = folder.rstrip("/") or "/"
        try:
            self.cwd(folder)  # Listing a missing folder can succeed, with no names.
        except ftplib.error_perm as error:
            if folder in self._subfolders and self._kind(folder) == "d":
                raise SourceError(f"the FTP server refuses to open the folder {folder}: {error}") from error
            return None
        if (place := self.pwd() or folder) in self._listed:  # FTP does not show links, which can lead in a circle.
            return [], []
        self._listed.add(place)
        files, folders = [], []
        for name, facts in self._list(folder).items():
            path, kind = posixpath.join(folder, name), facts.get("type")
            if kind == "file" and facts.keys() >= {"size", "modify"}:
                files += [Entry(path, int(facts["size"]), _time(facts["modify"]))] if wanted(name) else []
            elif kind in ("cdir", "pdir") or name in (".", ".."):
                continue
            elif kind != "dir" and wanted(name) and (file := self._ask_about(path)):
                files.append(file)
            elif kind in ("dir", None):  # Without facts, only entering it shows whether it is a folder.
                folders.append(name)
                self._subfolders.add(path)
        return files, folders

    def _list(self, folder: str) -> dict[str, dict[str, str]]:
        """The names in the current folder, each with its facts if the server gives any."""
        if self._has_mlsd:
            try:
                return dict(map(_name_and_facts, self._lines("MLSD", folder)))
            except ftplib.error_perm as error:
                # A server with a list of allowed commands refuses one that it lacks as it would refuse a folder.
                if not str(error).startswith("50") and self._offers_mlsd():
                    raise
                self._has_mlsd = False
        try:
            return {posixpath.basename(line): {} for line in self._lines("NLST", folder)}
        except (ftplib.error_perm, ftplib.error_temp) as error:
            if "no files" not in str(error).lower():  # How some servers report an empty folder.
                raise
            return {}

    def _offers_mlsd(self) -> bool:
        try:
            return "MLST" in self.sendcmd("FEAT").upper()
        except ftplib.error_perm:
            return False

    def _ask_about(self, path: str) -> Entry | None:
        """None if it is no file. The code 550 stands for a folder, a file that has gone and a refusal alike."""
        size = None
        try:
            if not self._is_binary:
                self._is_binary = bool(self.voidcmd("TYPE I"))  # SIZE needs it.
            size = self.size(path) or 0
            return Entry(path, size, _time(self.voidcmd(f"MDTM {path}")[4:]))
        except ftplib.error_perm as error:
            if str(error).startswith("550"):
                kind = self._kind(path)
                is_broken_link = kind == "l" and size is None and "denied" not in str(error).lower()
                if kind in ("", "d") or is_broken_link:
                    return None
            command = "SIZE" if size is None else "MDTM"
            raise SourceError(f"the FTP server refuses {command} for {path}: {error}") from error

    def _kind(self, path: str) -> str:
        """What LIST shows a name to be, as the first letter of `ls -l`. Empty if it has gone."""
        folder, name = posixpath.split(path)
        if folder not in self._long_listings:
            self.cwd(folder)
            self._long_listings[folder] = self._lines("LIST", folder)
        for line in self._long_listings[folder]:
            if (found := _LONG_LINE.match(line)) and found["name"].partition(" -> ")[0] == name:
                return "d" if "<DIR>" in found["facts"] else line[0]
        # A form of LIST that is not known here must not pass for proof that the name has gone.
        unknown = (line for line in self._long_listings[folder] if not _LONG_LINE.match(line))
        return next(("d" if line[0] == "d" else "?" for line in unknown if line.endswith(name)), "")


def _name_and_facts(line: str) -> tuple[str, dict[str, str]]:
    text, _, name = line.partition("; " if "; " in line else " ")
    return name, {key: value for key, _, value in (fact.partition("=") for fact in text.lower().split(";"))}


def _time(text: str) -> int:
    whole, _, fraction = text.strip().partition(".")
    seconds = datetime.strptime(whole, "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
    return int(seconds) * 10**9 + int(fraction[:9].ljust(9, "0"))
