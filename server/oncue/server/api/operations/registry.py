"""The table of operations, from which the gRPC services are bound."""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

# By method name. Each is `async def (core, caller, request)`; one that streams takes or gives an async iterator.
OPERATIONS: dict[str, Callable[..., Any]] = {}

# Those that take a password in place of a token. They get the anonymous caller if no token was sent.
TOKEN_OPTIONAL: set[str] = set()


def operation(method: str, *, token_optional: bool = False) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        OPERATIONS[method] = function
        if token_optional:
            TOKEN_OPTIONAL.add(method)
        return function

    return register


def load_operations() -> None:
    """Imports every module of this package, which registers their operations."""
    package = importlib.import_module(__name__.rpartition(".")[0])
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
