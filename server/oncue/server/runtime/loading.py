"""Reads what is live from the store, at the start of a term."""

import time

from sqlalchemy import Connection, select

from oncue.server import definitions
from oncue.server.definitions.model import Stored
from oncue.server.engine.persistence import restore
from oncue.server.engine.state import State
from oncue.server.runtime.idempotency import Keys
from oncue.server.store import tables


def load_state(connection: Connection, timezone: str, keys: Keys) -> State:
    stored = [
        Stored(kind, name, project, version, applied_by, owner, bool(suspended), bytes(body), source, bool(edited))
        for kind, name, project, version, applied_by, owner, suspended, body, source, edited in connection.execute(
            select(tables.definitions)
        )
    ]
    catalog = definitions.load(timezone, stored)
    rows = {
        name: [tuple(row) for row in connection.execute(select(tables.metadata.tables[name]))]
        for name in restore.TABLES
    }
    now = time.time_ns() // 1000
    keys.load(connection, now)
    query = select(tables.runs).where(tables.UNFINISHED).order_by(tables.runs.c.id)
    unfinished = connection.execute(query.execution_options(yield_per=10_000))
    return restore.restore(catalog, now, rows, map(tuple, unfinished))
