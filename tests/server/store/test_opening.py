import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine, inspect

from oncue.server.errors import StartError
from oncue.server.store import schema, tables
from tests.support.stores import commit, on_both, on_postgres, on_sqlite, setting
from tests.support.waiting import free_port


@pytest.fixture
def migrated(database, tmp_path, open_store):
    """A store that every migration has passed over. A new one is made straight from the declarations."""
    (tmp_path / "data").mkdir()
    engine = create_engine(database or f"sqlite:///{tmp_path}/data/oncue.db")
    with engine.begin() as connection:
        schema.upgrade(connection, schema.REVISIONS[0])
    engine.dispose()
    return open_store()


@on_both
def test_the_migrations_give_the_declared_schema(migrated):
    def differences(connection):
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        return compare_metadata(context, tables.metadata)

    assert migrated.read(differences) == []


@on_sqlite
def test_column_order_keys_and_partial_indexes_are_as_declared(migrated):
    """Alembic's comparison leaves these out."""
    declared = create_engine("sqlite://")
    tables.metadata.create_all(declared)
    # An added column has a default for the rows that were there, so tables are compared by their columns.
    query = (
        "SELECT m.name, iif(m.type = 'index', m.sql, ''), c.name, c.type, c.\"notnull\", c.pk FROM sqlite_master AS m "
        f"LEFT JOIN pragma_table_info(m.name) AS c WHERE tbl_name != '{schema.VERSION_TABLE}' "
        # These were added at the end of `runs`, but are declared among the columns that change. Writes go by name.
        "ORDER BY m.name, iif(c.name IN ('revision', 'cpu_micros', 'peak_memory'), c.name, ''), c.cid"
    )
    with declared.connect() as connection:
        assert migrated.read(lambda c: c.exec_driver_sql(query).all()) == connection.exec_driver_sql(query).all()


def test_the_list_of_revisions_is_complete():
    found = [script.revision for script in ScriptDirectory(schema.MIGRATIONS).walk_revisions()]
    assert tuple(reversed(found)) == schema.REVISIONS


@on_sqlite
def test_a_store_is_made_and_opened_without_alembic_or_the_postgresql_driver(database, tmp_path):
    program = (
        "import pathlib, sys; from oncue.server.settings import Settings; from oncue.server.store.store import Store;"
        "[Store(Settings(pathlib.Path(sys.argv[1]))).close() for _ in range(2)];"
        "print({'alembic', 'psycopg', 'sqlalchemy.dialects.postgresql'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True) == "set()\n"


@on_both
def test_a_store_from_a_newer_release_is_refused_untouched(store, open_store):
    commit(store, setting("a"), lambda c: c.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'"))
    store.close()
    before = {path: path.read_bytes() for path in store.data_dir.glob("*.db")}
    with pytest.raises(StartError, match="newer release"):
        open_store()
    assert {path: path.read_bytes() for path in store.data_dir.glob("*.db")} == before


@on_postgres
def test_a_database_that_holds_something_else_is_refused(database, open_store):
    engine = create_engine(database)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE orders (id int)")
    with pytest.raises(StartError, match=r"not an oncue store.*orders"):
        open_store()
    assert inspect(engine).get_table_names() == ["orders"]
    engine.dispose()


@on_sqlite
def test_a_second_server_on_one_file_is_refused_until_the_first_has_gone(store, open_store):
    with pytest.raises(StartError, match="another server is already using"):
        open_store()
    store.close()
    assert open_store().lead()


@on_sqlite
def test_only_the_owner_can_read_the_files(store):
    commit(store, setting("a"))
    modes = {path.name: path.stat().st_mode & 0o777 for path in [store.data_dir, *store.data_dir.iterdir()]}
    assert modes == {"data": 0o700} | {f"oncue.db{end}": 0o600 for end in ("", "-wal", "-shm", ".lock", ".reserve")}


@on_sqlite
def test_a_file_that_is_no_database_is_refused_untouched(tmp_path, open_store):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/oncue.db").write_text("my notes\n" * 100)
    with pytest.raises(StartError, match=r"oncue\.db: file is not a database"):
        open_store()
    assert (tmp_path / "data/oncue.db").read_text() == "my notes\n" * 100


@on_sqlite
@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("me:hunter2@db", "must be a URL"),
        ("postgresql://me:hunter2@127.0.0.1:port/x", "must be a URL"),
        ("mysql://me:hunter2@127.0.0.1/x", "must be a postgresql:// URL"),
        ("sqlite://", "path of a file"),
        ("postgresql://me:hunter2@127.0.0.1:{port}/x", "Connection refused"),
        ("postgres://me@127.0.0.1:{port}/x?password=hunter2", "Connection refused"),
        ("postgresql://me:hunter2@127.0.0.1:{port}/x?colour=red", 'invalid connection option "colour"'),
    ],
)
def test_a_bad_database_url_gets_one_line_without_its_password(open_store, url, words):
    with pytest.raises(StartError, match=words) as caught:
        open_store(database=url.format(port=free_port()))
    assert "hunter2" not in str(caught.value)
    assert "\n" not in str(caught.value)


@on_both
def test_the_zone_is_fixed_at_first_start_and_changed_only_by_the_setting(open_store, monkeypatch):
    def zone_on(machine, **settings):
        monkeypatch.setattr("tzlocal.get_localzone_name", lambda: machine)
        store = open_store(**settings)
        assert store.lead()
        store.close()
        return store.timezone

    assert zone_on("Asia/Tokyo") == "Asia/Tokyo"
    assert zone_on("America/Lima") == "Asia/Tokyo"
    assert zone_on("America/Lima", timezone="europe/berlin") == "Europe/Berlin"
    assert zone_on("America/Lima") == "Europe/Berlin"
    with pytest.raises(StartError, match="Mars/Base"):
        open_store(timezone="Mars/Base")
