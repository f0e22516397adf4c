"""Checks a limit and resolves it into a LimitDef, and checks how a task uses limits."""

from oncue.server.definitions.model import LimitDef, TaskDef
from oncue.server.definitions.validation.names import quote
from oncue.server.definitions.validation.scope import Scope
from oncue.server.schedules import ScheduleError, show_span, summarize_day_filter
from oncue.server.schedules.hours import compile_hours, day_filter
from oncue.taskfile.values import format_window
from oncue.v1 import limit_pb2, task_pb2

MAX_STARTS = 100_000  # the time of each start within the span is kept
MAX_CLOSED_HOURS = 100
MAX_USES = 20


def resolve_limit(scope: Scope, name: str, limit: limit_pb2.Limit) -> LimitDef:
    resolved = LimitDef(
        name, scope.project, scope.catalog.timezone, limit.concurrency, limit.rate.starts, per=limit.per
    )
    if limit.HasField("concurrency") and not limit.concurrency:
        scope.error(("concurrency",), "`concurrency` is at least 1; leave it out for no limit")
    if limit.HasField("rate"):
        resolved.span = scope.span(("rate",), limit.rate, "span")
        if not (1 <= limit.rate.starts <= MAX_STARTS and resolved.span):
            scope.error(("rate",), f"`rate` is from 1 to {MAX_STARTS:,} starts in a span of time, such as 10/s")
    counts = limit.HasField("concurrency") or limit.HasField("rate")
    if not counts and not limit.closed:
        scope.error((), "a limit needs `concurrency`, `rate` or `closed`")
    elif limit.per and not counts:
        scope.error(("per",), "`per` goes only with `concurrency` or `rate`")
    if limit.timezone and scope.zone(("timezone",), limit.timezone):
        resolved.timezone = limit.timezone
    if len(limit.closed) > MAX_CLOSED_HOURS:
        scope.error(("closed",), f"`closed` is over the limit of {MAX_CLOSED_HOURS} entries")
    else:
        _resolve_closed(scope, limit, resolved)
    resolved.faulty = bool(scope.faults)
    resolved.summary = "cannot be read; apply it again" if resolved.faulty else _summary(limit, resolved)
    return resolved


def _resolve_closed(scope: Scope, limit: limit_pb2.Limit, resolved: LimitDef) -> None:
    for index, entry in enumerate(limit.closed):
        path = ("closed", index)
        if not entry.ListFields():
            scope.error(path, "an entry of `closed` needs days, such as `weekdays`, or hours, as `between`")
        elif not entry.calendar or scope.find((*path, "calendar"), "calendar", entry.calendar):
            try:
                resolved.closed += (compile_hours(entry, scope.calendars(entry.calendar)),)
            except ScheduleError as error:
                scope.schedule_error(path, error)


def _summary(limit: limit_pb2.Limit, resolved: LimitDef) -> str:
    counts = [f"{resolved.concurrency:,} at a time"] if resolved.concurrency else []
    if resolved.starts:
        counts.append(f"{resolved.starts:,} start{'s' * (resolved.starts > 1)} in {show_span(resolved.span)}")
    parts = [" and ".join(counts) + (f" for each {limit.per}" if limit.per else "")] if counts else []
    for entry in limit.closed:
        days = day_filter(entry)
        words = [format_window(entry.between)] if entry.HasField("between") else []
        words += [summarize_day_filter(days).removeprefix("only ")] if days.ListFields() else []
        parts.append(f"closed {' '.join(words)}")
    return "; ".join(parts)


def resolve_uses(scope: Scope, task: task_pb2.Task, resolved: TaskDef) -> None:
    if len(task.uses) > MAX_USES:
        scope.error(("uses",), f"`uses` is over the limit of {MAX_USES} limits")
    keys = set()
    for index, name in enumerate(task.uses[:MAX_USES]):
        # The key is kept even if it leads nowhere, so that the task's runs wait rather than go unlimited.
        keys.add(key := scope.key("limit", name))
        limit = scope.catalog.limits.get(key) if scope.find(("uses", index), "limit", name) else None
        if limit and limit.per and limit.per not in _parameters(task):
            message = f"the limit {quote(name)} counts for each {quote(limit.per)}, which is not among the `params`"
            scope.error(("uses", index), message)
    resolved.uses = tuple(sorted(keys))


def resolve_overlap_by(scope: Scope, task: task_pb2.Task, resolved: TaskDef) -> None:
    if task.overlap_by not in resolved.params:
        scope.error(("overlap_by",), f"`overlap_by` names a parameter, and `params` has no {quote(task.overlap_by)}")
    resolved.overlap_by = task.overlap_by


def _parameters(task: task_pb2.Task) -> set[str]:
    item = [task.each.variable or "ITEM"] if task.HasField("each") else []
    return {*task.params, *task.param_rules, *item}
