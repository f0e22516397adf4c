"""Secrets. No call returns a value."""

from oncue.server.access import EDITOR, Caller
from oncue.server.access.directory import NO_PROJECT
from oncue.server.api.operations.admin.users import check_name
from oncue.server.api.operations.registry import operation
from oncue.server.definitions import users_of
from oncue.server.errors import NotFound, OverLimit, WrongState
from oncue.server.names import bare_name
from oncue.server.runtime.core import Core
from oncue.v1 import access_service_pb2 as pb

MAX_SECRET_BYTES = 64 * 1024
MIN_MASKED_BYTES = 6  # masking anything shorter would garble ordinary output


@operation("SetSecret")
async def set_secret(core: Core, caller: Caller, request: pb.SetSecretRequest) -> pb.SetSecretResponse:
    project = request.project or caller.project or "default"
    caller.require(EDITOR, project)
    check_name("project", project)
    check_name("secret", request.name)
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
        if project != NO_PROJECT and wanted in ("", project) and caller.may(EDITOR, project):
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
