"""Instants from a schedule. Pure: nothing here reads a clock."""

from oncue.server.schedules.calendars import check_calendar
from oncue.server.schedules.compiler import compile_schedule
from oncue.server.schedules.filters import compile_day_filter
from oncue.server.schedules.pitfalls import refuse_calendar_pitfalls, refuse_schedule_pitfalls
from oncue.server.schedules.summary import summarize, summarize_day_filter
from oncue.server.schedules.timetable import Timetable
from oncue.taskfile.wall_time.errors import ScheduleError
from oncue.taskfile.wall_time.values import instant, local_time, show_span, show_time
from oncue.taskfile.wall_time.zones import zone

__all__ = [
    "ScheduleError",
    "Timetable",
    "check_calendar",
    "compile_day_filter",
    "compile_schedule",
    "instant",
    "local_time",
    "refuse_calendar_pitfalls",
    "refuse_schedule_pitfalls",
    "show_span",
    "show_time",
    "summarize",
    "summarize_day_filter",
    "zone",
]
