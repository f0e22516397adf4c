"""Lays out the past and the coming day, a lane for each task. Places are in percent of the width."""

import heapq
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import Connection

from oncue.server.api.console.rendering import full_name_of, task_state
from oncue.server.api.console.visit import Visit
from oncue.server.api.operations.tasks import firings, task_info
from oncue.server.engine.statuses import WORDS
from oncue.server.errors import NotFound
from oncue.server.schedules import local_time, show_span, show_time
from oncue.server.store import history
from oncue.server.times import DAY, MINUTE
from oncue.v1.run_pb2 import Run
from oncue.v1.task_service_pb2 import GetTaskRequest, NextFiringsRequest

LANES = 12
# A day of five-minute steps. The rest of a busier lane is drawn as a band, apart from its failures.
MAX_MARKS = 300
FEW = 30
MIN_WIDTH = 0.25
TROUBLE = (Run.STATUS_FAILED, Run.STATUS_LOST)


@dataclass(slots=True)
class Mark:
    x: float
    width: float
    kind: str  # a run's status, or "planned"
    label: str = ""
    at: int = 0
    took: int = 0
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
    hundredths = 5000 + 5000 * (moment - now) // DAY
    return 0 if hundredths < 0 else 100 if hundredths > 10_000 else hundredths / 100


def _ticks(now: int, zone: str) -> list[tuple[float, str, bool]]:
    quarter, ticks = 15 * MINUTE, []  # every zone's hours begin on one
    for moment in range((now - DAY) // quarter * quarter, now + DAY, quarter):
        time, x = local_time(moment, zone), _place(moment, now)
        if time.minute == 0 and time.hour % 6 == 0 and 2 < x < 98:
            ticks.append((x, f"{time:%H:%M}" if time.hour else f"{time:%a} {time.day}", time.hour == 0))
    return ticks


async def _lane(visit: Visit, name: str) -> Lane:
    now, zone = visit.now, visit.core.store.timezone
    task = await visit.call(task_info.get_task, GetTaskRequest(task=name))  # refuses one that the visitor may not see
    lane = Lane(name, task_state(task))
    past, untold = await visit.core.read(partial(_past_runs, task=full_name_of(task), since=now - DAY))
    if untold:
        x, end = (_place(moment, now) for moment in untold)
        lane.bands.append(Mark(x, end - x, "past", "Too many runs to draw; only recent failures are shown"))
    marks = []
    for run in past:
        ended = run.finished_at or (now if run.status == Run.STATUS_RUNNING else 0)
        if run.started_at and ended > now - DAY:
            x, took = _place(run.started_at, now), max(1000, ended - run.started_at)
            width = max(MIN_WIDTH, _place(ended, now) - x)
            marks.append(
                Mark(min(x, 50 - width), width, WORDS[run.status], at=run.started_at, took=took, run_id=run.id)
            )
    if 0 < task.next_at.ToMicroseconds() < now + DAY:
        times = await _coming_firings(visit, name)
        marks += [Mark(_place(at, now), MIN_WIDTH, "planned", at=at) for at in times]
        if len(times) == MAX_MARKS:
            x = _place(times[-1], now)
            lane.bands.append(Mark(x, 100 - x, "planned", "Too many firings to draw"))
    lane.marks = _merged(marks)
    for mark in lane.marks:  # only now, since a busy lane's hundreds merge into a few
        when = show_time(mark.at, zone)
        mark.label = f"Run {mark.run_id}: {mark.kind}, {when}, {show_span(mark.took)}" if mark.run_id else f"Due {when}"
    return lane


def _past_runs(connection: Connection, task: str, since: int) -> tuple[list[history.RunTimes], tuple[int, ...]]:
    """With the span of which only failures were fetched, unless the day is whole."""
    found = history.newest_times(connection, task, MAX_MARKS + 1)
    if len(found) <= MAX_MARKS or found[-1].created_at < since:
        return found, ()
    last = found[-1]
    troubled = (run for status in TROUBLE for run in history.newest_times(connection, task, FEW, last.id, status))
    first = history.runs_from(connection, task, history.first_id_since(connection, since), 1)
    return [*found, *heapq.nlargest(FEW, troubled)], (first[0].created_at if first else since, last.created_at)


async def _coming_firings(visit: Visit, name: str) -> list[int]:
    for count in (FEW, MAX_MARKS):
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
