"""The users who sign in through the provider. Each is an issuer and a subject, and has the roles of their groups."""

import hashlib
import re
from collections.abc import Iterable

from oncue.server.access.directory import NO_PROJECT, Access
from oncue.server.access.oidc.provider import Identity
from oncue.server.engine.changes import Changes
from oncue.server.settings import OidcSettings
from oncue.server.times import HOUR
from oncue.v1 import access_service_pb2 as pb

NAME_PREFIX = "sso:"
# Unless the provider confirms a person within this time, they have no roles until it does.
CONFIRMED_FOR = 23 * HOUR


def find(access: Access, identity: Identity) -> pb.User | None:
    wanted = identity.issuer, identity.subject
    return next((user for user in access.users.values() if (user.issuer, user.subject) == wanted), None)


def is_of(user: pb.User, settings: OidcSettings | None) -> bool:
    return settings is not None and settings.issuer.rstrip("/") == user.issuer.rstrip("/")


def roles_of(groups: Iterable[str], settings: OidcSettings | None) -> dict[str, pb.Role.ValueType]:
    held, roles = set(groups), dict[str, pb.Role.ValueType]()
    for group, project, role in settings.roles if settings else ():
        if group in held:
            roles[project] = max(roles.get(project, pb.ROLE_UNSPECIFIED), pb.Role.Value(f"ROLE_{role.upper()}"))
    return roles


def confirm(access: Access, changes: Changes, identity: Identity, settings: OidcSettings, now: int) -> pb.User:
    """Records what the provider has just said of a person, who may be new."""
    user = pb.User(issuer=identity.issuer, subject=identity.subject)
    if known := find(access, identity):
        user.MergeFrom(pb.User(name=known.name, sees=known.sees))
    else:
        user.name = _new_name(access, identity)
    user.groups.extend(sorted(identity.groups & {group for group, _, _ in settings.roles}))
    user.roles.update(roles_of(user.groups, settings))
    user.confirmed_at.FromMicroseconds(now)
    access.put_user(changes, user)
    if identity.refresh_token:
        keep_refresh_token(access, changes, user, identity.refresh_token, now)
    return user


def keep_refresh_token(access: Access, changes: Changes, user: pb.User, token: str, now: int) -> None:
    access.put_secret(changes, NO_PROJECT, user.name, token, now)


def refresh_token(access: Access, user: pb.User) -> str | None:
    return access.secret(NO_PROJECT, user.name)


def due_roles(user: pb.User, settings: OidcSettings | None, now: int) -> dict[str, pb.Role.ValueType]:
    """The roles that a person should have now: the server's options may have changed, or time may have run out."""
    confirmed = is_of(user, settings) and now - user.confirmed_at.ToMicroseconds() < CONFIRMED_FOR
    return roles_of(user.groups, settings) if confirmed else {}


def remove_access(access: Access, changes: Changes, user: pb.User) -> None:
    """The user stays, so that nobody else gets a name that tasks and the audit trail refer to."""
    access.revoke_all(changes, user.name)
    access.put_user(changes, pb.User(name=user.name, issuer=user.issuer, subject=user.subject))


def _new_name(access: Access, identity: Identity) -> str:
    """Task files name approvers, so only an address that the provider has verified is used as it stands."""
    name = NAME_PREFIX + re.sub(r"[^\w.@+-]", "_", identity.verified_email or identity.nickname)[:100]
    if identity.verified_email and name == NAME_PREFIX + identity.verified_email and name not in access.users:
        return name
    return f"{name}~{hashlib.sha256(f'{identity.issuer} {identity.subject}'.encode()).hexdigest()[:12]}"
