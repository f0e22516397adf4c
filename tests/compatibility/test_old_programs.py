"""The agent, the commands and the Python client of 0.1.0, against this server."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.cluster import Cluster
from tests.support.waiting import wait_until

TASKS = """
project: sales
queues: {sales: {concurrency: 4}}
connections: {shop: {url: "sqlite:///shop.db"}}
datasets: {open: {connection: shop, table: orders, key: id, where: [{column: state, is: open}]}}
defaults: {queue: sales}
tasks:
  extract:
    run: echo "$ONCUE_TASK $REGION $KEY $(cat "${ONCUE_PAYLOAD:-/dev/null}")"; echo 7 > "$ONCUE_RESULT"
    params: {REGION: eu}
    env: {KEY: {secret: key}}
    triggers: [{event: {name: go, password: open-sesame}}, {schedule: {cron: "0 0 1 1 *"}}]
  load: {call: "jobs:load", triggers: [{after: extract}]}
  close: {update: {dataset: open, set: {state: closed}}}
  counted: {run: echo "$ONCUE_VALUE", triggers: [{watch: {program: cat count, every: 100ms}}]}
  inbox: {run: cat "$ONCUE_FILES", triggers: [{watch: {folder: {path: in, settle: 0s}, every: 100ms}}]}
"""
PROGRAM = """
import asyncio
from oncue.client import AsyncClient, Client, NotFoundError

with Client() as oncue:
    run = oncue.wait(oncue.run("extract", params={"REGION": "us"}, key="once").id, timeout=60)
    assert (run.task, run.project, run.status, run.result) == ("extract", "sales", "completed", 7), run
    assert oncue.run("extract", params={"REGION": "us"}, key="once").id == run.id
    assert oncue.output(run.id).startswith(b"extract us ")
    assert run.id in [each.id for each in oncue.runs(task="extract")]
    assert oncue.get_task("extract").downstream == ["load"]
    assert [each.task for each in oncue.next_firings()] == ["extract"]
    assert len(oncue.run_many("load", [{}] * 3).ids) == 3
    held = oncue.submit("true", queue="sales", hold=True)
    assert oncue.edit([held.id], priority=1)[0].priority == 1
    assert oncue.wait(oncue.release(held.id)[0].id, timeout=60).ok
    assert oncue.wait(oncue.retry(held.id)[0].id, timeout=60).ok
    assert oncue.purge(ids=[held.id]) == 1
    try:
        oncue.get_task("missing")
    except NotFoundError:
        pass

async def main():
    async with AsyncClient() as oncue:
        return await asyncio.gather(*(oncue.run("load") for _ in range(5)))

print(len({run.id for run in asyncio.run(main())}))
"""


@pytest.fixture(scope="module")
def cluster(old, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_server()
        for name, text in (("tasks.yaml", TASKS), ("count", "1"), ("jobs.py", "def load():\n    return 'loaded'\n")):
            (cluster.work / name).write_text(text)
        (cluster.work / "in").mkdir()
        with closing(sqlite3.connect(cluster.work / "shop.db")) as shop:
            shop.executescript("CREATE TABLE orders (id INTEGER PRIMARY KEY, state TEXT);")
            shop.executescript("INSERT INTO orders VALUES (1, 'open'), (2, 'sent');")
        cluster.cli("secret", "set", "key", "--project", "sales", input="hush-hush", env=old, check=True)
        cluster.cli("apply", "tasks.yaml", env=old, check=True)
        token = cluster.cli("token", "create", "--queue", "sales", env=old, check=True).stdout.strip()
        cluster.add_agent("--app", "jobs", token=token, env={"PYTHONPATH": f"{old['PYTHONPATH']}:{cluster.work}"})
        yield cluster


def completed(cluster, task):
    client = cluster.client
    return wait_until(lambda: client.runs(task=task, status="completed"), message=lambda: client.why(task))[0]


def test_its_commands_fire_follow_and_export(cluster, old):
    (cluster.work / "payload").write_text("sent")
    password = old | {"ONCUE_EVENT_PASSWORD": "open-sesame"}
    fired = cluster.cli("fire", "go", "--payload", "payload", "--wait", "--json", env=password, check=True)
    (run,) = json.loads(fired.stdout)["runs"]
    output = cluster.cli("logs", run["id"], env=old, check=True).stdout
    assert output.startswith("extract eu ") and output.endswith(" sent\n") and "hush-hush" not in output
    assert completed(cluster, "load").result == "loaded"
    assert "completed" in cluster.cli("why", "extract", env=old, check=True).stdout
    exported = cluster.cli("export", env=old, check=True).stdout
    assert json.loads(cluster.cli("apply", "-", "--json", input=exported, env=old, check=True).stdout)["changes"] == []


def test_its_python_client_works(cluster, old):
    env = cluster.environment(ONCUE_SERVER=cluster.address, ONCUE_TOKEN=cluster.token) | old
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=env, capture_output=True, text=True, timeout=120)
    assert (done.stderr, done.stdout) == ("", "5\n")


def test_its_agent_reads_watches_and_updates_rows(cluster):
    client = cluster.client
    wait_until(lambda: all(client.get_task(name).triggers[0].read_at for name in ("counted", "inbox")))
    (cluster.work / "count").write_text("2")
    (cluster.work / "in" / "a.csv").touch()
    assert client.output(completed(cluster, "counted").id) == b"2\n"
    assert b"a.csv" in client.output(completed(cluster, "inbox").id)
    assert cluster.run("close").ok
    with closing(sqlite3.connect(cluster.work / "shop.db")) as shop:
        assert shop.execute("SELECT state FROM orders").fetchall() == [("closed",), ("sent",)]


def test_its_agent_aborts_and_keeps_a_job_through_a_restart_of_the_server(cluster):
    client = cluster.client
    kept, aborted = (client.submit("until [ -e end ]; do sleep 0.05; done", queue="sales") for _ in range(2))
    wait_until(lambda: all(client.get_run(run.id).status == "running" for run in (kept, aborted)))
    cluster.server.restart(kill=True)
    client.abort(aborted.id)
    assert client.wait(aborted.id, timeout=60).status == "aborted"
    (cluster.work / "end").touch()
    ended = client.wait(kept.id, timeout=60)
    assert (ended.status, ended.attempt) == ("completed", 1)
