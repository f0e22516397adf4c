"""AccessService: users, tokens, secrets and the audit trail."""

import asyncio

from sqlalchemy import select

from oncue.server.access import ADMIN, EDITOR, Caller
from oncue.server.access.callers import ALL_PROJECTS, role_name
from oncue.server.api.operations import lookups
from oncue.server.api.operations.registry import operation
from oncue.server.definitions import users_of
from oncue.server.definitions.validation.names import name_fault
from oncue.server.errors import Invalid, NotFound, OverLimit, WrongState
from oncue.server.names import bare_name
from oncue.server.runtime.core import Core
from oncue.server.store import tables
from oncue.v1 import access_service_pb2 as pb

MAX_LABEL_LENGTH = 128
MAX_SECRET_BYTES = 64 * 1024
MIN_MASKED_BYTES = 6  # masking anything shorter would garble ordinary output


@operation("WhoAmI")
async def who_am_i(core: Core, caller: Caller, request: pb.WhoAmIRequest) -> pb.User:
    user = core.access.users[caller.user]
    await core.sync()
    return user


@operation("SetUser")
async def set_user(core: Core, caller: Caller, request: pb.SetUserRequest) -> pb.User:
    caller.require_admin()
    _check_label("a user's name", request.name)
    user = pb.User(name=request.name)
    if request.name in core.access.users:
        user.CopyFrom(core.access.users[request.name])
    done = []
    for project, role in sorted(request.roles.items()):
        if project != ALL_PROJECTS:
            _check_name("project", project)
        if role not in pb.Role.values():
            raise Invalid(f"there is no role numbered {role}")
        user.roles[project] = role
        if not role:
            del user.roles[project]
        done.append(f"{role_name(role) if role else 'no role'} in {project}")
    for label, grant in sorted(request.sees.items()):
        _check_label("a visibility label", label)
        user.sees[label].CopyFrom(grant)
        if not grant.values:
            del user.sees[label]
        done.append(f"sees {label} {list(grant.values)}")
    core.begin()
    core.access.put_user(core.changes, user)
    core.audit(caller, "", "set user", f"{user.name}: {', '.join(done)}" if done else user.name)
    core.refresh_jobs()
    await core.commit()
    return user


@operation("ListUsers")
async def list_users(core: Core, caller: Caller, request: pb.ListUsersRequest) -> pb.ListUsersResponse:
    caller.require_admin()
    response = pb.ListUsersResponse(users=[user for _, user in sorted(core.access.users.items())])
    await core.sync()
    return response


@operation("DeleteUser")
async def delete_user(core: Core, caller: Caller, request: pb.NameRequest) -> pb.Done:
    caller.require_admin()
    _check_user_exists(core, request.name)
    core.begin()
    core.access.delete_user(core.changes, request.name)
    core.audit(caller, "", "delete user", request.name)
    core.refresh_jobs()
    await core.commit()
    return pb.Done()


@operation("CreateToken")
async def create_token(core: Core, caller: Caller, request: pb.CreateTokenRequest) -> pb.CreateTokenResponse:
    caller.require_admin()
    if bool(request.user) == bool(request.queues):
        raise Invalid("a token is either a user's or an agent's: name a user, or queues, but not both")
    if request.user:
        _check_user_exists(core, request.user)
    if request.name:
        _check_label("a token's label", request.name)
    for queue in request.queues:
        _check_name("queue", queue)
    state = core.begin()
    token, text = core.access.create_token(core.changes, request.name, request.user, set(request.queues), state.now)
    core.audit(caller, "", "create token", _describe(token))
    if token.queues:
        core.agent_tokens_changed()
    await core.commit()
    return pb.CreateTokenResponse(token=token, text=text)


@operation("ListTokens")
async def list_tokens(core: Core, caller: Caller, request: pb.ListTokensRequest) -> pb.ListTokensResponse:
    caller.require_admin()
    tokens = [credential.token for credential in core.access.credentials.values()]
    await core.sync()
    return pb.ListTokensResponse(tokens=sorted(tokens, key=lambda token: token.created_at.ToMicroseconds()))


@operation("RevokeToken")
async def revoke_token(core: Core, caller: Caller, request: pb.NameRequest) -> pb.Done:
    caller.require_admin()
    access = core.access
    if request.name not in access.credentials:
        # The name is not repeated, as it may be a whole token given by mistake.
        raise NotFound("no token has that id; oncue token list shows the ids")
    token = access.credentials[request.name].token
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


@operation("SetSecret")
async def set_secret(core: Core, caller: Caller, request: pb.SetSecretRequest) -> pb.SetSecretResponse:
    project = request.project or caller.project or "default"
    caller.require(EDITOR, project)
    _check_name("project", project)
    _check_name("secret", request.name)
    size = len(request.value.encode())
    if size > MAX_SECRET_BYTES:
        raise OverLimit(f"a secret may have at most 64 KiB, and this one has {size:,} bytes")
    state = core.begin()
    core.access.put_secret(core.changes, project, request.name, request.value, state.now)
    core.audit(caller, project, "set secret", request.name)
    core.refresh_jobs()
    await core.commit()
    if size == 0:
        return pb.SetSecretResponse(warning="the secret is empty: it is not masked and never matches as a password")
    if size < MIN_MASKED_BYTES:
        return pb.SetSecretResponse(
            warning=f"the secret is under {MIN_MASKED_BYTES} bytes, so it is not masked in output"
        )
    return pb.SetSecretResponse()


@operation("ListSecrets")
async def list_secrets(core: Core, caller: Caller, request: pb.ListSecretsRequest) -> pb.ListSecretsResponse:
    if wanted := request.project or caller.project:
        caller.require(EDITOR, wanted)
    caller.require_anywhere(EDITOR)
    response = pb.ListSecretsResponse()
    for (project, name), set_at in sorted(core.access.set_at.items()):
        if wanted in ("", project) and caller.may(EDITOR, project):
            response.secrets.add(project=project, name=name).set_at.FromMicroseconds(set_at)
    await core.sync()
    return response


@operation("DeleteSecret")
async def delete_secret(core: Core, caller: Caller, request: pb.DeleteSecretRequest) -> pb.Done:
    project = request.project or caller.project or "default"
    caller.require(EDITOR, project)
    async with core.definitions_lock:  # an apply that is being planned may count on the secret
        state = core.begin()
        if (project, request.name) not in core.access.set_at:
            raise NotFound(f'project "{project}" has no secret "{request.name}"')
        for stored in users_of(state.catalog, "secret", request.name, project):
            user = f'{stored.kind} "{bare_name(stored.name)}"'
            raise WrongState(f'secret "{request.name}" cannot be deleted: {user} uses it')
        core.access.delete_secret(core.changes, project, request.name)
        core.audit(caller, project, "delete secret", request.name)
        core.refresh_jobs()
    await core.commit()
    return pb.Done()


@operation("ListAudit")
async def list_audit(core: Core, caller: Caller, request: pb.ListAuditRequest) -> pb.ListAuditResponse:
    caller.require_anywhere(ADMIN)
    size = lookups.page_size(request.page_size)
    query = select(tables.audit).order_by(tables.audit.c.id.desc()).limit(size + 1)
    if request.page_token:
        query = query.where(tables.audit.c.id < lookups.page_number(request.page_token))
    if (projects := caller.projects(ADMIN)) is not None:
        query = query.where(tables.audit.c.project.in_(projects))
    await core.sync()
    rows = await core.read(lambda connection: connection.execute(query).all())
    response = pb.ListAuditResponse(next_page_token=str(rows[size - 1].id) if len(rows) > size else "")
    for row in rows[:size]:
        entry = response.entries.add(user=row.user, project=row.project, action=row.action, subject=row.subject)
        entry.at.FromMicroseconds(row.at)
    return response


def _check_name(kind: str, name: str) -> None:
    if fault := name_fault(kind, name):
        raise Invalid(fault)


def _check_label(what: str, name: str) -> None:
    if not 0 < len(name) <= MAX_LABEL_LENGTH or not name.isprintable() or name != name.strip():
        raise Invalid(f"{what} must be 1 to {MAX_LABEL_LENGTH} printable characters, with no space at either end")


def _check_user_exists(core: Core, name: str) -> None:
    if name not in core.access.users:
        raise NotFound(f'there is no user "{name}"')


def _describe(token: pb.Token) -> str:
    return f"{token.id} for user {token.user}" if token.user else f"{token.id} for queues {', '.join(token.queues)}"
