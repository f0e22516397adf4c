"""What a source is given beside its own settings."""

from asyncio import AbstractEventLoop
from dataclasses import dataclass

from oncue.agent.connections.deadline import Deadline
from oncue.agent.watching.sources.disk import Disk
from oncue.agent.watching.sources.listing import Files
from oncue.agent.watching.sources.values import Values
from oncue.v1.connection_pb2 import Connection


@dataclass(frozen=True, slots=True)
class Look:
    """One look at a source."""

    connection: Connection
    deadline: Deadline
    values: Values
    files: Files  # Lasts from one look to the next.
    disk: Disk  # Likewise.
    loop: AbstractEventLoop  # The agent's. A source runs in another thread.
