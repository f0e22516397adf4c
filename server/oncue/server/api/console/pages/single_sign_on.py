"""Signing in through the OpenID Connect provider, and a person's own tokens."""

from google.protobuf.duration_pb2 import Duration
from starlette.responses import RedirectResponse, Response

from oncue.server.access import sign_ins
from oncue.server.access.oidc import people
from oncue.server.access.oidc.provider import Identity, Provider
from oncue.server.api.console.forms.form import number
from oncue.server.api.console.pages.signing_in import begin_session
from oncue.server.api.console.visit import Visit, page
from oncue.server.api.http import web
from oncue.server.api.operations.admin import tokens
from oncue.server.errors import Denied, NotFound, Refusal
from oncue.server.runtime.access_checks import note_roles
from oncue.server.times import DAY, SECOND
from oncue.v1 import access_service_pb2 as pb

CALLBACK = "/sign-in/callback"
MAX_SESSIONS = 20  # of one person
LIFETIMES = {"7": "7 days", "30": "30 days", "90": "90 days", "365": "A year"}


@page("/sign-in/provider", public=True)
async def to_provider(visit: Visit) -> Response:
    provider = _provider(visit)
    try:
        return await _redirect(visit, provider, visit.came_from, ask_consent=False)
    except Refusal as refusal:
        return _refused(visit, refusal)


@page(CALLBACK, public=True)
async def from_provider(visit: Visit) -> Response:
    provider, flow = _provider(visit), visit.cookies.flow(visit.request)
    try:
        if flow is None:
            raise Denied("this sign-in took too long, or was not begun in this browser; try again")
        identity = await provider.finish(flow, visit.query.values)
        user = await _admit(visit, provider, identity)
        if flow["may_ask_consent"] and not people.refresh_token(visit.core.access, user):
            return await _redirect(visit, provider, flow["back"], ask_consent=True)
        response = await begin_session(visit, _session_token(visit, user), flow["back"])
    except Refusal as refusal:
        response = _refused(visit, refusal)
    visit.cookies.drop_flow(response)
    return response


def _provider(visit: Visit) -> Provider:
    if visit.core.access.provider is None:
        raise NotFound("this server has no single sign-on")
    return visit.core.access.provider


async def _redirect(visit: Visit, provider: Provider, back: str, *, ask_consent: bool) -> Response:
    # The provider takes only the addresses that are registered with it, so the browser's own can be trusted here.
    origin = f"{'https' if web.is_secure(visit.request) else 'http'}://{visit.request.headers['host']}"
    url, flow = await provider.begin(origin + CALLBACK, ask_consent=ask_consent)
    response = RedirectResponse(url, 303)
    visit.cookies.leave_flow(visit.request, response, flow | {"back": back if len(back) < 1000 else "/"})
    return response


async def _admit(visit: Visit, provider: Provider, identity: Identity) -> pb.User:
    core, settings = visit.core, provider.settings
    user = known = people.find(core.access, identity)
    # Anyone with an account at the provider gets this far, and must leave nothing behind.
    if known or people.roles_of(identity.groups, settings):
        with core.command() as state:
            user = people.confirm(core.access, state.changes, identity, settings, state.now)
            note_roles(core, known, user)
        await core.commit()
    if not (user and user.roles):
        found = f'the claim "{settings.groups_claim}" names {", ".join(sorted(identity.groups)[:20]) or "none"}'
        raise Denied(f"none of your groups has a role here ({found}); ask an admin of this server")
    return user


def _session_token(visit: Visit, user: pb.User) -> str:
    """A session stands on a token whose text nobody is given, so that all that ends a token ends it too."""
    access, token = visit.core.access, pb.Token(name="console session", user=user.name, session=True)
    with visit.core.command() as state:
        earlier = [each.token.id for each in access.credentials_of(user.name) if each.token.session]
        for token_id in earlier[: 1 - MAX_SESSIONS]:
            access.revoke_token(state.changes, token_id)
        access.create_token(state.changes, token, state.now, sign_ins.LIFE)
    return token.id


def _refused(visit: Visit, refusal: Refusal) -> Response:
    visit.form.faults.append(str(refusal))
    return visit.page("server/sign_in.html", status=web.status_of(refusal))


@page("/tokens", "GET", "POST")
async def own_tokens(visit: Visit) -> Response:
    if not visit.caller.in_person:
        raise Denied("only someone who has signed in through single sign-on makes tokens here; see `oncue token`")
    form, made = visit.form, None
    form.values.setdefault("days", "30")
    if visit.posted:
        with form.attempt():
            life = Duration(seconds=min(number(form["days"], "a number of days"), 100_000) * DAY // SECOND)
            request = pb.CreateTokenRequest(name=form.text("name"), user=visit.caller.user, expires_in=life)
            made = await visit.call(tokens.create_token, request)
    found = await visit.call(tokens.list_tokens, pb.ListTokensRequest())
    own = [token for token in reversed(found.tokens) if token.user == visit.caller.user]
    return visit.page("server/tokens.html", tokens=own, made=made, lifetimes=LIFETIMES)


@page("/tokens/revoke", "POST")
async def revoke(visit: Visit) -> Response:
    await visit.call(tokens.revoke_token, pb.NameRequest(name=visit.form["token"]))
    return visit.done("The token is revoked", "/tokens")
