"""HTTP requests with a connection's credentials, which go to its own origin and nowhere else."""

import json
import math
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Self
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import httpx2
from httpx2 import URL

from oncue.agent.attempts.masking import MASK, SHORTEST
from oncue.agent.connections import oauth2
from oncue.agent.connections.deadline import Deadline
from oncue.agent.connections.errors import MAX_REPLY, SourceError, too_large
from oncue.agent.connections.ntlm import NtlmAuth
from oncue.agent.connections.security import login, tls_context
from oncue.v1.connection_pb2 import Connection

MAX_REDIRECTS = 5
_HTML = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html|head|body)\b", re.I | re.S
)


class StatusError(SourceError):
    """A reply that is not a success."""

    def __init__(self, reply: "Reply") -> None:
        pause = _retry_after(reply.headers.get("retry-after", ""))
        words = [f"{reply.where} answered {reply.status} {httpx2.codes.get_reason_phrase(reply.status)}".strip()]
        words += [_explanation(reply), f"asked to wait {pause:.0f} s" if pause else ""]
        super().__init__(": ".join(filter(None, words)), retry_after=pause)
        self.reply = reply


class _LoginError(StatusError, oauth2.Refused):
    """A token service has refused a client."""


@dataclass(frozen=True, slots=True)
class Reply:
    url: URL
    status: int
    headers: httpx2.Headers
    body: bytes

    @property
    def where(self) -> str:
        return _shown(self.url)

    def data(self) -> bytes:
        """The body, unless it is a page for people."""
        if _HTML.match(self.body[:4096]):
            raise SourceError(f"{self.where} gave an HTML page in place of data, perhaps a login page")
        return self.body

    def json(self) -> Any:
        try:
            return json.loads(self.data())
        except (ValueError, RecursionError) as error:
            raise SourceError(f"{self.where} did not give JSON: {error}") from error


class Http:
    """The requests of one reading. They share a socket, as NTLM needs; no idle one is kept between readings."""

    def __init__(self, connection: Connection, deadline: Deadline) -> None:
        self._connection = connection
        self._deadline = deadline
        self.base = _parse(connection.url)
        self._client = httpx2.Client(verify=tls_context(connection), headers={"User-Agent": "oncue"})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def address(self, url: str) -> URL:
        """A source's own `url`, which may be relative to the connection's."""
        if not url or url == self._connection.url:
            return self.base
        target = _parse(str(under(self.base, "").join(url)))
        if _origin(target) != _origin(self.base):
            raise SourceError(f"{_shown(target)} is not on the server of its connection, {_shown(self.base)}")
        return _with_params(target, self.base.params.multi_items())

    def request(
        self,
        url: URL,
        headers: dict[str, str] | None = None,
        *,
        method: str = "GET",
        body: bytes = b"",
        headers_only: bool = False,
    ) -> Reply:
        """Follows redirects. Raises StatusError unless the last reply is a success."""
        for _ in range(MAX_REDIRECTS + 1):
            request = self._client.build_request(method, url, headers=headers, content=body)
            request.extensions["headers_only"] = headers_only
            if _origin(url) == _origin(self.base):
                reply = self._send_as_user(request)
            else:
                request.headers.pop("cookie", None)  # The jar tells hosts apart, but not ports.
                reply = self._send(request)
            if 200 <= reply.status < 300:
                return reply
            if reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                raise StatusError(reply)
            url = _parse(str(url.join(reply.headers["location"])))
            if (reply.url.scheme, url.scheme) == ("https", "http"):
                raise SourceError(f"{reply.where} redirects to an address without TLS")
        raise SourceError(f"{_shown(url)} redirects more than {MAX_REDIRECTS} times")

    def _send_as_user(self, request: httpx2.Request) -> Reply:
        connection = self._connection
        request.headers.update({name: value.text.strip() for name, value in connection.headers.items()})
        request.url = _with_params(request.url, ((name, text.text.strip()) for name, text in connection.query.items()))
        if connection.HasField("oauth2"):
            token = ""
            for _ in range(2):  # A token can be withdrawn before its time.
                token = self.token(refused=token)
                request.headers["Authorization"] = f"Bearer {token}"
                if (reply := self._send(request)).status != 401:
                    break
            return reply
        if connection.bearer.text:
            request.headers["Authorization"] = f"Bearer {connection.bearer.text.strip()}"
        elif any(account := login(connection)):
            return self._send(request, NtlmAuth(*account) if connection.ntlm else httpx2.BasicAuth(*account))
        return self._send(request)

    def token(self, *, refused: str = "") -> str:
        """The connection's OAuth2 access token."""

        def post(url: str, form: dict[str, str], account: tuple[str, str] | None) -> Any:
            request = httpx2.Request("POST", _parse(url), data=form, headers={"Accept": "application/json"})
            reply = self._send(request, httpx2.BasicAuth(*account) if account else None)
            if reply.status != 200:
                raise (_LoginError if reply.status in (400, 401, 403) else StatusError)(reply)
            return reply.json()

        return oauth2.token(self._connection.oauth2, self.base.host, post, self._deadline, refused)

    def _send(self, request: httpx2.Request, auth: httpx2.Auth | None = None) -> Reply:
        request.extensions.update(timeout=httpx2.Timeout(self._deadline.left()).as_dict(), trace=self._trace)
        try:
            response = self._client.send(request, auth=auth, stream=True)
            try:
                body = b"" if request.extensions.get("headers_only") and response.is_success else _read_body(response)
            finally:
                response.close()
        except httpx2.LocalProtocolError as error:  # Its text quotes the header.
            raise SourceError("a header or token of the connection has characters that HTTP does not allow") from error
        except httpx2.HTTPError as error:
            raise SourceError(f"cannot read {_shown(request.url)}: {error}") from error
        # A server may echo it, and neither a token nor Basic's encoding of a password is among the known secrets.
        if len(credential := request.headers.get("authorization", "").partition(" ")[2]) >= SHORTEST:
            body = body.replace(credential.encode(), MASK)
        return Reply(request.url, response.status_code, response.headers, body)

    def _trace(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            self._deadline.guard(details["return_value"].get_extra_info("socket"))


def fetch(connection: Connection, deadline: Deadline, url: str, accept: str = "*/*") -> Reply:
    with Http(connection, deadline) as http:
        return http.request(http.address(url), {"Accept": accept})


def under(root: URL, path: str, options: dict[str, str] | None = None) -> URL:
    """`path` inside `root`, whose query is kept. Some OData servers refuse %24 for $, and + for a space."""
    query = [f"{name}={quote(value, safe=',/')}" for name, value in (options or {}).items()]
    query = [root.query.decode(), *query] if root.query else query
    folder = root.raw_path.decode().partition("?")[0].rstrip("/")
    whole = f"{folder}/" + quote(path, safe="/()'@=,") + ("?" + "&".join(query) if query else "")
    return root.copy_with(raw_path=whole.encode())


def _with_params(url: URL, params: Iterable[tuple[str, str]]) -> URL:
    """Adds those that it lacks. Its own query stays as written."""
    more = urlencode([(name, value) for name, value in params if name not in url.params], quote_via=quote)
    return url.copy_with(query=(url.query + b"&" + more.encode()).removeprefix(b"&")) if more else url


def _parse(url: str) -> URL:
    with suppress(httpx2.InvalidURL):
        if (parsed := URL(url)).scheme in ("http", "https") and parsed.host:
            return parsed.copy_with(userinfo=b"")  # Else the client would send it, past the check of the origin.
    raise SourceError("the address must be a valid URL that begins with http:// or https://")


def _origin(url: URL) -> tuple[str, bytes]:
    return url.scheme, url.netloc


def _shown(url: URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}{url.path}"  # A query often holds a key.


def _read_body(response: httpx2.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_REPLY:
            raise too_large(f"the reply of {_shown(response.url)}")
    return bytes(body)


def _retry_after(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(text)) else 0
    return seconds if 0 < seconds < math.inf else 0


def _explanation(reply: Reply) -> str:
    """The message in an OAuth2 or OData error. Any other body might echo the request."""
    with suppress(SourceError, AttributeError, KeyError, TypeError, ElementTree.ParseError):
        if "xml" in reply.headers.get("content-type", ""):
            root = ElementTree.fromstring(reply.body)
            return root.findtext("{*}message", "") if root.tag.endswith("metadata}error") else ""
        document = reply.json()
        if "error_description" in document:
            return str(document["error_description"]).partition("\r\n")[0]  # Trace ids follow, new each time.
        error = document.get("odata.error") or document["error"]
        message = error if isinstance(error, str) else error["message"]
        return str(message if isinstance(message, str) else message["value"])
    return ""
