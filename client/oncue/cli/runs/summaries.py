"""Short texts on where a run stands."""

from datetime import datetime

from oncue.cli.output import cell, with_reason
from oncue.client import Run
from oncue.client.results import Approval, Parts

_MAX_ITEM = 60


def summary(run: Run) -> str:
    return f"Run {run.id} ({title(run)}) {standing(run)}"


def standing(run: Run) -> str:
    time = f" after {took(run)}" if took(run) else ""
    attempt = f" on attempt {run.attempt}" if run.finished and run.attempt > 1 else ""
    return with_reason(run.status + time + attempt, detail(run))


def detail(run: Run) -> str:
    """Its reason, unless there is something more useful to say."""
    if run.approval and run.approval.awaited:
        return f"awaits `oncue approve {run.id}`"
    if run.parts and (run.status == "completed" or (run.parts.running and not run.reason.startswith("stopping"))):
        return describe_parts(run.parts)
    return run.reason


def title(run: Run) -> str:
    """A part has its task's name, and its item."""
    if not run.part_of:
        return run.title
    item = run.item if len(run.item) <= _MAX_ITEM else run.item[: _MAX_ITEM - 1] + "…"
    return f"{run.task} [{item}]".lstrip()


def describe_parts(parts: Parts) -> str:
    others = {"running": parts.running, "failed": parts.failed, "cancelled": parts.cancelled}
    counts = [f"{number:,} {word}" for word, number in others.items() if number]
    return ", ".join([f"{parts.completed:,} of {parts.total:,} parts completed", *counts])


def describe_approval(approval: Approval) -> str:
    if not approval.by:
        return "awaited" if approval.awaited else "not given"
    verdict = f"{'rejected' if approval.rejected else 'approved'} by {approval.by} at {cell(approval.at)}"
    return f"{verdict}: {approval.comment}" if approval.comment else verdict


def took(run: Run) -> str:
    return format_span(run.started_at, run.finished_at)


def format_span(start: datetime | None, end: datetime | None) -> str:
    if not (start and end):
        return ""
    seconds = (end - start).total_seconds()
    minutes, rest = divmod(round(seconds), 60)
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    if not minutes:
        return f"{seconds:.1f}s"
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def exit_code(run: Run) -> int:
    """What a command that waited for the run exits with."""
    return 0 if run.ok else (run.exit_code or 0) % 256 or 1
