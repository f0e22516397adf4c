"""5,000,000 finished runs against 50,000. Filters that match little or nothing are the hard ones."""

import time
from datetime import UTC, datetime, timedelta
from functools import partial

from tests.bench import rig
from tests.bench.growth import Figure, ratio
from tests.bench.growth.filling import copy_runs

TASKS = 100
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
]
PAGES = ["/", "/runs", "/runs?status=failed", "/runs/2", "/tasks", "/tasks/t10", "/queues/default", "/metrics"]


def _fill(cluster, count):
    """The first run is the only one of its task, queue and project. Of the rest, 2 in 100 fail."""
    client, tasks = cluster.client, rig.daily_tasks(TASKS)
    rare = {"rare": {"run": "true", "queue": "rare"}}
    client.apply(rig.definitions(project="rare", queues={"rare": {}}, tasks=rare))
    for n in range(7):
        tasks[f"t{n}"] |= {"queue": "failing", "run": "false"} if n < 2 else {"queue": "purged"}
    client.apply(rig.definitions(queues={"failing": {}, "purged": {}}, tasks=tasks))
    cluster.add_agent(queues=["default", "rare", "failing", "purged", "ticks"])
    for run in [client.run(task) for task in [*rare, *tasks]]:
        client.wait(run.id)
    copy_runs(cluster, 2, TASKS + 1, count, as_history=True)
    cluster.server.start()


def _questions(cluster):
    client, http = cluster.client, rig.browser(cluster)
    client.set_user("outsider", roles={"rare": "viewer"})
    outsider = cluster.connect(client.create_token(user="outsider").text)
    questions = {
        " ".join(["runs", *(f"--{key} {value}" for key, value in one.items())]): partial(client.runs, **one, limit=20)
        for one in FILTERS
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
            yield ratio(name, *rig.medians_in_turn([few[name], many[name]], 7), 2)
        ticker = rig.Ticker(large)
        for name, which in {"a twentieth of them": {"queue": "purged"}, "none": {"status": "lost"}}.items():
            began = time.time()
            purged = large.client.purge(**which)
            note = f"{purged:,} runs in {time.time() - began:.1f} s"
            yield Figure(f"latest firing in a purge that finds {name}", ticker.latest_since(began), "s", 1, note)
