"""Importing this registers every page."""

from oncue.server.api.console.pages import (
    chains,
    definitions,
    editing,
    failures,
    live,
    overview,
    queues,
    runs,
    server,
    signing_in,
    single_sign_on,
    tasks,
    triggers,
)

__all__ = [
    "chains",
    "definitions",
    "editing",
    "failures",
    "live",
    "overview",
    "queues",
    "runs",
    "server",
    "signing_in",
    "single_sign_on",
    "tasks",
    "triggers",
]
