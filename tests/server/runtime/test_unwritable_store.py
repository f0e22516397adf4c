"""A PostgreSQL that answers queries but has no room for a write. The full-disk tests cover SQLite."""

import psycopg
import pytest

from oncue.client import UnavailableError
from tests.support.stores import on_postgres

NO_ROOM = """
CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
CREATE TRIGGER no_room BEFORE UPDATE ON commits EXECUTE FUNCTION no_room();
CREATE TRIGGER no_room BEFORE UPDATE ON leadership EXECUTE FUNCTION no_room();
"""


@on_postgres
def test_reads_and_backups_work_and_nothing_new_is_acknowledged(cluster):
    cluster.apply("tasks: {note: {run: echo noted}}")
    done, client = cluster.run("note"), cluster.connect(retry_for=0)
    with psycopg.connect(cluster.database, autocommit=True) as connection:
        connection.execute(NO_ROOM)
        for _ in range(2):  # the repeat finds its run in memory, but must not be told of it
            with pytest.raises(UnavailableError, match="cannot be written"):
                client.run("note", key="once")
        assert done.id in [run.id for run in client.runs()] and client.output(done.id) == b"noted\n"
        assert client.why("note") and client.get_task("note")
        cluster.cli("backup", "saved", check=True)
        connection.execute("DROP FUNCTION no_room CASCADE")
    assert cluster.run("note", key="once").ok and len(client.runs()) == 2
