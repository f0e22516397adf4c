"""Deletes the revisions of tasks that were replaced long ago, and the shipped files that no revision names.

Both hold the lock on definitions, since an `apply` counts on the files that it finds stored.
"""

from functools import partial

from sqlalchemy import Connection, delete, func, select

from oncue.server.runtime.core import Core
from oncue.server.store import shipped, tables

TASKS_AT_ONCE = 500
FILES_AT_ONCE = 100
BYTES_AT_ONCE = 16 << 20

revisions = tables.revisions.c


async def delete_replaced(core: Core, before: int) -> bool:
    """Spares those that a running attempt may still fetch files for. False if there were none."""
    in_force = func.max(revisions.number)
    query = select(revisions.task, in_force).where(revisions.at < before).group_by(revisions.task)
    async with core.definitions_lock:
        await core.commit()
        found = await core.read(lambda connection: connection.execute(query.having(func.count() > 1)).all())
        for start in range(0, len(found), TASKS_AT_ONCE):
            first_kept = dict(found[start : start + TASKS_AT_ONCE])
            for agent in core.begin().agents.values():
                for run in agent.runs.values():
                    if (name := run.task.definition.name) in first_kept:
                        first_kept[name] = min(first_kept[name], run.revision)
            core.write(partial(_delete_revisions, first_kept))
            await core.commit()
    return bool(found)


def _delete_revisions(first_kept: dict[str, int], connection: Connection) -> None:
    for task, number in first_kept.items():
        connection.execute(delete(tables.revisions).where(revisions.task == task, revisions.number < number))


async def delete_unused_files(core: Core) -> None:
    for project in await core.read(shipped.projects):
        async with core.definitions_lock:
            await core.commit()
            unused = await core.read(partial(shipped.unused, project=project))
            while unused:
                batch: list[str] = []
                size = 0
                while unused and len(batch) < FILES_AT_ONCE and size < BYTES_AT_ONCE:
                    digest, length = unused.popitem()
                    batch.append(digest)
                    size += length
                core.begin()
                core.write(partial(shipped.remove, project=project, digests=batch))
                await core.commit()
