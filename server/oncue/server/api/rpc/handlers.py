"""Turns each method of a service into a handler that authenticates, calls its operation and reports refusals."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from oncue.server.access import ANONYMOUS, Access, Caller
from oncue.server.api.operations.registry import OPERATIONS, TOKEN_OPTIONAL
from oncue.server.errors import Denied, Invalid, Refusal, Unavailable

if TYPE_CHECKING:
    from oncue.server.runtime.core import Core

    Context = grpc.aio.ServicerContext[bytes, bytes]

log = logging.getLogger(__name__)

# A status travels percent-encoded in metadata, and clients drop an answer whose metadata is over 8 KiB.
LONGEST_MESSAGE = 2000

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

    def __init__(self, context: "Context") -> None:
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


def bind_service(service: ServiceDescriptor, current: Callable[[], "Core | None"]) -> grpc.GenericRpcHandler:
    handlers = {method.name: _bind(method, current) for method in service.methods if method.name in OPERATIONS}
    return grpc.method_handlers_generic_handler(service.full_name, handlers)


def _bind(method: MethodDescriptor, current: Callable[[], "Core | None"]) -> Any:
    operation = OPERATIONS[method.name]
    token_optional = method.name in TOKEN_OPTIONAL
    for_agents = method.containing_service.name == "AgentService"
    takes_stream, gives_stream = method.client_streaming, method.server_streaming
    request_type = GetMessageClass(method.input_type)

    # Parsing here, not in gRPC, spares it for strangers and gives a garbled request a proper status.
    def parse(data: bytes) -> Any:
        try:
            return request_type.FromString(data)
        except DecodeError:
            raise Invalid(f"the request is not a valid {method.input_type.full_name}") from None

    async def parse_each(parts: AsyncIterator[bytes], answers: _Answers) -> AsyncIterator[Any]:
        async for data in parts:
            yield parse(data)
        # gRPC ends a broken request stream just as a whole one, and half a task file must never be applied and
        # pruned. Sending tells them apart.
        if not await answers.open():
            raise Unavailable("the call broke off before its last message")

    async def handle(received: Any, context: "Context") -> Any:
        answers = _Answers(context)
        try:
            core = current()
            if core is None:
                raise Unavailable("this server is not the leader: it is starting, stopping or standing by")
            caller = _identify(core.access, context, token_optional=token_optional, for_agents=for_agents)
            with core.access.calls.guard(caller):
                if token_optional:
                    address, _, port = unquote(context.peer()).rpartition(":")  # such as ipv6:%5B::1%5D:4711
                    await core.access.guesses.take_turn(address.partition(":")[2].strip("[]"), port)
                request = parse_each(received, answers) if takes_stream else parse(received)
                if not gives_stream:
                    return (await operation(core, caller, request)).SerializeToString()
                async with aclosing(operation(core, caller, request)) as responses:
                    async for response in responses:
                        if not await answers.send(response.SerializeToString()):
                            break
                return None
        except Refusal as refusal:
            context.set_code(grpc.StatusCode[refusal.code])
            context.set_details(_shorten(str(refusal)))
        except Exception:
            log.exception("%s failed", method.name)
            context.set_code(grpc.StatusCode.INTERNAL)
            context.set_details("the server failed; its log has the cause")
        finally:
            if answers.opening:
                await asyncio.wait([answers.opening])
        return None if gives_stream else b""

    return HANDLER_KINDS[takes_stream, gives_stream](handle)


def _identify(access: Access, context: "Context", *, token_optional: bool, for_agents: bool) -> Caller:
    token = ""
    for name, value in context.invocation_metadata() or ():
        if name == "authorization" and isinstance(value, str) and value[:7].lower() == "bearer ":
            token = value[7:]
    if token_optional and not token:
        return ANONYMOUS
    caller = access.authenticate(token)
    if caller.queues is None:
        if for_agents and not caller.is_admin:
            raise Denied("an agent needs an agent's token (oncue token create --queue NAME) or an admin's")
    elif not for_agents:
        raise Denied("an agent's token serves its queues and can do nothing else")
    return caller


def _shorten(message: str) -> str:
    data = message.encode(errors="replace")
    return data[:LONGEST_MESSAGE].decode(errors="ignore") + ("..." if len(data) > LONGEST_MESSAGE else "")
