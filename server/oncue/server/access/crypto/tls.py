"""Whether a server uses TLS, and with which certificate."""

import enum
import socket
import ssl
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from oncue.client.settings import is_loopback
from oncue.server.access.crypto.authority import Authority
from oncue.server.errors import StartError, file_error
from oncue.server.settings import Settings

# Clients that pin the authority ask for this name, so they may reach a server by any address.
PINNED_NAME = "oncue"
INTERNET = (socket.AF_INET, socket.AF_INET6)

Pair = tuple[bytes, bytes]  # a private key and its certificate chain, in PEM


class Transport(enum.Enum):
    PLAINTEXT = "plaintext"
    OWN_AUTHORITY = "TLS with the server's own authority"
    OPERATORS_CERTIFICATE = "TLS with the given certificate"


def choose_transport(settings: Settings) -> Transport:
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise StartError("--tls-cert and --tls-key go together: give both or neither")
    if settings.tls_cert:
        if settings.plaintext:
            raise StartError("--plaintext and --tls-cert contradict each other: give one of them")
        operators_pair(settings)
        return Transport.OPERATORS_CERTIFICATE
    if settings.plaintext or on_loopback(settings.listen):
        return Transport.PLAINTEXT
    return Transport.OWN_AUTHORITY


def on_loopback(address: str) -> bool:
    return is_loopback(_host(address))


def _host(address: str) -> str:
    return address.rpartition(":")[0].strip("[]")


def operators_pair(settings: Settings) -> Pair:
    assert settings.tls_cert and settings.tls_key
    try:
        pair = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
        _context(settings.tls_cert, settings.tls_key)
    except ssl.SSLError:
        raise StartError(
            f"{settings.tls_cert} and {settings.tls_key} are not a certificate and its own unencrypted key, in PEM"
        ) from None
    except OSError as error:
        raise StartError(f"cannot read {error.filename}: {error.strerror}") from None
    return pair


def own_pair(settings: Settings, authority: Authority) -> Pair:
    """Makes a certificate that names this machine in every way that it knows, for clients that do not pin."""
    import psutil

    names = {"localhost", socket.gethostname(), _host(settings.listen), _host(settings.http), *settings.tls_names}
    for addresses in psutil.net_if_addrs().values():
        names.update(one.address.partition("%")[0] for one in addresses if one.family in INTERNET)
    try:
        return authority.issue([PINNED_NAME, *sorted(names - {"", "0.0.0.0", "::", PINNED_NAME})])
    except ValueError as error:
        raise StartError(f"cannot put the server's names into a certificate: {error}") from None


def http_context(settings: Settings, current: Callable[[], Authority]) -> ssl.SSLContext | None:
    """The console's TLS. It has none on loopback, where a browser would refuse a certificate for another name."""
    if on_loopback(settings.http) or settings.plaintext:
        return None
    if settings.tls_cert:
        return _context(settings.tls_cert, settings.tls_key)
    authority = current()
    first = newest = _own_context(settings, authority)

    def follow_rotation(connection: Any, *_: object) -> None:
        nonlocal authority, newest
        if (rotated := current()) is not authority:
            with suppress(StartError):  # on a full disk the old certificate goes on
                newest, authority = _own_context(settings, rotated), rotated
        connection.context = newest

    first.sni_callback = follow_rotation  # called for each handshake, with or without a name
    return first


def _own_context(settings: Settings, authority: Authority) -> ssl.SSLContext:
    # The ssl module reads keys only from files.
    try:
        with tempfile.TemporaryDirectory(dir=settings.data_dir) as folder:
            path = Path(folder, "server.pem")
            path.write_bytes(b"".join(own_pair(settings, authority)))
            return _context(path, None)
    except OSError as error:
        raise file_error(f"cannot use {settings.data_dir}", error) from None


def _context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key, password=b"")  # with no password, OpenSSL would prompt for one
    return context
