"""Gives a form that is sent twice the answer to its first sending, so that a double click acts once."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable

from starlette.responses import Response

from oncue.server.api.console.visit import Visit

MAX_REMEMBERED = 2000


class Repeats:
    def __init__(self) -> None:
        self._answers: dict[bytes, asyncio.Future[Response]] = {}

    async def answer(self, visit: Visit, handler: Callable[[], Awaitable[Response]]) -> Response:
        """Each loading of a page has its own key, so the same step taken again on purpose is no repeat."""
        if not (visit.posted and visit.session and visit.form["key"]):
            return await handler()
        sent = hashlib.sha256(repr((visit.session, visit.here, visit.form.pairs)).encode()).digest()
        if sent not in self._answers:
            if len(self._answers) >= MAX_REMEMBERED:
                del self._answers[next(iter(self._answers))]
            self._answers[sent] = asyncio.ensure_future(handler())
        done = False
        try:
            response = await self._answers[sent]
            done = response.status_code == 303
            return response
        finally:
            # What was refused or only checked may be tried again.
            if not done:
                self._answers.pop(sent, None)
