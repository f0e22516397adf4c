"""Named secrets. They stay sealed in memory too, and each is opened when it is needed."""

import hashlib
import hmac

from sqlalchemy import Connection, select

from oncue.server.access.crypto.key import Key
from oncue.server.engine.changes import Changes
from oncue.server.store import tables


class Secrets:
    def __init__(self, connection: Connection, key: Key) -> None:
        self._key = key
        self._sealed: dict[tuple[str, str], bytes] = {}
        self.set_at: dict[tuple[str, str], int] = {}  # by project and name
        for project, name, set_at, sealed in connection.execute(select(tables.secrets)):
            self._sealed[project, name] = sealed
            self.set_at[project, name] = set_at

    def secret(self, project: str, name: str) -> str | None:
        sealed = self._sealed.get((project, name))
        return None if sealed is None else self._key.unseal(sealed, "secret", project, name).decode()

    def put_secret(self, changes: Changes, project: str, name: str, value: str, now: int) -> None:
        sealed = self._sealed[project, name] = self._key.seal(value.encode(), "secret", project, name)
        self.set_at[project, name] = now
        changes.put("secrets", (project, name), now, sealed)

    def delete_secret(self, changes: Changes, project: str, name: str) -> None:
        del self._sealed[project, name], self.set_at[project, name]
        changes.delete("secrets", (project, name))

    def reseal(self, changes: Changes, key: Key) -> int:
        """Seals every secret with another key, and counts them."""
        values = {place: self._key.unseal(sealed, "secret", *place).decode() for place, sealed in self._sealed.items()}
        self._key = key
        for (project, name), value in values.items():
            self.put_secret(changes, project, name, value, self.set_at[project, name])
        return len(values)

    def password_matches(self, project: str, secret_name: str, given: str) -> bool:
        """An empty or missing secret matches nothing."""
        expected = self.secret(project, secret_name) or ""
        return hmac.compare_digest(_hide_length(expected), _hide_length(given)) and bool(expected)


def _hide_length(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
