"""Moves a renamed task's stored history to its new name.

What the next start needs is moved in the commit of the rename. Finished runs and decisions may be millions, so they
follow in batches, and a row of `settings` lets a server that was stopped midway go on.
"""

import asyncio
import json
from collections.abc import Sequence
from functools import partial

from sqlalchemy import ColumnElement, Connection, Table, TextClause, and_, case, func, select, update

from oncue.server.definitions.model import Rename
from oncue.server.engine import renaming
from oncue.server.engine.details import to_json
from oncue.server.errors import Unavailable
from oncue.server.runtime.core import Core
from oncue.server.store import tables

ROWS_AT_ONCE = 2000
RETRY_SECONDS = 5
_PENDING = "renaming:"


def begin(core: Core, renames: Sequence[Rename]) -> None:
    """Call it in the command that installs the plan, just before that."""
    state = core.state
    if renames:
        renaming.rename(state, renames)
    for each in renames:
        core.write(partial(_move_live_rows, rename=each))
        # The ids leave out the rows of a later task that takes the old name.
        pending = [each.old, each.new, each.shift, state.next_run_id, state.next_id("decisions")]
        state.changes.put("settings", (f"{_PENDING}{state.next_id('renames'):012}",), json.dumps(pending))


async def finish(core: Core) -> None:
    """Moves the history of every rename that has begun, waiting out any trouble with the store."""
    while True:
        try:
            return await _finish(core)
        except Unavailable:
            await asyncio.sleep(RETRY_SECONDS)


async def _finish(core: Core) -> None:
    async with core.definitions_lock:
        await core.commit()
        query = select(tables.settings).where(tables.settings.c.name.startswith(_PENDING)).order_by("name")
        for key, text in await core.read(lambda connection: connection.execute(query).all()):
            old, new, shift, run_ids, decision_ids = json.loads(text)
            rename = Rename(old, new, shift)
            await _move_history(core, tables.runs, rename, run_ids, tables.TASK_RUN)
            await _move_history(core, tables.runs, rename, run_ids, tables.TASK_PART)
            await _move_history(core, tables.suspect_runs, rename, run_ids)
            await _move_history(core, tables.decisions, rename, decision_ids)
            with core.command() as state:
                state.changes.delete("settings", (key,))
        await core.commit()


async def _move_history(core: Core, table: Table, rename: Rename, below: int, *which: TextClause) -> None:
    """Newest first, since those are the ones that people look at."""
    query = select(table.c.id).where(table.c.task == rename.old, table.c.id < below, *which)
    query = query.order_by(table.c.id.desc())
    while ids := await core.read(lambda connection: connection.scalars(query.limit(ROWS_AT_ONCE)).all()):
        core.write(partial(_move, table=table, rename=rename, where=and_(table.c.id.between(ids[-1], ids[0]), *which)))
        await core.commit()


def _move(connection: Connection, table: Table, rename: Rename, where: ColumnElement[bool]) -> None:
    statement = update(table).where(table.c.task == rename.old, where).values(task=rename.new)
    if table is tables.runs and rename.shift:
        statement = statement.values(revision=case((table.c.revision > 0, table.c.revision + rename.shift), else_=0))
    connection.execute(statement)


def _move_live_rows(connection: Connection, rename: Rename) -> None:
    runs, revisions = tables.runs, tables.revisions
    # Their revisions were shifted in memory.
    connection.execute(update(runs).where(tables.UNFINISHED, runs.c.task + "" == rename.old).values(task=rename.new))
    moved = update(revisions).where(revisions.c.task == rename.old)
    connection.execute(moved.values(task=rename.new, number=revisions.c.number + rename.shift))
    notes, arrivals = tables.chain_notes, tables.arrivals
    connection.execute(update(notes).where(notes.c.task == rename.old).values(task=rename.new))
    # The engine has moved the live outcomes. These are the archived ones, which a retry may recall.
    connection.execute(update(arrivals).where(arrivals.c.task == rename.old).values(task=rename.new))
    for old, new in zip(renaming.members_of(rename.old), renaming.members_of(rename.new), strict=True):
        body = func.replace(arrivals.c.body, f'"member":{to_json(old)}', f'"member":{to_json(new)}')
        connection.execute(update(arrivals).where(arrivals.c.member == old).values(member=new, body=body))
