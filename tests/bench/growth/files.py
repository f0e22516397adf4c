"""What the store writes for one new file in a watched folder of 100,000."""

import psutil

from tests.bench import rig
from tests.bench.growth import Figure
from tests.support.waiting import wait_until


def measure(scale, postgres):
    count = round(100_000 * scale)
    with rig.serving(postgres) as cluster:
        client, folder = cluster.client, cluster.work / "incoming"
        folder.mkdir()
        for n in range(count):
            (folder / f"order-{n}.csv").touch()
        watch = {"folder": {"path": str(folder), "settle": "0s"}, "every": "2s"}
        client.apply(rig.definitions(tasks={"import": {"run": "true", "triggers": [{"watch": watch}]}}))
        cluster.add_agent()

        def written():
            if postgres:
                return int(postgres.execute("SELECT pg_current_wal_lsn() - '0/0'")[0][0])
            return psutil.Process(cluster.server.pid).io_counters().write_chars

        def drop(number):
            before = written()
            (folder / f"new-{number}.csv").write_text("1")
            wait_until(lambda: len(client.runs(status="completed")) == number, 300)
            return written() - before

        drop(1)  # Its reading stores the whole list.
        kilobytes = min(drop(2), drop(3)) / 1024  # One may hold a checkpoint of that list.
        yield Figure(f"written for one new file among {count:,}, with its run", kilobytes, "KB", 1000)
