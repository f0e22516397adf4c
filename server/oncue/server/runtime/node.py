"""What the listeners need of the server process, whether it leads or stands by."""

import asyncio

from oncue.server.access import Access, Keyring
from oncue.server.errors import Unavailable
from oncue.server.runtime.core import Core
from oncue.server.settings import Settings
from oncue.server.store.store import Store


class Standby(Unavailable):
    reason = "not_leader"


class Node:
    # These two are set before any listener starts.
    store: Store
    keyring: Keyring

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.core: Core | None = None  # None on a standby
        self.address = ""
        self.http_url = ""

    def leading_core(self) -> Core:
        if self.core is None:
            raise Standby("this server is not the leader: it is starting, stopping or standing by")
        return self.core

    async def load_access(self) -> Access:
        return await asyncio.to_thread(self.store.read, lambda connection: Access.load(connection, self.keyring))
