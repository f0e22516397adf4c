"""Jobs that print as fast as they can: one, and then 50."""

import time
from datetime import UTC, datetime

import psutil

from tests.bench import rig
from tests.bench.growth import Figure
from tests.bench.growth.probes import Ticker


def _one(scale, postgres):
    """Under the shortest lease, which asks for a heartbeat each second."""
    with rig.serving(postgres) as cluster:
        client, agent = cluster.client, cluster.add_agent()
        client.apply(rig.definitions(tasks={"flood": {"run": ["yes"], "lease": "5s"}}))
        parts = {"agent": agent, "server": cluster.server}
        memory = {name: [rig.memory_mb(part)] for name, part in parts.items()}
        run, silences, until = client.run("flood"), [], time.monotonic() + max(6, 15 * scale)
        while time.monotonic() < until:
            time.sleep(0.1)
            heard_at = client.agents()[0].heard_at
            silences.append((datetime.now(UTC) - heard_at).total_seconds())
            for name, part in parts.items():
                memory[name].append(rig.memory_mb(part))
        assert client.get_run(run.id).status == "running"
        job = next(child for child in psutil.Process(agent.pid).children(recursive=True) if child.name() == "yes")
        yield Figure("printed", job.io_counters().write_chars / 2**20, "MB")
        yield Figure("longest time with no heartbeat", max(silences[10:]), "s", 1.5)
        for name, samples in memory.items():
            third = len(samples) // 3  # buffers have filled by then
            note = f"{samples[0]:.0f} MB before, {max(samples):.0f} at most"
            yield Figure(f"{name}'s growth after the first third", max(samples) - max(samples[:third]), "MB", 8, note)
        client.abort(run.id)
        yield Figure("from an abort to the end of the run", rig.seconds(client.wait, run.id), "s")
        yield Figure("output kept", len(client.output(run.id)) / 2**20, "MB")


def _many(scale, postgres):
    count = max(2, round(50 * scale))
    with rig.serving(postgres) as cluster:
        cluster.add_agent("--slots", count)
        cluster.client.apply(rig.definitions(tasks={"flood": {"run": ["yes"], "overlap": "allow"}}))
        ticker = Ticker(cluster)
        with ticker.watching():
            cluster.client.run_many("flood", [None] * count)
            time.sleep(max(4, 10 * scale))
        assert cluster.client.get_task("flood").running == count
        yield ticker.figure(f"while {count} jobs print", 100)


def measure(scale, postgres):
    yield from _one(scale, postgres)
    yield from _many(scale, postgres)
