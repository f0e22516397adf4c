"""Turns each method of a service into a handler that authenticates, calls its operation and reports refusals."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeAlias
from urllib.parse import unquote

import grpc
from google.protobuf.descriptor import ServiceDescriptor

from oncue.server.api.buffers import MIN_COUNTED_BYTES
from oncue.server.api.methods import ANSWERS, REQUESTS, Method, methods_of
from oncue.server.errors import Unavailable
from oncue.server.runtime.node import Node

Context: TypeAlias = "grpc.aio.ServicerContext[bytes, bytes]"

REASON_TRAILER = "oncue-reason"
# A status travels percent-encoded in metadata, and clients drop an answer whose metadata is over 8 KiB.
MAX_MESSAGE_BYTES = 2000

# By whether the request, and the response, is a stream.
HANDLER_KINDS: dict[tuple[bool, bool], Callable[..., Any]] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}


class _Answers:
    """The sending side of a call. Its methods return False if the client has gone, which is no fault of the server's.

    gRPC notes that it has sent a call's headers only when that is over. A status that follows sooner would bring them
    again and fail, leaving the client to wait for ever. So they go by themselves, in a task that nothing interrupts.
    """

    opening: "asyncio.Task[bool] | None" = None

    def __init__(self, context: Context) -> None:
        self._context = context

    async def open(self) -> bool:
        self.opening = self.opening or asyncio.create_task(_arrives(self._context.send_initial_metadata(())))
        return await asyncio.shield(self.opening)

    async def send(self, data: bytes) -> bool:
        return await self.open() and await _arrives(self._context.write(data))


async def _arrives(sending: Awaitable[None]) -> bool:
    try:
        await sending
    except grpc.aio.InternalError:
        return False
    return True


def bind_service(service: ServiceDescriptor, node: Node) -> grpc.GenericRpcHandler:
    handlers = {method.name: _bind(method, node) for method in methods_of(service)}
    return grpc.method_handlers_generic_handler(service.full_name, handlers)


def _bind(method: Method, node: Node) -> Any:
    """Handlers take and give bytes. That spares parsing for strangers, and gives a garbled request a proper status."""

    async def parse_each(parts: AsyncIterator[bytes], answers: _Answers) -> AsyncIterator[Any]:
        async for data in parts:
            yield method.parse(data)
        # gRPC ends a broken request stream just as a whole one, and half a task file must never be applied and
        # pruned. Sending tells them apart.
        if not await answers.open():
            raise Unavailable("the call broke off before its last message")

    async def handle(received: Any, context: Context) -> Any:
        answers = _Answers(context)
        try:
            core = node.leading_core()
            caller = method.admit(core, *_headers(context))
            size = 0 if method.takes_stream or method.for_agents else len(received)
            with core.access.calls.guard(caller), REQUESTS.holding(caller.user, size):
                if method.token_optional:
                    address, _, port = unquote(context.peer()).rpartition(":")  # such as ipv6:%5B::1%5D:4711
                    await core.access.guesses.take_turn(address.partition(":")[2].strip("[]"), port)
                request = parse_each(received, answers) if method.takes_stream else method.parse(received)
                if method.gives_stream:
                    return await method.stream(core, caller, request, answers.send)
                data = (await method.operation(core, caller, request)).SerializeToString()
                if len(data) >= MIN_COUNTED_BYTES:
                    # gRPC sends it after this returns, and keeps it for as long as the caller does not read.
                    held = ANSWERS.holding(caller.user, len(data), force=not method.read_only)
                    context.add_done_callback(lambda _: held.__exit__(None, None, None))  # type: ignore[arg-type]
                return data
        except Exception as error:
            refusal = method.as_refusal(error)
            context.set_code(grpc.StatusCode[refusal.code])
            context.set_details(_shorten(str(refusal)))
            context.set_trailing_metadata(((REASON_TRAILER, refusal.reason),))
        finally:
            if answers.opening:
                await asyncio.wait([answers.opening])
        return None if method.gives_stream else b""

    return HANDLER_KINDS[method.takes_stream, method.gives_stream](handle)


def _headers(context: Context) -> tuple[str, str]:
    """The call's authorization and project."""
    metadata: dict[str, Any] = dict(iter(context.invocation_metadata() or ()))
    return metadata.get("authorization", ""), metadata.get("oncue-project", "")


def _shorten(message: str) -> str:
    data = message.encode(errors="replace")
    return data[:MAX_MESSAGE_BYTES].decode(errors="ignore") + ("..." if len(data) > MAX_MESSAGE_BYTES else "")
