"""The HTTP side: probes, metrics, events and the console, served from the engine's event loop."""

import asyncio
import math
import os
import socket
import ssl
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route

from oncue.client.settings import is_loopback
from oncue.server.access import VIEWER, Access
from oncue.server.access.tls import on_loopback
from oncue.server.api import console
from oncue.server.errors import Denied, StartError, Unauthenticated
from oncue.server.settings import split_address
from oncue.server.store.errors import StoreError

if TYPE_CHECKING:
    from oncue.server.app import Server

EXPOSITION = "text/plain; version=0.0.4"
STANDBY_ACCESS_AGE = 5.0


def application(server: "Server") -> Starlette:
    """A handler finds the server as `request.app.state.server`; its `core` is None on a standby."""
    routes: list[BaseRoute] = [
        Route("/healthz", _health),
        Route("/readyz", _readiness),
        Route("/metrics", _Scrapes(server).answer),
        *console.routes(server),
    ]
    app = Starlette(routes=routes)
    app.state.server = server
    return app


async def _health(_request: Request) -> Response:
    return PlainTextResponse("ok\n")


async def _readiness(request: Request) -> Response:
    server: Server = request.app.state.server
    if server.core is None:
        return PlainTextResponse("not the leader\n", 503)
    if not (server.core.accepting and server.store.trusted()):
        return PlainTextResponse("the store is failing\n", 503)
    return PlainTextResponse("ready\n")


class _Scrapes:
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._loading = asyncio.Lock()
        self._loaded_at = -math.inf

    async def answer(self, request: Request) -> Response:
        try:
            projects = None if _is_local(request) else await self._projects(request)
        except Unauthenticated as error:
            return PlainTextResponse(f"{error}\n", 401, {"WWW-Authenticate": "Bearer"})
        except Denied as error:
            return PlainTextResponse(f"{error}\n", 403)
        except StoreError:
            return PlainTextResponse("the store is failing, so the token cannot be checked\n", 503)
        return Response(await self._server.metrics.render(self._server.core, projects), media_type=EXPOSITION)

    async def _projects(self, request: Request) -> frozenset[str] | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        caller = (await self._access()).authenticate(token.strip() if scheme.lower() == "bearer" else "")
        caller.require_anywhere(VIEWER)
        return caller.projects(VIEWER)

    async def _access(self) -> Access:
        if self._server.core:
            return self._server.core.access
        async with self._loading:
            if time.monotonic() - self._loaded_at > STANDBY_ACCESS_AGE:
                self._standby_access = await self._server.load_access()
                self._loaded_at = time.monotonic()
        return self._standby_access


def _is_local(request: Request) -> bool:
    """A request that a proxy passed on, or that a web page sent under its own name, only looks local."""
    host = request.headers.get("host", "")
    return (
        request.client is not None
        and is_loopback(request.client.host)
        and (on_loopback(host) or on_loopback(f"{host}:0"))
        and not {"forwarded", "x-forwarded-for", "x-real-ip"} & set(request.headers)
    )


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        """Uvicorn's own wakes ten times a second, which is half of what an idle server spends."""
        await self.on_tick(0)
        await self.stopping.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the application's."""
        yield


@asynccontextmanager
async def listening(app: Starlette, address: str, tls: ssl.SSLContext | None) -> AsyncIterator[str]:
    """Serves for as long as the block lasts, and gives the URL."""
    host, port = split_address(address)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host.strip("[]"), port), family=family, dualstack_ipv6=host == "[::]")
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "the host is unknown"
        raise StartError(f"cannot listen for HTTP on {address}: {cause}") from None
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_graceful_shutdown=1,
        ssl_context_factory=(lambda *_: tls) if tls else None,
    )
    server = _Uvicorn(config)
    serving = asyncio.create_task(server.serve([listener]))
    reachable = "localhost" if host in ("0.0.0.0", "[::]") else host
    try:
        yield f"{'https' if tls else 'http'}://{reachable}:{listener.getsockname()[1]}"
    finally:
        server.stopping.set()
        await serving
