"""100,000 runs that wait for 10,000 values of a limit's `per`, and 2,000 full queues on one agent."""

from tests.bench import rig
from tests.bench.growth.probes import latency_against_idle
from tests.support.waiting import wait_until

SLOW = {"call": "jobs:slow", "overlap": "allow"}


def _per(cluster, values):
    task = SLOW | {"params": {"item": ""}, "uses": ["tenant"]}
    cluster.client.apply(rig.definitions(limits={"tenant": {"concurrency": 1, "per": "item"}}, tasks={"sync": task}))
    rig.add_calling_agent(cluster, values + 32)
    cluster.client.run_many("sync", ({"item": n % values} for n in range(11 * values)))
    return f"{10 * values:,} runs waiting over {values:,} values of `per`"


def _queues(cluster, count):
    queues = {f"q{n}": {"concurrency": 1} for n in range(count)}
    cluster.client.apply(rig.definitions(queues=queues, tasks={name: SLOW | {"queue": name} for name in queues}))
    rig.add_calling_agent(cluster, count + 32, ["default", *queues])
    for name in queues:
        cluster.client.run_many(name, [None] * 2)
    return f"{count:,} waiting queues on the agent"


def measure(scale, postgres):
    for fill, size in [(_per, 10_000), (_queues, 2000)]:
        with rig.serving(postgres) as cluster:
            count = round(size * scale)
            name = fill(cluster, count)
            wait_until(lambda count=count: sum(queue.running for queue in cluster.client.queues()) == count)
            rig.wait_until_quiet(cluster)
            yield from latency_against_idle(name, cluster, postgres)
