"""What every request for a page goes through: the Host check, signing in, the CSRF check and the headers."""

import ipaddress
import logging
import socket
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles
from starlette.types import Message, Receive, Scope, Send

from oncue.server.api.console import pages
from oncue.server.api.console.forms.form import Form
from oncue.server.api.console.forms.repeats import Repeats
from oncue.server.api.console.links import link
from oncue.server.api.console.sessions import Cookies
from oncue.server.api.console.visit import PAGES, Page, Visit
from oncue.server.api.http import web
from oncue.server.errors import Denied, Refusal, Unauthenticated
from oncue.server.runtime.node import Node, Standby
from oncue.server.settings import split_address

__all__ = ["Site", "pages"]

log = logging.getLogger(__name__)

MAX_FORM_BYTES = 1 << 20
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
HEADINGS = {403: "Not allowed", 404: "Not found", 413: "Too large", 500: "Something went wrong", 503: "Not available"}


class Site:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._cookies = Cookies(node.keyring)
        self._repeats = Repeats()
        settings = node.settings
        names = ("localhost", socket.gethostname(), split_address(settings.http)[0], *settings.tls_names)
        self._names = {name.lower() for name in names}
        routes = [Route(page.path, partial(self._serve, page), methods=page.methods) for page in PAGES]
        self._router = Router(
            [*routes, Mount("/static/{version}", StaticFiles(directory=Path(__file__).with_name("static")))]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                lasting = scope["path"].startswith("/static/") and message["status"] < 400
                cache = {"Cache-Control": "max-age=31536000, immutable" if lasting else "no-store"}
                MutableHeaders(scope=message).update(HEADERS | cache)
            await send(message)

        request = Request(scope, receive)
        if not self._is_own_host(request):
            advice = "the console does not answer to this host name; start the server with --tls-name NAME to add it\n"
            return await Response(advice, 421, media_type="text/plain")(scope, receive, send_guarded)
        try:
            await self._router(scope, receive, send_guarded)
        except HTTPException as error:
            response = _problem(Visit(request, self._cookies), error.status_code, "there is no such page")
            await response(scope, receive, send_guarded)

    def _is_own_host(self, request: Request) -> bool:
        """Keeps out a page whose own name has been pointed at this server. An address cannot be pointed anywhere."""
        if request.scope["scheme"] == "https" and self._node.settings.tls_cert:
            return True  # the browser has checked the name against the certificate
        host = request.headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        with suppress(ValueError):
            return bool(ipaddress.ip_address(name))
        return name in self._names

    async def _serve(self, page: Page, request: Request) -> Response:
        response = await self._answer(page, request)
        if response.status_code == 303 and "oncue-form" in request.headers:
            # The page's script sent the form. It cannot see a redirect, and must go there itself.
            answer = Response(None, 204)
            answer.raw_headers = [header for header in response.raw_headers if header[0] != b"content-length"]
            return answer
        return response

    async def _answer(self, page: Page, request: Request) -> Response:
        visit = Visit(request, self._cookies)
        try:
            await self._admit(page, visit)
            with visit.core.access.calls.guard(visit.caller):
                return await self._repeats.answer(visit, partial(page.handler, visit))
        except Unauthenticated:
            back = visit.came_from if visit.posted else visit.here
            return RedirectResponse(link("sign-in", back=back if back != "/" else ""), 303)
        except Standby:
            return visit.page("server/standby.html", status=503)
        except Refusal as refusal:
            return _problem(visit, web.status_of(refusal), str(refusal))
        except Exception:
            log.exception("the console's page %s failed", page.path)
            return _problem(visit, 500, "the server failed; its log has the cause")

    async def _admit(self, page: Page, visit: Visit) -> None:
        request = visit.request
        visit.query = Form(web.pairs(request.scope["query_string"]))
        if visit.posted:
            web.refuse_other_sites(request)
            visit.form = Form(web.pairs(await web.read_body(request, MAX_FORM_BYTES, "a form is limited to 1 MiB")))
        visit.core = self._node.leading_core()
        if page.public:
            return
        session, caller = self._cookies.session(request), visit.signed_in_as()
        if session is None or caller is None:
            raise Unauthenticated
        # A list's project filter does what --project does for a command.
        visit.session, visit.caller = session, replace(caller, project=visit.form["project"] or visit.query["project"])
        if visit.posted and not session.made(visit.form["csrf"]):
            raise Denied("this form is not from your present session; load its page again")


def _problem(visit: Visit, status: int, message: str) -> Response:
    heading = HEADINGS.get(status, "That cannot be done")
    return visit.page("problem.html", status=status, heading=heading, message=message)
