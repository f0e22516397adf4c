"""How the engine, which does no I/O, gets at what only the store has.

It leaves a lookup in its state. After the next commit the server runs the query, and calls back with the answer.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from oncue.server.engine.changes import RunRow


class History(Protocol):
    def runs(self, ids: Sequence[int]) -> dict[int, RunRow]: ...

    def finished_parts(self, run_id: int) -> list[tuple[int, str, str]]:
        """The status, details and result of each."""

    def attachment(self, run_id: int, name: str) -> bytes | None: ...


class Lookup(NamedTuple):
    query: Callable[[History], Any]  # runs in another thread, so it must not touch the state
    then: Callable[[Any], None]
