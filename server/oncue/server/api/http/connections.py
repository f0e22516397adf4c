"""Accepts HTTP connections, and closes those that make no progress.

Uvicorn's own listener takes any number, and waits for ever for a first request or for a caller to read.
"""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Callable

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

SILENCE_SECONDS = 10.0  # for a TLS handshake, and then for the head of each request
UNREAD_SECONDS = 60.0  # for a caller to read any more of an answer
ACCEPT_RETRY_SECONDS = 0.1


class Connection(H11Protocol):
    on_close: Callable[[], object]
    _timer: asyncio.TimerHandle
    _unsent = 0
    _unread_seconds = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(SILENCE_SECONDS, self._check, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self.on_close()
        super().connection_lost(exc)

    @property
    def waits_for_caller(self) -> bool:
        """Whether only the caller holds it up, by not sending a whole request or not reading the answer."""
        answering = self.cycle is not None and not self.cycle.response_complete
        return not answering or self.conn.their_state is h11.SEND_BODY or self._unread_seconds > 0

    def _check(self, earlier_request: object) -> None:
        unsent = self.transport.get_write_buffer_size()
        self._unread_seconds = self._unread_seconds + SILENCE_SECONDS if unsent and unsent == self._unsent else 0
        self._unsent = unsent
        silent = self.cycle is earlier_request and (self.cycle is None or self.cycle.response_complete)
        if (silent and not unsent) or self._unread_seconds >= UNREAD_SECONDS:
            self.transport.abort()
        else:
            done = self.cycle if self.cycle is not None and self.cycle.response_complete else None
            self._timer = self.loop.call_later(SILENCE_SECONDS, self._check, done)


class Acceptor:
    def __init__(self, new_connection: Callable[[], Connection], tls: ssl.SSLContext | None, limit: int) -> None:
        self._new_connection, self._tls, self._limit = new_connection, tls, limit
        self._open: dict[Connection, asyncio.Task[None]] = {}  # oldest first, each with the task that sets it up

    async def accept_for_ever(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        listener.setblocking(False)
        try:
            while True:
                try:
                    peer, _ = await loop.sock_accept(listener)
                except OSError:
                    await asyncio.sleep(ACCEPT_RETRY_SECONDS)
                    continue
                if len(self._open) < self._limit or self._close_oldest_waiting():
                    connection = self._new_connection()
                    self._open[connection] = loop.create_task(self._set_up(connection, peer))
                else:
                    peer.close()
                await asyncio.sleep(0)  # a flood of connections must not hold up the engine
        finally:
            for setting_up in self._open.values():
                setting_up.cancel()

    async def _set_up(self, connection: Connection, peer: socket.socket) -> None:
        connection.on_close = lambda: self._open.pop(connection, None)
        timeout = SILENCE_SECONDS if self._tls else None
        try:
            with contextlib.suppress(OSError):
                await asyncio.get_running_loop().connect_accepted_socket(
                    lambda: connection, peer, ssl=self._tls, ssl_handshake_timeout=timeout
                )
        finally:
            if connection.transport is None:
                connection.on_close()

    def _close_oldest_waiting(self) -> bool:
        oldest = next((connection for connection in self._open if connection.waits_for_caller), None)
        if oldest is None:
            return False
        self._open.pop(oldest).cancel()
        if oldest.transport is not None:
            oldest.transport.abort()
        return True
