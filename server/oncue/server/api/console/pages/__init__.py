"""Importing this registers every page."""

from oncue.server.api.console.pages import (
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
