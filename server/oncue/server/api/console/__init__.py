"""The web console, and events over HTTP. Both bind the operations, and have no rules of their own."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from oncue.server.api.console import events
from oncue.server.api.operations.sign_in import LINKS

if TYPE_CHECKING:
    from oncue.server.app import Server


def routes(server: "Server") -> list[BaseRoute]:
    """These take every path, so they go last."""
    LINKS.console_url = lambda: server.http_url
    return [Route("/events/{name:path}", events.Endpoint(server)), Mount("", _OnFirstVisit(server))]


class _OnFirstVisit:
    """A server that nobody looks at never loads the pages, the template engine or the YAML parser."""

    def __init__(self, server: "Server") -> None:
        self._server = server
        self._site: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._site is None:
            module = await asyncio.to_thread(import_module, "oncue.server.api.console.site")
            self._site = self._site or module.Site(self._server)
        await self._site(scope, receive, send)
