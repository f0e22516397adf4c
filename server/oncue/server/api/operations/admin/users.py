"""Users, with their roles and grants."""

from oncue.server.access import Caller
from oncue.server.access.callers import ALL_PROJECTS, role_name
from oncue.server.access.oidc.people import NAME_PREFIX
from oncue.server.api.operations.registry import operation
from oncue.server.definitions.validation.names import name_fault
from oncue.server.errors import Invalid, NotFound, WrongState
from oncue.server.runtime.core import Core
from oncue.v1 import access_service_pb2 as pb

MAX_LABEL_LENGTH = 128


@operation("WhoAmI")
async def who_am_i(core: Core, caller: Caller, request: pb.WhoAmIRequest) -> pb.User:
    user = core.access.users[caller.user]
    await core.sync()
    return user


@operation("SetUser")
async def set_user(core: Core, caller: Caller, request: pb.SetUserRequest) -> pb.User:
    caller.require_admin()
    check_label("a user's name", request.name)
    user = pb.User(name=request.name)
    if request.name in core.access.users:
        user.CopyFrom(core.access.users[request.name])
    elif request.name.startswith(NAME_PREFIX):
        raise Invalid(f"names that begin with {NAME_PREFIX} are for people who sign in through OpenID Connect")
    if user.subject and request.roles:
        raise WrongState(f"the roles of {user.name} come from their groups; see the server's --oidc-role")
    done = []
    for project, role in sorted(request.roles.items()):
        if project != ALL_PROJECTS:
            check_name("project", project)
        if role not in pb.Role.values():
            raise Invalid(f"there is no role numbered {role}")
        user.roles[project] = role
        if not role:
            del user.roles[project]
        done.append(f"{role_name(role) if role else 'no role'} in {project}")
    for label, grant in sorted(request.sees.items()):
        check_label("a visibility label", label)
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
    check_user_exists(core, request.name)
    core.begin()
    core.access.delete_user(core.changes, request.name)
    core.audit(caller, "", "delete user", request.name)
    core.refresh_jobs()
    await core.commit()
    return pb.Done()


def check_name(kind: str, name: str) -> None:
    if fault := name_fault(kind, name):
        raise Invalid(fault)


def check_label(what: str, name: str) -> None:
    if not 0 < len(name) <= MAX_LABEL_LENGTH or not name.isprintable() or name != name.strip():
        raise Invalid(f"{what} must be 1 to {MAX_LABEL_LENGTH} printable characters, with no space at either end")


def check_user_exists(core: Core, name: str) -> None:
    if name not in core.access.users:
        raise NotFound(f'there is no user "{name}"')
