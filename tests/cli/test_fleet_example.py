"""The fleet example, played as its comments say."""

import os
import signal
import subprocess
import sys
from itertools import accumulate
from pathlib import Path

import pytest

from tests.support.cluster import Cluster
from tests.support.examples import copy_example
from tests.support.waiting import wait_until

HOSTS = [f"web-{number:02}" for number in range(1, 21)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("fleet")) as cluster:
        cluster.add_server()
        cluster.apply(copy_example(cluster, "fleet"))
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        env = cluster.environment(ONCUE_SERVER=cluster.address, ONCUE_TOKEN=cluster.token, PATH=path)
        hosts = subprocess.Popen([cluster.work / "start_hosts.sh"], env=env)
        try:
            wait_until(lambda: [agent.name for agent in cluster.client.agents()] == HOSTS, timeout=180)
            yield cluster
        finally:
            hosts.send_signal(signal.SIGTERM)
            hosts.wait(60)


def patched(cluster):
    return {path.stem: len(path.read_text().splitlines()) for path in (cluster.work / "out").glob("*.patched")}


def test_twenty_hosts_are_patched_four_at_a_time_until_one_fails(cluster):
    broken = cluster.work / "out" / "web-07.broken"
    broken.touch()
    failed = cluster.run("patch")
    parts = {part.item: part for part in cluster.client.runs(parts_of=failed.id)}
    assert (failed.status, parts["web-07"].status) == ("failed", "failed")
    assert all(part.started_at is None or part.started_at <= parts["web-07"].finished_at for part in parts.values())
    assert parts["web-20"].status == "cancelled" and "web-20" not in patched(cluster)

    broken.unlink()
    (retry,) = cluster.client.retry(failed.id)
    assert cluster.client.wait(retry.id).status == "completed"
    assert patched(cluster) == dict.fromkeys(HOSTS, 1)
    again = cluster.client.runs(parts_of=retry.id)
    assert all(part.agent == part.item for part in again)
    steps = sorted(step for part in again for step in ((part.started_at, 1), (part.finished_at, -1)))
    assert max(accumulate(change for _, change in steps)) == 4


def test_a_backup_notices_nothing_of_a_restart_of_its_agent(cluster):
    whole = cluster.client.run("backup")
    wait_until(lambda: [agent.running for agent in cluster.client.agents()] == [1] * len(HOSTS))
    said = cluster.cli("agents", "--restart", *HOSTS[:2], check=True)
    assert (said.stdout + said.stderr).count("with 1 run.") == 2
    (cluster.work / "out" / "hurry").touch()
    assert cluster.client.wait(whole.id).status == "completed"
    printed = "".join(f"block {number} of 600\n" for number in range(1, 601)).encode()
    assert {cluster.client.output(part.id) for part in cluster.client.runs(parts_of=whole.id)} == {printed}


def test_a_command_on_every_host_ends_with_a_table(cluster):
    chosen = ["--queue", "web", "--agents", "role=web", "--agents", "name=web-01,web-02", "--each-agent"]
    done = cluster.cli("submit", *chosen, "--wait", "--", 'echo "I am $ITEM"; [ "$ITEM" = web-01 ]')
    assert done.returncode == 1 and "I am web-02" in done.stdout
    rows = [line.split()[:2] for line in done.stderr.splitlines() if line.startswith(("HOST", "web-"))]
    assert rows == [["HOST", "STATUS"], ["web-01", "completed"], ["web-02", "failed"]]
