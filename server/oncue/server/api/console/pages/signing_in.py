"""Signing in, by a one-time link or with a token, and signing out."""

from starlette.responses import Response

from oncue.server.access import VIEWER
from oncue.server.api.console.visit import Visit, page
from oncue.server.api.http import web
from oncue.server.api.operations.admin.sign_in import LINKS
from oncue.server.errors import Denied, Invalid, Refusal


@page("/sign-in", "GET", "POST", public=True)
async def sign_in(visit: Visit) -> Response:
    access, code = visit.core.access, visit.query["code"]
    if visit.request.method == "HEAD" or not (visit.posted or code):
        return visit.page("server/sign_in.html")
    try:
        if visit.posted and not visit.form.text("token"):
            raise Invalid("paste a token")
        caller = access.authenticate(visit.form["token"]) if visit.posted else access.caller_for_token(LINKS.use(code))
        if caller.queues is not None:
            raise Denied("that is an agent's token; the console needs a user's")
        caller.require_anywhere(VIEWER)
    except Refusal as refusal:
        # Whoever clicks their link a second time is signed in already.
        if not visit.posted and visit.signed_in_as():
            return visit.done(f"You are still signed in as before: {refusal}", tone="warning")
        visit.form.faults.append(str(refusal))
        return visit.page("server/sign_in.html", status=web.status_of(refusal))
    return await begin_session(visit, caller.token_id, visit.came_from)


async def begin_session(visit: Visit, token_id: str, to: str) -> Response:
    with visit.core.command() as state:
        # The browser loses its present cookie, and could never sign that one out.
        _end_session(visit, keep=token_id)
        sign_in_id = visit.core.access.sign_ins.begin(state.changes, token_id, state.now)
    await visit.core.commit()
    response = visit.done("", to)
    visit.cookies.leave_session(visit.request, response, sign_in_id)
    return response


def _end_session(visit: Visit, keep: str = "") -> None:
    access, changes, caller = visit.core.access, visit.core.changes, visit.signed_in_as()
    if session := visit.cookies.session(visit.request):
        access.sign_ins.end(changes, session.sign_in_id)
    if caller and caller.in_person and caller.token_id != keep:
        access.revoke_token(changes, caller.token_id)


@page("/sign-out", "POST")
async def sign_out(visit: Visit) -> Response:
    with visit.core.command():
        _end_session(visit)
    await visit.core.commit()
    response = visit.done("You are signed out", "/sign-in")
    visit.cookies.drop_session(response)
    return response
