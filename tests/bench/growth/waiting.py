"""1,000,000 waiting runs, each with a command of its own.

Four in ten wait for a time, four for one of 80 files, one for a file of its own, and one for a paused queue.
"""

from datetime import UTC, datetime, timedelta

from oncue.server.engine import one_offs
from oncue.server.engine.details import to_json
from oncue.v1.task_pb2 import Task
from tests.bench import rig
from tests.bench.growth import Figure
from tests.bench.growth.filling import copy_runs
from tests.bench.growth.probes import latency_against_idle

ROOM = 100  # a server takes 1,000,000 unfinished runs, and the timed ones must fit
MODELS = 200


def _fill(cluster, count):
    cluster.client.apply(rig.definitions(queues={"blocked": {"concurrency": 8}, "paused": {"state": "paused"}}))
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    for n in range(MODELS):
        gate = {"at": tomorrow} if n % 10 < 4 else {"trigger_path": f"flag-{n}"} if n % 10 < 9 else {"queue": "paused"}
        cluster.client.submit(["true"], **{"queue": "blocked", "priority": 1 + n % 9} | gate)
    copy_runs(cluster, 1, MODELS, count, own=_own)


def _own(n):
    job = Task(run={"line": f"./convert.sh /data/incoming/{n}.csv"}, queue="paused" if n % 10 == 0 else "blocked")
    path = {"details": to_json({"trigger_path": f"incoming/{n}.csv"})} if n % 10 == 9 else {}
    return {"job": one_offs.written(job)} | path


def measure(scale, postgres):
    count = round(1_000_000 * scale) - ROOM
    with rig.serving(postgres) as full:
        _fill(full, count)
        starting = rig.seconds(full.server.start)
        full.add_agent(queues=["default", "blocked", "paused"])
        assert sum(queue.ready for queue in full.client.queues()) == count
        yield from latency_against_idle(f"{count:,} runs waiting", full, postgres)
        now = f"{rig.memory_mb(full.server):.0f} MB now"
        yield Figure("server's peak memory", rig.peak_memory_mb(full.server), "MB", 1024, now)
        yield Figure("start of the server", starting, "s")
