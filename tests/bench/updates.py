"""Item updates of 100,000 and 1,000,000 rows, with and without a script, against a plain UPDATE.

python -m tests.bench.updates [--databases sqlite postgresql mariadb] [--rows 100000 1000000] [--repeats 3]
"""

import argparse
import json
import statistics
import tempfile
import time
from contextlib import ExitStack, redirect_stdout
from datetime import UTC, datetime, timedelta
from io import StringIO
from pathlib import Path

from tests.agent.datasets.helpers import KINDS, Db, script
from tests.support.cluster import Cluster
from tests.support.services.mariadb import running_mariadb
from tests.support.services.postgres import Postgres

SCRIPT = """
with open(os.environ["ONCUE_CHANGES"], "w") as changes:
    for row in map(json.loads, sys.stdin):
        changes.write('{"key": %d, "set": {"note": "was %d"}}\\n' % (row["id"], row["id"]))
"""


def fill(db, count):
    db.run(
        "DROP TABLE IF EXISTS tickets",
        "CREATE TABLE tickets (id INTEGER PRIMARY KEY, project VARCHAR(9), state VARCHAR(9), "
        f"updated {db.pick(postgresql='TIMESTAMP', other='DATETIME')}, note VARCHAR(20), modified_by VARCHAR(20))",
    )
    numbers = db.pick(
        sqlite=f"(WITH RECURSIVE n(seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM n LIMIT {count}) SELECT seq FROM n)",
        postgresql=f"generate_series(1, {count}) AS seq",
        mariadb=f"seq_1_to_{count}",
    )
    db.run(f"INSERT INTO tickets SELECT seq, 'A', 'open', '2020-01-01 08:00:00', NULL, 'ana' FROM {numbers}")
    if db.kind == "postgresql":
        db.run("ANALYZE tickets", "CHECKPOINT")


def plain(db):
    cutoff = datetime.now(UTC) - timedelta(30)
    began = time.monotonic()
    db.run(
        "UPDATE tickets SET state = 'closed', modified_by = 'janitor' "
        f"WHERE project IN ('A') AND state = 'open' AND updated < '{cutoff:%F %T}'"
    )
    return time.monotonic() - began


def through_oncue(cluster, task, count):
    """The seconds from asking for the run to hearing of its end."""
    began = time.monotonic()
    run = cluster.client.wait(cluster.client.run(task).id)
    assert run.result and run.result["changed"] == count, run.reason
    return time.monotonic() - began


def peak_megabytes(pid):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return round(int(status["VmHWM"].split()[0]) / 1024)


def measure(cluster, db, count, repeats):
    dataset = {
        "connection": "db",
        "table": "tickets",
        "where": [{"column": "state", "is": "open"}, {"column": "updated", "older_than": "30d"}],
        "visibility": {"project": "project"},
        "modified_by_column": "modified_by",
    }
    update = {"dataset": "stale", "set": {"state": "closed"}}
    tasks = {
        "set": {"run_as": "janitor", "update": update},
        "script": {"run_as": "janitor", "update": update | {"script": script(cluster.work, "note", SCRIPT)}},
    }
    cluster.apply(json.dumps({"connections": {"db": {"url": db.url}}, "datasets": {"stale": dataset}, "tasks": tasks}))
    cluster.agent.restart()  # For a peak of its own.
    fill(db, 1)
    through_oncue(cluster, "set", 1)  # The first update loads the libraries.
    seconds = {"plain": [], "set": [], "script": []}
    memory = {}
    for name in ["plain", "set"] * repeats + ["script"]:
        fill(db, count)
        seconds[name].append(plain(db) if name == "plain" else through_oncue(cluster, name, count))
        if name != "plain":
            memory[f"{name}_peak_mb"] = peak_megabytes(cluster.agent.pid)
    return {f"{name}_s": round(statistics.median(values), 3) for name, values in seconds.items()} | memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=KINDS, default=["sqlite", "postgresql"])
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3, help="of the updates without a script")
    options = parser.parse_args()
    for kind in options.databases:
        with redirect_stdout(StringIO()), ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            url = f"sqlite:///{folder}/tickets.db"
            if kind == "postgresql":
                url = stack.enter_context(Postgres(fsync=True)).create_database()
            elif kind == "mariadb":
                url = stack.enter_context(running_mariadb()).new_database()
            db = Db(kind, url)
            stack.callback(db.engine.dispose)
            cluster = stack.enter_context(Cluster(folder))
            cluster.add_server()
            cluster.add_agent()
            cluster.client.set_user("janitor", sees={"project": ["A"]})
            results = [{"rows": count} | measure(cluster, db, count, options.repeats) for count in options.rows]
        for result in results:
            print(json.dumps({"database": kind} | result), flush=True)


if __name__ == "__main__":
    main()
