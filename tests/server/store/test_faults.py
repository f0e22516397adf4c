"""What was acknowledged is done exactly once, by the jobs' own account."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from oncue.client import UnavailableError
from tests.support.services.postgres import Postgres
from tests.support.stores import on_both, on_postgres, on_sqlite
from tests.support.ticks import unaccounted
from tests.support.waiting import wait_until

WORK = "tasks: {note: {run: echo $ONCUE_RUN_ID >> ran, overlap: allow}}"
EVERY_SECOND = """
tasks:
  tick:
    run: echo $ONCUE_DUE_AT >> ticks
    overlap: allow
    triggers: [{schedule: {every: 1s}}]
"""


def lines(path):
    return path.read_text().split() if path.exists() else []


@contextmanager
def load(cluster):
    """Callers that never stop asking. Gives a function that waits until they have had more answers."""
    cluster.apply(WORK)
    acknowledged, done = [], threading.Event()
    client = cluster.connect(retry_for=2)

    def ask():
        while not done.wait(0.01):
            with suppress(UnavailableError):
                acknowledged.append(client.run("note").id)

    def more():
        target = len(acknowledged) + 60
        wait_until(lambda: len(acknowledged) >= target)

    with ThreadPoolExecutor(4) as threads:
        callers = [threads.submit(ask) for _ in range(4)]
        try:
            more()
            yield more
        finally:
            done.set()
    for caller in callers:
        caller.result()
    wait_until(lambda: not cluster.client.runs(status=["ready", "running"]))
    runs = cluster.client.runs(limit=None)
    assert {(run.status, run.attempt) for run in runs} == {("completed", 1)}
    assert Counter(map(int, lines(cluster.work / "ran"))) == {run.id: 1 for run in runs}
    assert len(set(acknowledged)) == len(acknowledged)
    assert set(acknowledged) <= {run.id for run in runs}


@on_both
def test_killing_the_server_under_load_loses_and_repeats_nothing(cluster):
    with load(cluster) as more:
        for _ in range(1 if cluster.database else 3):  # on PostgreSQL each start waits for the dead server's lease
            cluster.server.restart(kill=True)
            more()


@on_sqlite
def test_a_crash_of_postgresql_under_load_loses_and_repeats_nothing(empty_cluster):
    with Postgres() as own:
        server = empty_cluster.add_server(database=own.create_database())
        empty_cluster.add_agent()
        with load(empty_cluster) as more:
            own.stop(crash=True)
            wait_until(lambda: not server.ready)
            own.start()
            more()


@on_postgres
@pytest.mark.parametrize("fault", ["kill", "freeze", "stop"])
def test_after_a_failover_each_instant_has_one_run_or_is_recorded_as_missed(empty_cluster, fault):
    cluster, ticks = empty_cluster, empty_cluster.work / "ticks"
    old, new = cluster.add_server(), cluster.add_server()
    cluster.add_agent()
    assert new.get("/readyz")[0] == 503
    with pytest.raises(UnavailableError):
        cluster.connect(server=new.address, retry_for=0).runs()
    cluster.apply(EVERY_SECOND)
    wait_until(lambda: lines(ticks))
    getattr(old, fault)()
    cluster.leader([new])
    client = cluster.connect(server=new.address)
    made = len(client.runs())
    if fault == "freeze":
        wait_until(lambda: len(client.runs()) > made)
        old.thaw()
        wait_until(lambda: "no longer the leader" in old.log)
        assert not old.ready
    wait_until(lambda: len(lines(ticks)) > made + 1)
    client.set_enabled("tick", False)
    wait_until(lambda: not client.runs(status=["ready", "running"]))

    instants = sorted(run.due_at for run in client.runs(limit=None))
    assert len(set(instants)) == len(instants) == len(set(lines(ticks))) == len(lines(ticks))
    assert unaccounted(instants, client.decisions("tick")) == 0
