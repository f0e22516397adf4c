"""Lays out what starts a task and what it starts, two steps each way. Places are in pixels."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

from oncue.server.api.console.rendering import task_state
from oncue.server.api.console.visit import Visit
from oncue.server.api.operations.tasks import get_task
from oncue.server.errors import NotFound
from oncue.v1.task_service_pb2 import GetTaskRequest, TaskInfo

STEPS = 2
MOST_IN_A_COLUMN = 6
WIDTH, HEIGHT, COLUMN, ROW = 168, 48, 216, 62


@dataclass(slots=True)
class Node:
    label: str
    detail: str
    task: TaskInfo | None = None  # None for a trigger, and for those left out
    x: int = 0
    y: int = 0


@dataclass(slots=True)
class Graph:
    centre: Node
    nodes: list[Node] = field(default_factory=list)
    edges: list[tuple[Node, Node, str]] = field(default_factory=list)  # with starts, failure or needs
    width: int = 0
    height: int = 0
    node_size = WIDTH, HEIGHT


async def draw(visit: Visit, task: TaskInfo) -> Graph:
    graph = Graph(Node(task.name, task_state(task), task))
    columns = [[graph.centre]]
    for _ in range(STEPS):
        earlier = [name for node in columns[0] if node.task for name in (*node.task.upstream, *node.task.needs)]
        later = [name for node in columns[-1] if node.task for name in node.task.downstream]
        columns = [await _column(visit, earlier), *columns, await _column(visit, later)]
    for left, right in pairwise(columns):
        graph.edges += [(a, b, kind) for a in left for b in right for kind in _relations(a.task, b.task)]
    outside = [each for trigger in task.triggers if trigger.enabled for each in trigger.members or [trigger]]
    for trigger in [each for each in outside if not each.kind.startswith("after")][:MOST_IN_A_COLUMN]:
        detail = trigger.summary.removeprefix("when ").removeprefix("the ").replace("`", "")
        columns[STEPS - 1].append(Node(trigger.kind, detail))
        graph.edges.append((columns[STEPS - 1][-1], graph.centre, "starts"))
    columns = [column for column in columns if column]
    graph.width, graph.height = (len(columns) - 1) * COLUMN + WIDTH + 4, max(map(len, columns)) * ROW
    for place, column in enumerate(columns):
        for row, node in enumerate(column):
            node.x, node.y = 2 + place * COLUMN, (graph.height - len(column) * ROW + ROW - HEIGHT) // 2 + row * ROW
            graph.nodes.append(node)
    return graph


async def _column(visit: Visit, names: list[str]) -> list[Node]:
    names, nodes = list(dict.fromkeys(names)), []
    for name in names[:MOST_IN_A_COLUMN]:
        with suppress(NotFound):  # of a project that the caller may not see
            task = await visit.call(get_task, GetTaskRequest(task=name))
            nodes.append(Node(name, task_state(task), task))
    if left_out := len(names) - len(nodes):
        nodes.append(Node(f"{left_out:,} more", "not shown"))
    return nodes


def _relations(first: TaskInfo | None, second: TaskInfo | None) -> list[str]:
    if first is None or second is None:
        return []
    triggers = [each for trigger in second.definition.triggers for each in trigger.all.items or [trigger]]
    on_failure = any(trigger.after_failure == first.name for trigger in triggers)
    on_success = any(trigger.after == first.name for trigger in triggers)
    kinds = {
        "starts": on_success or (first.name in second.upstream and not on_failure),
        "failure": on_failure,
        "needs": first.name in second.needs,
    }
    return [kind for kind, holds in kinds.items() if holds]
