"""Timetables from plain data, and times from text."""

from datetime import datetime

from oncue.server.schedules import compile_schedule
from oncue.server.times import SECOND
from oncue.taskfile import from_data
from oncue.v1.schedule_pb2 import Calendar, Schedule


def build(schedule, calendars=None, *, timezone="UTC", task="task"):
    message = schedule if isinstance(schedule, Schedule) else from_data(Schedule, schedule)
    calendars = {name: from_data(Calendar, data) for name, data in (calendars or {}).items()}
    return compile_schedule(message, timezone=timezone, calendars=calendars, task=task)


def at(text):
    """UTC, unless the text has an offset."""
    when = datetime.fromisoformat(text)
    return int((when if when.tzinfo else datetime.fromisoformat(f"{when}Z")).timestamp()) * SECOND


def firings(timetable, after, count):
    found = []
    while len(found) < count and (after := timetable.next_after(after)) is not None:
        found.append(after)
    return found
