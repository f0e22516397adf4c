"""Keys, which make a repeated call return the runs of the first.

The store has the keys of a day. Memory has those of the last minute or two, which covers calls that are not yet
committed, and a first try that its own repeat has overtaken. So a key that its caller has just made up needs no query.
"""

import json
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, select

from oncue.server.engine.state import State
from oncue.server.errors import Invalid
from oncue.server.store.tables import call_keys
from oncue.server.times import DAY, SECOND

if TYPE_CHECKING:
    from oncue.server.runtime.core import Core

KEY_LIFETIME = DAY
GENERATION_SECONDS = 60
LONGEST_KEY = 256


class RecentKeys:
    def __init__(self) -> None:
        self._young: dict[str, str] = {}
        self._old: dict[str, str] = {}
        self._seconds = 0

    def load(self, connection: Connection, now: int) -> None:
        recent = call_keys.c.created_at > now - GENERATION_SECONDS * SECOND
        self._young = {row.key: row.answer for row in connection.execute(select(call_keys).where(recent))}

    def age(self) -> None:
        """Called each second in which commits work."""
        self._seconds += 1
        if self._seconds % GENERATION_SECONDS == 0:
            self._young, self._old = {}, self._young

    def get(self, key: str) -> str | None:
        return self._young.get(key) or self._old.get(key)

    def put(self, state: State, key: str, answer: Any) -> None:
        if key:
            text = self._young[key] = str(answer) if type(answer) is int else json.dumps(answer)
            state.changes.put("call_keys", (key,), state.now, text)


def scoped(key: str, scope: str) -> str:
    """A key counts only for one kind of call on one subject, so that callers cannot collide or read each other's."""
    if len(key) > LONGEST_KEY or "\0" in key:
        raise Invalid(f"a key is limited to {LONGEST_KEY} characters, and cannot hold NUL")
    return key and f"{key}\n{scope}"


async def earlier_answer(core: "Core", key: str, is_new: bool) -> Any:
    """What the first call with this key came to, or None. The caller must act on None before it awaits anything."""
    if not key:
        return None
    text = core.keys.get(key)
    if text is None and not is_new:
        query = select(call_keys.c.answer).where(
            call_keys.c.key == key, call_keys.c.created_at > core.advance().now - KEY_LIFETIME
        )
        text = await core.read(lambda connection: connection.scalar(query)) or core.keys.get(key)
    return None if text is None else json.loads(text)
