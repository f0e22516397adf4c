"""One fault run, from an empty database to the verdict."""

import math
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from oncue.client import UnavailableError
from tests.faults import faults, jobs
from tests.faults.disk import can_mount
from tests.faults.site import Site, SqliteSite
from tests.faults.verdict import Evidence, violations
from tests.support.waiting import program, wait_until

PATIENCE = 90  # seconds with no progress, once the faults are over, after which work counts as stuck


@dataclass
class Outcome:
    evidence: Evidence
    faults: Counter
    violations: list


def say(text):
    print(f"{datetime.now(UTC):%H:%M:%S.%f}"[:-3], text, flush=True)


def trial(folder, *, seed, runs, fault_count, seconds, agents=4, sqlite=False):
    site, deck = (SqliteSite, faults.SQLITE_DECK) if sqlite else (Site, faults.DECK)
    lanes = faults.plan(seed, fault_count, seconds, agents, disks=can_mount(), deck=deck)
    return put_through(site(folder, agents), lanes, runs=runs, seconds=seconds)


def put_through(site, lanes, *, runs, seconds):
    program("flock")
    given_up = threading.Event()
    with site, ThreadPoolExecutor(32) as threads:
        site.open()
        cluster, client = site.cluster, site.cluster.connect(retry_for=2)
        wait_until(lambda: len(client.agents()) == len(cluster.agents), 180)  # Or a rolling run would not know them.
        cluster.apply(jobs.task_file())
        try:
            callers = [
                threads.submit(jobs.ask, client, task, math.ceil(runs * share), seconds, given_up)
                for task, share in jobs.SHARES.items()
            ]
            strikes = [threads.submit(faults.inflict, site, lane, time.monotonic(), say) for lane in lanes]
            while wait(strikes, 0.5).not_done:
                site.supervise()
            for lane in strikes:
                lane.result()
            say("the faults are over")
            (cluster.work / "calm").touch()
            _settle(site, client, callers)
        finally:
            given_up.set()
        acknowledged = {number: run for caller in callers for number, run in caller.result().items()}
        evidence = _gather(cluster, acknowledged, site.struck)
        found = violations(evidence) + site.unexcused + list(_unwell(cluster, callers_done=len(acknowledged) >= runs))
    return Outcome(evidence, Counter(fault.kind for lane in lanes for fault in lane), found)


def _settle(site, client, callers):
    """Waits until all is done and every part is back, or nothing moves any more."""
    least, deadline, scheduled = math.inf, time.monotonic() + PATIENCE, list(jobs.SCHEDULED)
    while least and time.monotonic() < deadline:
        site.supervise()
        with suppress(UnavailableError):
            left = sum(queue.ready + queue.running for queue in client.queues())
            away = len(site.cluster.agents) - sum(agent.status == "online" for agent in client.agents())
            if scheduled and not away and all(caller.done() for caller in callers) and _ticking(client):
                while scheduled:
                    client.set_enabled(scheduled[-1], False)
                    scheduled.pop()
                least = math.inf
            elif (left := left + away + len(scheduled)) < least:
                least, deadline = left, time.monotonic() + PATIENCE
        time.sleep(0.2)


def _ticking(client):
    """Whether the schedules have caught up, so that a run closes the count of their instants."""
    decided = [decision.last_at for decision in client.decisions("tick")]
    return all(run.created_at > max(decided, default=run.due_at) for run in client.runs(task="tick", limit=1))


def _gather(cluster, acknowledged, struck):
    client = cluster.client
    runs = {run.id: run for run in client.runs(limit=None)}
    for whole in [run for run in runs.values() if run.task in ("side", "roll")]:
        runs |= {part.id: part for part in client.runs(parts_of=whole.id, limit=None)}
    printers = [run for run in runs.values() if run.task in jobs.PRINTS and run.attempt]
    outputs = {run.id: client.output(run.id, attempt=run.attempt) for run in printers}
    troubled = [client.get_run(run.id) for run in runs.values() if run.attempt > 1 or run.status == "lost"]
    cut_short = [(run.id, attempt) for run in troubled for attempt in run.attempts]
    agents = [agent.name for agent in cluster.agents]
    journal, decisions = jobs.read_journal(cluster.work), client.decisions("tick", limit=None)
    return Evidence(acknowledged, runs, journal, outputs, decisions, cut_short, struck, agents)


def _unwell(cluster, *, callers_done):
    if not callers_done:
        yield "stuck: the callers were never answered"
    for task in cluster.client.tasks():
        if task.name in jobs.SCHEDULED and task.enabled:
            yield f"stuck: the site never came to rest, so {task.name} is still enabled"
    for agent in cluster.client.agents():
        if agent.status != "online" or agent.running:
            yield f"stuck: {agent.name} is {agent.status}, with {agent.running} runs"
    for part in cluster.servers + cluster.agents:
        if "Traceback" in part.log:
            yield f"{part.name} logged {part.log[part.log.index('Traceback') :][:2000]}"
