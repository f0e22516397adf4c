"""What an operator chooses when starting a server."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from oncue.server.errors import StartError


@dataclass(frozen=True, slots=True)
class OidcSettings:
    issuer: str
    client_id: str
    client_secret: str = field(default="", repr=False)
    roles: tuple[tuple[str, str, str], ...] = ()  # group, project and role
    groups_claim: str = "groups"
    scopes: str = ""  # "" asks for the usual ones that the provider offers
    recheck_seconds: int = 3600


@dataclass(frozen=True, slots=True)
class Settings:
    data_dir: Path
    database: str = field(default="", repr=False)  # a URL; "" is a SQLite file in the data folder
    listen: str = "127.0.0.1:7420"  # port 0 takes a free one
    http: str = "127.0.0.1:7421"
    console_url: str = ""  # for links in notifications; "" is where `http` listens
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_names: tuple[str, ...] = ()  # more host names for the certificate that the server's own authority signs
    plaintext: bool = False
    key_file: Path | None = None
    timezone: str = ""  # "" keeps the store's, which at first start is the machine's
    audit_keep_seconds: int = 0  # 0 is for ever
    revision_keep_seconds: int = 0  # likewise
    oidc: OidcSettings | None = None
    log_format: Literal["text", "json"] = "text"
    log_level: str = "info"

    @property
    def key_path(self) -> Path:
        return self.key_file or self.data_dir / "oncue.key"


def split_address(address: str) -> tuple[str, int]:
    """The host as written, and the port."""
    match = re.fullmatch(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):([0-9]{1,5})", address)
    if not match or int(match[2]) > 65535:
        raise StartError(f'cannot listen on "{address}": write HOST:PORT, such as 127.0.0.1:7420 or 0.0.0.0:7420')
    return match[1], int(match[2])
