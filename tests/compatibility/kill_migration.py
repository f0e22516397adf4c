"""Kills an upgrade at points along its way and just before its commit, and checks that the store is as it was.

Usage: python -m tests.compatibility.kill_migration DATA_DIR DATABASE. It prints the number of kills.
"""

import itertools
import os
import signal
import sys
from pathlib import Path

import alembic.command  # noqa: F401  # once, and not in each child
from sqlalchemy import Engine, create_engine, event, inspect

from oncue.server.settings import Settings
from oncue.server.store.schema import VERSION_TABLE
from oncue.server.store.store import Store

STRIDE = 12  # A change that was committed early would show at every later kill.


def contents(url):
    engine = create_engine(url)
    with engine.connect() as connection:
        tables = inspect(connection).get_table_names()
        found = {name: sorted(map(repr, connection.exec_driver_sql(f'SELECT * FROM "{name}"'))) for name in tables}
    engine.dispose()
    return found


def upgrade_until(settings, last):
    """Says whether it was killed. An upgrade that gets past its statements is killed just before its commit."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    changes, ended = itertools.count(1), []

    def before(_connection, _cursor, statement, *_):
        changing = statement.split()[0].upper() in ("UPDATE", "INSERT", "DELETE", "ALTER", "CREATE", "DROP")
        if changing and next(changes) == last:
            os.kill(os.getpid(), signal.SIGKILL)
        if statement.startswith(f"UPDATE {VERSION_TABLE}"):
            ended.append(statement)

    event.listen(Engine, "before_cursor_execute", before)
    event.listen(Engine, "commit", lambda _: ended and os._exit(0))
    Store(settings)
    raise AssertionError("the upgrade did not commit")


if __name__ == "__main__":
    settings = Settings(Path(sys.argv[1]), database=sys.argv[2])
    url = settings.database.replace("postgresql:", "postgresql+psycopg:") or f"sqlite:///{settings.data_dir}/oncue.db"
    original = contents(url)
    for kills in itertools.count(1):
        killed = upgrade_until(settings, last := kills * STRIDE)
        assert contents(url) == original, f"a kill before change {last} left a trace"
        if not killed:
            break
    print(kills)
