"""Remembers what each owner last applied, so that a restart on an unchanged file overwrites no later edit."""

import asyncio
import hashlib

from sqlalchemy import select

from oncue.server.definitions import Plan
from oncue.server.runtime.core import Core
from oncue.server.store.tables import settings
from oncue.v1.definition_service_pb2 import ApplyRequest, Change

# What applying the file would do, and so what has been done since.
EDITS = {"added": "deleted", "changed": "edited", "resumed": "suspended", "suspended": "added"}


async def fingerprint(request: ApplyRequest) -> str:
    """A slow hash, because the definitions may hold passwords."""
    data = request.definitions.SerializeToString(deterministic=True)
    return (await asyncio.to_thread(hashlib.scrypt, data, salt=request.owner.encode(), n=1 << 13, r=8, p=1)).hex()


async def matches(core: Core, owner: str, present: str) -> bool:
    await core.sync()
    query = select(settings.c.value).where(settings.c.name == f"applied:{owner}")
    return bool(present) and present == await core.read(lambda connection: connection.scalar(query))


def record(core: Core, owner: str, present: str) -> None:
    core.changes.put("settings", (f"applied:{owner}",), present)


def list_as_kept(plan: Plan) -> None:
    """Rewords a plan that will not be carried out."""
    plan.changes[:] = [
        Change(kind=change.kind, name=change.name, action="kept", notes=[f"{edit} since the file was applied"])
        if (edit := EDITS.get(change.action))
        else change
        for change in plan.changes
        if change.kind != "secret" and change.action != "deleted"
    ]
