"""The first start on a store of 0.1.0 with 5,000,000 runs, against a tenth as many."""

import tempfile
import time
from pathlib import Path

from tests.bench import rig
from tests.bench.growth import Figure, ratio
from tests.bench.growth.filling import copy_runs
from tests.support import releases
from tests.support.waiting import wait_until

TASKS = 100


def _upgrade(count, release, postgres):
    """Seconds, and the lines of progress."""
    with rig.serving(postgres, env=release) as cluster:
        client, server, tasks = cluster.client, cluster.server, rig.daily_tasks(TASKS)
        tasks["t0"]["run"] = "false"
        client.apply(rig.definitions(tasks=tasks))
        agent = cluster.add_agent(env=release)
        for run in [client.run(task) for task in tasks]:
            client.wait(run.id)
        agent.stop()
        copy_runs(cluster, 1, TASKS, count, as_history=True)
        server.env, began = {}, time.perf_counter()
        server.start(wait=False)
        wait_until(lambda: server.ready or not server.alive, 3600)
        seconds = time.perf_counter() - began
        assert client.get_run(count).finished
        return seconds, server.log.count("upgrading the store")


def measure(scale, postgres):
    count = max(10 * TASKS, round(5_000_000 * scale))
    with tempfile.TemporaryDirectory() as folder:
        release = releases.install("0.1.0", Path(folder))
        (usual, _), (large, lines) = _upgrade(count // 10, release, postgres), _upgrade(count, release, postgres)
    yield ratio(f"{count:,} runs, against a tenth", usual, large, 12)
    yield Figure("time for each line of progress", large / lines, "s", 15, f"{lines} lines")
