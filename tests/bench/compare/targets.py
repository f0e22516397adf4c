"""oncue's targets. Nearly all are multiples of another figure of the same comparison."""

from typing import NamedTuple

from tests.bench.compare.plan import JOBS
from tests.bench.tables import number, verdict


class Target(NamedTuple):
    """`against` are entrants, of which the best counts. With none, the bounds are on `figure` itself."""

    job: str
    entrant: str
    against: list
    must: float | None = None
    goal: float | None = None
    figure: str = ""
    their_job: str = ""


_PROMPT_PEERS = ["pgqueuer", "huey, tuned", "APScheduler"]
TARGETS = [
    Target("noop", "oncue", ["pgqueuer"], 4),
    Target("noop", "oncue", ["pgqueuer, tuned"], goal=1),
    Target("noop", "oncue, tuned", ["pgqueuer, tuned"], 2.5),
    Target("noop", "oncue on PostgreSQL", ["pgqueuer"], 3),
    Target("noop", "oncue on PostgreSQL, tuned", ["pgqueuer, tuned"], 1.5, 2.5),
    Target("herd", "oncue on PostgreSQL, tuned", ["pgqueuer, tuned"], 0.7, 0.5),
    Target("spawn", "oncue", ["pgqueuer"], 1),
    Target("spawn", "oncue", ["the machine"], goal=0.85),
    Target("latency", "oncue", _PROMPT_PEERS, 1),
    Target("latency", "oncue", ["the machine"], goal=1.2),
    Target("chain", "oncue", _PROMPT_PEERS, 1),
    Target("chain", "oncue", ["the machine"], goal=1.2),
    Target("idle", "oncue", [], 50, 40, "agent_pss_mb"),
    Target("idle", "oncue", [], 110, 90, "server_pss_mb"),
    Target("echo", "oncue up", ["oncue"], 0.83),
    Target("burst", "oncue up", ["the machine"], 0.5, their_job="spawn"),
    Target("pipeline", "oncue up", ["oncue"], 1.2),
    Target("loop", "oncue", ["pgqueuer", "huey", "Celery"], 1),
    Target("loop", "oncue up", ["pgqueuer", "huey", "Celery"], 1),
    Target("functions", "oncue", ["huey", "Celery"], 5),
    Target("compute", "oncue", [], 1.8),
    Target("pipeline", "oncue up", ["Prefect", "Airflow, tuned"], 0.1),
    Target("fanout", "oncue up", ["Prefect", "Airflow, tuned"], 0.05, 0.025),
    Target("fleet", "oncue", ["Ansible"], 0.05),
    Target("fleet", "oncue", ["Ansible, tuned"], 0.05),
    # Nothing is slower than in the last release.
    *(
        Target(name, entrant.replace(" 0.1.0", ""), [entrant], 1)
        for name, job in JOBS.items()
        for entrant in job.entrants | job.once
        if "0.1.0" in entrant
    ),
]


def judge(medians):
    """Rows of text. `medians` holds figures by job and entrant. A target is left out if a side did not run."""
    for target in TARGETS:
        job = JOBS[target.job]
        figure = target.figure or job.figure
        ours, others = medians.get(target.job, {}).get(target.entrant), medians.get(target.their_job or target.job, {})
        theirs = {entrant: others[entrant][figure] for entrant in target.against if entrant in others}
        if not ours or (target.against and not theirs):
            continue
        value, name = ours[figure], f"{target.entrant}: {figure}"
        if theirs:
            best = (max if job.more_is_better else min)(theirs, key=theirs.get)
            value, name = value / theirs[best], f"{target.entrant} / {best}"
        bounds = (verdict(value, bound, job.more_is_better) for bound in (target.must, target.goal))
        yield [target.job, name, number(value), *bounds]
