"""Shows queries the tables as they will be once the journal is emptied, for when the store cannot be written.

A common table expression hides a table of the same name, so no query has to know.
"""

import sqlite3
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, event, select

from oncue.server.engine.changes import Changes, Row, RunRow
from oncue.server.store import journal, tables
from oncue.server.store.history import IDS_AT_ONCE
from oncue.server.store.text import storable
from oncue.server.store.writes import PUTS

# Written in hexadecimal, a value needs no quoting.
LITERALS: dict[str, dict[type, str]] = {
    "sqlite": {str: "CAST(x'{}' AS TEXT)", bytes: "x'{}'"},
    "postgresql": {str: "convert_from(decode('{}', 'hex'), 'UTF8')", bytes: "decode('{}', 'hex')"},
}
TYPES = {
    "sqlite": {int: "INTEGER", str: "TEXT", bytes: "BLOB"},
    "postgresql": {int: "bigint", str: "text", bytes: "bytea"},
}


def lay_over(connection: Connection) -> None:
    changes = journal.emptying(journal.entries(connection))
    rows = {"runs": _whole_runs(connection, changes), **changes.rows}
    views = {table: _view(connection.dialect.name, table, by_key) for table, by_key in rows.items() if by_key}

    def add_views(_connection: Any, _cursor: Any, statement: str, parameters: Any, *_: Any) -> tuple[str, Any]:
        needed = ", ".join(view for table, view in views.items() if table in statement)  # each may be megabytes long
        return f"WITH {needed} {statement}" if needed and statement.startswith("SELECT") else statement, parameters

    event.listen(connection, "before_cursor_execute", add_views, retval=True)


def _whole_runs(connection: Connection, changes: Changes) -> dict[Row, Row | None]:
    runs = {row[0]: RunRow._make(row) for row in changes.new_runs}
    ids = list({*(row[0] for row in changes.changed_runs), *changes.moved_runs, *changes.retried_runs} - runs.keys())
    for start in range(0, len(ids), IDS_AT_ONCE):
        query = select(tables.runs).where(tables.runs.c.id.in_(ids[start : start + IDS_AT_ONCE]))
        runs |= {row.id: RunRow._make(row) for row in connection.execute(query)}
    for row in changes.changed_runs:
        if run := runs.get(row[0]):
            runs[run.id] = RunRow._make(row + run[len(row) :])
    return {
        (run.id,): run._replace(
            queue=changes.moved_runs.get(run.id, run.queue), retried_by=changes.retried_runs.get(run.id, run.retried_by)
        )
        for run in runs.values()
    }


def _view(dialect: str, table: str, by_key: dict[Row, Row | None]) -> str:
    def literal(value: int | str | bytes) -> str:
        if isinstance(value, int):
            return str(value)
        data = value if isinstance(value, bytes) else storable(value).encode()
        return LITERALS[dialect][type(value)].format(data.hex())

    def values(rows: Iterable[Row]) -> str:
        return "VALUES " + ",".join(f"({','.join(map(literal, row))})" for row in rows)

    shape = PUTS[table]
    source = f"main.{shape.table}" if dialect == "sqlite" else shape.table  # or SQLite would take it for a recursion
    names, key = ", ".join(shape.names), ", ".join(shape.names[: shape.key_width])
    # Both planners keep to a table's indexes only if each side of a union has the same types and no WHERE of its own.
    both = f"SELECT {names}, 0 AS journaled FROM {source}"
    if puts := [row for row in by_key.values() if row]:
        casts = (f"CAST(column{place} AS {TYPES[dialect][kind]})" for place, kind in enumerate(shape.kinds, 1))
        both += f" UNION ALL SELECT {', '.join(casts)}, 1 FROM ({values(puts)}) AS puts"
    query = f"SELECT {names} FROM ({both}) AS sides WHERE journaled = 1 OR ({key}) NOT IN ({values(by_key)})"
    # Or a query that names the table twice would first copy all of it, to a disk that may be full.
    inline = "NOT MATERIALIZED" if dialect != "sqlite" or sqlite3.sqlite_version_info >= (3, 35) else ""
    return f"{shape.table} AS {inline} ({query})"
