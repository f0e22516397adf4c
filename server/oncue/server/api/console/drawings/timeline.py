"""Lays out the past and the coming day, a lane for each task. Places are in percent of the width."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from oncue.server.api.console.rendering import duration, task_state
from oncue.server.api.console.visit import Visit
from oncue.server.api.operations.runs import run_lists
from oncue.server.api.operations.tasks import firings, task_info
from oncue.server.engine.statuses import WORDS
from oncue.server.errors import NotFound
from oncue.server.schedules import local_time, show_span, show_time
from oncue.server.times import DAY, MINUTE
from oncue.v1.run_pb2 import Run
from oncue.v1.run_service_pb2 import ListRunsRequest
from oncue.v1.task_service_pb2 import GetTaskRequest, NextFiringsRequest

LANES = 12
# A day of five-minute steps. The rest of a busier lane is drawn as a band, apart from its failures.
MAX_MARKS = 300
FIRST_PAGE = 30
MIN_WIDTH = 0.25
TROUBLE = (Run.STATUS_FAILED, Run.STATUS_LOST)


@dataclass(slots=True)
class Mark:
    x: float
    width: float
    kind: str  # a run's status, or "planned"
    label: str
    run_id: int = 0
    count: int = 1


@dataclass(slots=True)
class Lane:
    name: str
    state: str
    marks: list[Mark] = field(default_factory=list)
    bands: list[Mark] = field(default_factory=list)


@dataclass(slots=True)
class Timeline:
    lanes: list[Lane]
    ticks: list[tuple[float, str, bool]]  # with whether it is midnight or noon


async def draw(visit: Visit, names: Iterable[str]) -> Timeline:
    """Of the first names that are tasks."""
    lanes: list[Lane] = []
    for name in dict.fromkeys(filter(None, names)):
        if len(lanes) < LANES:
            with suppress(NotFound):  # a deleted task's runs remain
                lanes.append(await _lane(visit, name))
    return Timeline(sorted(lanes, key=lambda lane: lane.name), _ticks(visit.now, visit.core.store.timezone))


def _place(moment: int, now: int) -> float:
    return round(min(100, max(0, 50 + 50 * (moment - now) / DAY)), 2)


def _ticks(now: int, zone: str) -> list[tuple[float, str, bool]]:
    quarter, ticks = 15 * MINUTE, []  # every zone's hours begin on one
    for moment in range((now - DAY) // quarter * quarter, now + DAY, quarter):
        time, x = local_time(moment, zone), _place(moment, now)
        if time.minute == 0 and time.hour % 6 == 0 and 2 < x < 98:
            ticks.append((x, f"{time:%H:%M}" if time.hour else f"{time:%a} {time.day}", time.hour == 0))
    return ticks


async def _lane(visit: Visit, name: str) -> Lane:
    now, zone = visit.now, visit.core.store.timezone
    task = await visit.call(task_info.get_task, GetTaskRequest(task=name))
    lane = Lane(name, task_state(task))
    past, cut = await _past_runs(visit, name)
    if cut:
        lane.bands.append(Mark(0, _place(cut, now), "past", "Too many runs to draw; only recent failures are shown"))
    marks = []
    for run in past:
        began, took, word = run.started_at.ToMicroseconds(), duration(run, now), WORDS[run.status]
        if took and began + took > now - DAY:
            x, label = _place(began, now), f"Run {run.id}: {word}, {show_time(began, zone)}, {show_span(took)}"
            width = max(MIN_WIDTH, _place(began + took, now) - x)
            marks.append(Mark(min(x, 50 - width), width, word, label, run.id))
    if 0 < task.next_at.ToMicroseconds() < now + DAY:
        times = await _coming_firings(visit, name)
        marks += [Mark(_place(at, now), MIN_WIDTH, "planned", f"Due {show_time(at, zone)}") for at in times]
        if len(times) == MAX_MARKS:
            x = _place(times[-1], now)
            lane.bands.append(Mark(x, 100 - x, "planned", "Too many firings to draw"))
    lane.marks = _merged(marks)
    return lane


async def _past_runs(visit: Visit, name: str) -> tuple[list[Run], int]:
    """With the moment before which only failures were fetched, or 0 if the day is whole."""
    request, found = ListRunsRequest(task=name), list[Run]()
    for size in (FIRST_PAGE, MAX_MARKS - FIRST_PAGE):
        request.page_size = size
        page = await visit.call(run_lists.list_runs, request)
        found += page.runs
        request.page_token = page.next_page_token
        if not page.next_page_token or found[-1].created_at.ToMicroseconds() < visit.now - DAY:
            return found, 0
    cut = found[-1].created_at.ToMicroseconds()
    request.statuses.extend(TROUBLE)
    request.page_size = FIRST_PAGE
    return [*found, *(await visit.call(run_lists.list_runs, request)).runs], cut


async def _coming_firings(visit: Visit, name: str) -> list[int]:
    for count in (FIRST_PAGE, MAX_MARKS):
        found = await visit.call(firings.next_firings, NextFiringsRequest(task=name, count=count))
        times = [at for stamp in found.tasks[0].times if (at := stamp.ToMicroseconds()) < visit.now + DAY]
        if len(times) < count:
            break
    return times


def _merged(marks: list[Mark]) -> list[Mark]:
    """Joins marks of a kind that touch. Trouble comes last, and so lies on top."""
    merged: list[Mark] = []
    for mark in sorted(marks, key=lambda mark: (mark.kind in ("failed", "lost"), mark.kind, mark.x)):
        last = merged[-1] if merged else None
        if last and last.kind == mark.kind and mark.x <= last.x + last.width:
            last.width, last.count = max(last.width, mark.x + mark.width - last.x), last.count + 1
        else:
            merged.append(mark)
    return merged
