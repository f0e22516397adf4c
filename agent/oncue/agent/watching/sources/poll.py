"""What a source is given beside its own settings."""

from asyncio import AbstractEventLoop
from dataclasses import dataclass
from typing import Any, TypeVar

from oncue.agent.connections.deadline import Deadline
from oncue.agent.watching.sources.values import Values
from oncue.v1.connection_pb2 import Connection

Kept = TypeVar("Kept")


@dataclass(frozen=True, slots=True)
class Poll:
    """One reading of a source."""

    connection: Connection
    deadline: Deadline
    values: Values
    memory: dict[type, Any]
    loop: AbstractEventLoop  # The agent's. A source runs in another thread.

    def kept(self, kind: type[Kept]) -> Kept:
        """The watch's one object of this class, which lasts from one reading to the next."""
        if kind not in self.memory:
            self.memory[kind] = kind()
        kept: Kept = self.memory[kind]
        return kept
