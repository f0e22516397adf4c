"""One row of a database: its first column is the value, and the others are the fingerprint."""

import sqlite3
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime
from io import BytesIO
from typing import Any, cast

import sqlalchemy
from sqlalchemy import func, select
from sqlalchemy.dialects import postgresql

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.sql import transaction
from oncue.agent.watching.sources.poll import Poll
from oncue.agent.watching.sources.values import digest
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import SqlSource

READABLE_LENGTH = 100  # A longer fingerprint is stored as a digest.


def read(source: SqlSource, poll: Poll) -> Reading:
    with transaction(poll.connection, seconds=poll.deadline.seconds) as database:
        rows = _query(database, source.query) if source.query else _summary(database, source.table, source.column)
    if len(rows) > 1:
        raise SourceError("the query gave more than one row: use max() or a limit")
    if not rows:
        return Reading()
    value, *others = rows[0]
    fingerprint = ", ".join(map(_text, others))
    return poll.values.reading(value, fingerprint if len(fingerprint) <= READABLE_LENGTH else digest(fingerprint))


def _query(database: sqlalchemy.Connection, query: str) -> Sequence[Sequence[Any]]:
    # As written, so that a % or :name in it stays text; streamed, in case it selects a whole table.
    with database.exec_driver_sql(query, execution_options={"no_parameters": True, "stream_results": True}) as result:
        return result.fetchmany(2)


def _summary(database: sqlalchemy.Connection, name: str, column_name: str) -> Sequence[Sequence[Any]]:
    """The maximum; the count, for late inserts and deletions; and a checksum, for late updates."""
    schema, _, name = name.rpartition(".")
    column = sqlalchemy.table(name, sqlalchemy.column(column_name), schema=schema or None).c[column_name]
    if (checksum := _checksum(database, column)) is not None:
        return database.execute(select(func.max(column), func.count(), checksum)).all()
    # Standard SQL has no hash, so the column is fetched.
    highest, count = database.execute(select(func.max(column), func.count())).one()
    cells = database.scalars(select(column), execution_options={"yield_per": 10_000})
    return [(highest, count, sum(zlib.crc32(_text(cell).encode()) for cell in cells))]


def _checksum(
    database: sqlalchemy.Connection, column: sqlalchemy.ColumnClause[Any]
) -> sqlalchemy.ColumnElement[Any] | None:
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
    return None


def _text(cell: object) -> str:
    """A time's zone is the session's, which differs between agents."""
    return repr(cell.astimezone(UTC).isoformat() if isinstance(cell, datetime) and cell.tzinfo else cell)
