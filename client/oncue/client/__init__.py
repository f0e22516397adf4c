"""The Python client of oncue. It needs only grpcio and protobuf."""

from importlib import import_module
from typing import TYPE_CHECKING

from oncue.client.errors import (
    AccessError,
    ConflictError,
    DefinitionsError,
    InvalidError,
    NotFoundError,
    OncueError,
    RefusedError,
    UnavailableError,
    WaitTimeoutError,
)

if TYPE_CHECKING:
    from oncue.client.asynchronous import AsyncClient
    from oncue.client.blocking import Client
    from oncue.client.results import Chain, Fired, Run
else:
    # Imported on first use, so that code which needs only the errors, such as a worker, does not load gRPC.
    _MODULES = {
        "AsyncClient": "asynchronous",
        "Chain": "results",
        "Client": "blocking",
        "Fired": "results",
        "Run": "results",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


__all__ = [
    "AccessError",
    "AsyncClient",
    "Chain",
    "Client",
    "ConflictError",
    "DefinitionsError",
    "Fired",
    "InvalidError",
    "NotFoundError",
    "OncueError",
    "RefusedError",
    "Run",
    "UnavailableError",
    "WaitTimeoutError",
]
