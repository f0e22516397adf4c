"""What every server of a store shares and needs before it leads: the key, the authority and the admin token."""

import base64
import hmac
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, Engine, insert, select
from sqlalchemy.exc import IntegrityError

from oncue.server.access import tokens
from oncue.server.access.crypto.authority import Authority, new_authority
from oncue.server.access.crypto.files import write_private
from oncue.server.access.crypto.key import Key, read_key
from oncue.server.access.crypto.tls import Transport
from oncue.server.errors import StartError
from oncue.server.settings import Settings
from oncue.server.store import tables

ADMIN_TOKEN_ID = "admin_token_id"


@dataclass(frozen=True, slots=True)
class Keyring:
    key: Key
    authority: Authority
    transport: Transport
    admin_token_path: Path

    @property
    def ca_certificate(self) -> str:
        return self.authority.certificate.decode() if self.transport is Transport.OWN_AUTHORITY else ""

    @property
    def fingerprint(self) -> str:
        """What new tokens carry."""
        return self.authority.fingerprint if self.transport is Transport.OWN_AUTHORITY else ""

    def admin_secret(self, token_id: str) -> str:
        """Derived, so that any server with the key can write the token again although no store holds it."""
        return self.key.derive("admin token", token_id)[:24].hex()

    def write_admin_token(self, token_id: str) -> None:
        # The operator's certificate seldom names localhost, so commands on this machine pin the authority too.
        fingerprint = "" if self.transport is Transport.PLAINTEXT else self.authority.fingerprint
        text = tokens.join(token_id, self.admin_secret(token_id), fingerprint) + "\n"
        write_private(self.admin_token_path, text, replace=True)


def open_keyring(engine: Engine, settings: Settings, transport: Transport) -> Keyring:
    """Checks the key against the store, and makes what a new store lacks."""
    with engine.begin() as connection:
        new_store = read_setting(connection, "key_check") is None
    key = read_key(settings.key_path, create=new_store)
    _check(key, settings.key_path, _setting_or(engine, "key_check", lambda: key.derive("check").hex()))
    sealed = _setting_or(engine, "authority", lambda: base64.b64encode(key.seal(new_authority(), "authority")).decode())
    authority = Authority(key.unseal(base64.b64decode(sealed), "authority"))
    admin_token_id(engine)
    return Keyring(key, authority, transport, settings.data_dir / "admin.token")


def admin_token_id(engine: Engine) -> str:
    return _setting_or(engine, ADMIN_TOKEN_ID, tokens.new_id)


def check_key_file(path: Path, connection: Connection) -> None:
    if stored := read_setting(connection, "key_check"):
        _check(read_key(path, create=False), path, stored)


def _check(key: Key, path: Path, stored: str) -> None:
    if not hmac.compare_digest(key.derive("check").hex(), stored):
        raise StartError(
            f"the key in {path} is not the one that this store was made with: "
            "every server of a store needs a copy of the same key file"
        )


def read_setting(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(select(tables.settings.c.value).where(tables.settings.c.name == name))
    return value


def _setting_or(engine: Engine, name: str, make: Callable[[], str]) -> str:
    """Returns a setting, storing a first value if it has none. Servers that start together agree on one."""
    try:
        with engine.begin() as connection:
            value = read_setting(connection, name)
            if value is None:
                value = make()
                connection.execute(insert(tables.settings).values(name=name, value=value))
    except IntegrityError:
        return _setting_or(engine, name, make)
    return value
