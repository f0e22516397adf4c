"""What is served at each path."""

import asyncio
import json
from functools import cache, partial

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from oncue.server.api.http import connect, events, monitoring
from oncue.server.runtime.node import Node
from oncue.server.telemetry.metrics import Metrics


def application(node: Node, metrics: Metrics, console: ASGIApp) -> Starlette:
    return Starlette(
        routes=[
            Route("/healthz", monitoring.health),
            Route("/readyz", partial(monitoring.readiness, node)),
            Route("/metrics", monitoring.MetricsPage(node, metrics).answer),
            Route("/events/{name:path}", events.Endpoint(node)),
            Route("/oncue.v1.{method:path}", connect.Endpoint(node)),
            Route("/openapi.json", _openapi),
            Mount("", console),
        ]
    )


async def _openapi(_request: Request) -> Response:
    return Response(await asyncio.to_thread(_openapi_text), media_type=connect.JSON)


@cache
def _openapi_text() -> str:
    from oncue.server.api.http import openapi  # it needs the task file's package, which most servers never load

    return json.dumps(openapi.document(), indent=1)
