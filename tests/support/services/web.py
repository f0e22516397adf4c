"""A small web server whose answers a test writes."""

import json
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.certificates import write_certificate


class Refusal(Exception):
    """Raised with (status, body[, headers]) to answer at once."""


class Web(ThreadingHTTPServer):
    """`routes` maps the start of a path to a body, to (status, body[, headers]), or to a function that gives either.

    A function gets the request. It may give None after writing to `request.wfile` itself.
    """

    request_queue_size = 1024

    def __init__(self, tls_folder=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes, self.requests = {}, []
        self.closing = threading.Event()
        self.url = f"http{'s' if tls_folder else ''}://127.0.0.1:{self.server_port}"
        if tls_folder:
            self.certificate, key, self.ca = map(str, write_certificate(tls_folder, "127.0.0.1"))
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate, key)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def drip(self, start):
        """A route that sends `start`, and then a byte now and then for ever."""

        def route(request):
            request.wfile.write(start)
            while not self.closing.wait(0.05):
                request.wfile.write(b"1")

        return route


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_GET(self):
        url = urlsplit(self.path)
        self.route, self.raw_query, self.query = unquote(url.path), url.query, dict(parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.route, self.headers))
        routes = self.server.routes
        answer = routes.get(max(filter(self.route.startswith, list(routes)), key=len, default=None), (404, ""))
        try:
            answer = answer(self) if callable(answer) else answer
        except Refusal as refusal:
            answer = refusal.args
        if answer is None:
            self.close_connection = True
        else:
            self._send(*(answer if isinstance(answer, tuple) else (200, answer)))

    do_HEAD = do_POST = do_GET

    def _send(self, status, body, headers=None):
        kind = "application/json" if isinstance(body, dict | list) else "text/plain"
        body = json.dumps(body) if isinstance(body, dict | list) else body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
