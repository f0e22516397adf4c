"""A run of 100,000 parts, 10,000 chains waiting in one `all`, and an `all` of 2,000 members, each against a tenth."""

from tests.bench import rig
from tests.bench.growth import ratio
from tests.bench.growth.probes import Ticker
from tests.support.waiting import wait_until

QUICK = {"call": "jobs:quick", "overlap": "allow"}


def _after(*tasks):
    after = [{"after": task} for task in tasks]
    return QUICK | {"triggers": after if len(after) == 1 else [{"all": after}]}


def _complete(client):
    chain = client.wait_chain(client.run("first").id)
    assert chain.ok and client.runs(task="last", status="completed"), chain.reason


def _parts(client, count):
    first = {"call": "jobs:numbers", "params": {"count": count}}
    parts = _after("first") | {"each": {"from": "first", "as": "item"}}
    client.apply(rig.definitions(tasks={"first": first, "parts": parts, "last": _after("parts")}))
    return lambda: _complete(client)


def _members(client, count):
    members = {f"member{n}": _after("first") for n in range(count)}
    client.apply(rig.definitions(tasks={"first": QUICK, **members, "last": _after(*members)}))
    return lambda: _complete(client)


def _chains(client, count):
    late = _after("first") | {"queue": "late"}
    tasks = {"first": QUICK, "early": _after("first"), "late": late, "last": _after("early", "late")}
    client.apply(rig.definitions(queues={"late": {"state": "paused", "concurrency": "unlimited"}}, tasks=tasks))

    def finish(*tasks):
        for task in tasks:
            wait_until(lambda task=task: not client.runs(task=task, status=("ready", "running"), limit=1), 600)

    def run():
        for start in range(0, count, 1000):
            ids = client.run_many("first", [None] * min(1000, count - start)).ids
        finish("first", "early")
        client.set_queue_state("late", "open")
        finish("late", "last")
        assert client.chain(ids[-1]).runs[-1].task == "last"

    return run


def _time(prepare, count, postgres):
    with rig.serving(postgres) as cluster:
        rig.add_calling_agent(cluster, 32, ["default", "late"])
        ticker, run = Ticker(cluster), prepare(cluster.client, count)
        with ticker.watching():
            seconds = rig.seconds(run)
        return seconds, ticker.figure("meanwhile", 100)


def measure(scale, postgres):
    for prepare, name, size in [
        (_parts, "a run of {:,} parts", 100_000),
        (_chains, "{:,} chains waiting in one `all`", 10_000),
        (_members, "an `all` of {:,} members", 2000),
    ]:
        count = max(20, round(size * scale))
        (usual, _), (large, late) = _time(prepare, count // 10, postgres), _time(prepare, count, postgres)
        yield ratio(f"{name.format(count)}, against a tenth", usual, large, 12)
        yield late
