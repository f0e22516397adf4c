"""Ends access that has run out: expired tokens, and people whom the provider no longer confirms."""

import asyncio
import logging
from contextlib import suppress

from oncue.server.access import Caller
from oncue.server.access.callers import role_name
from oncue.server.access.oidc import people
from oncue.server.access.oidc.provider import Gone, Provider
from oncue.server.errors import Refusal, Unavailable
from oncue.server.runtime.core import Core
from oncue.server.times import SECOND
from oncue.v1 import access_service_pb2 as pb

log = logging.getLogger(__name__)

PAUSE_SECONDS = 5
RETRY_SECONDS = 300  # after the provider could not be asked


async def check_for_ever(core: Core) -> None:
    while True:
        check(core)
        await asyncio.sleep(PAUSE_SECONDS)


def check(core: Core) -> None:
    """A new call is refused the moment its token expires. This deals with those that are open, and with roles."""
    access, now = core.access, core.advance().now
    settings = access.provider.settings if access.provider else None
    access.review_tokens(core.changes, now)
    for user in [user for user in access.users.values() if user.subject]:
        if (roles := people.due_roles(user, settings, now)) != dict(user.roles):
            changed = pb.User()
            changed.CopyFrom(user)
            changed.roles.clear()
            changed.roles.update(roles)
            access.put_user(core.changes, changed)
            note_roles(core, user, changed)
    if core.changes:
        core.commit_soon()


async def recheck_for_ever(core: Core) -> None:
    """Asks the provider about each person again, one at a time."""
    provider, not_before = core.access.provider, dict[str, int]()
    if provider is None:
        return await asyncio.Future()
    every = provider.settings.recheck_seconds
    while True:
        for name in list(core.access.users):
            user, now = core.access.users.get(name), core.advance().now
            if user and max(user.confirmed_at.ToMicroseconds() + every * SECOND, not_before.get(name, 0)) <= now:
                not_before[name] = now + min(every, RETRY_SECONDS) * SECOND
                with suppress(Unavailable):  # of the store
                    await _recheck(core, provider, user)
        await asyncio.sleep(min(every, PAUSE_SECONDS))


async def _recheck(core: Core, provider: Provider, user: pb.User) -> None:
    access, settings = core.access, provider.settings
    token = people.refresh_token(access, user)
    if not token or not people.is_of(user, settings):
        return
    core.begin()  # refuses while the token's successor could not be stored

    def keep(successor: str) -> None:
        nonlocal token
        if people.refresh_token(access, user) == token != successor:
            with core.command(new_work=False) as state:
                people.keep_refresh_token(access, state.changes, user, successor, state.now)
            token = successor

    try:
        identity = await provider.refresh(user.subject, token, keep)
    except Gone:
        identity = None
    except Refusal as refusal:
        log.warning("%s could not be checked: %s", user.name, refusal)
        return
    if people.refresh_token(access, user) != token:
        return  # they signed in again, or were deleted, meanwhile
    with core.command(new_work=False) as state:
        if identity:
            before = access.users[user.name]
            note_roles(core, before, people.confirm(access, state.changes, identity, settings, state.now))
        else:
            people.remove_access(access, state.changes, user)
            core.audit(Caller(user.name), "", "lose access", "the provider no longer knows this person")
            core.refresh_jobs()
    await core.commit()


def note_roles(core: Core, before: pb.User | None, after: pb.User) -> None:
    if before is None or dict(before.roles) != dict(after.roles):
        roles = ", ".join(f"{role_name(role)} in {project}" for project, role in sorted(after.roles.items()))
        core.audit(Caller(after.name), "", "get roles", roles or "none")
        core.refresh_jobs()
