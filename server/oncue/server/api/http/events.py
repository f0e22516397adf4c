"""POST /events/NAME: the Fire operation for programs that speak only HTTP."""

import base64
from collections.abc import Callable
from datetime import UTC
from typing import TypeVar

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from oncue.client.results import Fired
from oncue.server.access import ANONYMOUS, Access, Caller
from oncue.server.api.http import web
from oncue.server.api.methods import REQUESTS
from oncue.server.api.operations.runs import web_hooks
from oncue.server.api.operations.runs.events import MAX_PAYLOAD_BYTES, PAYLOAD_TOO_LARGE, fire
from oncue.server.errors import Invalid, Refusal, Unauthenticated
from oncue.server.runtime.node import Node
from oncue.v1.event_service_pb2 import FireRequest, FireResponse

T = TypeVar("T")

# Java's HTTP clients answer a challenge only if Basic comes first, in a header of its own.
ADVICE = {
    401: [("WWW-Authenticate", 'Basic realm="oncue"'), ("WWW-Authenticate", "Bearer")],
    405: [("Allow", "POST")],
    503: [("Retry-After", "1")],
}


class Endpoint:
    def __init__(self, node: Node) -> None:
        self._node = node

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            response = (
                await self._fire(request) if request.method == "POST" else _error(405, "an event needs POST", "invalid")
            )
        except Refusal as refusal:
            response = _error(web.status_of(refusal), str(refusal), refusal.reason)
        for name, value in ADVICE.get(response.status_code, ()):
            response.headers.append(name, value)
        response.headers.update(web.PRIVATE_HEADERS)
        await response(scope, receive, send)

    async def _fire(self, request: Request) -> Response:
        # A browser that was once given a Basic password sends it with any site's form.
        web.refuse_other_sites(request)
        credential = _credential(request)
        message = _message(request)
        message.payload = await web.read_body(request, MAX_PAYLOAD_BYTES, PAYLOAD_TOO_LARGE)
        headers = request.headers
        message.key = message.key or web_hooks.delivery_id(headers, message.payload)
        await self._node.leading_core().access.guesses.take_turn(*request.client or ("", 0))
        core = self._node.leading_core()
        caller = _caller(core.access, credential)
        if caller is ANONYMOUS:
            message.password = credential
        with core.access.calls.guard(caller), REQUESTS.holding(caller.user, len(message.payload)):
            firing = fire(core, caller, message, headers)
            answer = await (web.while_connected(request.receive, firing) if message.HasField("wait") else firing)
        if answer is None:
            return Response()  # the caller has hung up
        return JSONResponse(Fired(answer).to_dict(), _status(answer, web_hooks.is_web_hook(headers)))


def _credential(request: Request) -> str:
    scheme, _, rest = request.headers.get("authorization", "").partition(" ")
    try:
        if scheme.lower() == "basic":
            user, _, password = base64.b64decode(rest.strip(), validate=True).decode().partition(":")
            text = password or user
        else:
            text = rest.strip().encode("latin-1").decode() if scheme.lower() == "bearer" else ""
    except ValueError:
        text = ""
    text = text or request.headers.get("x-gitlab-token", "")
    if not text and not web_hooks.is_signed(request.headers):
        raise Unauthenticated("send the event's password, or a token, as Bearer or Basic authorization")
    return text


def _caller(access: Access, credential: str) -> Caller:
    """What is not a token is taken for a password."""
    try:
        return access.authenticate(credential)
    except Unauthenticated:
        return ANONYMOUS


def _message(request: Request) -> FireRequest:
    query = web.pairs(request.scope["query_string"])
    params = dict(query)
    if len(params) < len(query):
        raise Invalid("a parameter is given twice")
    # No parameter's name has a dot, so these two cannot clash with a task's own.
    value, wait = (
        params.pop(f"oncue.{name}", None) or request.headers.get(f"oncue-{name}") for name in ("value", "wait")
    )
    key = request.headers.get("idempotency-key", "")
    message = FireRequest(name=request.path_params["name"], params=params, key=key)
    if value or wait:
        from oncue.taskfile import values

        if value:
            message.value.CopyFrom(_read("value", value, lambda text: values.parse_level(text, UTC)))
        if wait:
            message.wait.CopyFrom(_read("wait", f"{wait}s" if wait.isdigit() else wait, values.parse_duration))
    return message


def _read(name: str, text: str, parse: Callable[[str], T]) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise Invalid(f"{name}: {error}") from None


def _status(answer: FireResponse, web_hook: bool) -> int:
    if answer.runs:
        return 200 if all(run.HasField("finished_at") for run in answer.runs) else 202
    if not all(task.refused for task in answer.no_runs):
        return 202
    if not web_hook:
        return 409
    # A service repeats a delivery that fails, and in the end switches its hook off.
    return 503 if any(task.no_room for task in answer.no_runs) else 200


def _error(status: int, message: str, reason: str) -> Response:
    return JSONResponse({"error": message, "reason": reason}, status)
