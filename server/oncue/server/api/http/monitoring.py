"""The probes, and the page that Prometheus scrapes."""

import asyncio
import math
import time

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from oncue.client.settings import is_loopback
from oncue.server.access import VIEWER, Access
from oncue.server.access.crypto.tls import on_loopback
from oncue.server.errors import Denied, Unauthenticated
from oncue.server.runtime.node import Node
from oncue.server.store.errors import StoreError
from oncue.server.telemetry.metrics import Metrics

EXPOSITION = "text/plain; version=0.0.4"
# A standby has no users in memory. It reads them from the store to check a token, at most this often.
STANDBY_ACCESS_SECONDS = 5.0


async def health(_request: Request) -> Response:
    return PlainTextResponse("ok\n")


async def readiness(node: Node, _request: Request) -> Response:
    if node.core is None:
        return PlainTextResponse("not the leader\n", 503)
    if not (node.core.accepting and node.store.trusted()):
        return PlainTextResponse("the store is failing\n", 503)
    return PlainTextResponse("ready\n")


class MetricsPage:
    def __init__(self, node: Node, metrics: Metrics) -> None:
        self._node, self._metrics = node, metrics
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
        return Response(await self._metrics.render(self._node.core, projects), media_type=EXPOSITION)

    async def _projects(self, request: Request) -> frozenset[str] | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        caller = (await self._access()).authenticate(token.strip() if scheme.lower() == "bearer" else "")
        caller.require_anywhere(VIEWER)
        return caller.projects(VIEWER)

    async def _access(self) -> Access:
        if self._node.core:
            return self._node.core.access
        async with self._loading:
            if time.monotonic() - self._loaded_at > STANDBY_ACCESS_SECONDS:
                self._standby_access = await self._node.load_access()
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
