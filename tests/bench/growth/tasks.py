"""100,000 tasks against 10,000: applying them, firing meanwhile, memory, and a restart."""

import time

from tests.bench import rig
from tests.bench.growth import Figure, ratio
from tests.bench.growth.probes import Ticker


def _with_tasks(count, postgres):
    tasks, began = rig.daily_tasks(count), time.perf_counter()
    definitions = rig.definitions(tasks=tasks)
    found = {"parse": time.perf_counter() - began}
    with rig.serving(postgres) as cluster:
        ticker = Ticker(cluster)
        with ticker.watching():
            found["apply"] = rig.seconds(cluster.client.apply, definitions)
            found["peak"], found["held"] = rig.peak_memory_mb(cluster.server), rig.memory_mb(cluster.server)
            found["apply unchanged"] = rig.seconds(cluster.client.apply, definitions)
        found["wait"], found["late"] = ticker.longest_wait, ticker.figure("during an apply", 1000)
        found["restart"] = rig.seconds(cluster.server.restart)
        assert cluster.client.get_task(f"t{count - 1}").next_at
        return found | {"restarted": rig.memory_mb(cluster.server)}


def measure(scale, postgres):
    count = round(100_000 * scale)
    usual, large = _with_tasks(count // 10, postgres), _with_tasks(count, postgres)
    for step in ("parse", "apply", "apply unchanged", "restart"):
        yield ratio(
            f"{step}: {count:,} tasks against a tenth", usual[step], large[step], None if step == "parse" else 12
        )
    yield large["late"]
    yield Figure("longest wait for a commit meanwhile", large["wait"], "s", 1)
    note = f"{large['held']:.0f} MB after the apply, {large['restarted']:.0f} after a restart"
    yield Figure("server's peak memory in the first apply", large["peak"], "MB", 600, note)
