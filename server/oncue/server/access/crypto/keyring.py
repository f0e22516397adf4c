"""What every server of a store shares and needs before it leads: the key, the authority and the admin token."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from cryptography.exceptions import InvalidTag
from sqlalchemy import Connection, Engine, insert, select
from sqlalchemy.exc import IntegrityError

from oncue.server.access import tokens
from oncue.server.access.crypto.authority import Authority, new_authority
from oncue.server.access.crypto.files import write_private
from oncue.server.access.crypto.key import Key, read_keys
from oncue.server.access.crypto.tls import Transport
from oncue.server.engine.changes import Changes
from oncue.server.errors import StartError
from oncue.server.settings import Settings
from oncue.server.store import tables

# Names in the store's settings.
ADMIN_TOKEN_ID = "admin_token_id"
ADMIN_SECRET = "admin_token_secret"  # only after a rotation, which the token outlives
AUTHORITY = "authority"
KEY_CHECK = "key_check"
RETIRED_KEYS = "retired_key_checks"


@dataclass(slots=True)
class Keyring:
    key: Key
    authority: Authority
    transport: Transport
    key_path: Path
    admin_token_path: Path
    retired: tuple[str, ...] = ()  # the checks of keys that this store has had
    _admin_secret: str = ""  # sealed
    _sealed_authority: str = ""

    @property
    def ca_certificate(self) -> str:
        return self.authority.certificate.decode() if self.transport is Transport.OWN_AUTHORITY else ""

    @property
    def fingerprint(self) -> str:
        """What new tokens carry."""
        return self.authority.fingerprint if self.transport is Transport.OWN_AUTHORITY else ""

    def admin_secret(self, token_id: str) -> str:
        """Derived, so that any server with the key can write the token again although no store holds it."""
        try:
            return _unseal(self.key, self._admin_secret, ADMIN_SECRET, token_id).decode()
        except (InvalidTag, ValueError):
            return self.key.derive("admin token", token_id)[:24].hex()

    def write_admin_token(self, token_id: str) -> None:
        # The operator's certificate seldom names localhost, so commands on this machine pin the authority too.
        fingerprint = "" if self.transport is Transport.PLAINTEXT else self.authority.fingerprint
        text = tokens.join(token_id, self.admin_secret(token_id), fingerprint) + "\n"
        write_private(self.admin_token_path, text, replace=True)

    def refresh(self, connection: Connection) -> None:
        """Follows what the leader has rotated. Raises StartError, and then changes nothing."""
        stored = _read_settings(connection)
        key = self.key if stored[KEY_CHECK] == self.key.check else _find_key(self.key_path, stored[KEY_CHECK])
        if stored[AUTHORITY] != self._sealed_authority:
            self.authority = Authority(_unseal(key, stored[AUTHORITY], AUTHORITY))
            self._sealed_authority = stored[AUTHORITY]
        self.key, self._admin_secret = key, stored.get(ADMIN_SECRET, "")
        self.retired = tuple(stored.get(RETIRED_KEYS, "").split())

    def use_key(self, changes: Changes, key: Key, admin_token_id: str) -> None:
        """Local agents and commands hold the admin token, so it must stay the same under the new key."""
        secret = self.admin_secret(admin_token_id).encode()
        self.retired += (self.key.check,)
        self.key, self._admin_secret = key, _seal(key, secret, ADMIN_SECRET, admin_token_id)
        changes.put("settings", (KEY_CHECK,), key.check)
        changes.put("settings", (RETIRED_KEYS,), " ".join(self.retired))
        changes.put("settings", (ADMIN_SECRET,), self._admin_secret)
        self.store_authority(changes, self.authority)

    def store_authority(self, changes: Changes, authority: Authority) -> None:
        self._sealed_authority = ""  # so that the next term reads it back, whether or not this is committed
        changes.put("settings", (AUTHORITY,), _seal(self.key, authority.pem, AUTHORITY))


def open_keyring(engine: Engine, settings: Settings, transport: Transport) -> Keyring:
    """Checks the key against the store, and makes what a new store lacks."""
    with engine.begin() as connection:
        new_store = read_setting(connection, KEY_CHECK) is None
    first = read_keys(settings.key_path, create=new_store)[0]
    key = _find_key(settings.key_path, _setting_or(engine, KEY_CHECK, lambda: first.check))
    _setting_or(engine, AUTHORITY, lambda: _seal(key, new_authority(), AUTHORITY))
    admin_token_id(engine)
    with engine.begin() as connection:
        stored = _read_settings(connection)  # in one query, since a leader may be rotating
        key = _find_key(settings.key_path, stored[KEY_CHECK])
        authority = Authority(_unseal(key, stored[AUTHORITY], AUTHORITY))
        keyring = Keyring(key, authority, transport, settings.key_path, settings.data_dir / "admin.token")
        keyring.refresh(connection)
    return keyring


def admin_token_id(engine: Engine) -> str:
    return _setting_or(engine, ADMIN_TOKEN_ID, tokens.new_id)


def check_key_file(path: Path, connection: Connection) -> None:
    if stored := read_setting(connection, KEY_CHECK):
        _find_key(path, stored)


def _find_key(path: Path, check: str) -> Key:
    for key in read_keys(path, create=False):
        if key.check == check:
            return key
    raise StartError(
        f"the key in {path} is not the one that this store was made with, or last rotated to: "
        "every server of a store needs a copy of the same key file"
    )


def _seal(key: Key, data: bytes, *place: str) -> str:
    return base64.b64encode(key.seal(data, *place)).decode()


def _unseal(key: Key, text: str, *place: str) -> bytes:
    return key.unseal(base64.b64decode(text), *place)


def _read_settings(connection: Connection) -> Mapping[str, str]:
    wanted = tables.settings.c.name.in_([ADMIN_SECRET, AUTHORITY, KEY_CHECK, RETIRED_KEYS])
    return {row.name: row.value for row in connection.execute(select(tables.settings).where(wanted))}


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
