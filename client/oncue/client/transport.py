"""Carries calls to whichever server leads, trying again while none does.

It is written as coroutines for both clients. The blocking transport never suspends, so `Client` needs no event loop.
"""

import asyncio
import copy
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, Self, TypeVar

import grpc
from google.protobuf.message import Message

from oncue.client import channel
from oncue.client.errors import OncueError, UnavailableError, from_status
from oncue.client.keys import mark_as_sent
from oncue.client.settings import Address, Settings
from oncue.client.tls import UnreachableError

M = TypeVar("M", bound=Message)

# How long to keep trying. Where no server has ever answered, the address is probably wrong and a person is waiting.
# Otherwise it must outlast a change of leader.
FIRST_CONTACT_SECONDS = 2.0
FAILOVER_SECONDS = 20.0
_DEADLINE_SLACK_SECONDS = 0.05  # gRPC keeps its own clock, and may give up a little early


class Link:
    """A channel to one address, with the methods that have been called on it."""

    def __init__(self, channel: Any) -> None:
        self.channel = channel
        self.calls: set[object] = set()  # under way; a set, because threads share it
        self.idle_streams: dict[str, Any] = {}
        self._methods: dict[str, Any] = {}

    def method(self, kind: str, name: str, response: type[Message]) -> Any:
        if name not in self._methods:
            self._methods[name] = getattr(self.channel, kind)(
                f"/oncue.v1.{name}", _serialize, response.FromString, _registered_method=True
            )
        return self._methods[name]


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()


class Outage:
    """What one call has met since it first failed."""

    def __init__(self) -> None:
        self.began = self.last = time.monotonic()
        self.tries = 0
        self.causes: dict[Address, str] = {}


class Transport(ABC):
    def __init__(self, settings: Settings, retry_for: float | None) -> None:
        self.settings = settings
        self._metadata = settings.metadata
        self._retry_for = retry_for
        self._address = settings.addresses[0]
        self._links: dict[Address, Link] = {}
        self._retired: dict[Link, bool] = {}
        self._answered = False
        self._closed = False

    def with_token(self, token: str) -> Self:
        """One that shares this one's connections, and sends another token."""
        other = copy.copy(self)
        other.settings = self.settings._replace(token=token)
        other._metadata = other.settings.metadata
        return other

    async def call(self, name: str, request: Message, response: type[M]) -> M:
        """Make the call `name`, as in "RunService/GetRun"."""
        outage = None
        while True:
            address, ticket = self._address, object()
            try:
                link = await self._borrow(address, ticket)
                try:
                    answer: M = await self._unary(link.method("unary_unary", name, response), request)
                finally:
                    await self._give_back(link, ticket)
            except (grpc.RpcError, UnreachableError) as error:
                outage = await self._recover(address, error, outage)
                mark_as_sent(request)
            else:
                self._answered = True
                return answer

    async def stream(
        self,
        name: str,
        request: Message | list[Any],
        response: type[M],
        *,
        resumable: bool = False,
        deadline: float | None = None,
    ) -> AsyncGenerator[M, None]:
        """A `resumable` stream is opened again after a break, with the request as the caller has since changed it.

        At the `deadline`, by time.monotonic, it just ends.
        """
        outage, begun = None, False
        while True:
            address, ticket = self._address, object()
            try:
                link = await self._borrow(address, ticket)
                try:
                    many = isinstance(request, list)
                    method = link.method("stream_stream" if many else "unary_stream", name, response)
                    timeout = None if deadline is None else max(deadline - time.monotonic(), 0)
                    sent = iter(request) if isinstance(request, list) else request
                    call = method(sent, metadata=self._metadata, timeout=timeout)
                    async with aclosing(self._receive(call)) as messages:
                        async for message in messages:
                            outage, begun, self._answered = None, True, True
                            yield message
                    return
                finally:
                    await self._give_back(link, ticket)
            except (grpc.RpcError, UnreachableError) as error:
                if deadline is not None and time.monotonic() >= deadline - _DEADLINE_SLACK_SECONDS:
                    return
                if begun and not resumable:
                    raise _translate(address, error) from None
                outage = await self._recover(address, error, outage)

    async def close(self) -> None:
        self._closed = True
        while self._links:
            await self._close(self._links.popitem()[1].channel)
        while self._retired:
            await self._close(self._retired.popitem()[0].channel)

    async def _borrow(self, address: Address, ticket: object) -> Link:
        while True:
            link = self._links.get(address) or await self._connect(address)
            link.calls.add(ticket)
            if self._links.get(address) is link:  # another thread may have retired it meanwhile
                return link
            await self._give_back(link, ticket)

    async def _give_back(self, link: Link, ticket: object) -> None:
        link.calls.discard(ticket)
        if self._retired and not link.calls and self._retired.pop(link, False):
            await self._close(link.channel)

    async def _retire(self, address: Address) -> None:
        """Behind a load balancer, only a new connection can reach another server. Calls under way keep the old one."""
        if link := self._links.pop(address, None):
            self._retired[link] = True
            await self._give_back(link, None)

    async def _connect(self, address: Address) -> Link:
        if self._closed:
            raise OncueError("the client is closed")
        opened = Link(await self._open(address))
        link = self._links.setdefault(address, opened)
        if link is not opened:
            await self._close(opened.channel)
        return link

    async def _recover(self, address: Address, failure: Exception, outage: Outage | None) -> Outage:
        """Move on to the next address, or raise if the failure is final."""
        error = _translate(address, failure)
        if not isinstance(error, UnavailableError):
            raise error from None
        if not isinstance(error, UnreachableError):
            self._answered = True
            await self._retire(address)
        now = time.monotonic()
        # A try that lasted this long was being served, as a wait is, so this failure is a new one.
        if outage is None or now - outage.last > FAILOVER_SECONDS:
            outage = Outage()
        outage.last = now
        outage.tries += 1
        outage.causes[address] = str(error)
        self._move_on(address)
        rounds, rest = divmod(outage.tries, len(self.settings.addresses))
        if rest == 0:
            usual = FAILOVER_SECONDS if self._answered else FIRST_CONTACT_SECONDS
            if now - outage.began >= (usual if self._retry_for is None else self._retry_for):
                raise UnavailableError("; ".join(dict.fromkeys(outage.causes.values()))) from None
            await self._sleep(min(0.05 * rounds, 0.25))
        return outage

    def _move_on(self, address: Address) -> None:
        addresses = self.settings.addresses
        if self._address == address:
            self._address = addresses[(addresses.index(address) + 1) % len(addresses)]

    @abstractmethod
    async def _open(self, address: Address) -> Any: ...

    @abstractmethod
    async def _close(self, channel: Any) -> None: ...

    @abstractmethod
    async def _unary(self, method: Callable[..., Any], request: Message) -> Any: ...

    @abstractmethod
    def _receive(self, call: Any) -> AsyncGenerator[Any, None]: ...

    @abstractmethod
    async def _sleep(self, seconds: float) -> None: ...


def _translate(address: Address, failure: Any) -> OncueError:
    if isinstance(failure, OncueError):
        return failure
    code, details = failure.code().name, failure.details() or ""
    if code == "UNAVAILABLE" and (cause := channel.connection_failure(address, details)):
        return UnreachableError(cause)
    if code in ("UNAVAILABLE", "CANCELLED"):
        return UnavailableError(f"{address}: {details}")
    if details == channel.WRITE_FAILED:  # Nothing was done, and another try may show why.
        return UnavailableError(f"{address} ended the call before all of it was sent")
    if code == "UNIMPLEMENTED":
        return OncueError(f"{address} is not an oncue server that knows this call: {details}")
    reason = next((value for name, value in failure.trailing_metadata() or () if name == "oncue-reason"), "")
    return from_status(code, details, reason)


class BlockingTransport(Transport):
    async def _open(self, address: Address) -> Any:
        return channel.open_channel(self.settings, address)

    async def _close(self, channel: Any) -> None:
        channel.close()

    async def _unary(self, method: Callable[..., Any], request: Message) -> Any:
        return method(request, metadata=self._metadata)

    async def _receive(self, call: Any) -> AsyncGenerator[Any, None]:
        try:
            for message in call:
                yield message
        finally:
            call.cancel()

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class AsyncTransport(Transport):
    async def exchange(self, name: str, request: Message, response: type[M]) -> M | None:
        """One message each way on a stream that is then kept open. None if there is no such stream to be had.

        The caller then makes an ordinary call, which finds the leader or says what is wrong.
        """
        address, ticket, answer = self._address, object(), None
        link = self._links.get(address)
        if link is None or not self.settings.token:
            return None
        link.calls.add(ticket)
        stream = link.idle_streams.pop(name, None)
        if stream is None or stream.done():
            stream = link.method("stream_stream", name, response)(metadata=self._metadata)
        try:
            await stream.write(request)
            answer = await stream.read()
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                self._move_on(address)  # Or a frozen server would be waited for twice.
        except asyncio.InvalidStateError:
            pass  # It ended before the write.
        finally:
            if isinstance(answer, response):
                link.idle_streams[name] = stream
            else:
                answer = None
                stream.cancel()
                mark_as_sent(request)
            await self._give_back(link, ticket)
        return answer

    async def _open(self, address: Address) -> Any:
        return await channel.open_async_channel(self.settings, address)

    async def _close(self, channel: Any) -> None:
        await channel.close()

    async def _unary(self, method: Callable[..., Any], request: Message) -> Any:
        return await method(request, metadata=self._metadata)

    async def _receive(self, call: Any) -> AsyncGenerator[Any, None]:
        try:
            while (message := await call.read()) is not grpc.aio.EOF:
                yield message
        finally:
            call.cancel()

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
