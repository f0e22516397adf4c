"""Whether a task was meant to run before a `done_by` deadline, going by its schedules and those that it follows."""

from typing import NamedTuple

from oncue.server.definitions.model import Catalog, TaskDef, TriggerDef
from oncue.server.schedules import Timetable

# The answers that are not an instant.
ANY_TIME = 0  # nothing tells when it runs
CLOSED = -1  # likewise, but `only` excludes the day
NOT_DUE = -2  # it has a schedule, with no instant

MAX_DEPTH = 100


class Day(NamedTuple):
    start: int  # the deadline before
    midnight: int
    deadline: int


def first_due(catalog: Catalog, task: TaskDef, day: Day) -> int:
    known: dict[str, int] = {}

    def of_task(task: TaskDef, depth: int) -> int:
        if task.name not in known and depth < MAX_DEPTH:
            known[task.name] = ANY_TIME  # in case of a loop
            answers = [of_trigger(each, depth) for each in task.triggers if each.enabled]
            # Schedules speak first: an event beside one is usually a way to start the task once more.
            untimed = NOT_DUE if NOT_DUE in answers else max(answers, default=ANY_TIME)
            known[task.name] = min((answer for answer in answers if answer > 0), default=untimed)
        return known.get(task.name, ANY_TIME)

    def of_trigger(trigger: TriggerDef, depth: int) -> int:
        due = ANY_TIME
        if trigger.timetable:
            due = _first_instant(trigger.timetable, day)
        elif trigger.kind == "after" and trigger.upstream in catalog.tasks:
            due = of_task(catalog.tasks[trigger.upstream], depth + 1)
        elif answers := [of_trigger(member, depth) for member in trigger.members if member.enabled]:
            due = min(answers) if min(answers) < 0 else max(answers)
        if due >= 0 and trigger.only and not trigger.only(due or day.deadline - 1):
            return NOT_DUE if due else CLOSED
        return due

    return of_task(task, 0)


def _first_instant(table: Timetable, day: Day) -> int:
    """The first on the deadline's own date, or else the first of the evening before."""
    for start in (day.midnight, day.start):
        instant = table.next_after(start - 1) if table.pause is None else table.earliest(start)
        if instant is not None and instant < day.deadline:
            return instant
    return NOT_DUE
