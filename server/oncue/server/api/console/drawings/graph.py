"""Lays out what starts a task and what it starts, two steps each way."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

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

Column = dict[Node, TaskInfo]  # with an empty task for a node that is none


async def draw(visit: Visit, task: TaskInfo) -> Graph:
    centre = _node(task, "centre in-view")
    columns = [{centre: task}]
    for _ in range(STEPS):
        earlier = [
            absolute_name(each.project, name) for each in columns[0].values() for name in (*each.upstream, *each.needs)
        ]
        later = [absolute_name(each.project, name) for each in columns[-1].values() for name in each.downstream]
        columns = [await _column(visit, earlier), *columns, await _column(visit, later)]
    edges = [
        Edge(start, end, style)
        for left, right in pairwise(columns)
        for start in left | right
        for end in right
        if start is not end
        for style in _relations(left[start], right[end])
    ]
    outside = [(trigger, on) for trigger, on in _triggers(task) if not trigger.upstream]
    for trigger, on in outside[:MAX_IN_COLUMN]:
        detail = trigger.summary.removeprefix("when ").removeprefix("the ").replace("`", "")
        node = Node(trigger.kind if on else f"{trigger.kind} (off)", detail, style="outside" if on else "outside off")
        columns[STEPS - 1][node] = TaskInfo()
        edges.append(Edge(node, centre, "starts" if on else "starts off"))
    if len(outside) > MAX_IN_COLUMN:
        columns[STEPS - 1][_rest(len(outside) - MAX_IN_COLUMN)] = TaskInfo()
    return arrange(in_columns([node for column in columns for node in column], edges), edges)


def _node(task: TaskInfo, style: str = "") -> Node:
    return Node(task.name, task_state(task), task_state(task), link("tasks", full_name_of(task)), style)


def _rest(count: int) -> Node:
    return Node(f"{count:,} more", "not shown", style="outside")


async def _column(visit: Visit, names: list[str]) -> Column:
    names, column = list(dict.fromkeys(names)), Column()
    for name in names[:MAX_IN_COLUMN]:
        with suppress(NotFound):  # of a project that the caller may not see
            task = await visit.call(get_task, GetTaskRequest(task=name))
            column[_node(task)] = task
    if left_out := len(names) - len(column):
        column[_rest(left_out)] = TaskInfo()
    return column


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
