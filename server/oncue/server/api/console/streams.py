"""Server-sent events."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from oncue.server.api.console.visit import Visit
from oncue.server.api.http import web
from oncue.server.errors import Refusal

# The second keeps nginx from holding the pieces back.
EVENTS = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}


def event(name: str, data: object = None, place: str = "") -> bytes:
    """A browser that reconnects sends the last `place` as Last-Event-ID."""
    return (f"id: {place}\n" * bool(place) + f"event: {name}\ndata: {json.dumps(data)}\n\n").encode()


class Stream(Response):
    """Sends pieces until they end, the browser leaves, the session ends or the server stops leading."""

    def __init__(self, visit: Visit, pieces: AsyncGenerator[bytes, None], headers: dict[str, str]) -> None:
        self._visit, self._pieces, self.status_code = visit, pieces, 200
        self.init_headers(headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        whole = scope["method"] == "HEAD"
        with suppress(Refusal), self._visit.core.access.calls.guard(self._visit.caller):
            whole = whole or bool(await web.while_connected(receive, self._pour(send)))
        # Without its last chunk the connection is dropped, and the browser reports the download as failed.
        if whole or "content-disposition" not in self.headers:
            await send({"type": "http.response.body"})

    async def _pour(self, send: Send) -> bool:
        """Says whether all was sent."""
        async with aclosing(self._pieces):
            async for piece in self._pieces:
                if not self._visit.signed_in_as():
                    return False
                await send({"type": "http.response.body", "body": piece, "more_body": True})
        return True
