"""Who is compared on what. An entrant has its defaults unless it is "tuned", for two cores."""

from typing import NamedTuple


class Scheduler(NamedTuple):
    driver: str
    options: str = ""
    venv: str = ""  # the name of its requirements; oncue's own if empty
    postgres: bool = False
    release: str = ""  # an earlier one of oncue


SCHEDULERS = {
    "oncue": Scheduler("oncue"),
    "oncue up": Scheduler("oncue", "--up"),
    "oncue on PostgreSQL": Scheduler("oncue", postgres=True),
    "oncue 0.1.0": Scheduler("oncue", release="0.1.0"),
    "pgqueuer": Scheduler("pgqueuer", venv="queues", postgres=True),
    "huey": Scheduler("huey", venv="queues"),
    "Celery": Scheduler("celery", venv="queues"),
    "APScheduler": Scheduler("apscheduler", venv="queues"),
    "Prefect": Scheduler("prefect", "--limit 180", venv="workflows"),
    "Airflow": Scheduler("airflow", "--repeats 1 --limit 300", venv="airflow", postgres=True),
    "Ansible": Scheduler("ansible", "--limit 180", venv="workflows"),
    "the machine": Scheduler("machine"),
}


def scheduler_of(entrant):
    return SCHEDULERS[entrant.split(",")[0]]


class Job(NamedTuple):
    """Entrants have their options. Sizes differ so that each run lasts seconds; `once` are slow or steady."""

    title: str
    command: str
    figure: str
    unit: str
    entrants: dict
    once: dict

    @property
    def more_is_better(self):
        return self.figure in ("per_s", "speedup")


def _rate(title, command, entrants, once=None):
    return Job(title, command, "per_s", "/s", entrants, once or {})


_HUEY = "--pool process --poll 0.001 --longest_poll 0.001"
_CELERY = "--pool solo --prefetch 64"
_BOTH = {"oncue": "", "oncue up": ""}
_PROMPT = {
    "oncue": "",
    "oncue on PostgreSQL": "",
    "oncue 0.1.0": "",
    "pgqueuer": "",
    "huey, tuned": f"{_HUEY} --concurrency 2",
    "APScheduler": "",
    "the machine": "",
}

JOBS = {
    "noop": _rate(
        "Empty jobs a second",
        "noop",
        {
            "oncue": "--n 30000",
            "oncue on PostgreSQL": "--n 25000",
            "oncue 0.1.0": "--n 30000",
            "pgqueuer": "--n 8000",
            "oncue, tuned": "--n 80000 --slots 2000",
            "oncue on PostgreSQL, tuned": "--n 50000 --slots 2000",
            "oncue 0.1.0, tuned": "--n 80000 --slots 2000",
            "pgqueuer, tuned": "--n 50000 --workers 2 --batch 500",
        },
    ),
    "herd": Job(
        "10,000 due at once: p99 lateness",
        "herd",
        "p99_ms",
        "ms",
        {
            "oncue": "",
            "oncue on PostgreSQL, tuned": "--slots 4000",
            "pgqueuer, tuned": "--workers 2 --batch 500 --lead 3",
            "oncue, tuned": "--slots 4000",
            "oncue 0.1.0, tuned": "--slots 4000",
        },
        {
            "oncue on PostgreSQL": "",
            "oncue 0.1.0": "",
            "oncue, 400 zones": "--zones 400",
            "pgqueuer": "--lead 3",
            "pgqueuer, recurring": "--timers cron --pool 4 --lead 8",
        },
    ),
    "spawn": _rate(
        "Processes a second",
        "spawn",
        {
            "oncue": "",
            "oncue 0.1.0": "",
            "pgqueuer": "",
            "pgqueuer, tuned": "--workers 2 --batch 100",
            "the machine": "--n 6000",
        },
        {"oncue on PostgreSQL": "", "oncue, tuned": "--workers 2 --slots 300"},
    ),
    "latency": Job("From a call to its process, median", "latency", "p50_ms", "ms", _PROMPT, {}),
    "chain": Job("One hop of a chain", "chain", "hop_ms", "ms", _PROMPT | {"huey, tuned": f"{_HUEY} --n 100"}, {}),
    "submit": _rate(
        "Single calls a second, from 32 callers", "submit", {"oncue": "", "oncue 0.1.0": ""}, {"pgqueuer": ""}
    ),
    "idle": Job(
        "Idle memory (PSS), without PostgreSQL",
        "idle",
        "pss_mb",
        "MB",
        {},
        {"oncue": "", "oncue 0.1.0": "", "pgqueuer": "--timers cron", "APScheduler": ""},
    ),
    "echo": _rate("Runs of `echo hello` a second", "echo", _BOTH),
    "burst": _rate("Processes a second, of 2,000 tasks due at once", "burst", {"oncue up": "--lead 4"}),
    "loop": _rate(
        "Calls a second in a plain loop, with the jobs running",
        "loop",
        _BOTH | {"pgqueuer": "--n 2000", "huey": "--n 3000", "Celery": "--n 1500"},
    ),
    "functions": _rate(
        "Plain Python functions a second",
        "noop",
        {"oncue": "--job app --n 15000", "huey": "--n 3000", "Celery": "--n 2000"},
        {
            "oncue up": "--job app --n 15000",
            "huey, tuned": f"{_HUEY} --n 3000",
            "Celery, tuned": f"{_CELERY} --workers 2 --n 3000",
        },
    ),
    "compute": Job(
        "Eight functions that compute, against one at a time",
        "compute",
        "speedup",
        "x",
        {"oncue": "--job app"},
        {"the machine": ""},
    ),
    "pipeline": Job(
        "A chain of 40 commands that pass a result",
        "pipeline",
        "seconds",
        "s",
        _BOTH,
        {"Prefect": "--repeats 3", "Airflow, tuned": "--poll 0.05 --parallelism 4"},
    ),
    "fanout": Job(
        "1,000 commands side by side, and a join",
        "fanout",
        "seconds",
        "s",
        {"oncue up": "--repeats 3"},
        {"Prefect": "--repeats 1", "Airflow, tuned": "--poll 0.05 --parallelism 8 --n 200"},
    ),
    "fleet": Job(
        "One command on 200 hosts",
        "fleet",
        "seconds",
        "s",
        {},
        {"oncue": "--limit 300", "Ansible": "--repeats 1", "Ansible, tuned": "--module raw --repeats 3"},
    ),
}
