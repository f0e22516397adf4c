"""Prometheus metrics. Commits feed the counters in bulk, and the gauges are read from the engine at each scrape."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from operator import attrgetter
from typing import Any

import prometheus_client
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from oncue.server.engine.persistence.saving import Batch
from oncue.server.engine.queues import lanes, usage
from oncue.server.engine.state import Agent, Limit, Queue, Run, State, Task, Watch
from oncue.server.engine.statuses import FAILED, FINAL, HELD, LOST, OPEN, READY, RUNNING, WORDS
from oncue.server.engine.triggers import events
from oncue.server.names import bare_name
from oncue.server.runtime.core import Core
from oncue.server.telemetry.exposition import Page, label
from oncue.server.times import SECOND
from oncue.server.views import agent_status, count_runs

COMMIT_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
RUN_BOUNDS = (0.01, 0.05, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600)
ASKED_FOR = frozenset({"manual", "retry", "backfill"})
SORT_AT = 4096
# How many things are looked at between two turns of the event loop.
SLICE, QUEUE_SLICE, RUN_SLICE = 500, 10, 4000

_finished_key = attrgetter("queue.definition.name", "status", "task.definition.project")


class BulkHistogram:
    """A histogram of microseconds. Sorting a few thousand at a time costs a tenth of placing each."""

    def __init__(self, name: str, description: str, bounds: Sequence[float]) -> None:
        self._name, self._description, self._bounds = name, description, bounds
        self._unsorted: list[int] = []
        self._counts = [0] * (len(bounds) + 1)
        self._sum = 0

    def add(self, spans: list[int]) -> None:
        self._unsorted += spans
        if len(self._unsorted) > SORT_AT:
            self._sort()

    def _sort(self) -> None:
        spans, self._unsorted = self._unsorted, []
        spans.sort()
        self._sum += sum(spans[bisect_right(spans, 0) :])  # a clock that went back gives negative ones
        for place, bound in enumerate(self._bounds):
            self._counts[place] += bisect_right(spans, bound * SECOND)
        self._counts[-1] += len(spans)

    def family(self) -> Metric:
        self._sort()
        buckets = list(zip([*(str(float(bound)) for bound in self._bounds), "+Inf"], self._counts, strict=True))
        return HistogramMetricFamily(self._name, self._description, buckets, self._sum / SECOND)


class Metrics(Collector):
    """One for the process, so that counters go on from term to term."""

    def __init__(self) -> None:
        self.faults = 0
        self._firings = Counter({"run": 0})
        self._finished: Counter[tuple[str, int, str]] = Counter()
        self._commits = BulkHistogram("oncue_commit_duration_seconds", "How long a commit took.", COMMIT_BOUNDS)
        self._lateness = BulkHistogram(
            "oncue_run_lateness_seconds", "From when an attempt was due to its lease.", RUN_BOUNDS
        )
        self._durations = BulkHistogram("oncue_run_duration_seconds", "How long a run's last attempt took.", RUN_BOUNDS)
        self._registry = prometheus_client.CollectorRegistry()
        self._registry.register(self)
        prometheus_client.ProcessCollector("oncue", registry=self._registry)
        build = prometheus_client.Info("oncue_build", "The server's release.", registry=self._registry)
        build.info({"version": version("oncue")})

    def observe(self, batch: Batch) -> None:
        if batch.seconds:
            self._commits.add([int(batch.seconds * SECOND)])
        if batch.firings:
            self._firings.update(batch.firings)
        if batch.started:
            self._lateness.add([run.started_at - _could_begin(run) for run in batch.started])
        if batch.finished:
            self._finished.update(map(_finished_key, batch.finished))
            self._durations.add([run.finished_at - run.started_at for run in batch.finished if run.attempt])

    def collect(self) -> Iterator[Metric]:
        firings = CounterMetricFamily("oncue_firings", "Firings, by what they came to.", labels=["outcome"])
        for outcome, count in self._firings.items():
            firings.add_metric([outcome], count)
        yield firings
        yield CounterMetricFamily("oncue_engine_faults", "Times that the engine failed and was reloaded.", self.faults)
        yield from (spans.family() for spans in (self._commits, self._lateness, self._durations))

    async def render(self, core: Core | None, projects: frozenset[str] | None) -> bytes:
        """The text of a scrape, for a viewer of `projects`. Only None, which is all, gets the server's totals."""
        page = Page()
        page.add("leader", "", core is not None)
        page.add("accepting", "", core is not None and core.accepting and core.store.trusted())
        if core is not None:
            state = core.state
            await self._read_queues(state, page, projects)
            readers: list[tuple[dict[str, Any], Callable[[Page, Any], None]]] = [
                (state.tasks, partial(_read_task, state)),
                (state.watches, _read_watch),
                (state.limits, _read_limit),
            ]
            for things, read in readers:
                for number, thing in enumerate(list(things.values()), 1):
                    if projects is None or thing.definition.project in projects:
                        read(page, thing)
                    if not number % SLICE:
                        await page.pause()
            if projects is None:
                _read_agents(page, list(state.agents.values()))
        totals = prometheus_client.generate_latest(self._registry) if projects is None else b""
        return b"".join([totals, *page.parts()])

    async def _read_queues(self, state: State, page: Page, projects: frozenset[str] | None) -> None:
        finished: Counter[tuple[str, int]] = Counter()
        for (name, status, project), count in self._finished.items():
            if projects is None or project in projects:
                finished[name, status] += count
        for number, queue in enumerate(list(state.queues.values()), 1):
            name, labels = queue.definition.name, label("queue", queue.definition.name)
            if projects is None or not projects.isdisjoint((queue.definition.project, *queue.definition.projects)):
                load = await _load(page, queue, projects)
                for status in (READY, RUNNING, HELD):
                    page.add("queue_runs", f'{labels},status="{WORDS[status]}"', load[status])
                page.add("queue_oldest_wait_seconds", labels, lanes.oldest_wait(state, queue) / SECOND)
                page.add("queue_open", labels, queue.state == OPEN)
                page.add("queue_agents", labels, sum(agent.available for agent in queue.agents))
                for status in FINAL:
                    page.add("runs_finished_total", f'{labels},status="{WORDS[status]}"', finished[name, status])
            if not number % QUEUE_SLICE:
                await page.pause()


async def _load(page: Page, queue: Queue, projects: frozenset[str] | None) -> Mapping[int, int]:
    if projects is None:
        return {READY: queue.ready, RUNNING: queue.running, HELD: queue.held}
    runs, load = list(queue.runs.values()), Counter[int]()
    for start in range(0, len(runs), RUN_SLICE):
        load += count_runs(runs[start : start + RUN_SLICE], projects)
        await page.pause()
    return load


def _could_begin(run: Run) -> int:
    """The due time of a run that was asked for, or that another run started, says nothing about that."""
    return run.not_before or (run.created_at if run.trigger in ASKED_FOR or "parent" in run.details else run.due_at)


def _read_task(state: State, page: Page, task: Task) -> None:
    definition = task.definition
    labels = f"{label('project', definition.project)},{label('task', bare_name(definition.name))}"
    if task.last.success_at:
        page.add("task_last_success_timestamp_seconds", labels, task.last.success_at / SECOND)
    if task.last.status in (FAILED, LOST):
        page.add("task_failing", labels, 1)
    if definition.success_within or definition.done_by:
        page.add("task_late", labels, bool(task.late))
    if any(trigger.echoes and events.fires_itself(state, trigger) for trigger in task.triggers):
        page.add("task_fires_itself", labels, 1)
    if definition.approval:
        page.add("task_awaiting_approval", labels, sum(run.awaits_approval for run in task.runs.values()))


def _read_watch(page: Page, watch: Watch) -> None:
    labels = f"{label('project', watch.definition.project)},{label('watch', watch.id.rpartition('#')[0])}"
    page.add("watch_failing", labels, bool(watch.error))
    page.add("watch_assigned", labels, watch.agent is not None)
    if watch.read_at:
        page.add("watch_last_read_timestamp_seconds", labels, watch.read_at / SECOND)


def _read_limit(page: Page, limit: Limit) -> None:
    definition, values = limit.definition, usage.by_value(limit).values()
    labels = f"{label('limit', bare_name(definition.name))},{label('project', definition.project)}"
    page.add("limit_runs", f'{labels},status="running"', sum(len(one.holders) for one in values))
    page.add("limit_runs", f'{labels},status="ready"', sum(one.waiting for one in values))


def _read_agents(page: Page, agents: list[Agent]) -> None:
    counts = Counter(map(agent_status, agents))
    for status in ("online", "draining", "drained", "out of contact", "stopped"):
        page.add("agents", label("status", status.replace(" ", "_")), counts[status])
    page.add("agent_slots", "", sum(agent.slots for agent in agents if agent.available))
