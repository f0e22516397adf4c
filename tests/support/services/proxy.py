"""A TCP link between two loopback ports, which a test can break."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, target_port):
        self.target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        self._deaf = set()  # what arrives on these is thrown away, and their end is not passed on
        self._silent = False
        self._last_words = None
        threading.Thread(target=self._accept, daemon=True).start()

    def drop(self):
        """Loses everything without a word to either end, on new connections too until `mend`."""
        self._silent = True
        self._deaf.update(self._sockets)

    def mend(self):
        """New connections work. Dropped ones stay dead, as behind a firewall that has forgotten them."""
        self._silent = False

    def cut(self):
        """Closes every connection."""
        for one in list(self._sockets):
            _shut(one)

    def lose_answer_to(self, words):
        """The next request that holds these bytes arrives, and its connection is closed in place of the answer."""
        self._last_words = words

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                try:
                    far = socket.create_connection(self.target)
                except OSError:
                    near.close()
                    continue
                self._sockets += [near, far]
                if self._silent:
                    self._deaf.update((near, far))
                doomed = threading.Event()
                for ends in ((near, far, doomed, True), (far, near, doomed, False)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, target, doomed, asking):
        with suppress(OSError):
            while (data := source.recv(65536)) and (asking or not doomed.is_set()):
                if asking and self._last_words and self._last_words in data:
                    self._last_words = None
                    doomed.set()
                if source not in self._deaf:
                    target.sendall(data)
        if source not in self._deaf:
            _shut(target)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for one in [self._listener, *self._sockets]:
            _shut(one)
            one.close()


def _shut(one):
    with suppress(OSError):
        one.shutdown(socket.SHUT_RDWR)
