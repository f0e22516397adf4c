import os
import re
import shutil
import sys
from datetime import UTC, datetime
from unittest.mock import Mock

import pytest
import sqlalchemy

from oncue.agent.connections import sql, sql_tls
from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.sql import transaction
from oncue.v1.connection_pb2 import Connection
from tests.support.certificates import write_certificate
from tests.support.readings import fires, read, value
from tests.support.services.mariadb import running_mariadb
from tests.support.services.postgres import Postgres
from tests.support.waiting import free_port, wait_until

ORDERS = {"connection": "db", "table": "orders", "column": "modified"}


class Database:
    def __init__(self, kind, url):
        self.kind, self.connection = kind, {"url": url}
        self.engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        self.run(f"CREATE TABLE orders (id bigint, modified {'datetime(6)' if kind == 'mariadb' else 'timestamp'})")

    def run(self, statement):
        with self.engine.begin() as connection:
            connection.exec_driver_sql(statement)

    def query(self, query, **keys):
        return read(self.connection, sql={"connection": "db", "query": query}, **keys)


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return Database("sqlite", f"sqlite:///{tmp_path}/a #1.db")
    server = request.getfixturevalue(request.param)
    return Database(request.param, server.create_database() if request.param == "postgres" else server.new_database())


def test_ties_and_late_commits_are_seen_and_nothing_else_is(database):
    stored = read(database.connection, sql=ORDERS)
    assert value(stored) is None and not stored.fingerprint
    for change in (
        "INSERT INTO orders VALUES (1, '2026-01-02 03:04:05.000001')",
        "INSERT INTO orders VALUES (2, '2026-01-02 03:04:05.000001')",
        "INSERT INTO orders VALUES (3, '2026-01-01 00:00:00')",
        "UPDATE orders SET modified = '2026-01-01 00:00:00.000001' WHERE id = 3",
        "INSERT INTO orders VALUES (4, NULL)",
        "UPDATE orders SET modified = '2020-01-01 00:00:00' WHERE id = 4",
        "UPDATE orders SET modified = '2026-01-02 03:04:05.000001' WHERE id = 3",
        "UPDATE orders SET modified = '2026-01-02 03:04:05.000002' WHERE id = 3",
    ):
        database.run(change)
        reading = read(database.connection, sql=ORDERS, timezone="Asia/Tokyo")
        assert fires(stored, reading), change
        stored = read(database.connection, sql=ORDERS, timezone="Asia/Tokyo")
        assert stored == reading
    assert value(stored) == datetime(2026, 1, 1, 18, 4, 5, 2, tzinfo=UTC)


def test_a_late_update_of_an_integer_is_seen_however_large_the_others(database):
    versions = ORDERS | {"column": "id"}
    database.run(f"INSERT INTO orders (id) VALUES ({2**63 - 1}), ({2**63 - 2}), (1)")
    stored = read(database.connection, sql=versions)
    database.run("UPDATE orders SET id = 2 WHERE id = 1")
    assert fires(stored, read(database.connection, sql=versions))


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_database_with_no_known_hash_still_shows_a_late_update(database, monkeypatch):
    database.run("INSERT INTO orders VALUES (1, '2026-01-01'), (2, '2026-01-03')")
    monkeypatch.setattr(type(database.engine.dialect), "name", "other")
    stored = read(database.connection, sql=ORDERS)
    assert read(database.connection, sql=ORDERS) == stored
    database.run("UPDATE orders SET modified = '2026-01-02' WHERE id = 1")
    assert fires(stored, read(database.connection, sql=ORDERS))


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_agents_in_different_zones_read_a_table_alike(database, monkeypatch):
    database.run("ALTER TABLE orders ALTER modified TYPE timestamptz; INSERT INTO orders VALUES (1, now())")
    stored = read(database.connection, sql=ORDERS)
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    assert read(database.connection, sql=ORDERS) == stored and value(stored)


def test_a_query_runs_as_written_and_gives_one_row(database):
    database.run("INSERT INTO orders (id) VALUES (9223372036854775807), (1)")
    reading = database.query("SELECT max(id), ' :x', count(*) FROM orders WHERE 'ab' LIKE 'a%';")
    assert (value(reading), reading.fingerprint) == (2**63 - 1, "' :x', 2")
    assert value(database.query("SELECT id FROM orders WHERE id = 0")) is None
    assert "more than one row" in database.query("SELECT id FROM orders").error
    assert "nope" in database.query("SELECT nope FROM orders").error


def test_a_query_cannot_write(database):
    database.run("INSERT INTO orders (id) VALUES (1)")
    for query in (
        "DELETE FROM orders RETURNING id",
        "DROP TABLE orders",
        "SELECT 1; COMMIT; DELETE FROM orders; COMMIT",
    ):
        assert database.query(query).error.startswith("the database says")
    assert value(database.query("SELECT count(*) FROM orders")) == 1


def test_names_of_tables_and_columns_stay_names(database):
    for keys in ({"table": "orders WHERE 1 = 0"}, {"column": "id) + max(id"}, {"column": "Typo"}):
        assert read(database.connection, sql=ORDERS | keys).error.startswith("the database says")


def test_the_database_stops_a_query_that_overruns(database):
    endless = {
        "sqlite": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n",
        "postgres": "SELECT pg_sleep(600)",
        "mariadb": "SELECT sleep(600) FROM seq_1_to_2",
    }

    def stopped():  # On a slow machine the driver's own limits, which are as short, may come first.
        with pytest.raises(SourceError) as caught, transaction(Connection(**database.connection), seconds=0.3) as link:
            link.exec_driver_sql(endless[database.kind]).fetchall()
        return re.search("interrupted|statement timeout", str(caught.value))

    wait_until(stopped)


def test_a_missing_sqlite_file_is_an_error_and_is_not_created(tmp_path):
    assert "unable to open" in read(sql={"url": f"sqlite:///{tmp_path}/gone.db", "query": "SELECT 1"}).error
    assert not list(tmp_path.iterdir())


def test_a_password_is_given_apart_from_the_url_and_never_shown(postgres):
    url, query = f"postgres://127.0.0.1:{postgres.port}/postgres", {"connection": "db", "query": "SELECT 1"}
    assert value(read({"url": url, "user": postgres.user, "password": postgres.password}, sql=query)) == 1
    error = read({"url": url, "user": postgres.user, "password": "wrong/pass@word"}, sql=query).error
    assert "password authentication failed" in error and "wrong" not in error


def test_a_ca_file_makes_tls_a_condition(database, secure_web):
    reading = read(database.connection | {"ca_file": secure_web.ca}, sql={"connection": "db", "query": "SELECT 1"})
    assert database.kind == "sqlite" or "SSL" in reading.error


def as_if_remote(monkeypatch):
    monkeypatch.setattr(sql_tls, "is_loopback", lambda host: False)
    sql._engine.cache_clear()


@pytest.mark.parametrize("database", ["postgres", "mariadb"], indirect=True)
def test_a_remote_database_must_speak_tls_unless_its_url_says_otherwise(database, monkeypatch, request):
    request.addfinalizer(sql._engine.cache_clear)
    as_if_remote(monkeypatch)
    query = {"connection": "db", "query": "SELECT 1"}
    way_out = read(database.connection, sql=query).error.rpartition(" ")[2]
    assert way_out in ("?sslmode=disable", "?ssl_disabled=true")
    assert value(read(database.connection | {"url": database.connection["url"] + way_out}, sql=query)) == 1


@pytest.mark.parametrize(
    ("url", "mode"),
    [
        ("postgresql://db.example/x", "verify-full"),
        ("postgresql:///x?host=127.0.0.1:5432&host=db.example:5432", "verify-full"),
        ("postgresql://localhost/x?hostaddr=192.0.2.1", "verify-full"),
        ("postgresql:///x?service=shop", "verify-full"),
        ("postgresql://db.example/x?sslmode=require", "require"),
        ("postgresql://[::1]/x", None),
        ("postgresql:///x?host=/run/postgresql", None),
        ("postgresql:///x", None),
    ],
)
def test_only_this_machine_or_an_explicit_mode_goes_without_verification(url, mode, monkeypatch):
    for name in ("PGHOST", "PGSSLMODE"):
        monkeypatch.delenv(name, raising=False)
    assert sql_tls.secured(sqlalchemy.make_url(url), Connection())[0].query.get("sslmode") == mode


def test_a_databases_certificate_is_verified(tmp_path, secure_web, monkeypatch):
    (tmp_path / "own").mkdir()
    certificate, key, ca = write_certificate(tmp_path / "own", "127.0.0.1")
    query = {"connection": "db", "query": "SELECT 1"}
    with Postgres() as postgres, running_mariadb(f"--ssl-cert={certificate}", f"--ssl-key={key}") as mariadb:
        for path in (certificate, key):
            copy = shutil.copy(path, postgres.folder / "data")
            os.chown(copy, postgres.folder.stat().st_uid, -1)
            os.chmod(copy, 0o600)
        postgres.execute("ALTER SYSTEM SET ssl = on")
        postgres.stop()
        postgres.start()
        for url in (postgres.url(), mariadb.new_database()):
            assert value(read({"url": url, "ca_file": str(ca)}, sql=query)) == 1
            assert "verify failed" in read({"url": url, "ca_file": secure_web.ca}, sql=query).error
            as_if_remote(monkeypatch)
            assert "verify failed" in read({"url": url}, sql=query).error
            with monkeypatch.context() as system:
                system.setenv("SSL_CERT_FILE", str(ca))
                sql._engine.cache_clear()
                assert value(read({"url": url}, sql=query)) == 1


def test_a_missing_driver_gives_the_line_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    error = read(sql={"url": f"mysql://127.0.0.1:{free_port()}/shop", "query": "SELECT 1"}).error
    assert "pip install 'oncue[mysql]'" in error


@pytest.mark.parametrize("database", ["mariadb"], indirect=True)
def test_a_tls_switch_in_a_url_means_what_it_says(database, monkeypatch, request):
    def error(options):
        return read({"url": f"{database.connection['url']}?{options}"}, sql=ORDERS).error

    request.addfinalizer(sql._engine.cache_clear)
    as_if_remote(monkeypatch)
    for options in ("ssl_disabled=false", "ssl_disabled=0", "ssl_verify_cert=false", "ssl_verify_identity=no"):
        assert "SSL is required" in error(options)  # This server has no TLS.
    assert not error("ssl_disabled=True") and "must be true or false" in error("ssl_disabled=maybe")


def test_pymssql_is_given_its_time_limit_as_it_connects():
    """Its connection has no `timeout` to set afterwards, as pyodbc's has."""
    url = sqlalchemy.make_url("mssql+pymssql://db.example/shop")
    assert sql._driver_options(url, 7, False) == {"login_timeout": 7, "timeout": 7}
    link = Mock(dialect=url.get_dialect(), connection=Mock(driver_connection=object()))
    sql._restrict(link, 7, False)
