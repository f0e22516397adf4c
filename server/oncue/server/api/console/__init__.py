"""The web console. It calls the operations, and has no rules of its own."""

import asyncio

from starlette.types import ASGIApp, Receive, Scope, Send

from oncue.server.api.operations.admin.sign_in import LINKS
from oncue.server.runtime.node import Node


class Console:
    """Loads the site on the first visit, so a server that nobody looks at imports no pages, templates or YAML."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._site: ASGIApp | None = None
        self._loading = asyncio.Lock()
        LINKS.console_url = lambda: node.http_url

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._site is None:
            async with self._loading:
                self._site = self._site or await asyncio.to_thread(self._load)
        await self._site(scope, receive, send)

    def _load(self) -> ASGIApp:
        from oncue.server.api.console import rendering, site

        rendering.compile_templates()
        return site.Site(self._node)
