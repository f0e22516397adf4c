"""1,000,000 waiting runs, each with a command of its own.

Four in ten wait for a time, four for one of 80 files, one for a file of its own, and one for a paused queue.
"""

import random
import statistics
import time
from datetime import UTC, datetime, timedelta

from oncue.server.engine import one_offs
from oncue.server.engine.details import to_json
from oncue.v1.task_pb2 import Task
from tests.bench import rig
from tests.bench.growth import Figure, ratio
from tests.bench.growth.filling import copy_runs

ROOM = 100  # a server takes 1,000,000 unfinished runs, and the timed ones must fit
MODELS = 200
SAMPLES = 150


def _prepare(cluster):
    queues = {"blocked": {"concurrency": 8}, "paused": {"state": "paused"}}
    cluster.client.apply(rig.definitions(queues=queues, tasks={"stamp": {"run": ["date", "+%s%N"]}}))


def _fill(cluster, count):
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    for n in range(MODELS):
        gate = {"at": tomorrow} if n % 10 < 4 else {"trigger_path": f"flag-{n}"} if n % 10 < 9 else {"queue": "paused"}
        cluster.client.submit(["true"], **{"queue": "blocked", "priority": 1 + n % 9} | gate)
    copy_runs(cluster, 1, MODELS, count, own=_own)


def _own(n):
    job = Task(run={"line": f"./convert.sh /data/incoming/{n}.csv"}, queue="paused" if n % 10 == 9 else "blocked")
    path = {"details": to_json({"trigger_path": f"incoming/{n}.csv"})} if n % 10 == 8 else {}
    return {"job": one_offs.written(job)} | path


def _latency(client):
    time.sleep(random.uniform(0.01, 0.03))
    began = time.time_ns()
    run = client.run("stamp")
    time.sleep(0.005)
    client.wait(run.id)
    return (int(client.output(run.id)) - began) / 1e9


def measure(scale, postgres):
    count = round(1_000_000 * scale) - ROOM
    with rig.serving(postgres) as idle, rig.serving(postgres) as full:
        _prepare(idle)
        _prepare(full)
        _fill(full, count)
        starting = rig.seconds(full.server.start)
        for cluster in (idle, full):
            cluster.add_agent(queues=["default", "blocked", "paused"])
        assert sum(queue.ready for queue in full.client.queues()) == count
        pairs = [(_latency(idle.client), _latency(full.client)) for _ in range(SAMPLES)]
        usual, large = zip(*pairs, strict=True)
        name = f"latency on another queue, with {count:,} waiting"
        yield ratio(name, statistics.median(usual), statistics.median(large), 1.5)
        yield ratio("the same, at worst", max(usual), max(large), None)
        now = f"{rig.memory_mb(full.server):.0f} MB now"
        yield Figure("server's peak memory", rig.peak_memory_mb(full.server), "MB", 1024, now)
        yield Figure("start of the server", starting, "s")
