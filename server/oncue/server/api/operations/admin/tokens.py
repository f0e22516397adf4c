"""Tokens. An admin manages all of them, and a person who has signed in through the provider their own."""

import asyncio

from oncue.server.access import Caller
from oncue.server.api.operations.admin.users import check_label, check_name, check_user_exists
from oncue.server.api.operations.registry import operation
from oncue.server.definitions.validation.scope import MAX_SPAN
from oncue.server.errors import Invalid, NotFound, OverLimit
from oncue.server.runtime.core import Core
from oncue.server.schedules import show_span
from oncue.server.times import DAY, SECOND
from oncue.v1 import access_service_pb2 as pb

MAX_PERSONAL_LIFE = 365 * DAY
MAX_PERSONAL_TOKENS = 100


@operation("CreateToken")
async def create_token(core: Core, caller: Caller, request: pb.CreateTokenRequest) -> pb.CreateTokenResponse:
    life = request.expires_in.ToMicroseconds()
    # Only in person: a token that could make its own successor would never expire.
    if caller.in_person and request.user == caller.user:
        if not 0 < life <= MAX_PERSONAL_LIFE:
            raise Invalid("a personal token must expire within 365 days")
        if len(core.access.credentials_of(caller.user)) >= MAX_PERSONAL_TOKENS:
            raise OverLimit(f"a person may have {MAX_PERSONAL_TOKENS} tokens and sessions; revoke some first")
    else:
        caller.require_admin()
    if bool(request.user) == bool(request.queues):
        raise Invalid("a token is either a user's or an agent's: name a user, or queues, but not both")
    if request.HasField("expires_in") and not SECOND <= life <= MAX_SPAN:
        raise Invalid("a token expires in between one second and 100 years")
    if request.user:
        check_user_exists(core, request.user)
    if request.name:
        check_label("a token's label", request.name)
    for queue in request.queues:
        check_name("queue", queue)
    state = core.begin()
    token = pb.Token(name=request.name, user=request.user, queues=sorted(set(request.queues)))
    text = core.access.create_token(core.changes, token, state.now, life)
    core.audit(caller, "", "create token", _describe(token) + (f", for {show_span(life)}" if life else ""))
    if token.queues:
        core.agent_tokens_changed()
    await core.commit()
    return pb.CreateTokenResponse(token=token, text=text)


@operation("ListTokens")
async def list_tokens(core: Core, caller: Caller, request: pb.ListTokensRequest) -> pb.ListTokensResponse:
    if not caller.in_person:
        caller.require_admin()
    tokens = [each.describe() for each in core.access.credentials.values() if _manages(caller, each.token)]
    await core.sync()
    return pb.ListTokensResponse(tokens=sorted(tokens, key=lambda token: token.created_at.ToMicroseconds()))


@operation("RevokeToken")
async def revoke_token(core: Core, caller: Caller, request: pb.NameRequest) -> pb.Done:
    if not caller.in_person:
        caller.require_admin()
    access = core.access
    credential = access.credentials.get(request.name)
    if credential is None or not _manages(caller, credential.token):
        # The name is not repeated, as it may be a whole token given by mistake.
        raise NotFound("no token has that id; oncue token list shows the ids")
    token = credential.token
    replaced = token.id == access.admin_token_id
    core.begin()
    access.revoke_token(core.changes, token.id)
    core.audit(caller, "", "revoke token", _describe(token))
    if token.queues:
        core.agent_tokens_changed()

    async def finish() -> None:
        await core.commit()
        if replaced:
            access.write_admin_token()

    await asyncio.shield(finish())  # the file must be written even if the caller hangs up
    return pb.Done()


def _manages(caller: Caller, token: pb.Token) -> bool:
    return caller.is_admin or token.user == caller.user


def _describe(token: pb.Token) -> str:
    return f"{token.id} for user {token.user}" if token.user else f"{token.id} for queues {', '.join(token.queues)}"
