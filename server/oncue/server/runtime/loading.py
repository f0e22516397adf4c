"""Reads what is live from the store, at the start of a term."""

import time
from typing import Any

from sqlalchemy import Connection, Select, select

from oncue.server import definitions
from oncue.server.definitions.model import Stored
from oncue.server.engine.persistence import restore
from oncue.server.engine.state import State
from oncue.server.runtime.idempotency import Keys
from oncue.server.store import tables
from oncue.server.store.chains import StoredHistory


def load_state(connection: Connection, timezone: str, keys: Keys) -> State:
    stored = [
        Stored(kind, name, project, version, applied_by, owner, bool(suspended), bytes(body), source, bool(edited))
        for kind, name, project, version, applied_by, owner, suspended, body, source, edited in connection.execute(
            select(tables.definitions)
        )
    ]
    catalog = definitions.load(timezone, stored)
    rows = {name: [tuple(row) for row in connection.execute(_live(name))] for name in restore.TABLES}
    now = time.time_ns() // 1000
    keys.load(connection, now)
    query = select(tables.runs).where(tables.UNFINISHED).order_by(tables.runs.c.id)
    unfinished = connection.execute(query.execution_options(yield_per=1000))
    state = restore.restore(catalog, now, rows, map(tuple, unfinished))
    restore.read_back(state, StoredHistory(connection))
    return state


def _live(name: str) -> Select[Any]:
    table = tables.metadata.tables[name]
    return select(table).where(table.c.live == 1) if "live" in table.c else select(table)
