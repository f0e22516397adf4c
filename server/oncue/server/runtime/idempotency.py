"""Idempotency keys, which make a repeated call return the runs of the first.

The store has the keys of a day. Memory has those of the last minute or two, which covers calls that are not yet
committed, and a first try that its own repeat has overtaken. So a key that its caller has just made up needs no query.
"""

import hashlib
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from oncue.server.engine.state import State
from oncue.server.errors import Invalid
from oncue.server.store.tables import call_keys
from oncue.server.times import DAY, SECOND
from oncue.v1.run_service_pb2 import RunTaskRequest

KEY_LIFETIME = DAY
GENERATION_SECONDS = 60
MAX_KEY_LENGTH = 256
# These may differ in a repeat. They do not change what is run, or they are another spelling of the key's scope.
NOT_COMPARED = ("key", "key_is_new", "wait", "password", "unless_password", "task", "name", "project")


class Key(NamedTuple):
    text: str = ""  # with its scope; "" if the call has no key
    is_new: bool = False
    digest: str = ""  # of the request; "" if a repeat is not compared with it


def key_of(request: Any, scope: str, *, compare: bool = True) -> Key:
    """A key counts only for one kind of call on one subject, so that callers cannot collide or read each other's."""
    text = request.key
    if not text:
        return Key()
    if len(text) > MAX_KEY_LENGTH or "\0" in text:
        raise Invalid(f"a key is limited to {MAX_KEY_LENGTH} characters, and cannot hold NUL")
    # A key that a client has just made up comes again only with the same request.
    digest = _digest(request) if compare and not request.key_is_new else ""
    return Key(f"{text}\n{scope}", request.key_is_new, digest)


def _digest(request: Any) -> str:
    compared = type(request)(**{f.name: value for f, value in request.ListFields() if f.name not in NOT_COMPARED})
    # A start time is often worked out from the present, as in "tomorrow", so it differs in a true repeat.
    for one in getattr(compared, "requests", [compared]):
        if isinstance(one, RunTaskRequest):
            one.ClearField("at")
    return hashlib.sha256(compared.SerializeToString(deterministic=True)).hexdigest()[:32]


class Keys:
    def __init__(self, read: Callable[[Callable[[Connection], Any]], Awaitable[Any]]) -> None:
        self._read = read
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

    def put(self, state: State, key: Key, answer: Any) -> None:
        if key.text:
            if key.digest:
                answer = {"digest": key.digest, "answer": answer}
            text = self._young[key.text] = str(answer) if type(answer) is int else json.dumps(answer)
            state.changes.put("call_keys", (key.text,), state.now, text)

    async def earlier_answer(self, key: Key) -> Any:
        """What the first call with this key came to, or None. The caller must act on None before it awaits anything."""
        if not key.text:
            return None
        text = self._recent(key)
        if text is None and not key.is_new:
            live = call_keys.c.created_at > time.time_ns() // 1000 - KEY_LIFETIME
            query = select(call_keys.c.answer).where(call_keys.c.key == key.text, live)
            text = await self._read(lambda connection: connection.scalar(query)) or self._recent(key)
        answer = None if text is None else json.loads(text)
        if not (isinstance(answer, dict) and "digest" in answer):
            return answer
        if key.digest not in ("", answer["digest"]):
            raise Invalid(
                "this key was used in the last 24 h for a call with other parameters; nothing was run. Use a new key",
                reason="key_reused",
            )
        return answer["answer"]

    def _recent(self, key: Key) -> str | None:
        return self._young.get(key.text) or self._old.get(key.text)
