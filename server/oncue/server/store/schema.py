"""Brings a store to this release's schema."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from oncue.server.errors import StartError
from oncue.server.store.database import Database

# Every revision in migrations/versions, oldest first. Listing them here spares most starts the import of Alembic.
REVISIONS = ("0001", "0002", "0003")
VERSION_TABLE = "oncue_version"
MIGRATIONS = Path(__file__).with_name("migrations")


def migrate(database: Database) -> None:
    with database.engine.begin() as connection:
        database.lock_schema(connection)
        found = revision(connection, database.label)
        if found is None and (others := inspect(connection).get_table_names()):
            raise StartError(f"{database.label} is not an oncue store: it holds other tables, such as {others[0]}")
        if found != REVISIONS[-1]:
            _upgrade(connection)


def revision(connection: Connection, label: str) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    found: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if found not in REVISIONS:
        raise StartError(f"{label} was written by a newer release of oncue (schema {found}); upgrade to use it")
    return found


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
