"""Draws a chain as a graph in the colours of its runs, and finds its longest path."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise

from oncue.server.api.console.drawings.layout import Edge, Graph, Node, arrange, in_columns
from oncue.server.api.console.links import link
from oncue.server.api.console.rendering import duration, full_name_of, run_state
from oncue.server.api.console.visit import Visit
from oncue.server.api.operations.tasks.task_info import get_task
from oncue.server.errors import NotFound
from oncue.server.names import absolute_name, full_name, relative_name
from oncue.server.schedules import show_span
from oncue.v1.chain_service_pb2 import Chain, NotStarted
from oncue.v1.run_pb2 import Run
from oncue.v1.task_service_pb2 import GetTaskRequest, TaskInfo

MAX_NODES = 120
NOT_STARTED = {
    NotStarted.KIND_PENDING: "pending",
    NotStarted.KIND_SKIPPED: "skipped",
    NotStarted.KIND_REFUSED: "refused",
}


class Steps:
    """A chain's runs, with each that was retried replaced by its latest retry."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self.latest: dict[int, Run] = {}  # by the id of any try
        oldest_first = list(runs)
        for run in reversed(oldest_first):
            self.latest[run.id] = self.latest.get(run.retried_by, run)
        self.runs = list({self.latest[run.id].id: self.latest[run.id] for run in oldest_first}.values())
        self._failed = {run.id for run in oldest_first if run.status in (Run.STATUS_FAILED, Run.STATUS_LOST)}
        self._before: dict[int, list[int]] = {}
        for run in oldest_first:
            self._before.setdefault(self.latest[run.id].id, []).extend(run.upstream_ids or [run.parent_id])

    def among(self, ids: Iterable[int]) -> list[Run]:
        """Leaves out runs of other chains, and those that the visitor may not see."""
        return list({run.id: run for run_id in ids if (run := self.latest.get(run_id))}.values())

    def before(self, run: Run) -> list[Run]:
        return [other for other in self.among(self._before[run.id]) if other.id != run.id]

    def follows_failure(self, run: Run, start: Run) -> bool:
        """Whether it was a failed try of `start` that started it, even if a later one has completed."""
        tries = (run_id for run_id in self._before[run.id] if self.latest.get(run_id) is start)
        return bool(run.upstream_ids) and all(run_id in self._failed for run_id in tries)  # else its job started it

    def longest_path(self, now: int) -> list[int]:
        """The runs that decided when the chain ended: the last to end, the last that it waited for, and so on."""
        path: list[int] = []
        candidates = self.runs
        while candidates := [run for run in candidates if run.id not in path]:
            last = max(
                candidates, key=lambda run: (run.finished_at.ToMicroseconds() or now, run.started_at.seconds > 0)
            )
            path.append(last.id)
            candidates = self.before(last)
        return path[::-1] if len(path) > 1 else []


def name_of(run: Run, chain: Chain) -> str:
    return relative_name(chain.project, full_name_of(run)) if run.task else run.title[:40]


async def draw(visit: Visit, chain: Chain, steps: Steps, longest: list[int]) -> Graph | None:
    if len(steps.runs) + len(chain.not_started) > MAX_NODES:
        return None
    nodes = {run.id: _node(run, name_of(run, chain), visit.now) for run in steps.runs}
    for run in [run for run in steps.runs if run.status != Run.STATUS_COMPLETED][:1]:
        nodes[run.id].style += " in-view"
    marked = set(pairwise(longest))
    edges = [
        Edge(
            nodes[start.id],
            nodes[run.id],
            ("failure" if steps.follows_failure(run, start) else "starts")
            + " longest" * ((start.id, run.id) in marked),
        )
        for run in steps.runs
        for start in steps.before(run)
    ]
    ahead = await _not_started(visit, chain, steps, nodes, edges)
    return arrange(
        in_columns([*nodes.values(), *ahead], edges), sorted(edges, key=lambda edge: "longest" in edge.style)
    )


def _node(run: Run, name: str, now: int) -> Node:
    state, took, parts = run_state(run), duration(run, now), run.parts
    words = f"{parts.completed:,} of {parts.total:,} parts" if parts.total else state
    detail = f"{words} · {show_span(took)}" if took else words
    tip = f"Run {run.id}: {state}" + (f", {run.reason}" if run.reason else "")
    progress = parts.completed / parts.total if parts.total else None
    return Node(name, detail, state, link("runs", run.id), "run", tip, progress)


async def _not_started(
    visit: Visit, chain: Chain, steps: Steps, runs: dict[int, Node], edges: list[Edge]
) -> list[Node]:
    """The followers that have no run, and those that would follow them, so that a chain has its whole shape early."""
    started, nodes = {full_name_of(run) for run in steps.runs}, dict[str, Node]()

    def add(name: str, state: str, reason: str) -> Node:
        tip = f"{name}: {reason}"
        nodes[name] = Node(relative_name(chain.project, name), state, state, link("tasks", name), "unstarted", tip)
        return nodes[name]

    for follower in chain.not_started:
        node = add(full_name(follower.project, follower.task), NOT_STARTED[follower.kind], follower.reason)
        edges += [Edge(runs[run.id], node, "unstarted") for run in steps.among(follower.upstream_ids)]
    names = list(nodes)
    for name in names:
        task = await _task(visit, name)
        for later in (absolute_name(task.project, each) for each in task.downstream):
            if later not in nodes and later not in started and len(names) < MAX_NODES:
                add(
                    later,
                    "pending" if nodes[name].state == "pending" else "skipped",
                    f"it follows {name}, which has not started",
                )
                names.append(later)
            if later in nodes:
                edges.append(Edge(nodes[name], nodes[later], "unstarted"))
    return list(nodes.values())


async def _task(visit: Visit, name: str) -> TaskInfo:
    with suppress(NotFound):
        return await visit.call(get_task, GetTaskRequest(task=relative_name("", name)))
    return TaskInfo()
