"""The table of operations, from which the gRPC services are bound."""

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
