"""Which servers to call and with what token: from arguments, then the environment, then the local data folder."""

import ipaddress
import os
import re
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from oncue.client.errors import InvalidError

if TYPE_CHECKING:
    from pathlib import Path

DEFAULT_PORT = 7420
TOKEN_FILE = "admin.token"
ADDRESS_FILE = "address"

_ADDRESS = r"(?P<tls>https://)?(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<host>[\w.-]+))(?::(?P<port>[0-9]{1,5}))?/?"
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def data_dir() -> "Path":
    """The folder of the local server's store, key and admin token."""
    from pathlib import Path  # slow to import, and a client with an address and a token never gets here

    if chosen := os.environ.get("ONCUE_DATA_DIR"):
        return Path(chosen).expanduser()
    base = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_DATA_HOME")
    return (Path(base) if base else Path.home() / ".local" / "share") / "oncue"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Address(NamedTuple):
    host: str
    port: int
    tls: bool = False  # written with https://, which asks for TLS even on loopback

    @classmethod
    def parse(cls, text: str) -> "Address":
        match = re.fullmatch(_ADDRESS, text.strip().lower())
        port = int(match["port"] or DEFAULT_PORT) if match else 0
        if not match or not 0 < port < 65536:
            raise InvalidError(f"{text.strip()!r} is not a server's address; write HOST:PORT")
        host = match["ipv6"] or match["host"]
        return cls(_WILDCARDS.get(host, host), port, bool(match["tls"]))

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Settings(NamedTuple):
    addresses: tuple[Address, ...]
    token: str = ""
    ca_file: str = ""
    plaintext: bool = False
    project: str = ""

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        """What to send with every call."""
        metadata = (("authorization", f"Bearer {self.token}"),) if self.token else ()
        if not self.project:
            return metadata
        from urllib.parse import quote  # slow to import

        return (*metadata, ("oncue-project", quote(self.project)))

    @property
    def fingerprint(self) -> str:
        """The SHA-256 of the server's own CA, if the token carries one."""
        match = re.fullmatch(r"oncue_[^_]+_.+_([0-9a-f]{64})", self.token)
        return match[1] if match else ""

    def variables(self, token_id: str, secret: str) -> dict[str, str]:
        """The environment in which another process reaches the same servers with another token."""
        found = {
            "ONCUE_SERVER": _address_list(self.addresses),
            "ONCUE_TOKEN": f"oncue_{token_id}_{secret}_{self.fingerprint}".removesuffix("_"),
        }
        if self.ca_file:
            found["ONCUE_CA_FILE"] = os.path.abspath(self.ca_file)
        return found | {"ONCUE_PLAINTEXT": "1"} if self.plaintext else found

    def __repr__(self) -> str:
        # A repr ends up in logs, so it leaves the token out.
        return f"Settings({', '.join(map(str, self.addresses))})"


@lru_cache(16)
def _address_list(addresses: tuple[Address, ...]) -> str:
    return ",".join(f"https://{address}" if address.tls else str(address) for address in addresses)


def resolve(
    server: str | Sequence[str] | None = None,
    *,
    token: str | None = None,
    ca_file: str | os.PathLike[str] | None = None,
    plaintext: bool | None = None,
    project: str | None = None,
) -> Settings:
    """Fill in whatever is None. `token=""` sends no token."""
    server = server or os.environ.get("ONCUE_SERVER", "")
    texts = server.split(",") if isinstance(server, str) else server
    addresses = tuple(Address.parse(text) for text in texts if text.strip())
    if token is None:
        token = os.environ.get("ONCUE_TOKEN") or None
    if not addresses or token is None:
        local = Address.parse(_read_local(ADDRESS_FILE) or "127.0.0.1")
        addresses = tuple(local if _same_server(address, local) else address for address in addresses) or (local,)
        if token is None:
            # The admin token opens the local server, so no other may see it.
            token = _read_local(TOKEN_FILE) if set(addresses) == {local} else ""
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise InvalidError("the token holds characters that no token has; copy it again")
    if plaintext is None:
        plaintext = os.environ.get("ONCUE_PLAINTEXT", "").lower() in ("1", "true", "yes", "on")
    project = os.environ.get("ONCUE_PROJECT", "") if project is None else project
    return Settings(addresses, token, os.fspath(ca_file or os.environ.get("ONCUE_CA_FILE", "")), plaintext, project)


def _same_server(given: Address, local: Address) -> bool:
    same_host = given.host == local.host or (given.host == "localhost" and local.is_loopback)
    return same_host and given.port == local.port and (local.tls or not given.tls)


def _read_local(name: str) -> str:
    try:
        return (data_dir() / name).read_text(encoding="ascii", errors="replace").strip()
    except OSError:
        return ""
