"""Measures failovers: python -m tests.faults.failover [ROUNDS]"""

import random
import signal
import statistics
import sys
import tempfile
import time

from tests.support.cluster import Cluster
from tests.support.services.postgres import Postgres
from tests.support.waiting import wait_until

TICK = """
tasks:
  tick:
    run: echo $(date -d $ONCUE_DUE_AT +%s) $(date +%s.%N) >> ticks
    overlap: allow
    triggers: [{schedule: {every: 1s}}]
"""
SIGNALS = {"clean stop": signal.SIGTERM, "killed": signal.SIGKILL, "frozen": signal.SIGSTOP}


def first_start(cluster, after):
    """When a job began, by its own clock, whose instant came after a moment."""
    rows = [tuple(map(float, line.split())) for line in (cluster.work / "ticks").read_text().splitlines()]
    return min((began for due, began in rows if due > after), default=None)


def fail_over(cluster, number, pause):
    """Seconds from the signal until the standby is ready, and until a job that it fired has begun."""
    old = cluster.leader()
    (new,) = (server for server in cluster.servers if server is not old)
    time.sleep(pause)
    struck = time.time()
    old.process.send_signal(number)
    wait_until(lambda: new.ready)
    ready = time.time()
    resumed = wait_until(lambda: first_start(cluster, struck + 0.05))
    old.restart(kill=True)
    return ready - struck, resumed - struck


def main(rounds=5):
    chance = random.Random(1)
    with Postgres(fsync=True) as postgres, tempfile.TemporaryDirectory() as folder:
        with Cluster(folder, postgres.create_database()) as cluster:
            cluster.add_server(), cluster.add_server(), cluster.add_agent()
            (cluster.work / "ticks").touch()
            cluster.apply(TICK)
            times = {
                name: [fail_over(cluster, number, chance.uniform(1, 2)) for _ in range(rounds)]
                for name, number in SIGNALS.items()
            }
        for name, pairs in times.items():
            ready, resumed = (f"{statistics.median(each):.1f} ({max(each):.1f})" for each in zip(*pairs, strict=True))
            print(f"{name}: standby ready after {ready} s, jobs begin after {resumed} s; median (worst) of {rounds}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
