"""The API over HTTP, by the Connect protocol: https://connectrpc.com/docs/protocol

Beside the protocol, a streaming method also takes plain JSON and answers with lines of JSON, which suits curl.
"""

import asyncio
import json
import struct
import zlib
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any, TypeVar

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from oncue.server.access import Caller
from oncue.server.api.http import json_messages, web
from oncue.server.api.methods import ANSWERS, MAX_REQUEST_BYTES, REQUESTS, SERVICES, Method, methods_of
from oncue.server.errors import Invalid, OverLimit, Refusal
from oncue.server.runtime.core import Core
from oncue.server.runtime.node import Node

T = TypeVar("T")

STATUSES = web.STATUSES | {
    "FAILED_PRECONDITION": 400,
    "RESOURCE_EXHAUSTED": 429,
    "UNIMPLEMENTED": 501,
    "DEADLINE_EXCEEDED": 504,
}
JSON, PROTO, JSON_LINES = "application/json", "application/proto", "application/x-ndjson"
STREAM_TYPES = ("application/connect+json", "application/connect+proto")
ENVELOPE = struct.Struct(">BI")  # flags and length, before each message of a stream
COMPRESSED, END_OF_STREAM = 1, 2
MAX_ANONYMOUS_BYTES = 2 << 20  # an event with the largest payload, in base64
MAX_MESSAGES = 10_000
# Protobuf converts JSON in Python, so a larger message is converted in a thread, between the engine's turns.
MAX_INLINE_BYTES = 8 << 10


class Unimplemented(Refusal):
    code = "UNIMPLEMENTED"
    reason = "unimplemented"


class DeadlineExceeded(Refusal):
    code = "DEADLINE_EXCEEDED"
    reason = "deadline_exceeded"


def http_methods() -> dict[str, Method]:
    """By path."""
    methods = (method for service in SERVICES for method in methods_of(service) if not method.for_agents)
    return {f"/{method.descriptor.containing_service.full_name}/{method.name}": method for method in methods}


class Endpoint:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._methods = http_methods()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        method = self._methods.get(scope["path"])
        content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if method is None:
            return await _Reply(send, JSON).fail(Unimplemented("there is no such call; see /openapi.json"), 404)
        if request.method != "POST":
            return await _Reply(send, JSON).fail(Invalid("a call needs POST"), 405, ("allow", "POST"))
        if content_type not in (accepted := (JSON, *STREAM_TYPES) if method.gives_stream else (JSON, PROTO)):
            refusal = Invalid(f"send the header Content-Type: {JSON}")
            return await _Reply(send, JSON).fail(refusal, 415, ("accept-post", ", ".join(accepted)))
        reply = _Reply(send, JSON_LINES if method.gives_stream and content_type == JSON else content_type)
        try:
            async with asyncio.timeout(_timeout_seconds(request)) as deadline:
                await self._call(method, request, content_type, reply)
        except Exception as error:
            late = isinstance(error, TimeoutError) and deadline.expired()
            await reply.fail(DeadlineExceeded("the call took too long") if late else method.as_refusal(error))
        return None

    async def _call(self, method: Method, request: Request, content_type: str, reply: "_Reply") -> None:
        web.refuse_other_sites(request)
        core, headers = self._node.leading_core(), request.headers
        caller = method.admit(core, headers.get("authorization", ""), headers.get("oncue-project", ""))
        limit = MAX_REQUEST_BYTES if caller.token_id else MAX_ANONYMOUS_BYTES
        with core.access.calls.guard(caller):
            body = await web.read_body(request, limit, f"this request is limited to {limit >> 20} MiB", caller.user)
            parts = _split(request, body, content_type in STREAM_TYPES, limit)
            if len(parts) != 1 and not method.takes_stream:
                raise Invalid("this call takes one message")
            with REQUESTS.holding(caller.user, size := sum(map(len, parts))):
                parse = method.parse if content_type.endswith("proto") else partial(_from_json, method)
                messages = await _convert(lambda: [parse(part) for part in parts], size)
                if method.token_optional:
                    await core.access.guesses.take_turn(*request.client or ("", 0))
                await web.while_connected(request.receive, _answer(method, core, caller, messages, reply))


async def _answer(method: Method, core: Core, caller: Caller, messages: list[Message], reply: "_Reply") -> None:
    async def each() -> AsyncIterator[Message]:
        for message in messages:
            yield message

    async def send(data: bytes) -> bool:
        as_proto = reply.content_type.endswith("proto")
        await reply.send(data if as_proto else await _convert(lambda: _to_json(method, data), len(data)))
        return True

    # This runs in a task of its own, which the caller's guard reaches only after a turn of the loop.
    with core.access.calls.guard(caller):
        request = each() if method.takes_stream else messages[0]
        if method.gives_stream:
            await method.stream(core, caller, request, send)
        else:
            data = (await method.operation(core, caller, request)).SerializeToString()
            with ANSWERS.holding(caller.user, len(data), force=not method.read_only):
                await send(data)
    await reply.end()


class _Reply:
    def __init__(self, send: Send, content_type: str) -> None:
        self._send = send
        self.content_type = content_type
        self._started = False

    async def send(self, data: bytes) -> None:
        if self.content_type in STREAM_TYPES:
            data = ENVELOPE.pack(0, len(data)) + data
        await self._write(data if self.content_type in (PROTO, *STREAM_TYPES) else data + b"\n")

    async def end(self, **outcome: Any) -> None:
        last = json.dumps(outcome).encode()
        enveloped = self.content_type in STREAM_TYPES
        await self._write(ENVELOPE.pack(END_OF_STREAM, len(last)) + last if enveloped else b"", more=False)

    async def fail(self, refusal: Refusal, status: int = 0, *headers: tuple[str, str]) -> None:
        error = {"code": refusal.code.lower(), "message": str(refusal), "reason": refusal.reason}
        if self.content_type in STREAM_TYPES:
            return await self.end(error=error, metadata={"oncue-reason": [refusal.reason]})
        if self._started:
            return await self._write(json.dumps({"error": error}).encode() + b"\n", more=False)
        self.content_type = JSON
        await self._start(status or STATUSES.get(refusal.code, 500), ("oncue-reason", refusal.reason), *headers)
        return await self._write(json.dumps(error).encode() + b"\n", more=False)

    async def _start(self, status: int, *more: tuple[str, str]) -> None:
        self._started = True
        headers = [("content-type", self.content_type), *web.PRIVATE_HEADERS.items(), *more]
        encoded = [(name.encode(), value.encode()) for name, value in headers]
        await self._send({"type": "http.response.start", "status": status, "headers": encoded})

    async def _write(self, data: bytes, *, more: bool = True) -> None:
        if not self._started:
            await self._start(200)
        await self._send({"type": "http.response.body", "body": data, "more_body": more})
        if more:
            # An empty piece waits until the last is on its way, so that an unread answer stays counted.
            await self._send({"type": "http.response.body", "more_body": True})


def _timeout_seconds(request: Request) -> float | None:
    text = request.headers.get("connect-timeout-ms")
    if text is not None and not (text.isascii() and text.isdigit() and len(text) <= 10):
        raise Invalid("Connect-Timeout-Ms must be a number of up to 10 digits")
    return None if text is None else int(text) / 1000


def _split(request: Request, body: bytes, enveloped: bool, limit: int) -> list[bytes]:
    """The request's messages, decompressed."""
    encoding = request.headers.get("connect-content-encoding" if enveloped else "content-encoding", "identity")
    if encoding not in ("identity", "gzip"):
        raise Unimplemented("a request can be compressed only with gzip")
    if not enveloped:
        return [_gunzip(body, limit) if body and encoding == "gzip" else body]
    parts, start = list[bytes](), 0
    while start < len(body):
        flags, size = ENVELOPE.unpack(body[start : start + ENVELOPE.size].ljust(ENVELOPE.size, b"\0"))
        start += ENVELOPE.size + size
        if start > len(body) or flags & ~COMPRESSED:
            raise Invalid("the body is not a whole series of enveloped messages")
        if len(parts) == MAX_MESSAGES:
            raise OverLimit(f"a request is limited to {MAX_MESSAGES:,} messages")
        part = body[start - size : start]
        parts.append(_gunzip(part, limit) if flags and part else part)
        limit -= len(parts[-1])
    return parts


def _gunzip(data: bytes, limit: int) -> bytes:
    stream = zlib.decompressobj(wbits=31)
    try:
        plain = stream.decompress(data, max(limit, 0) + 1)
    except zlib.error:
        plain = b""
    if len(plain) > limit:
        raise OverLimit("the request is over the size limit once it is decompressed")
    if not stream.eof:
        raise Invalid("the request is not whole gzip data")
    return plain


async def _convert(work: Callable[[], T], size: int) -> T:
    return work() if size <= MAX_INLINE_BYTES else await asyncio.to_thread(work)


def _from_json(method: Method, data: bytes) -> Message:
    return json_messages.parse(data, method.request_type())


def _to_json(method: Method, data: bytes) -> bytes:
    return json_messages.dump(GetMessageClass(method.descriptor.output_type).FromString(data))
