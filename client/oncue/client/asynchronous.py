"""The client for asyncio."""

import copy
import os
from collections.abc import Sequence
from typing import Self

from oncue.client.batching import MergingSender, Sender
from oncue.client.calls import Calls
from oncue.client.settings import resolve
from oncue.client.transport import AsyncTransport


class AsyncClient(Calls):
    """As `Client`, for one event loop. Calls of `run`, `submit` and `fire` that wait together travel together."""

    def __init__(
        self,
        server: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        plaintext: bool | None = None,
        retry_for: float | None = None,
        project: str | None = None,
    ) -> None:
        transport = AsyncTransport(
            resolve(server, token=token, ca_file=ca_file, plaintext=plaintext, project=project), retry_for
        )
        super().__init__(transport, MergingSender(transport))

    def with_token(self, token: str) -> Self:
        """A client that shares this one's connections and calls as someone else. Close only the original."""
        other, transport = copy.copy(self), self._transport.with_token(token)
        Calls.__init__(other, transport, Sender(transport))  # Merged calls go on a stream that has the first token.
        return other

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
