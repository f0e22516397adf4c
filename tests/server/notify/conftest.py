"""Real receivers on loopback ports."""

import email
import email.policy
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.waiting import free_port, wait_until


class Hook:
    """A web hook. It answers with `status`, and keeps only what it accepted. Until it is opened, nothing listens."""

    def __init__(self):
        self.port, self.status, self.hangs = free_port(), 200, False
        # Apprise would give up after 4 s, and on a busy machine the message would then arrive twice.
        self.url = f"json://bot:hush-password@127.0.0.1:{self.port}/hush-path?cto=60&rto=60"
        self.messages, self.calls = [], 0
        self._closed, self._server = threading.Event(), None

    def open(self):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), hook.status
                hook.calls += 1
                while hook.hangs and not hook._closed.wait(0.2):
                    self.wfile.write(b"H")  # a trickle, which no socket's time limit ends
                if status == 200:
                    hook.messages.append(message)
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self._server.handle_error = lambda *_: None
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def close(self):
        self._closed.set()
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    def titles(self, count):
        wait_until(lambda: len(self.messages) >= count, message=lambda: self.messages)
        return [message["title"] for message in self.messages]


class Mailbox:
    def __init__(self):
        self.port, self.mails, self.logins = free_port(), [], []
        self.server = f"mailto://127.0.0.1:{self.port}"
        self.url = f"{self.server}?from=oncue@example.com&to=ops@example.com"

    def authenticate(self, server, session, envelope, mechanism, login):
        self.logins.append((login.login.decode(), login.password.decode()))
        return AuthResult(success=login.password == b"hush-password", handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.recipients, mail.encrypted = envelope.rcpt_tos, bool(server.transport.get_extra_info("ssl_object"))
        mail.text = mail.get_body(["html", "plain"]).get_content().replace("\r\n", "\n").rstrip()
        self.mails.append(mail)
        return "250 OK"

    def wait(self, count=1):
        wait_until(lambda: len(self.mails) >= count)
        return self.mails


@pytest.fixture
def new_hook():
    hooks = []
    yield lambda: hooks.append(Hook()) or hooks[-1]
    for hook in hooks:
        hook.close()


@pytest.fixture
def hook(new_hook):
    return new_hook().open()


@pytest.fixture
def new_mailbox():
    """With a mode, the address asks for that kind of TLS and logs in. With no certificate, the server has no TLS."""
    controllers = []

    def opened(mode="", chain=None, key=None):
        box, options = Mailbox(), {}
        if mode:
            box.url = box.url.replace("mailto://", "mailtos://bot:hush-password@") + "&mode=ssl" * (mode == "ssl")
        if chain:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(chain, key)
            options["ssl_context" if mode == "ssl" else "tls_context"] = context
        # It would take a password with no TLS too, so it is the sender that must refuse.
        options |= {"authenticator": box.authenticate, "auth_require_tls": False}
        controllers.append(Controller(box, hostname="127.0.0.1", port=box.port, ready_timeout=60, **options))
        controllers[-1].start()
        return box

    yield opened
    for controller in controllers:
        controller.stop()


@pytest.fixture
def mailbox(new_mailbox):
    return new_mailbox()
