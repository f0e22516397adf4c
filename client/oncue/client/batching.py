"""Sends the calls that make runs: each by itself, or merged with those that are waiting at the same moment."""

import asyncio
from collections.abc import Sequence
from typing import Any

import grpc
from google.protobuf.message import Message

from oncue.client.errors import UnavailableError, from_status
from oncue.client.keys import mark_as_sent
from oncue.client.transport import AsyncTransport, Transport
from oncue.v1.event_service_pb2 import FireResponse
from oncue.v1.run_pb2 import Run
from oncue.v1.run_service_pb2 import BatchRequest, BatchResponse, SubmitResponse

# By their field's name in a Batch.
_METHODS: dict[str, tuple[str, type[Message]]] = {
    "run_task": ("RunService/RunTask", Run),
    "submit": ("RunService/Submit", SubmitResponse),
    "fire": ("EventService/Fire", FireResponse),
}
_MAX_CALLS = 1000
_MAX_MERGED_BYTES = 4096  # for one call, so that a batch stays small and an oversized request fails alone
_STATUS_NAMES = {status.value[0]: status.name for status in grpc.StatusCode}

_Call = tuple[str, Message]  # a key of _METHODS, and the request
_Answer = BatchResponse.Answer | None  # None if the call is still to be sent
_Waiting = tuple[_Call, asyncio.Future[_Answer]]


class Sender:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def send(self, kind: str, request: Message) -> Any:
        return await self.send_alone(kind, request)

    async def send_alone(self, kind: str, request: Message) -> Any:
        name, response = _METHODS[kind]
        return await self._transport.call(name, request, response)


class MergingSender(Sender):
    """A call that finds none in flight goes at once. The others of one turn of the event loop go together."""

    _transport: AsyncTransport

    def __init__(self, transport: AsyncTransport) -> None:
        super().__init__(transport)
        self._busy = False
        self._waiting: list[_Waiting] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def send(self, kind: str, request: Message) -> Any:
        if request.ByteSize() > _MAX_MERGED_BYTES:
            return await self.send_alone(kind, request)
        if self._busy or self._waiting:
            return await self._result(kind, request, await self._join_next_batch(kind, request))
        self._busy = True
        try:
            (answer,) = await self._send_batch([(kind, request)])
            return await self._result(kind, request, answer)
        finally:
            self._busy = False

    async def _result(self, kind: str, request: Message, answer: _Answer) -> Any:
        if answer is not None:
            if not answer.code:
                return getattr(answer, kind)
            error = from_status(_STATUS_NAMES[answer.code], answer.error, answer.reason)
            if not isinstance(error, UnavailableError):
                raise error
            mark_as_sent(request)
        # An ordinary call keeps trying until it finds the leader, or says what is wrong.
        return await self.send_alone(kind, request)

    def _join_next_batch(self, kind: str, request: Message) -> asyncio.Future[_Answer]:
        loop = asyncio.get_running_loop()
        if not 0 < len(self._waiting) < _MAX_CALLS:
            self._waiting = []
            task = loop.create_task(self._flush(self._waiting))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        future = loop.create_future()
        self._waiting.append(((kind, request), future))
        return future

    async def _flush(self, waiting: list[_Waiting]) -> None:
        """Sends the calls that have gathered, and hands each caller its answer."""
        if self._waiting is waiting:
            self._waiting = []
        waiting = [(call, future) for call, future in waiting if not future.cancelled()]
        try:
            answers = await self._send_batch([call for call, _ in waiting])
            for (_, future), answer in zip(waiting, answers, strict=True):
                if not future.cancelled():
                    future.set_result(answer)
        except Exception as error:
            for _, future in waiting:
                if not future.done():
                    future.set_exception(error)
        finally:
            for _, future in waiting:
                future.cancel()

    async def _send_batch(self, calls: list[_Call]) -> Sequence[_Answer]:
        batch = BatchRequest()
        for kind, request in calls:
            getattr(batch.calls.add(), kind).CopyFrom(request)
        if len(calls) != 1:
            return (await self._transport.call("RunService/Batch", batch, BatchResponse)).answers
        # An open stream spares a lone call the cost of setting one up. The server takes no password on it.
        ((kind, request),) = calls
        if not getattr(request, "password", ""):
            if response := await self._transport.exchange("RunService/Batches", batch, BatchResponse):
                return response.answers
            request.CopyFrom(getattr(batch.calls[0], kind))  # marked as sent, if it may have arrived
        return [None]
