"""One row of a database: its first column is the value, and the others are the fingerprint."""

import sqlite3
import zlib
from datetime import UTC, datetime
from io import BytesIO
from typing import Any, cast

import sqlalchemy
from sqlalchemy import func, select
from sqlalchemy.dialects import postgresql

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.sql import transaction
from oncue.agent.watching.sources.look import Look
from oncue.agent.watching.sources.values import digest
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import SqlSource

READABLE_LENGTH = 100  # A longer fingerprint is stored as a digest.


def read(source: SqlSource, look: Look) -> Reading:
    with transaction(look.connection, seconds=look.deadline.seconds) as database:
        if source.query:
            # As written, so that a % or :name in it stays text; streamed, in case it selects a whole table.
            options = {"no_parameters": True, "stream_results": True}
            result = database.exec_driver_sql(source.query, execution_options=options)
        else:
            result = database.execute(_summary(database, source.table, source.column))
        with result:
            rows = result.fetchmany(2)
    if len(rows) > 1:
        raise SourceError("the query gave more than one row: use max() or a limit")
    if not rows:
        return Reading()
    value, *others = rows[0]
    fingerprint = ", ".join(repr(cell.astimezone(UTC).isoformat() if _has_zone(cell) else cell) for cell in others)
    return look.values.reading(value, fingerprint if len(fingerprint) <= READABLE_LENGTH else digest(fingerprint))


def _summary(database: sqlalchemy.Connection, name: str, column_name: str) -> sqlalchemy.Select[Any, int, Any]:
    """The maximum; the count, for late inserts and deletions; and a checksum, for late updates."""
    schema, _, name = name.rpartition(".")
    column = sqlalchemy.table(name, sqlalchemy.column(column_name), schema=schema or None).c[column_name]
    return select(func.max(column), func.count(), _checksum(database, column))


def _checksum(database: sqlalchemy.Connection, column: sqlalchemy.ColumnClause[Any]) -> sqlalchemy.ColumnElement[Any]:
    """For a column of any type. A sum of integers is the same in whatever order the rows are read."""
    match database.dialect.name:
        case "postgresql":  # Not a hash of its text, which depends on the session's zone.
            return func.sum(func.hash_array(postgresql.array([column])))
        case "mysql" | "mariadb":
            return func.sum(func.crc32(column))
        case "sqlite":  # One call for all rows: each would wait for the interpreter's lock.
            driver = cast(sqlite3.Connection, database.connection.driver_connection)
            driver.create_function("sum_lines", 1, lambda text: sum(zlib.crc32(line) for line in BytesIO(text or b"")))
            return func.sum_lines(sqlalchemy.cast(func.group_concat(column.op("||")("\n"), ""), sqlalchemy.BLOB))
        case "mssql":
            return func.sum(sqlalchemy.cast(func.checksum(column), sqlalchemy.BigInteger))
    # Standard SQL has no hash. This shows at least an update that ties.
    highest = select(func.max(column)).correlate(None).scalar_subquery()
    return select(func.count()).where(column == highest).correlate(None).scalar_subquery()


def _has_zone(cell: object) -> bool:
    return isinstance(cell, datetime) and cell.tzinfo is not None  # The session's, which differs between agents.
