"""Database transactions with a time limit, read-only unless asked otherwise."""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import sqlalchemy
from sqlalchemy import URL, Engine, NullPool, exc

from oncue.agent.connections import sql_tls
from oncue.agent.connections.errors import SourceError, extra
from oncue.v1.connection_pb2 import Connection

CONNECT_SECONDS = 30  # For a transaction that has no limit of its own.
_DRIVERS = {"postgres": "postgresql", "mysql": "mysql+pymysql", "mariadb": "mariadb+pymysql"}


@contextmanager
def transaction(
    connection: Connection, *, seconds: float | None, write: bool = False
) -> Iterator[sqlalchemy.Connection]:
    """One transaction on a database connection of its own. It is rolled back unless the caller commits.

    `seconds` limits connecting and each statement. Failures of the database come out as SourceError.
    """
    try:
        whole_seconds = math.ceil(seconds) if seconds else None
        with _engine(connection.SerializeToString(deterministic=True), whole_seconds, write).connect() as database:
            _restrict(database, seconds, write)
            yield database
    except exc.SQLAlchemyError as error:
        words = describe(error)
        raise SourceError(words + sql_tls.advice(_url(connection, write), words)) from error


def describe(error: exc.SQLAlchemyError) -> str:
    """The driver's own words, without the statement and its parameters."""
    cause = error.orig if isinstance(error, exc.StatementError) else error
    words = str(cause.args[-1] if cause and cause.args else cause)
    return "the database says: " + words.strip().partition("\n")[0]


@lru_cache(maxsize=256)
def _engine(serialized: bytes, seconds: int | None, write: bool) -> Engine:
    connection = Connection.FromString(serialized)
    url = _url(connection, write)
    try:
        url, tls = sql_tls.secured(url, connection)
        # No pool: a thousand watches would hold a thousand idle connections, each with its session's settings.
        return sqlalchemy.create_engine(
            url, poolclass=NullPool, connect_args=_driver_options(url, seconds, write) | tls
        )
    except (ImportError, exc.NoSuchModuleError) as error:
        raise SourceError(f"the agent has no driver for {url.drivername}: {error}") from error


def _url(connection: Connection, write: bool) -> URL:
    try:
        url = sqlalchemy.make_url(connection.url)
    except (exc.ArgumentError, ValueError) as error:
        raise SourceError("the address is not a database URL such as postgresql://user@host/name") from error
    url = url.set(
        drivername=_DRIVERS.get(url.drivername, url.drivername),
        username=url.username or connection.user or None,
        password=connection.password.text or None,
    ).update_query_dict({name: value.text for name, value in connection.query.items()})
    if url.get_backend_name() != "sqlite" or not url.database:
        return url
    # Both modes refuse to create a missing file, which would then look like an empty database.
    file = url.database if url.database.startswith("file:") else Path(url.database).absolute().as_uri()
    return url.set(database=file).update_query_dict({"uri": "true", "mode": "rw" if write else "ro"})


def _driver_options(url: URL, seconds: int | None, write: bool) -> dict[str, Any]:
    wait = seconds or CONNECT_SECONDS
    options: dict[str, Any] = {}
    match url.get_driver_name():
        case "psycopg":
            # Keepalives end the wait for a server that has vanished.
            options = {"connect_timeout": wait, "keepalives_idle": 30, "keepalives_interval": 10}
            if not write:
                options["prepare_threshold"] = 0  # A prepared statement cannot be "COMMIT; DELETE ...".
        case "pymysql":
            with extra("mysql", "MySQL or MariaDB"):
                import pymysql  # type: ignore[import-untyped]  # noqa: F401
            options = {"connect_timeout": wait, "read_timeout": seconds and seconds + 1}
        case "pymssql":
            options = {"login_timeout": wait, "timeout": seconds or 0}
        case "pysqlite":
            options = {"timeout": wait, "isolation_level": None}
    return {name: value for name, value in options.items() if name not in url.query}


def _restrict(database: sqlalchemy.Connection, seconds: float | None, write: bool) -> None:
    millis = math.ceil((seconds or 0) * 1000)  # 0 is no limit everywhere.
    run = database.exec_driver_sql
    match database.dialect.name:
        case "postgresql":
            database.execution_options(postgresql_readonly=not write)
            run(f"SET LOCAL statement_timeout = {millis}")
        case "mysql" | "mariadb":
            mariadb = getattr(database.dialect, "is_mariadb", False)
            run(f"SET max_statement_time = {millis / 1000}" if mariadb else f"SET max_execution_time = {millis}")
            if not write:
                run("SET SESSION TRANSACTION READ ONLY")  # The form for one transaction lets DDL through.
        case "sqlite":
            if seconds:
                end = time.monotonic() + seconds
                driver = cast(sqlite3.Connection, database.connection.driver_connection)
                driver.set_progress_handler(lambda: time.monotonic() > end, 100_000)
            run("PRAGMA foreign_keys = ON")  # It does nothing once a transaction has begun.
            run("BEGIN IMMEDIATE" if write else "BEGIN")
        case "mssql" if seconds and database.dialect.driver == "pyodbc":
            cast(Any, database.connection.driver_connection).timeout = math.ceil(seconds)
