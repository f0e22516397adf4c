"""What pages, events and calls share: bounded bodies, status codes and callers who hang up."""

import asyncio
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive

from oncue.server.api.buffers import MIN_COUNTED_BYTES
from oncue.server.api.methods import REQUESTS
from oncue.server.errors import Denied, Invalid, OverLimit, Refusal

T = TypeVar("T")

BODY_SECONDS = 60
PRIVATE_HEADERS = {"x-content-type-options": "nosniff", "cache-control": "no-store"}
STATUSES = {
    "INVALID_ARGUMENT": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "FAILED_PRECONDITION": 409,
    "ABORTED": 409,
    "RESOURCE_EXHAUSTED": 413,
    "UNAVAILABLE": 503,
}


def status_of(refusal: Refusal) -> int:
    return STATUSES.get(refusal.code, 500)


def is_secure(request: Request) -> bool:
    """Whether the browser uses HTTPS, perhaps to a proxy."""
    return "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))


def refuse_other_sites(request: Request) -> None:
    """Browsers say which site's page made a request, and a page cannot forge that. Other programs say nothing."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    same_host = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not (site in ("same-origin", "none") if site else same_host):
        raise Denied("this request was made by a page of another site")


async def read_body(request: Request, most: int, too_long: str, user: str = "") -> bytes:
    if int(request.headers.get("content-length", 0)) > most:
        raise OverLimit(too_long)
    body, counted = bytearray(), 0
    try:
        async with asyncio.timeout(BODY_SECONDS), AsyncExitStack() as held:
            async for piece in request.stream():
                body += piece
                if len(body) > most:
                    raise OverLimit(too_long)
                if len(body) - counted >= MIN_COUNTED_BYTES:
                    held.enter_context(REQUESTS.holding(user, len(body) - counted))
                    counted = len(body)
    except (TimeoutError, ClientDisconnect):
        raise Invalid(f"the whole body did not arrive within {BODY_SECONDS} s") from None
    return bytes(body)


def pairs(encoded: bytes) -> list[tuple[str, str]]:
    """The names and values of a query or a form."""
    try:
        return parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict", max_num_fields=2000)
    except ValueError:
        raise Invalid("a query or a form must be UTF-8, with at most 2,000 fields") from None


async def while_connected(receive: Receive, work: Coroutine[Any, Any, T]) -> T | None:
    """Does the work, unless the caller hangs up first. The request's body must have been read, or be unwanted."""

    async def hang_up() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    working, listening = asyncio.create_task(work), asyncio.create_task(hang_up())
    try:
        await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
        return working.result() if working.done() else None
    finally:
        working.cancel()
        listening.cancel()
