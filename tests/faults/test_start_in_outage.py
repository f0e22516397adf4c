"""Parts that start while their disk is full or their database is away wait, and say why."""

import sqlite3
from contextlib import closing

import pytest

from oncue.server.errors import Outage, StartError
from oncue.server.settings import Settings
from oncue.server.store.databases import urls
from oncue.server.store.store import Store
from tests.faults.test_full_disk import disk_for  # noqa: F401
from tests.support.services.postgres import PASSWORD, Postgres
from tests.support.stores import on_postgres, on_sqlite
from tests.support.waiting import free_port

TASK = "tasks: {note: {run: 'true'}}"
FIRST_OR_NOT = pytest.mark.parametrize("first", [True, False], ids=["first start", "restart"])


def test_a_server_waits_for_its_database(empty_cluster):
    with Postgres() as own:
        server = empty_cluster.add_server(database=own.create_database(), start=False)
        own.stop()
        server.start(wait=False).wait_until(lambda: "Connection refused" in server.log)
        own.start()
        server.wait_until(lambda: server.ready)
    assert "waiting to start" in server.log
    assert PASSWORD not in server.log


def test_a_waiting_server_stops_when_told(empty_cluster):
    away = f"postgresql://me@127.0.0.1:{free_port()}/x"
    server = empty_cluster.add_server(database=away, start=False).start(wait=False)
    server.wait_until(lambda: "waiting to start" in server.log)
    assert server.stop() == 0


@on_postgres
@pytest.mark.parametrize("more_hosts", ["", ",127.0.0.1:{away}"], ids=["one host", "two hosts"])
@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("oncue:wrong@{hosts}/postgres", "password authentication failed"),
        ("oncue@{hosts}/postgres?passfile=/dev/null", "no password supplied"),
        ("oncue:{password}@{hosts}/nowhere", 'database "nowhere" does not exist'),
        ("oncue:{password}@{hosts}/postgres?sslmode=require", "does not support SSL"),
        ("oncue:{password}@{hosts}/postgres?sslmode=maybe", "invalid sslmode value"),
    ],
)
def test_a_wrong_setting_is_not_waited_out(tmp_path, database, postgres, url, words, more_hosts):
    hosts = f"127.0.0.1:{postgres.port}{more_hosts.format(away=free_port())}"
    url = f"postgresql://{url.format(hosts=hosts, password=PASSWORD)}{'&' if '?' in url else '?'}connect_timeout=60"
    with pytest.raises(StartError, match=words) as caught:
        Store(Settings(tmp_path, database=url))
    assert not isinstance(caught.value, Outage)
    assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "hosts", "ports"),
    [
        ("postgresql://me:a,b/c@one,two/x", "one,two", ","),
        ("postgresql://me:a,b/c@one:1,[::1]:2/x?sslmode=require", "one,::1", "1,2"),
        ("postgresql://me:a,b/c@/x?host=one,two&port=1,2", "one,two", "1,2"),
    ],
)
def test_a_url_may_name_several_hosts(text, hosts, ports):
    url = urls.parse(text)
    assert (url.password, url.database, url.query["host"], url.query["port"]) == ("a,b/c", "x", hosts, ports)
    assert hosts in urls.label(url)
    assert "a,b" not in urls.label(url)


@pytest.mark.parametrize("hosts", ["db", "a,b", "a:1,b:2"])
def test_a_password_with_an_at_sign_is_refused_and_not_shown(hosts):
    with pytest.raises(StartError, match="must be a URL") as caught:
        urls.parse(f"postgresql://me:a@hunter2@{hosts}/x")
    assert "hunter2" not in str(caught.value)


@on_sqlite
@FIRST_OR_NOT
def test_a_server_waits_for_room(empty_cluster, disk_for, first):  # noqa: F811
    with disk_for("server-1") as disk:
        server = empty_cluster.add_server(start=not first)
        if not first:
            server.stop()
        disk.fill()
        server.start(wait=False).wait_until(lambda: "waiting to start" in server.log)
        disk.free()
        server.wait_until(lambda: server.ready)
        assert empty_cluster.client.submit("true", hold=True).status == "held"


@on_sqlite
def test_a_restore_with_no_room_blames_the_folder_and_can_be_repeated(empty_cluster, disk_for):  # noqa: F811
    cluster = empty_cluster
    cluster.add_server()
    cluster.cli("backup", "copy", check=True)
    with closing(sqlite3.connect(cluster.work / "copy", isolation_level=None)) as copy:
        copy.execute("INSERT INTO settings VALUES ('ballast', hex(zeroblob(1500000)))")
    with disk_for("target") as disk:
        (disk.folder / "other").write_bytes(bytes(14 << 20))
        refused = cluster.cli("restore", "copy", "--data-dir", disk.folder)
        assert refused.returncode == 1
        assert f"cannot use {disk.folder}" in refused.stderr
        (disk.folder / "other").unlink()
        cluster.cli("restore", "copy", "--data-dir", disk.folder, check=True)


@FIRST_OR_NOT
def test_an_agent_waits_for_room(empty_cluster, disk_for, first):  # noqa: F811
    cluster = empty_cluster
    cluster.add_server()
    cluster.apply(TASK)
    with disk_for("agent-1") as disk:
        if not first:
            cluster.add_agent().stop()
        disk.fill()
        agent = cluster.add_agent(wait=False) if first else cluster.agent.start(wait=False)
        agent.wait_until(lambda: "has no room" in agent.log)
        disk.free()
        assert cluster.run("note").ok
        assert len(cluster.client.agents()) == 1
