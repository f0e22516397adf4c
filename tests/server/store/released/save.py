"""Saves a small store of this release, for later ones to open: `python -m tests.server.store.released.save`."""

import json
import shutil
import sqlite3
import tempfile
import tomllib
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.cluster import Cluster
from tests.support.manual import ROOT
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
# What 0.2.0 added.
SALES = """
project: sales
limits: {quota: {rate: 1/3650d, per: CUSTOMER}}
tasks:
  first: {run: 'echo [1, 2] > "$ONCUE_RESULT"'}
  split:
    run: test $ITEM = 1 || test -e mended && echo $ITEM > "$ONCUE_RESULT"
    each: {from: first}
    triggers: [{after: first}]
  total:
    run: ./total.sh
    ship: [total.sh]
    inputs: {PARTS: split}
    approval: true
    agents: {role: web}
    triggers: [{after: split}]
  paired:
    run: echo $REGION
    params: {REGION: ""}
    triggers: [{all: [{event: {name: a}}, {event: {name: b}}], by: REGION, within: 30000d}]
  limited: {run: "true", params: {CUSTOMER: {choices: [x, y]}}, uses: [quota], overlap: allow}
  signed: {run: "true", approval: true}
"""


def fill_sales(cluster):
    """Leaves a failed chain, half a join, a spent rate and a run that awaits approval."""
    client, script = cluster.client, cluster.work / "total.sh"
    (cluster.work / "sales.yaml").write_text(SALES)
    for label in ("one", "two"):
        script.write_text(f'#!/bin/sh\necho {label} "$PARTS"\n')
        script.chmod(0o755)
        cluster.cli("apply", "sales.yaml", "--label", label, check=True)
    chain = client.wait_chain(client.run("sales/first").id, timeout=60)
    client.fire("a", params={"REGION": "eu"})
    cluster.run("limited", params={"CUSTOMER": "x"})
    approved, waiting = client.run("signed"), client.run("signed")
    client.approve(approved.id, comment="Seen")
    client.wait(approved.id, timeout=60)
    lengths = {"expired": timedelta(seconds=1), "lasting": timedelta(days=3650)}
    tokens = {name: client.create_token(user="ada", expires=length).text for name, length in lengths.items()}
    return {"chain": chain.id, "awaiting": waiting.id, "tokens": tokens}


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
    export = cluster.cli("export").stdout
    client.set_enabled("monthly", False)
    wait_until(lambda: client.get_task("watched").triggers[0].value == "41")
    facts = {"token": client.create_token(user="ada").text, "export": export}
    facts |= fill_sales(cluster)
    runs = [*client.runs(), *client.runs(parts_of=client.runs(task="split")[0].id)]
    return facts | {"runs": [client.get_run(run.id).to_dict() for run in runs]}


if __name__ == "__main__":
    target = Path(__file__).parent / tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    target.mkdir()
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as cluster:
        cluster.add_server()
        cluster.add_agent("--label", "role=web")
        (target / "facts.json").write_text(json.dumps(fill(cluster), indent=1) + "\n")
        cluster.agent.stop()
        cluster.server.stop()
        shutil.copy(cluster.key_file, target / "test.key")
        with closing(sqlite3.connect(cluster.server.folder / "oncue.db")) as store:
            (target / "store.sql").write_text("\n".join(store.iterdump()) + "\n")
