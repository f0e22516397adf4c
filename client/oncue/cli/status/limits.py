"""The command that shows limits."""

from collections.abc import Iterator

from oncue.cli.command import command, connect, json_option
from oncue.cli.output import cell, print_json, print_table, shown_names
from oncue.client.results import Limit

MAX_RUNS_NAMED = 5


@command("limits", "oncue limits")
@json_option
def limits(as_json: bool) -> None:
    """List limits, with the runs that hold or wait for them."""
    found = connect().limits()
    if as_json:
        print_json(found)
        return
    names = shown_names([(limit.project, limit.name) for limit in found])
    rows = (row for name, limit in zip(names, found, strict=True) for row in _rows(name, limit))
    print_table("LIMIT RUNNING WAITING NOW RULE", rows, empty="No limits. Define them under `limits` in a task file.")


def _rows(name: str, limit: Limit) -> Iterator[tuple[object, ...]]:
    closed = ("closed" + (f" until {cell(limit.opens_at)}" if limit.opens_at else "")) if limit.closed else ""
    if limit.per or not limit.usage:
        yield name, limit.running, limit.waiting, closed, limit.summary
    for one in limit.usage:
        started = f"{one.recent_starts:,} started lately" if one.recent_starts else ""
        counts = _runs(one.running, one.holders), _runs(one.waiting, one.waiters)
        if limit.per:
            yield f"  {limit.per}={one.value}", *counts, started, ""
        else:
            yield name, *counts, closed or started, limit.summary


def _runs(number: int, ids: list[int]) -> str:
    named = ", ".join(map(str, ids[:MAX_RUNS_NAMED])) + (", ..." if number > MAX_RUNS_NAMED else "")
    return f"{number:,} (run{'s' * (number > 1)} {named})" if number else "0"
