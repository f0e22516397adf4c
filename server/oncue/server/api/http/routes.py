"""What is served at each path."""

from functools import partial

from starlette.applications import Starlette
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from oncue.server.api.http import events, monitoring
from oncue.server.runtime.node import Node
from oncue.server.telemetry.metrics import Metrics


def application(node: Node, metrics: Metrics, console: ASGIApp) -> Starlette:
    return Starlette(
        routes=[
            Route("/healthz", monitoring.health),
            Route("/readyz", partial(monitoring.readiness, node)),
            Route("/metrics", monitoring.MetricsPage(node, metrics).answer),
            Route("/events/{name:path}", events.Endpoint(node)),
            Mount("", console),
        ]
    )
