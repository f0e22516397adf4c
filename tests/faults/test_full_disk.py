"""Disks that are really full: a SQLite store's, and an agent's."""

import pytest

from oncue.client import UnavailableError
from tests.faults.disk import Disk, can_mount
from tests.support.patched_servers import patched
from tests.support.stores import on_sqlite
from tests.support.waiting import wait_until

NOTE = "tasks: {note: {run: echo $ONCUE_RUN_ID >> ran, overlap: allow}}"
GATED = "tasks: {gated: {run: 'touch began; until [ -e go ]; do sleep 0.05; done; seq 50000; touch ended'}}"
WITH_FILES = """
tasks:
  first: {run: exit 0}
  follower: {run: cat "$ONCUE_UPSTREAM", triggers: [{after: first}]}
  payload: {run: wc -c < "$ONCUE_PAYLOAD", triggers: [{event: {name: go}}]}
  shipped: {run: cat note.txt, ship: [note.txt]}
"""


@pytest.fixture
def disk_for(empty_cluster):
    if not can_mount():
        pytest.skip("mounting a tmpfs takes root")
    return lambda name: Disk(empty_cluster.folder / name, 16)


@on_sqlite
@pytest.mark.parametrize("killed", [False, True], ids=["serving", "killed"])
def test_a_full_sqlite_store_refuses_work_and_loses_none(empty_cluster, disk_for, killed):
    cluster, acknowledged = empty_cluster, []
    with disk_for("server-1") as disk:
        server = cluster.add_server()
        cluster.add_agent()
        cluster.apply(NOTE)
        acknowledged.append(cluster.run("note").id)
        disk.fill()
        with pytest.raises(UnavailableError, match="disk is full"):
            while True:
                acknowledged.append(cluster.connect(retry_for=0).run("note", key=str(len(acknowledged))).id)
        assert server.get("/readyz")[0] == 503
        if killed:
            server.kill()
        disk.free()
        if killed:
            server.start()
        acknowledged.append(cluster.run("note", key=str(len(acknowledged))).id)
        assert all(cluster.client.wait(run, timeout=60).ok for run in acknowledged)
        assert sorted(map(int, (cluster.work / "ran").read_text().split())) == acknowledged


def test_an_agent_with_a_full_disk_and_no_server_keeps_its_result_in_memory(empty_cluster, disk_for):
    cluster = empty_cluster
    with disk_for("agent-1") as disk:
        server, agent = cluster.add_server(), cluster.add_agent()
        cluster.apply(GATED)
        run = cluster.client.run("gated")
        wait_until((cluster.work / "began").exists)
        server.stop()
        disk.fill()
        (cluster.work / "go").touch()
        agent.wait_until(lambda: "results stay in memory" in agent.log and (cluster.work / "ended").exists())
        server.start()
        assert cluster.client.wait(run.id, timeout=60).ok
        assert cluster.client.output(run.id).split() == [b"%d" % number for number in range(1, 50001)]


def start_runs_with_files(cluster, disk):
    (cluster.work / "tasks.yaml").write_text(WITH_FILES)
    (cluster.work / "note.txt").write_text("hello")
    cluster.cli("apply", cluster.work / "tasks.yaml", check=True)
    assert cluster.run("shipped").ok  # so that it is the copy that fails, and not the cache
    disk.fill()
    assert cluster.run("first").ok
    cluster.client.fire("go", payload=b"x" * 500_000)
    cluster.client.run("shipped")
    return [cluster.client.runs(task=task)[0].id for task in ("follower", "payload", "shipped")]


def test_runs_wait_for_room_for_their_files(empty_cluster, disk_for):
    cluster = empty_cluster
    with disk_for("agent-1") as disk:
        cluster.add_server(), cluster.add_agent()
        runs, client = start_runs_with_files(cluster, disk), cluster.client
        waiting = "waiting for room for its files on the agent's disk"
        wait_until(lambda: all(client.get_run(run).reason == waiting for run in runs))
        disk.free()
        assert [(run.ok, run.attempt) for run in (client.wait(run, timeout=60) for run in runs)] == [(True, 1)] * 3
        upstream, payload, shipped = map(client.output, runs)
        assert (b'"first"' in upstream, payload, shipped) == (True, b"500000\n", b"hello")


def test_runs_fail_if_there_is_no_room_for_their_files_for_long(empty_cluster, disk_for):
    cluster = empty_cluster
    impatient = patched(cluster, "from oncue.agent import disk_space; disk_space.JOB_PATIENCE_SECONDS = 0.1")
    with disk_for("agent-1") as disk:
        cluster.add_server(), cluster.add_agent(env=impatient)
        for run in start_runs_with_files(cluster, disk):
            ended = cluster.client.wait(run, timeout=60)
            assert ended.status == "failed" and "No space left on device" in ended.reason


@on_sqlite
def test_a_full_store_can_be_read_backed_up_and_purged(empty_cluster, disk_for):
    cluster = empty_cluster
    with disk_for("server-1") as disk:
        server = cluster.add_server()
        cluster.add_agent()
        cluster.apply("tasks: {loud: {run: seq 300000}, note: {run: echo, params: {FILL: ''}}}")
        loud, client = cluster.run("loud"), cluster.connect(retry_for=0)
        disk.fill()
        with pytest.raises(UnavailableError, match="disk is full"):
            while True:
                client.run("note", params={"FILL": "x" * 60_000})
        assert [run.id for run in client.runs(task="loud")] == [loud.id]
        assert client.output(loud.id).endswith(b"300000\n")
        assert client.why("loud") and client.tasks() and client.queues()
        cluster.cli("backup", "saved", check=True)
        assert not server.ready
        assert client.purge(task="loud") == 1
        assert all(cluster.run("note").ok for _ in range(60))
