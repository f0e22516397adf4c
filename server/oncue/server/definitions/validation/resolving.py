"""Puts stored definitions of any kind into a catalog that is being built, and takes them out."""

from typing import Any

from oncue.server.definitions.model import Catalog, Stored, TaskDef, default_queue
from oncue.server.definitions.validation.connections import check_connection
from oncue.server.definitions.validation.datasets import check_dataset
from oncue.server.definitions.validation.limits import resolve_limit
from oncue.server.definitions.validation.queues import resolve_queue
from oncue.server.definitions.validation.scope import Scope
from oncue.server.definitions.validation.tasks import resolve_task
from oncue.server.definitions.validation.triggers import check_shared_trigger
from oncue.server.schedules import ScheduleError, check_calendar, refuse_calendar_pitfalls


def resolve(scope: Scope, row: Stored) -> None:
    """Checks a definition and enters it. A faulty calendar or shared trigger is left out: nothing fires on it."""
    catalog, name, message = scope.catalog, row.name, row.message()
    if scope.is_new and b"\0" in row.body:
        scope.no_nul((), message)
    match row.kind:
        case "task":
            task = resolve_task(scope, message, row.body, applied_by=row.applied_by)
            task.name, task.suspended, task.revision = name, row.suspended, row.version
            put_task(catalog, task)
        case "queue":
            catalog.queues[name] = resolve_queue(scope, message)
        case "limit":
            catalog.limits[name] = resolve_limit(scope, name, message)
        case "connection":
            check_connection(scope, message)
            catalog.connections[name] = message
        case "dataset":
            check_dataset(scope, message)
            message.timezone = message.timezone or catalog.timezone
            catalog.datasets[name] = message
        case "trigger":
            check_shared_trigger(scope, message)
            _put_if_sound(scope, catalog.triggers, name, message)
        case "calendar":
            try:
                check_calendar(message)
                scope.pitfalls((), lambda: refuse_calendar_pitfalls(message))
            except ScheduleError as error:
                scope.schedule_error((), error)
            _put_if_sound(scope, catalog.calendars, name, message)
    row.uses = scope.use_list()


def _put_if_sound(scope: Scope, table: dict[str, Any], name: str, message: Any) -> None:
    if scope.faults:
        table.pop(name, None)
    else:
        table[name] = message


def put_task(catalog: Catalog, task: TaskDef) -> None:
    catalog.trigger_count += _trigger_count(task) - _trigger_count(catalog.tasks.get(task.name))
    catalog.tasks[task.name] = task


def _trigger_count(task: TaskDef | None) -> int:
    return sum(1 + len(trigger.members) for trigger in task.triggers) if task else 0


def remove(catalog: Catalog, row: Stored) -> None:
    del catalog.stored[row.kind][row.name]
    resolved = getattr(catalog, f"{row.kind}s").pop(row.name, None)
    if row.kind == "task":
        catalog.trigger_count -= _trigger_count(resolved)
    elif (row.kind, row.name) == ("queue", "default"):
        catalog.queues["default"] = default_queue()
