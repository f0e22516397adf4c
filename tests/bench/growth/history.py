"""5,000,000 finished runs against 50,000. Filters that match little or nothing are the hard ones."""

from datetime import UTC, datetime, timedelta
from functools import partial

from tests.bench import rig
from tests.bench.growth import Figure, ratio
from tests.bench.growth.filling import copy_runs
from tests.bench.growth.probes import Ticker

TASKS = 100
FIRST_STEP = 95
USUAL = 50_000
FILTERS = [
    {},
    {"task": "t10"},
    {"task": "rare"},
    {"queue": "default"},
    {"queue": "rare"},
    {"status": "completed"},
    {"status": "failed"},
    {"status": "lost"},
    {"status": "running"},
    {"task": "t10", "status": "failed"},
    {"task": "t0", "status": "completed"},
    {"queue": "failing", "status": "completed"},
    {"task": "t10", "queue": "failing"},
    {"agent": "rare"},
    {"agent": "agent-2", "status": "failed"},
    {"params": {"REGION": "rare"}},
    {"params": {"REGION": "eu"}},
    {"params": {"REGION": "eu"}, "status": "failed"},
    {"since": datetime.now(UTC) - timedelta(hours=1)},
    {"until": datetime.now(UTC) - timedelta(hours=6)},
    {"until": datetime(2001, 1, 1, tzinfo=UTC)},
    {"chain": FIRST_STEP + 2},
    {"parts_of": 2},
    {"awaiting_approval": True},
]
CHAIN_FILTERS = [
    {},
    {"task": "rare"},
    {"task": f"t{TASKS - 1}"},
    *({"task": task, "status": "failed"} for task in ("t0", "t10", f"t{TASKS - 1}")),
    *({"status": status} for status in ("running", "failed", "waiting", "completed")),
    {"since": datetime.now(UTC) - timedelta(hours=1)},
]
PAGES = ["/", "/runs", "/runs?status=failed", "/runs/2", "/tasks", "/tasks/t10", "/queues/default", "/metrics"]
PAGES += ["/chains", f"/chains/{FIRST_STEP + 2}", f"/tasks/t{FIRST_STEP}", "/failures", "/failures?task=t10"]


def _fill(cluster, count):
    """The first run is the only one of its task, queue, project, agent and parameter.

    Of the rest, 2 in 100 fail, 1 has a parameter, and 5 make a chain.
    """
    client, tasks = cluster.client, rig.daily_tasks(TASKS)
    rare = {"rare": {"run": "true", "queue": "rare", "params": {"REGION": ""}}}
    client.apply(rig.definitions(project="rare", queues={"rare": {}}, tasks=rare))
    for n in range(7):
        tasks[f"t{n}"] |= {"queue": "failing", "run": "false"} if n < 2 else {"queue": "purged"}
    for n in range(FIRST_STEP + 1, TASKS):
        tasks[f"t{n}"]["triggers"] = [{"after": f"t{n - 1}"}]
    tasks["t10"]["params"] = {"REGION": ""}
    client.apply(rig.definitions(queues={"failing": {}, "purged": {}}, tasks=tasks))
    agents = cluster.add_agent(queues=["rare"], name="rare"), cluster.add_agent(queues=["default", "failing", "purged"])
    params = {"rare": {"REGION": "rare"}, "t10": {"REGION": "eu"}}
    for run in [client.run(task, params=params.get(task)) for task in [*rare, *tasks][: FIRST_STEP + 2]]:
        client.wait_chain(run.id)
    for agent in agents:
        agent.stop()
    copy_runs(cluster, 2, TASKS + 1, count, as_history=True)
    cluster.server.start()


def _questions(cluster):
    client, http = cluster.client, rig.browser(cluster)
    client.set_user("outsider", roles={"rare": "viewer"})
    outsider = cluster.connect(client.create_token(user="outsider").text)
    questions = {
        " ".join([name, *(f"--{key} {value}" for key, value in one.items())]): partial(ask, **one, limit=20)
        for name, ask, filters in [("runs", client.runs, FILTERS), ("chains", client.chains, CHAIN_FILTERS)]
        for one in filters
    }
    return questions | {
        "runs, for a viewer of a small project": partial(outsider.runs, limit=20),
        "why TASK": partial(client.why, "t10"),
        "why TASK --at": partial(client.why, "t10", at=datetime.now(UTC) - timedelta(minutes=1)),
        "why RUN": partial(client.why, 20),
        **{f"GET {page}": partial(http.get, page) for page in PAGES},
    }


def measure(scale, postgres):
    count = max(USUAL, round(5_000_000 * scale))
    with rig.serving(postgres) as usual, rig.serving(postgres) as large:
        _fill(usual, USUAL)
        yield Figure(f"filling {count:,} runs", rig.seconds(_fill, large, count), "s")
        few, many = _questions(usual), _questions(large)
        for name in few:
            yield ratio(name, *rig.medians_in_turn([few[name], many[name]], 11), 2)
        ticker = Ticker(large)
        for name, which in {"a twentieth of them": {"queue": "purged"}, "none": {"status": "lost"}}.items():
            with ticker.watching():
                seconds = rig.seconds(large.client.purge, **which)
            yield ticker.figure(f"in a purge that finds {name}, and takes {seconds:.1f} s", 1000)
