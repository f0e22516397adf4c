"""The browsers that are signed in. A cookie counts only while its sign-in is here, so signing out is final."""

import secrets
from typing import NamedTuple

from sqlalchemy import Connection, select

from oncue.server.engine.changes import Changes
from oncue.server.store import tables
from oncue.server.times import DAY

LIFE = 7 * DAY
MAX_FOR_A_TOKEN = 100


class SignIn(NamedTuple):
    token_id: str
    expires_at: int


class SignIns:
    def __init__(self, connection: Connection) -> None:
        rows = connection.execute(select(tables.sign_ins).order_by(tables.sign_ins.c.expires_at))
        self._open = {row.id: SignIn(row.token_id, row.expires_at) for row in rows}  # oldest first

    def token_of(self, sign_in_id: str, now: int) -> str:
        """The id of the token that signed in, or "" once that has ended."""
        found = self._open.get(sign_in_id)
        return found.token_id if found and found.expires_at > now else ""

    def begin(self, changes: Changes, token_id: str, now: int) -> str:
        expired = [each for each, found in self._open.items() if found.expires_at <= now]
        own = [each for each, found in self._open.items() if found.token_id == token_id]
        for each in (*expired, *own[: 1 - MAX_FOR_A_TOKEN]):
            self.end(changes, each)
        sign_in_id = secrets.token_hex(16)
        self._open[sign_in_id] = SignIn(token_id, now + LIFE)
        changes.put("sign_ins", (sign_in_id,), *self._open[sign_in_id])
        return sign_in_id

    def end(self, changes: Changes, sign_in_id: str) -> None:
        self._open.pop(sign_in_id, None)
        changes.delete("sign_ins", (sign_in_id,))
