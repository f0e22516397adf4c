"""Ways to see whether a busy server still serves others promptly."""

import math
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from threading import Event

from tests.bench import rig
from tests.bench.growth import Figure, ratio
from tests.support.waiting import wait_until

SAMPLES = 150


class Ticker:
    """A task that starts a process each second, with a project and an agent of its own."""

    def __init__(self, cluster):
        self._client, self._file = cluster.client, cluster.work / "ticks"
        self._file.touch()
        cluster.add_agent(queues=["ticks"])
        command = 'echo "$ONCUE_DUE_AT $(date +%s.%N)" >> ticks'
        tick = {"run": command, "queue": "ticks", "overlap": "allow", "triggers": [{"schedule": {"every": "1s"}}]}
        self._client.apply(rig.definitions(project="ticks", queues={"ticks": {"concurrency": 8}}, tasks={"tick": tick}))
        wait_until(lambda: len(self._ticks()) > 1)
        self.late = self.longest_wait = 0

    def _ticks(self):
        lines = map(str.split, self._file.read_text().splitlines())
        return [(datetime.fromisoformat(due).timestamp(), float(started)) for due, started in lines]

    @contextmanager
    def watching(self):
        """A stall between two firings makes neither late, so it also times a small commit again and again."""
        began, over = time.time(), Event()

        def submit():
            while not over.wait(0.05):
                self.longest_wait = max(self.longest_wait, rig.seconds(self._client.submit, "true", hold=True))

        with ThreadPoolExecutor() as pool:
            submitting = pool.submit(submit)
            try:
                yield
            finally:
                over.set()
        submitting.result()
        last = math.ceil(time.time())
        wait_until(lambda: any(due >= last for due, _ in self._ticks()))
        ticks = self._ticks()
        for instant in range(math.ceil(began), last + 1):  # One that was dropped counts until the next one's process.
            self.late = max(self.late, min(started for due, started in ticks if due >= instant) - instant)

    def figure(self, when, must_ms):
        """Of all that it has watched since the last figure."""
        late, wait, self.late, self.longest_wait = self.late, self.longest_wait, 0, 0
        return Figure(f"latest firing {when}", late * 1000, "ms", must_ms, f"a commit waited {wait * 1000:,.0f} ms")


def _latency(client):
    time.sleep(random.uniform(0.005, 0.02))
    began = time.time_ns()
    run = client.run("stamp")
    time.sleep(0.005)
    client.wait(run.id)
    return (int(client.output(run.id)) - began) / 1e9


def latency_against_idle(name, full, postgres):
    """From a call to its process, on the queue `default` of that cluster and of an empty one, in turn."""
    with rig.serving(postgres) as idle:
        idle.add_agent()
        for cluster in (idle, full):
            cluster.client.apply(rig.definitions(tasks={"stamp": {"run": ["date", "+%s%N"]}}))
        usual, large = zip(*[(_latency(idle.client), _latency(full.client)) for _ in range(SAMPLES)], strict=True)
    yield ratio(f"latency elsewhere, with {name}", statistics.median(usual), statistics.median(large), 1.5)
    yield ratio("the same, at worst", max(usual), max(large), None)
