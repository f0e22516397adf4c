"""Serves HTTP from the engine's event loop."""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.applications import Starlette

from oncue.server.api.http.connections import Acceptor, Connection
from oncue.server.errors import StartError
from oncue.server.runtime.process import open_files
from oncue.server.settings import split_address


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = asyncio.Event()

    async def main_loop(self) -> None:
        """Uvicorn's own loop wakes ten times a second, which is half of what an idle server spends."""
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
        listener = socket.create_server(
            (host.strip("[]"), port), family=family, backlog=2048, dualstack_ipv6=host == "[::]"
        )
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
    )
    server = _Uvicorn(config)
    acceptor = Acceptor(lambda: Connection(config, server.server_state, {}), tls, open_files.max_http_connections())
    serving = asyncio.create_task(server.serve([]))  # with no sockets, since the acceptor has the only one
    accepting = asyncio.create_task(acceptor.accept_for_ever(listener))
    reachable = "localhost" if host in ("0.0.0.0", "[::]") else host
    try:
        yield f"{'https' if tls else 'http'}://{reachable}:{listener.getsockname()[1]}"
    finally:
        accepting.cancel()
        await asyncio.wait([accepting])
        listener.close()
        server.stopping.set()
        await serving
