"""The API's methods, and what is done for every call whether it comes by gRPC or by HTTP."""

import importlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from oncue.server.access import ANONYMOUS, Caller, tokens
from oncue.server.api.buffers import Buffers
from oncue.server.api.operations.registry import OPERATIONS, TOKEN_OPTIONAL, load_operations
from oncue.server.api.operations.runs import from_jobs
from oncue.server.api.unknown_fields import refuse_unknown_fields
from oncue.server.errors import Denied, Internal, Invalid, OverLimit, Refusal, Unavailable
from oncue.server.runtime.core import Core

log = logging.getLogger(__name__)

SERVICES: list[ServiceDescriptor] = [
    service
    for name in ("access", "agent", "chain", "definition", "event", "queue", "run", "server", "task")
    for service in importlib.import_module(f"oncue.v1.{name}_service_pb2").DESCRIPTOR.services_by_name.values()
]

MAX_REQUEST_BYTES = 32 << 20
# A method whose name begins so changes nothing, and may therefore be refused after it has done its work.
READ_ONLY = ("Backup", "Export", "Get", "List", "Next", "Read", "Search", "Wait", "Watch", "Why")

REQUESTS = Buffers(
    per_user=64 << 20,
    total=256 << 20,
    refusal=lambda: Unavailable("the server holds too many large requests; send this one again soon", reason="busy"),
)
ANSWERS = Buffers(
    per_user=16 << 20,
    total=128 << 20,
    refusal=lambda: OverLimit(
        "too many answers are waiting to be read (the limit is 16 MiB for each user); read or cancel your other calls",
        reason="unread_answers",
    ),
)

Send = Callable[[bytes], Awaitable[bool]]  # returns False if the caller has gone


class Method:
    def __init__(self, descriptor: MethodDescriptor) -> None:
        self.descriptor = descriptor
        self.name = descriptor.name
        self.operation = OPERATIONS[self.name]
        self.request_type = GetMessageClass(descriptor.input_type)
        self.token_optional = self.name in TOKEN_OPTIONAL
        self.for_agents = descriptor.containing_service.name == "AgentService"
        self.takes_stream, self.gives_stream = descriptor.client_streaming, descriptor.server_streaming
        self.read_only = self.name.startswith(READ_ONLY)

    def admit(self, core: Core, authorization: str, project: str = "") -> Caller:
        """`project` is the value of the `oncue-project` header, which says where the call's bare names are."""
        caller = self._identify(core, authorization)
        return replace(caller, project=unquote(project)) if project else caller

    def _identify(self, core: Core, authorization: str) -> Caller:
        """Identifies the caller from the header's value, and refuses one who may not make this call now."""
        token = authorization[7:] if authorization[:7].lower() == "bearer " else ""
        if self.token_optional and not token:
            return ANONYMOUS
        token_id, secret = tokens.split(token)
        if token_id.startswith(from_jobs.TOKEN_ID_PREFIX):
            caller = from_jobs.identify(core, self.name, token_id, secret)
        else:
            caller = core.access.authenticate(token)
        if self.for_agents:
            if caller.queues is None and not caller.is_admin:
                raise Denied("an agent needs an agent's token (oncue token create --queue NAME) or an admin's")
        elif caller.queues is not None:
            raise Denied("an agent's token serves its queues and can do nothing else")
        elif not self.read_only:
            ANSWERS.check(caller.user)
        return caller

    def parse(self, data: bytes) -> Message:
        try:
            request = self.request_type.FromString(data)
        except DecodeError:
            raise Invalid(f"the request is not a valid {self.descriptor.input_type.full_name}") from None
        # A newer agent may say more than this server understands. It is only ever given what it can do.
        if not self.for_agents:
            refuse_unknown_fields(request, data)
        return request

    async def stream(self, core: Core, caller: Caller, request: Any, send: Send) -> None:
        """Calls an operation that gives a stream, and sends each response."""
        responses: AsyncIterator[Message]
        async with aclosing(self.operation(core, caller, request)) as responses:
            async for response in responses:
                data = response.SerializeToString()
                with ANSWERS.holding(caller.user, 0 if self.for_agents else len(data), force=not self.read_only):
                    if not await send(data):
                        break

    def as_refusal(self, error: Exception) -> Refusal:
        if isinstance(error, Refusal):
            return error
        log.error("%s failed", self.name, exc_info=error)
        return Internal()


def methods_of(service: ServiceDescriptor) -> list[Method]:
    load_operations()
    return [Method(descriptor) for descriptor in service.methods if descriptor.name in OPERATIONS]
