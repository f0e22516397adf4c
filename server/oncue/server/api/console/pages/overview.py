"""What needs attention, what is running and what is next."""

from collections.abc import Iterable

from starlette.responses import Response

from oncue.server.api.console.drawings import timeline
from oncue.server.api.console.pages.queues import every_queue
from oncue.server.api.console.pages.server import every_agent
from oncue.server.api.console.rendering import full_name_of
from oncue.server.api.console.visit import Visit, page
from oncue.server.api.operations.runs.failures import list_failures
from oncue.server.api.operations.runs.run_lists import list_runs
from oncue.server.api.operations.tasks.task_info import list_tasks
from oncue.v1.run_pb2 import Run
from oncue.v1.run_service_pb2 import ListFailuresRequest, ListRunsRequest
from oncue.v1.task_service_pb2 import ListTasksRequest

SHOWN = 6
FAILURE_GROUPS = 20
FAILURES_GROUPED = 200


@page("/")
async def overview(visit: Visit) -> Response:
    visit.narrow_to_project()
    failing = await visit.call(list_tasks, ListTasksRequest(state="failing", page_size=SHOWN))
    late = await visit.call(list_tasks, ListTasksRequest(state="late", page_size=SHOWN))
    unreadable = await visit.call(list_tasks, ListTasksRequest(state="unreadable", page_size=SHOWN))
    failures = await visit.call(list_failures, ListFailuresRequest(page_size=FAILURES_GROUPED))
    coming = await visit.call(list_tasks, ListTasksRequest(by_next_firing=True, page_size=timeline.LANES))
    first = await visit.call(list_tasks, ListTasksRequest(page_size=timeline.LANES))
    running = await visit.call(list_runs, ListRunsRequest(statuses=[Run.STATUS_RUNNING], page_size=SHOWN))
    recent = await visit.call(list_runs, ListRunsRequest(page_size=4 * SHOWN))
    queues = await every_queue(visit)
    names = [
        *(full_name_of(group[0]) for group in _by_task(failures.runs)[:4]),
        *(full_name_of(task) for task in (*failing.tasks[:4], *late.tasks[:4])),
        *(full_name_of(run) for run in (*running.runs[:3], *recent.runs[:3])),
        *(full_name_of(task) for task in coming.tasks),
        *(full_name_of(run) for run in recent.runs),
        *(full_name_of(task) for task in first.tasks),
    ]
    return visit.page(
        "overview.html",
        failing=failing,
        late=late,
        approvals=await visit.call(list_runs, ListRunsRequest(awaiting_approval=True, page_size=SHOWN)),
        unreadable=unreadable,
        failures=failures,
        failure_groups=_by_task(failures.runs)[:FAILURE_GROUPS],
        absent=[agent for agent in await every_agent(visit) if agent.status == "out of contact" and agent.running],
        coming=coming.tasks[:SHOWN],
        running=running.runs,
        recent=sorted(recent.runs, key=lambda run: not run.attempt)[:SHOWN],  # what has started comes first
        queues=queues,
        task_count=first.total,
        timeline=await timeline.draw(visit, names),
    )


def _by_task(runs: Iterable[Run]) -> list[list[Run]]:
    """A task that fails every minute must not crowd out the rest. Each one-off stands by itself."""
    groups: dict[str | int, list[Run]] = {}
    for run in runs:
        groups.setdefault(full_name_of(run) or run.id, []).append(run)
    return list(groups.values())
