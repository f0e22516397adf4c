"""Upcoming firings of stored tasks, and previews of a schedule that is not saved yet."""

import asyncio
import heapq

from oncue.server.access import VIEWER, Caller
from oncue.server.api.operations import inputs, lookups
from oncue.server.api.operations.registry import operation
from oncue.server.api.operations.tasks.task_info import visible_tasks
from oncue.server.engine.state import Task
from oncue.server.engine.triggers import scheduled
from oncue.server.errors import Invalid
from oncue.server.names import bare_name, full_name
from oncue.server.runtime.core import Core
from oncue.server.schedules import ScheduleError, compile_schedule, refuse_schedule_pitfalls, summarize
from oncue.server.times import stamp
from oncue.v1 import task_service_pb2 as pb
from oncue.v1.schedule_pb2 import Calendar

DEFAULT_COUNT = 5
MAX_COUNT = 1000
TIMES_PER_PAGE = 25_000


@operation("NextFirings")
async def next_firings(core: Core, caller: Caller, request: pb.NextFiringsRequest) -> pb.NextFiringsResponse:
    caller.require_anywhere(VIEWER)
    count, now = _count(request.count), core.advance().now
    after = inputs.micros(request.after, "the moment") if request.HasField("after") else now
    if request.task:
        return pb.NextFiringsResponse(
            tasks=[_of_task(lookups.find_task(core, caller, request.task, VIEWER), after, count)]
        )
    size, names = TIMES_PER_PAGE // count, list[str]()
    async for tasks in lookups.in_slices(core.state.tasks.values()):
        names += [
            task.definition.name
            for task in visible_tasks(caller, tasks, caller.project)
            if task.definition.name > request.page_token and any(t.definition.timetable for t in task.triggers)
        ]
        names = heapq.nsmallest(size + 1, names)
    response = pb.NextFiringsResponse(next_page_token=names[size - 1] if len(names) > size else "")
    for name in names[:size]:
        if task := core.state.tasks.get(name):
            response.tasks.append(_of_task(task, after, count))
        await asyncio.sleep(0)
    return response


def _of_task(task: Task, after: int, count: int) -> pb.Firings:
    times, summaries = set[int](), []
    for trigger in task.triggers:
        if table := trigger.definition.timetable:
            summaries.append(trigger.definition.summary + ("" if trigger.active else " (disabled)"))
            if trigger.active and table.pause is None:
                times.update(scheduled.upcoming(trigger, after, count))
            elif trigger.next_at > after:
                times.add(trigger.next_at)
    stamps = map(stamp, sorted(times)[:count])
    return pb.Firings(
        task=bare_name(task.definition.name),
        project=task.definition.project,
        timezone=task.definition.timezone,
        times=stamps,
        summaries=summaries,
    )


@operation("PreviewSchedule")
async def preview_schedule(
    core: Core, caller: Caller, request: pb.PreviewScheduleRequest
) -> pb.PreviewScheduleResponse:
    caller.require_anywhere(VIEWER)
    state, count = core.advance(), _count(request.count)
    task = lookups.find_task(core, caller, request.task, VIEWER) if request.task else None
    timezone = task.definition.timezone if task else state.catalog.timezone
    name = bare_name(request.task)
    calendars = _calendars(core, caller, task, request.schedule.calendar)
    try:
        table = compile_schedule(request.schedule, timezone=timezone, calendars=calendars, task=name)
        refuse_schedule_pitfalls(request.schedule)
    except ScheduleError as error:
        raise Invalid(f"{error.key}: {error.message}" if error.key else error.message) from None
    if table.pause is None:
        times = table.upcoming(state.now, count)
    else:
        times = [first] if (first := table.earliest(state.now)) else []
    summaries = [summarize(request.schedule)]
    firings = pb.Firings(task=name, timezone=table.timezone, times=map(stamp, times), summaries=summaries)
    return pb.PreviewScheduleResponse(firings=firings)


def _calendars(core: Core, caller: Caller, task: Task | None, name: str) -> dict[str, Calendar]:
    """The calendar that the schedule would have in the task's file."""
    stored = core.state.catalog.calendars
    own = full_name(task.definition.project, name) if task else ""
    key = own if own in stored else lookups.resolve_name(core, caller, "calendar", name)
    return {name: stored[key]} if key in stored else {}


def _count(asked: int) -> int:
    if not 0 <= asked <= MAX_COUNT:
        raise Invalid(f"the count of firings is 1 to {MAX_COUNT:,}")
    return asked or DEFAULT_COUNT
