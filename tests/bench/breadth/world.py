"""The contents of the server on which every feature is timed."""

import itertools
import json
import runpy
import sqlite3
from contextlib import closing
from types import SimpleNamespace

from tests.bench import rig
from tests.support.waiting import wait_until


class World:
    """For each unit of size: 200 tasks, 2,000 finished runs, 1,000 waiting, and 20 of what is handled at once."""

    def __init__(self, cluster, size):
        self.cluster, self.client, self.size, self.batch = cluster, cluster.client, size, 20 * size
        self.numbers = itertools.count()
        self._make_files()
        self.data = self._task_file()
        self.file = cluster.work / "tasks.json"
        self.file.write_text(json.dumps(self.data))
        self.definitions = rig.definitions(**self.data)
        self.client.apply(self.definitions)
        cluster.cli("apply", "--app", "shop", check=True)
        self.app = SimpleNamespace(**runpy.run_path(cluster.work / "shop.py", run_name="shop"))
        cluster.add_agent("--app", "jobs", "--app", "shop", "--slots", 500, queues=["default", "scripts", "limited"])
        self.limited = self.client.run_many("limited", ({"item": n // 2} for n in range(2 * self.batch))).ids[-1]
        self.chain = self.finished("link0", 2)[-1]
        self.finished("fails", 100 * size)
        self.client.run_many("waits", [None] * 1000 * size)
        self.done = self.finished("quick", 2000 * size)[-1]
        self.printed = self.finished("prints", 1)[0]
        for n in range(self.batch):
            self.client.apply(rig.definitions(timezone="UTC", tasks={"revised": {"run": f"echo {n}"}}))
            self.client.set_user(f"user{n}", roles={"default": "viewer"})
            self.client.create_token(user=f"user{n}")
            self.client.set_secret(f"secret{n}", "some secret text")

    def _make_files(self):
        work = self.cluster.work
        (work / "jobs.py").write_text(rig.JOBS)
        app = f"from oncue.app import App\napp = App(server={self.cluster.address!r}, token={self.cluster.token!r})\n"
        functions = (f"@app.task\nasync def f{n}(n: int) -> int: return n\n" for n in range(self.batch))
        (work / "shop.py").write_text(app + "".join(functions))
        (work / "scripts").mkdir()
        for n in range(self.batch):
            (work / "scripts" / f"script{n}").touch(0o755)
        with closing(sqlite3.connect(work / "items.db")) as database, database:
            database.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, state TEXT)")
            database.executemany("INSERT INTO items VALUES (?, 'open')", zip(range(200 * self.size)))
        crontab = "".join(f"{n % 60} {n % 24} * * * echo {n}\n" for n in range(200 * self.size))
        (work / "crontab").write_text(crontab)

    def _task_file(self):
        quick, many = {"call": "jobs:quick"}, {"overlap": "allow"}
        work, hourly = self.cluster.work, {"schedule": {"every": "1h", "start": "2020-01-01 00:00:00"}}
        folder = {"folder": {"path": "scripts", "settle": "0s"}, "every": "1h"}
        fails, each = {"call": "jobs:fails"}, {"each": {"in": list(range(self.batch)), "as": "item"}}
        links = (
            quick | {"inputs": {"item": f"link{n}"}, "triggers": [{"after": f"link{n}"}]} for n in range(self.batch)
        )
        tasks = rig.daily_tasks(200 * self.size) | {
            "quick": quick | many | {"triggers": [{"event": {}}]},
            "slow": {"call": "jobs:slow"} | many,
            "waits": quick | many | {"queue": "paused"},
            "hourly": quick | {"queue": "paused", "triggers": [hourly]},
            "prints": {"run": f"yes 'a line of output' | head -c {100_000 * self.size}"},
            "watches": quick | {"triggers": [{"name": "w", "watch": folder}]},
            "updates": {"update": {"dataset": "items", "set": {"state": "closed"}}},
            "link0": quick,
            **{f"link{n}": link for n, link in enumerate(links, 1)},
            "fails": fails | many,
            "asks": quick | many | {"approval": True},
            "limited": quick | many | {"queue": "limited", "params": {"item": ""}, "uses": ["daily"]},
            "parts": quick | each,
            "join": quick | {"inputs": {"item": "parts"}, "triggers": [{"after": "parts"}]},
            "failing-parts": fails | each,
            "waiting-parts": quick | each | {"queue": "paused"},
            **{f"fan{n}": quick | {"triggers": [{"event": {"name": "fan"}}]} for n in range(self.batch)},
        }
        return {
            "timezone": "UTC",
            "queues": {"paused": {"state": "paused"}, "scripts": {"folder": str(work / "scripts")}, "limited": {}},
            "limits": {"daily": {"rate": "1/24h", "per": "item"}},
            "connections": {"items": {"url": f"sqlite:///{work / 'items.db'}"}},
            "datasets": {"items": {"connection": "items", "table": "items", "key": "id"}},
            "tasks": tasks,
        }

    def made(self, task, count=None):
        return self.client.run_many(task, [None] * (count or self.batch)).ids

    def finished(self, task, count=None):
        ids = self.made(task, count)
        self.settle()
        return ids

    def settle(self):
        """Waits until nothing that an earlier use began is still going on."""
        wait_until(lambda: not self.client.runs(queue="default", status=("ready", "running"), limit=1))

    def fresh(self, prefix):
        return f"{prefix}-{next(self.numbers)}"
