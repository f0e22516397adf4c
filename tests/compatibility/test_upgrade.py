"""A store that the real 0.1.0 filled is upgraded, in place or from a backup, and its work goes on."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date
from types import SimpleNamespace

import pytest

from tests.support.cluster import Cluster
from tests.support.manual import ROOT
from tests.support.patched_servers import WITH_TLS, patched
from tests.support.services.web import Web
from tests.support.stores import on_both, on_postgres, on_sqlite
from tests.support.waiting import wait_until

HR = """
project: hr
calendars: {office: {country: DE}}
tasks:
  payroll: {run: echo paid}
"""
# In 0.1.0 a bare name could be any project's.
SALES = """
project: sales
queues: {unserved: {}}
tasks:
  joined:
    run: test "$KEY" = hush-hush && cat "$ONCUE_PAYLOAD"
    env: {KEY: {secret: key}}
    needs: payroll
    triggers: [{all: [{after: payroll}, {event: {name: go, password: open-sesame}}], within: 30d}]
  watched:
    run: echo "$ONCUE_PREVIOUS_VALUE $ONCUE_VALUE"
    triggers: [{watch: {http: "%(web)s/count?api_key=hush-hush", every: 100ms}}]
  daily:
    run: echo "$ONCUE_DUE_AT"
    queue: unserved
    triggers: [{schedule: {at: "00:00", calendar: office, expire: 2021-01-01}}]
  after-daily: {run: "true", triggers: [{after: daily}]}
  broken: {run: exit 3, notify: [{to: "%(hook)s/hook"}]}
  slow: {run: "until [ -e end ]; do sleep 0.05; done; echo survived"}
  gone: {run: echo gone}
"""


def fill(cluster, old, web):
    """Leaves work of every kind under way."""
    client = cluster.client
    web.routes["/count"] = lambda request: (200, "41") if "hush-hush" in request.path else (403, "")
    web.routes["/hook"] = lambda _: (503, "")
    client.set_secret("key", "hush-hush", project="sales")
    client.set_user("ana", roles={"sales": "operator"})
    for text in (HR, SALES % {"web": web.url, "hook": web.url.replace("http:", "json:")}):
        cluster.cli("apply", "-", input=text, env=old, check=True)
    for task in ("payroll", "broken", "gone"):
        cluster.run(task, key=task)
    client.delete("task", "gone")
    client.set_enabled("broken", False)
    client.backfill("daily", date(2020, 3, 2), date(2020, 3, 3))
    held, slow = client.submit("echo held", hold=True, project="sales"), client.run("slow")
    wait_until(lambda: client.get_task("watched").triggers[0].value and client.get_run(slow.id).status == "running")
    finished = [run for run in client.runs() if run.finished]
    token = client.create_token(user="ana").text
    return SimpleNamespace(finished=finished, held=held.id, slow=slow.id, token=token, web=web)


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def before(request, old, tmp_path_factory):
    """A cluster of 0.1.0 whose server has stopped after a backup. Its agent goes on."""
    database = request.getfixturevalue("postgres").create_database() if request.param == "postgresql" else ""
    with Cluster(tmp_path_factory.mktemp("cluster"), database) as cluster, Web() as web:
        cluster.add_server(env=old)
        cluster.add_agent(env=old)
        facts = fill(cluster, old, web)
        cluster.cli("backup", "old.backup", env=old, check=True)
        cluster.server.stop()
        yield cluster, facts


def check_history(cluster, facts):
    client = cluster.client
    for run in facts.finished:
        (new,) = client.runs(task=run.task)
        fields = ("id", "task", "project", "status", "exit_code", "due_at", "finished_at")
        assert [getattr(new, field) for field in fields] == [getattr(run, field) for field in fields]
    payroll = client.get_task("hr/payroll")
    assert client.output(payroll.last_run_id) == b"paid\n"
    assert client.run("payroll", key="payroll").id == payroll.last_run_id
    assert (client.get_task("broken").enabled, client.decisions("sales/broken")[0].kind) == (False, "off")
    assert {task.project for task in cluster.connect(token=facts.token).tasks()} == {"sales"}
    file = SALES % {"web": facts.web.url, "hook": facts.web.url.replace("http:", "json:")}
    changes = json.loads(cluster.cli("apply", "-", "--dry-run", "--json", input=file, check=True).stdout)["changes"]
    assert [(change["name"], change["action"]) for change in changes] == [("gone", "added")]


def check_work_goes_on(cluster, facts):
    client = cluster.client
    cluster.apply("project: sales\ntasks: {payroll: {run: 'false'}}")  # a namesake must not take the references over
    (joined,) = client.fire("go", password="open-sesame", payload=b"joined", wait=60).runs
    assert client.output(joined.id) == b"joined"
    assert client.wait(client.release(facts.held)[0].id, timeout=60).ok
    cluster.add_agent(queues=["unserved"])
    wait_until(
        lambda: len(client.runs(task="after-daily", status="completed")) == 2, message=lambda: client.why("daily")
    )
    assert [run.due_at.day for run in client.runs(task="daily")] == [3, 2]


def test_a_kill_during_the_upgrade_leaves_the_store_as_it_was(before):
    cluster, _ = before
    command = [sys.executable, "-m", "tests.compatibility.kill_migration", cluster.server.folder, cluster.database]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=150)
    assert done.returncode == 0 and int(done.stdout) > 4, done.stderr
    cluster.server.start()
    assert len(cluster.client.tasks()) == 7
    cluster.server.stop()


def test_its_backup_is_restored(before, request, tmp_path):
    first, facts = before
    database = first.database and request.getfixturevalue("postgres").create_database()
    with Cluster(tmp_path, database) as cluster:
        cluster.key_file = first.key_file
        cluster.cli("restore", first.work / "old.backup", *["--database", database] * bool(database), check=True)
        cluster.add_server()
        check_history(cluster, facts)
        assert cluster.client.get_task("watched").triggers[0].value == "41"
        for queue in cluster.client.queues():
            cluster.client.set_queue_state(queue.name, "open")
        cluster.add_agent()
        check_work_goes_on(cluster, facts)


def test_its_store_is_upgraded_under_a_running_job(before, old):
    cluster, facts = before
    alerts = []
    facts.web.routes["/hook"] = lambda request: alerts.append(request) or (200, "")
    facts.web.routes["/count"] = lambda _: (200, "42")
    cluster.server.env = {}
    cluster.server.start()
    client = cluster.client
    (cluster.work / "end").touch()
    assert (client.wait(facts.slow, timeout=60).attempt, client.output(facts.slow)) == (1, b"survived\n")
    check_history(cluster, facts)
    (watched,) = wait_until(lambda: client.runs(task="watched", status="completed"))
    assert client.output(watched.id) == b"41 42\n"
    assert b"broken failed" in wait_until(lambda: alerts)[0].body
    check_work_goes_on(cluster, facts)

    cluster.server.stop()
    cluster.server.env = old
    assert cluster.server.start(wait=False).process.wait(60) and "written by a newer release" in cluster.server.log


@on_postgres
def test_the_upgrade_waits_for_an_old_leader_and_shuts_out_an_old_standby(empty_cluster, old):
    cluster = empty_cluster
    leader, standby = cluster.add_server(env=old), cluster.add_server(env=old)
    cluster.apply(HR)
    new = cluster.add_server(start=False).start(wait=False)
    new.wait_until(lambda: "a server of an older release still leads" in new.log)
    assert leader.ready and cluster.client.get_task("payroll")
    standby.freeze()
    leader.stop()
    new.wait_until(lambda: new.ready)
    new.stop()
    standby.thaw()
    standby.wait_until(lambda: "expires_at" in standby.log)
    assert not standby.ready


@on_sqlite
def test_a_long_upgrade_shows_its_progress(empty_cluster, old):
    cluster = empty_cluster
    server = cluster.add_server(env=old)
    cluster.apply(HR)
    cluster.client.cancel(cluster.client.run("payroll").id)
    server.stop()
    with closing(sqlite3.connect(server.folder / "oncue.db")) as store, store:
        columns = ", ".join(f'"{row[1]}"' for row in store.execute("PRAGMA table_info(runs)").fetchall()[1:])
        numbers = "WITH RECURSIVE ids(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM ids WHERE n < 30000)"
        store.execute(f"INSERT INTO runs {numbers} SELECT n * 1000, {columns} FROM ids, runs")
    server.env = {}
    server.start()
    said = [line.partition("upgrading the store")[2] for line in server.log.splitlines()]
    assert {" from schema 0001 to 0002", ": 20,000 of 30,000 runs", ": 30,000 of 30,000 runs"} <= set(said)
    assert any(each.endswith(" indexes") for each in said) and "the store was upgraded in" in server.log
    assert cluster.client.runs(task="hr/payroll", limit=1)[0].id == 30_000_000


@on_both
def test_its_history_gets_chains_and_retries(empty_cluster, old):
    cluster = empty_cluster
    server = cluster.add_server(env=old)
    cluster.add_agent(env=old)
    cluster.apply("project: a\ntasks: {x: {run: exit 1}, y: {run: date, triggers: [{after_failure: x, name: retry}]}}")
    first = cluster.run("x")
    again = cluster.client.wait(cluster.client.retry(first.id)[0].id, timeout=60)
    server.env = {}
    server.restart()
    runs = cluster.client.runs()
    assert [(run.task, run.chain_id) for run in runs] == [(task, first.id) for task in "yxyx"]
    assert [run.retried_by or 0 for run in runs] == [0, 0, 0, again.id]


@on_sqlite
def test_its_key_and_authority_are_rotated_and_its_agent_and_commands_still_connect(empty_cluster, old):
    cluster = empty_cluster
    server = cluster.add_server(env=old)
    cluster.client.set_secret("key", "hush-hush")
    server.stop()
    server.env = patched(cluster, WITH_TLS % server.http_port)
    server.start()
    pinning = {"ONCUE_TOKEN": cluster.token}
    cluster.apply("tasks: {t: {run: 'test $KEY = hush-hush', env: {KEY: {secret: key}}}}")
    cluster.client.rotate_key()
    assert cluster.client.rotate_ca() not in pinning["ONCUE_TOKEN"]
    cluster.add_agent(env=old | pinning)
    cluster.cli("run", "t", "--wait", env=old | pinning, check=True)
