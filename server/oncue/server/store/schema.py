"""Brings a store to this release's schema."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from oncue.server.errors import Outage, StartError
from oncue.server.store import tables
from oncue.server.store.databases.database import Database

log = logging.getLogger(__name__)

# Every revision in migrations/versions, oldest first. With this list, only an upgrade has to import Alembic.
REVISIONS = ("0001", "0002")
VERSION_TABLE = "oncue_version"
MIGRATIONS = Path(__file__).with_name("migrations")
PROGRESS_SECONDS = 10
NOW = "(extract(epoch FROM clock_timestamp()) * 1e6)::bigint"  # PostgreSQL's clock, the only one that counts for leases


def migrate(database: Database) -> None:
    """All steps share one transaction, so a kill leaves the store as the older release wrote it."""
    with database.engine.begin() as connection:
        database.lock_schema(connection)
        found = revision(connection, database.label)
        if found is None and (others := inspect(connection).get_table_names()):
            raise StartError(f"{database.label} is not an oncue store: it holds other tables, such as {others[0]}")
        if found is None:
            _create(connection)
        elif found != REVISIONS[-1]:
            if connection.dialect.name == "postgresql":
                _depose_older_leader(connection)
            with _reporting(f"upgrading the store from schema {found} to {REVISIONS[-1]}"):
                upgrade(connection)


def revision(connection: Connection, label: str) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    found: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if found not in REVISIONS:
        raise StartError(f"{label} was written by a newer release of oncue (schema {found}); upgrade to use it")
    return found


def _create(connection: Connection) -> None:
    """What the migrations would make of an empty database, without the time that Alembic takes to load."""
    tables.metadata.create_all(connection, checkfirst=False)
    for table in (tables.leadership, tables.commits):
        connection.execute(table.insert().values((1, 0, 0)))
    connection.execute(text(f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
    connection.execute(text(f"INSERT INTO {VERSION_TABLE} VALUES (:revision)"), {"revision": REVISIONS[-1]})


def _depose_older_leader(connection: Connection) -> None:
    """A server of an older release would go on writing the old format. SQLite's file lock already keeps it out."""
    _, _, lease_ends_at, now = connection.execute(text(f"SELECT *, {NOW} FROM leadership FOR UPDATE")).one()
    if lease_ends_at >= now:
        raise Outage("a server of an older release still leads; stop every such server, and the store is upgraded")
    # Its lease may only have lapsed because it is frozen.
    connection.execute(text("UPDATE leadership SET term = term + 1"))
    connection.execute(text("UPDATE commits SET term = (SELECT term FROM leadership)"))


@contextmanager
def _reporting(step: str) -> Iterator[None]:
    """One statement over a long history can take minutes, and must not look like a hang."""
    began, ended = time.monotonic(), threading.Event()

    def report() -> None:
        while not ended.wait(PROGRESS_SECONDS):
            log.info("%s, for %.0f s so far", step, time.monotonic() - began)

    log.info("%s", step)
    threading.Thread(target=report, name="upgrade", daemon=True).start()
    try:
        yield
        log.info("the store was upgraded in %.1f s", time.monotonic() - began)
    finally:
        ended.set()


def upgrade(connection: Connection, target: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, target)
