"""How the leader learns which key each standby has.

A standby may not write to the store, so it puts that in the name of its PostgreSQL connection, which also vanishes
with it.
"""

import socket

from sqlalchemy import Connection, text

PREFIX = "oncue standby "
SHOWN_CHECK = 16
NAMES = text("SELECT application_name FROM pg_stat_activity WHERE datname = current_database()")


def connection_name(key_check: str) -> str:
    return f"{PREFIX}{key_check[:SHOWN_CHECK]} {socket.gethostname()}"[:63]


def lacking_key(connection: Connection, key_check: str) -> list[str]:
    """The hosts of the standbys whose key file does not begin with that key."""
    names = connection.scalars(NAMES) if connection.dialect.name == "postgresql" else ()
    announced = (name.removeprefix(PREFIX).partition(" ") for name in names if name and name.startswith(PREFIX))
    return sorted({host for check, _, host in announced if check != key_check[:SHOWN_CHECK]})
