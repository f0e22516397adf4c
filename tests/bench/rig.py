"""What the growth and breadth benchmarks share: a cluster, and ways to time and weigh it."""

import json
import statistics
import tempfile
import time
from contextlib import ExitStack, contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path

import httpx2
import psutil

from oncue import taskfile
from tests.support.cluster import Cluster
from tests.support.waiting import wait_until

JOBS = """
import asyncio
async def quick(item=None): return item or 0
async def fails(item=None): raise ValueError
async def slow(item=None): await asyncio.sleep(3600)
async def numbers(count: int): return list(range(count))
"""


@contextmanager
def serving(postgres=None, env=None):
    """A cluster with a server and no agent yet, on SQLite or on a new database of `postgres`."""
    with tempfile.TemporaryDirectory(prefix="oncue-bench-") as folder, ExitStack() as stack:
        cluster = stack.enter_context(Cluster(folder, postgres.create_database() if postgres else ""))
        cluster.add_server(env=env)
        yield cluster
        with redirect_stdout(StringIO()):  # the logs are shown only after a failure
            stack.close()


def definitions(**data):
    return taskfile.parse(json.dumps(data).encode(), "tasks.json").definitions


def daily_tasks(count):
    """Tasks whose schedules are spread over the day, with none due in the next two hours."""
    start = time.time() + 2 * 3600
    times = (time.strftime("%H:%M:%S", time.gmtime(start + n % (20 * 3600))) for n in range(count))
    return {f"t{n}": {"run": "true", "triggers": [{"schedule": {"at": at}}]} for n, at in enumerate(times)}


def seconds(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


def medians_in_turn(functions, repeats):
    """The median seconds of each. They take turns, so that a change in the machine's load touches all alike."""
    rounds = [[seconds(function) for function in functions] for _ in range(1 + repeats)]
    return [statistics.median(samples) for samples in zip(*rounds[1:], strict=True)]


def memory_mb(part):
    return psutil.Process(part.pid).memory_info().rss / 2**20


def peak_memory_mb(part):
    return int(Path(f"/proc/{part.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def browser(cluster):
    """An HTTP client that is signed in to the console, and raises for any error."""

    def check(response):
        if response.is_error or "/sign-in" in response.headers.get("location", ""):
            raise RuntimeError(f"{response.url} answered {response.status_code}")

    http = httpx2.Client(base_url=cluster.server.http_url, trust_env=False, timeout=120)
    http.event_hooks["response"].append(check)
    http.get(cluster.client.sign_in_link())
    return http


def add_calling_agent(cluster, slots, queues=("default",)):
    """One that has the functions of JOBS as the module `jobs`, with its worker started."""
    (cluster.work / "jobs.py").write_text(JOBS)
    cluster.add_agent("--app", "jobs", "--slots", slots, queues=queues)
    assert cluster.client.wait(cluster.client.submit(call="jobs:quick").id).ok


def wait_until_quiet(cluster):
    server = psutil.Process(cluster.server.pid)
    wait_until(lambda: server.cpu_percent(0.5) < 10)
