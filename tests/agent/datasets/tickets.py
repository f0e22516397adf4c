"""A table of tickets, and update tasks on it in a cluster."""

import itertools
import json
import textwrap

from tests.agent.datasets.helpers import script
from tests.support.waiting import wait_until

_numbers = itertools.count(1)

# What every script starts with: the rows, a way to change one, and a way to wait for the test.
PRELUDE = """
rows = [json.loads(line) for line in sys.stdin]
changes = open(os.environ["ONCUE_CHANGES"], "w", buffering=1)
def change(key, **values):
    print(json.dumps({"key": key, "set": values}), file=changes)
def pause():
    print("paused", flush=True)
    while not os.path.exists(sys.argv[0] + ".go"):
        time.sleep(0.01)
"""


class Tickets:
    """Of `count` tickets, all but the first two are open ones of project A; the first is closed, the second hidden."""

    def __init__(self, cluster, db, count=5):
        self.cluster, self.db = cluster, db
        charset = db.pick(mariadb="CHARSET utf8mb4", other="")
        db.run(
            "CREATE TABLE tickets (id INTEGER PRIMARY KEY, project VARCHAR(9), state VARCHAR(9), note VARCHAR(99), "
            f"priority INTEGER CHECK (priority < 100), modified_by VARCHAR(20)) {charset}"
        )
        rows = [{"id": n, "project": "A", "state": "open", "priority": 1} for n in range(1, count + 1)]
        rows[0]["state"], rows[1]["project"] = "closed", "a"
        db.insert("tickets", rows)
        self.before = self.rows()

    def rows(self, columns="*"):
        return self.db.run(f"SELECT {columns} FROM tickets ORDER BY id")

    @property
    def unchanged(self):
        return self.rows() == self.before

    def define(self, body=None, *, dataset=None, task=None, **update):
        self.name = name = f"update-{next(_numbers)}"
        if body is not None:
            update["script"] = script(self.cluster.work, name, PRELUDE + textwrap.dedent(body))
        usual = {
            "connection": name,
            "table": "tickets",
            "where": [{"column": "state", "is": "open"}],
            "visibility": {"project": "project"},
            "modified_by_column": "modified_by",
        }
        file = {
            "connections": {name: {"url": self.db.url}},
            "datasets": {name: {key: value for key, value in (usual | (dataset or {})).items() if value}},
            "tasks": {name: {"run_as": "janitor", "update": {"dataset": name, **update}, **(task or {})}},
        }
        self.cluster.apply(json.dumps(file, ensure_ascii=False))

    def run(self, *arguments, dry_run=False, **options):
        self.define(*arguments, **options)
        return self.cluster.run(self.name, dry_run=dry_run)

    def start(self, *arguments, **options):
        self.define(*arguments, **options)
        self.id = self.cluster.client.run(self.name).id

    def wait_for_pause(self):
        """By its output, which also shows that the agent has taken note of the process."""
        wait_until(lambda: b"paused" in self.cluster.client.output(self.id), message=self.cluster.logs)

    def resume(self):
        (self.cluster.work / f"{self.name}.go").touch()

    def finish(self):
        return self.cluster.client.wait(self.id, timeout=60)

    def wait_for_lock_wait(self):
        """Until some statement waits for a row that another transaction has locked."""
        waiting = self.db.pick(
            postgresql="SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid) "
            "WHERE NOT granted AND datname = current_database()",
            mariadb="SELECT 1 FROM information_schema.PROCESSLIST "
            "WHERE DB = DATABASE() AND INFO RLIKE '^UPDATE|FOR UPDATE$' AND TIME_MS > 50",
        )
        wait_until(lambda: self.db.run(waiting))

    def wait_for_rollback(self):
        """Until nothing is locked."""
        self.db.run("UPDATE tickets SET priority = priority")
