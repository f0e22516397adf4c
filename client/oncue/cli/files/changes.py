"""Puts the outcome of checking or applying a task file into lines of text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime

from oncue.cli.arguments import show_in_zone
from oncue.cli.differences import difference_lines
from oncue.client.results import Applied, Change
from oncue.taskfile import TaskFile
from oncue.v1.values_pb2 import Problem

_MARKS = {
    "added": "+",
    "resumed": "+",
    "changed": "~",
    "renamed": "~",
    "deleted": "-",
    "suspended": "-",
    "missing": "?",
    "kept": "=",
}
_MAX_SHOWN = 100  # of one action; a dry run and --json give them all


def problem_lines(source: TaskFile, problems: Iterable[Problem]) -> list[str]:
    """FILE:LINE: message, in the order of the file, for these and for what reading it warned of."""
    ordered = sorted([*problems, *source.warnings], key=lambda problem: source.place(list(problem.path)))
    return [source.locate(Problem(path=p.path, message=f"warning: {p.message}") if p.warning else p) for p in ordered]


def describe_applied(applied: Applied, *, dry_run: bool = False, piped: bool = False) -> Iterator[str]:
    counts: Counter[str] = Counter()
    for change in applied.changes:
        counts[change.action] += 1
        if dry_run or counts[change.action] <= _MAX_SHOWN:
            yield from _describe(change)
        elif counts[change.action] == _MAX_SHOWN + 1:
            yield f"{_MARKS.get(change.action, ' ')} ... more are {change.action}"
    missing = counts.pop("missing", 0) + applied.unlisted
    totals = ", ".join(f"{number:,} {action}" for action, number in counts.items()) or "No changes"
    totals += f", {applied.unchanged:,} unchanged." if counts and applied.unchanged else "."
    if "kept" in counts:
        totals += " The file has not changed, so edits made since are kept; saving it restores its version."
    if missing:
        # What is piped in is often the export of one task, with which --prune would delete all the others.
        advice = "" if piped else "; `oncue apply --prune` deletes what is missing"
        totals += f" {missing:,} missing from the file and kept{advice}."
    yield totals + (" Nothing was stored: this is a dry run." if dry_run else "")


def _describe(change: Change) -> Iterator[str]:
    yield f"{_MARKS.get(change.action, ' ')} {change.kind} {change.name} {change.action}"
    explained = {each.key.partition(".")[0] for each in change.differences}
    for text in change.notes:
        if text not in explained:
            yield f"    {text}"
    for line in difference_lines(change.differences):
        yield f"    {line}"
    before, after = change.next_before, change.next_after
    if before != after:
        if before:
            yield f"    was:  {_times(before, change.timezone)}"
        yield f"    next: {_times(after, change.timezone)}"


def _times(times: list[datetime], zone: str) -> str:
    return ", ".join(show_in_zone(time, zone or "UTC") for time in times) or "never"
