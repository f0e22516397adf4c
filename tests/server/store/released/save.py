"""Saves a small store of this release, for later ones to open: `python -m tests.server.store.released.save`."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from tests.support.cluster import Cluster
from tests.support.waiting import wait_until

TASKS = """
    timezone: Europe/Berlin
    calendars: {office: {country: DE, closed: [2030-05-02]}}
    queues: {later: {concurrency: 2, folder: jobs}}
    connections: {shop: {url: "sqlite:///shop.db"}}
    datasets: {orders: {connection: shop, table: orders, key: id}}
    triggers: {counted: {watch: {program: cat count, every: 1s}}}
    tasks:
      first: {run: 'echo "$WORD"; echo 7 > "$ONCUE_RESULT"', params: {WORD: hello}}
      broken: {run: "exit 3", retries: 1, retry_delay: 1s}
      joined:
        run: 'test "$KEY" = hush-hush && cat "$ONCUE_PAYLOAD"'
        env: {KEY: {secret: key}}
        needs: [first]
        triggers: [{all: [{after: first}, {event: {name: go, password: open-sesame}}], within: 30000d}]
      watched: {run: 'echo "$ONCUE_PREVIOUS_VALUE $ONCUE_VALUE"', triggers: [counted]}
      monthly:
        update: {dataset: orders, set: {state: closed}}
        triggers: [{schedule: {workdays: last, calendar: office, at: "18:00"}}]
"""


def fill(cluster):
    client = cluster.client
    client.set_secret("key", "hush-hush")
    client.set_user("ada", roles={"default": "operator"}, sees={"shop": ["north"]})
    (cluster.work / "count").write_text("41")
    cluster.apply(TASKS)
    cluster.run("first", params={"WORD": "saved"})
    cluster.run("broken")
    client.submit("echo held", hold=True, title="Kept", priority=2)
    client.submit(script="s.sh", args="a b", queue="later", at=datetime(2999, 1, 1, tzinfo=UTC))
    client.set_queue_state("later", "paused")
    client.set_enabled("monthly", False)
    wait_until(lambda: client.get_task("watched").triggers[0].value == "41")
    runs = [client.get_run(run.id).to_dict() for run in client.runs()]
    return {"token": client.create_token(user="ada").text, "runs": runs, "export": cluster.cli("export").stdout}


if __name__ == "__main__":
    target = Path(__file__).parent / version("oncue")
    target.mkdir()
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as cluster:
        cluster.add_server()
        cluster.add_agent()
        (target / "facts.json").write_text(json.dumps(fill(cluster), indent=1) + "\n")
        cluster.agent.stop()
        cluster.server.stop()
        shutil.copy(cluster.key_file, target / "test.key")
        with closing(sqlite3.connect(cluster.server.folder / "oncue.db")) as store:
            (target / "store.sql").write_text("\n".join(store.iterdump()) + "\n")
