"""Bounds the bytes that callers make the server hold: requests in progress, or answers that they have not read."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from oncue.server.errors import Refusal

# A smaller message costs less than the call that carries it, so it is not counted.
MIN_COUNTED_BYTES = 16 << 10

_NOTHING = nullcontext()


class Buffers:
    def __init__(self, per_user: int, total: int, refusal: Callable[[], Refusal]) -> None:
        self._per_user, self._total, self._refusal = per_user, total, refusal
        self._by_user: dict[str, int] = {}
        self._held = 0

    def holding(self, user: str, size: int, *, force: bool = False) -> AbstractContextManager[None]:
        """Counts the bytes from now until the block ends, or refuses them.

        A user who holds nothing is never refused, so others cannot lock them out. Neither are bytes with `force`,
        which is for the answer to a change that has already been made.
        """
        if size < MIN_COUNTED_BYTES:
            return _NOTHING
        held = self._by_user.get(user, 0)
        if held and not force and (held + size > self._per_user or self._held + size > self._total):
            raise self._refusal()
        self._add(user, size)
        return _Held(lambda: self._add(user, -size))

    def check(self, user: str) -> None:
        """Refuses a user whom forced bytes have taken past the limit."""
        if self._by_user.get(user, 0) > self._per_user:
            raise self._refusal()

    def _add(self, user: str, size: int) -> None:
        self._held += size
        if held := self._by_user.pop(user, 0) + size:
            self._by_user[user] = held


class _Held(AbstractContextManager[None]):
    def __init__(self, release: Callable[[], None]) -> None:
        self._release = release

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._release()
