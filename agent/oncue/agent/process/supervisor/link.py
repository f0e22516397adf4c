"""The supervisor's side of its connection to an agent."""

import hmac
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from oncue.agent.process.loop import Loop
from oncue.agent.process.protocol import Decoder, Message, encode

_MAX_STRANGERS = 16
_MAX_UNSENT = 16 << 20
_READ_SIZE = 96 << 10  # From 128 KiB on, malloc would map and unmap memory for each read.


class Link:
    """Listens for agents, and talks to the last one that knew the password."""

    def __init__(self, loop: Loop, on_message: Callable[[Message], None], on_lost: Callable[[], None]) -> None:
        self._loop = loop
        self._on_message = on_message
        self._on_lost = on_lost
        self.password = os.urandom(32).hex()
        self._strangers: dict[socket.socket, bytes] = {}
        self._agent: socket.socket | None = None
        self._decoder = Decoder()
        self._messages: list[Message] = []
        self._unsent = bytearray()
        self._blocked = False
        self.attached = False
        """Whether the agent has been told what is here, so that it can make sense of news."""
        if sys.platform == "linux":
            # An abstract name has no limit on the state folder's path, and leaves no file behind.
            self.address = "\0oncue-" + os.urandom(16).hex()
            self._listener = socket.create_server(self.address, family=socket.AF_UNIX)
        else:
            self._listener = socket.create_server(("127.0.0.1", 0))
            self.address = str(self._listener.getsockname()[1])
        self._listener.setblocking(False)
        loop.watch(self._listener.fileno(), self._accept)

    @property
    def connected(self) -> bool:
        return self._agent is not None

    @property
    def congested(self) -> bool:
        return len(self._unsent) > _MAX_UNSENT

    @property
    def has_news(self) -> bool:
        return bool(self._messages)

    def send(self, message: Message) -> None:
        """It leaves at the next `flush`. With no agent attached, it is dropped."""
        if self.attached:
            self._messages.append(message)

    def flush(self) -> None:
        if self._messages:
            self._unsent += encode(self._messages)
            self._messages.clear()
            if not self._blocked:
                self._write()

    def close(self) -> None:
        self._discard(self._listener)
        self.drop_agent()

    def drop_agent(self) -> None:
        if agent := self._agent:
            self._agent, self.attached = None, False
            self._discard(agent)
            self._messages.clear()
            self._unsent.clear()
            self._on_lost()

    def _accept(self) -> None:
        with suppress(OSError):
            stranger, _ = self._listener.accept()
            stranger.setblocking(False)
            if len(self._strangers) >= _MAX_STRANGERS:
                self._discard(next(iter(self._strangers)))
            self._strangers[stranger] = b""
            self._loop.watch(stranger.fileno(), partial(self._greet, stranger))

    def _greet(self, stranger: socket.socket) -> None:
        if stranger not in self._strangers:
            return None
        greeting, answer = self.password[:32].encode(), self.password[32:].encode()
        data = _receive(stranger, len(greeting) - len(self._strangers[stranger]))
        heard = self._strangers[stranger] = self._strangers[stranger] + data
        if data and len(heard) < len(greeting):
            return None
        if not hmac.compare_digest(heard, greeting):
            return self._discard(stranger)
        del self._strangers[stranger]
        self.drop_agent()
        if stranger.family == socket.AF_INET:
            stranger.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._agent, self._decoder, self._blocked = stranger, Decoder(), False
        self._loop.watch(stranger.fileno(), partial(self._read, stranger))
        self._unsent += answer
        return self._write()

    def _read(self, agent: socket.socket) -> None:
        if agent is not self._agent:
            return
        if not (data := _receive(agent, _READ_SIZE)):
            self.drop_agent()
        for message in self._decoder.feed(data):
            self._on_message(message)

    def _write(self) -> None:
        if not (agent := self._agent):
            return
        try:
            del self._unsent[: agent.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:  # The agent has gone. What it sent before is still read.
            self._unsent.clear()
        if self._blocked != bool(self._unsent):
            self._blocked = not self._blocked
            self._loop.watch(agent.fileno(), partial(self._read, agent), self._write if self._blocked else None)

    def _discard(self, connection: socket.socket) -> None:
        self._strangers.pop(connection, None)
        self._loop.watch(connection.fileno(), None)
        connection.close()


def _receive(connection: socket.socket, size: int) -> bytes:
    try:
        return connection.recv(size)
    except OSError:
        return b""
