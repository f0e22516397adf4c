"""Lays out what starts a task and what it starts, two steps each way."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations

from oncue.server.api.console.drawings.layout import Edge, Graph, Node, arrange, in_columns
from oncue.server.api.console.links import link
from oncue.server.api.console.rendering import full_name_of, task_state
from oncue.server.api.console.visit import Visit
from oncue.server.api.operations.tasks.task_info import get_task
from oncue.server.errors import NotFound
from oncue.server.names import absolute_name, relative_name
from oncue.v1.task_service_pb2 import GetTaskRequest, TaskInfo, TriggerInfo

STEPS = 2
MAX_IN_COLUMN = 6


async def draw(visit: Visit, task: TaskInfo) -> Graph:
    centre = _node(task, task.project, "centre in-view")
    tasks, nodes, edges = {centre: task}, [centre], list[Edge]()
    for earlier in (True, False):
        column = [centre]
        for _ in range(STEPS):
            # A task that can be reached in two ways is drawn once.
            drawn = {full_name_of(each) for each in tasks.values()}
            near = {name: node for node in column for name in _neighbours(tasks[node], earlier) if name not in drawn}
            found = await _visible(visit, list(near)[:MAX_IN_COLUMN])
            column = [_node(each, task.project) for each in found]
            tasks.update(zip(column, found, strict=True))
            nodes += column
            if left_out := near.keys() - map(full_name_of, found):
                nodes.append(rest := _rest(len(left_out)))
                for node in dict.fromkeys(node for name, node in near.items() if name in left_out):
                    edges.append(Edge(rest, node, "unstarted") if earlier else Edge(node, rest, "unstarted"))
    edges += [
        Edge(start, end, style)
        for start, end in permutations(tasks, 2)
        for style in _relations(tasks[start], tasks[end])
    ]
    outside = [(trigger, on) for trigger, on in _triggers(task) if not trigger.upstream]
    for trigger, on in outside[:MAX_IN_COLUMN]:
        detail = trigger.summary.removeprefix("when ").removeprefix("the ").replace("`", "")
        node = Node(trigger.kind if on else f"{trigger.kind} (off)", detail, style="outside" if on else "outside off")
        nodes.append(node)
        edges.append(Edge(node, centre, "starts" if on else "starts off"))
    if len(outside) > MAX_IN_COLUMN:
        nodes.append(rest := _rest(len(outside) - MAX_IN_COLUMN))
        edges.append(Edge(rest, centre, "unstarted"))
    return arrange(in_columns(nodes, edges), edges)


def _node(task: TaskInfo, project: str, style: str = "") -> Node:
    name = full_name_of(task)
    return Node(relative_name(project, name), task_state(task), task_state(task), link("tasks", name), style)


def _rest(count: int) -> Node:
    return Node(f"{count:,} more", "not shown", style="outside")


def _neighbours(task: TaskInfo, earlier: bool) -> list[str]:
    names = [*task.upstream, *task.needs] if earlier else task.downstream
    return [absolute_name(task.project, name) for name in names]


async def _visible(visit: Visit, names: list[str]) -> list[TaskInfo]:
    found = []
    for name in names:
        with suppress(NotFound):  # of a project that the caller may not see
            found.append(await visit.call(get_task, GetTaskRequest(task=relative_name("", name))))
    return found


def _triggers(task: TaskInfo) -> Iterator[tuple[TriggerInfo, bool]]:
    """With the members of an `all` in its place, and whether each can fire."""
    for trigger in task.triggers:
        for each in trigger.members or [trigger]:
            yield each, task.enabled and trigger.enabled and each.enabled


def _relations(first: TaskInfo, second: TaskInfo) -> Iterator[str]:
    name = relative_name(second.project, full_name_of(first))
    for kind, style in (("after", "starts"), ("after_failure", "failure")):
        if switches := [on for each, on in _triggers(second) if (each.kind, each.upstream) == (kind, name)]:
            yield style if any(switches) else f"{style} off"
    if name in second.needs:
        yield "needs"
