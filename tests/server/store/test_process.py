import json
import logging
import resource
import signal
import socket
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.metadata import version

import pytest

from oncue.client import UnavailableError, logs
from tests.support.services.postgres import PASSWORD
from tests.support.stores import on_postgres, on_sqlite
from tests.support.waiting import wait_until


def refusal(cluster, *arguments):
    done = cluster.cli("server", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", *arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1), done.stderr
    return done.stderr


@pytest.mark.parametrize("option", ["--listen", "--http"])
def test_a_port_in_use_gives_one_message(empty_cluster, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        message = refusal(empty_cluster, option, address)
    assert address in message
    assert "in use" in message


def test_a_malformed_address_gives_one_message_and_makes_no_store(empty_cluster):
    assert "HOST:PORT" in refusal(empty_cluster, "--http", "7421")
    assert not list(empty_cluster.folder.rglob("*.db"))


@on_sqlite
def test_a_second_server_on_one_store_is_refused_and_harms_nothing(empty_cluster):
    server = empty_cluster.add_server()
    assert "another server is already using" in refusal(empty_cluster)
    assert (server.folder / "address").read_text().strip() == server.address
    assert server.ready


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_server_cleanly_and_port_0_is_found_through_the_data_folder(empty_cluster, number):
    server = empty_cluster.add_server("--listen", "127.0.0.1:0")
    held = json.loads(empty_cluster.cli("submit", "--hold", "--json", "--", "true", check=True).stdout)
    assert held["status"] == "held"
    assert (server.folder / "http-address").read_text().strip() == server.http_url
    server.process.send_signal(number)
    assert server.process.wait(60) == 0
    assert {line.split()[1] for line in server.log.splitlines()} == {"INFO"}


@on_postgres
def test_a_json_log_at_debug_level_holds_neither_the_database_password_nor_a_token(empty_cluster):
    server = empty_cluster.add_server("--log-format", "json", "--log-level", "debug", "--timezone", "asia/tokyo")
    info = empty_cluster.client.server()
    assert (info.version, info.timezone) == (version("oncue"), "Asia/Tokyo")
    assert abs(info.now - datetime.now(UTC)) < timedelta(minutes=1)
    assert server.stop() == 0
    records = [json.loads(line) for line in server.log.splitlines()]
    assert any("serving from postgresql://oncue:***@" in record["message"] for record in records)
    assert PASSWORD not in server.log
    assert empty_cluster.token.split("_")[2] not in server.log


@pytest.mark.parametrize("formatter", [logs.TextFormatter(), logs.JsonFormatter()])
@pytest.mark.parametrize(
    "quoted",
    ["postgresql://me:hunter2@db/x", "x://me:a@hunter2@db", "host=db password=hunter2", "oncue_1a_" + "hunter2" * 6],
)
def test_credentials_that_an_error_quotes_are_masked(formatter, quoted):
    error = ValueError(quoted)
    record = logging.LogRecord(
        "x", logging.ERROR, "", 0, "failed: %s\nINFO forged", (quoted,), (ValueError, error, None)
    )
    text = formatter.format(record)
    assert "hunter2" not in text
    assert text.count("***") == 2
    assert "\nINFO" not in text


@on_sqlite
@pytest.mark.skipif(sys.platform != "linux", reason="changes the limits of another process")
def test_a_full_disk_refuses_new_work_and_needs_no_restart(cluster):
    cluster.apply("tasks: {note: {run: echo $ONCUE_RUN_ID >> ran}}")
    before = cluster.run("note")
    limits = resource.prlimit(cluster.server.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(cluster.server.pid, resource.RLIMIT_FSIZE, (4000, limits[1]))
    with pytest.raises(UnavailableError, match="disk"):
        cluster.connect(retry_for=0).run("note", key="once")
    assert cluster.server.get("/readyz")[0] == 503
    assert cluster.server.get("/healthz")[0] == 200
    assert "\noncue_accepting 0\n" in cluster.server.get("/metrics")[1]
    resource.prlimit(cluster.server.pid, resource.RLIMIT_FSIZE, limits)
    after = cluster.run("note", key="once")
    assert (cluster.work / "ran").read_text().split() == [str(before.id), str(after.id)]


@on_sqlite
def test_after_an_engine_fault_the_server_goes_on_from_the_store(cluster):
    cluster.apply("tasks: {note: {run: 'true'}}")
    first = cluster.run("note")
    with closing(sqlite3.connect(cluster.server.folder / "oncue.db", isolation_level=None)) as store:
        store.execute("CREATE TRIGGER fault BEFORE INSERT ON journal BEGIN SELECT raise(ABORT, 'planted fault'); END")
        with pytest.raises(UnavailableError):
            cluster.connect(retry_for=0).run("note")
        store.execute("DROP TRIGGER fault")
    second = cluster.run("note")
    assert [(run.id, run.status) for run in cluster.client.runs()] == [
        (second.id, "completed"),
        (first.id, "completed"),
    ]
    wait_until(lambda: "planted fault" in cluster.server.log)
    assert "\noncue_engine_faults_total 1.0\n" in cluster.server.get("/metrics")[1]
