"""The steps of docs/upgrading.md, taken while a server and two agents of 0.1.0 are at work."""

import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from tests.support.stores import on_both
from tests.support.waiting import wait_until

# Each job notes that it ran, so that a run which the server does not know of would show too.
TASKS = """
project: shop
defaults: {overlap: allow}
tasks:
  order: {run: echo order $N >> ledger, params: {N: ""}, triggers: [{event: {name: ordered}}]}
  pack: {run: echo pack $N >> ledger, params: {N: ""}, triggers: [{after: order}]}
  bill: {call: "jobs:bill", triggers: [{after: order}]}
  flaky:
    run: echo flaky $N $ONCUE_ATTEMPT >> ledger; test $ONCUE_ATTEMPT = 2
    params: {N: ""}
    retries: 1
    retry_delay: 1s
  tick: {run: echo tick $ONCUE_RUN_ID >> ledger, triggers: [{schedule: {every: 1s, missed: all}}]}
  inbox:
    run: for file in $(cat "$ONCUE_FILES"); do echo file ${file##*/}; done >> ledger
    overlap: wait
    triggers: [{watch: {folder: {path: in, settle: 0s}, every: 100ms}}]
  long: {run: "echo long >> ledger; until [ -e end ]; do sleep 0.1; done; echo survived"}
"""
JOBS = """
from oncue.agent.capture import variables

def bill():
    with open("ledger", "a") as ledger:
        ledger.write(f"bill {variables()['ONCUE_RUN_ID']}\\n")
"""


def make_load(cluster, stop):
    """Gives the number of rounds. Its calls wait for a server, as any client's do."""
    number = 0
    while not stop.wait(0.2):
        cluster.client.fire("ordered", params={"N": str(number)})
        cluster.client.run("flaky", params={"N": str(number)})
        (cluster.work / "in" / str(number)).touch()
        number += 1
    return number


@on_both
def test_nothing_is_lost_or_doubled(empty_cluster, old):
    cluster, stop = empty_cluster, threading.Event()
    (cluster.work / "in").mkdir()
    (cluster.work / "jobs.py").write_text(JOBS)
    cluster.add_server(env=old)
    for _ in range(2):
        cluster.add_agent("--app", "jobs", env={"PYTHONPATH": f"{old['PYTHONPATH']}:{cluster.work}"})
    cluster.cli("apply", "-", input=TASKS, env=old, check=True)
    client = cluster.client
    wait_until(lambda: client.get_task("inbox").triggers[0].read_at)

    def ledger():
        return Counter((cluster.work / "ledger").read_text().splitlines())

    def work_goes_on():
        def count():
            return len(client.runs(task="pack", status="completed", limit=None))

        before = count()
        wait_until(lambda: load.done() or count() >= before + 3)

    with ThreadPoolExecutor() as threads:
        load = threads.submit(make_load, cluster, stop)
        try:
            long = client.run("long")
            work_goes_on()
            cluster.cli("backup", "before.backup", env=old, check=True)
            cluster.server.env = {}
            cluster.server.restart()
            work_goes_on()
            busy = client.get_run(long.id).agent
            for agent in sorted(cluster.agents, key=lambda agent: agent.name == busy):
                agent.process.terminate()
                if agent.name == busy:
                    (cluster.work / "end").touch()
                assert agent.process.wait(60) == 0
                agent.env["PYTHONPATH"] = str(cluster.work)
                agent.start()
                work_goes_on()
        finally:
            stop.set()
    rounds = range(load.result())
    client.set_enabled("tick", False)

    expected = Counter(f"{word} {number}" for number in rounds for word in ("order", "pack", "file"))
    expected += Counter(["long", *(f"flaky {number} {attempt}" for number in rounds for attempt in (1, 2))])
    wait_until(lambda: expected <= ledger(), message=lambda: str(expected - ledger()))
    wait_until(lambda: all(run.finished for run in client.runs(limit=None)))
    assert [run for run in client.runs(limit=None) if not run.ok] == []
    bills, ticks = (client.runs(task=task, limit=None) for task in ("bill", "tick"))
    assert ledger() == expected + Counter(f"{run.task} {run.id}" for run in bills + ticks)
    assert sorted(run.chain_id for run in bills) == sorted(run.id for run in client.runs(task="order", limit=None))
    assert {b - a for a, b in itertools.pairwise(sorted(run.due_at for run in ticks))} == {timedelta(seconds=1)}
    assert client.output(long.id) == b"survived\n"
    assert [(agent.status, "restart" in agent.capabilities) for agent in client.agents()] == [("online", True)] * 2
