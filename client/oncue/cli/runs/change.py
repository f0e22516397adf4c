"""Commands that change runs. Each changes all of its runs or none."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from oncue.cli.arguments import LENGTH, PRIORITY, RUN_ID, WHEN, param_option, run_ids, status_option
from oncue.cli.command import command, connect, json_option
from oncue.cli.output import count, print_json, progress, report, say
from oncue.cli.runs.show import summary
from oncue.client import Client, Run


def _step(name: str, call: Callable[[Client, Sequence[int]], list[Run]], text: str) -> click.Command:
    @command(name, f"oncue {name} 42 43", help=text)
    @run_ids
    @json_option
    def step(ids: tuple[int, ...], as_json: bool) -> None:
        _print_runs(call(connect(), ids), as_json)

    return step


hold = _step("hold", Client.hold, "Keep ready runs from starting.")
release = _step("release", Client.release, "Let held runs start.")
cancel = _step("cancel", Client.cancel, "Withdraw held or ready runs for good.")
abort = _step("abort", Client.abort, "Stop running runs: SIGTERM, then SIGKILL after 10 s.")
retry = _step("retry", Client.retry, "Run finished runs again, with their parameters, due time and inputs.")


@command("edit", "oncue edit 42 --priority 1 --at 18:00", "oncue edit 42 --trigger-path ''")
@run_ids
@click.option("--title")
@click.option("--priority", metavar="1-9", type=PRIORITY, help="1 goes first.")
@click.option("--at", type=WHEN, help="Not before this date or time. The part that you leave out stays.")
@click.option("--script", metavar="NAME", help="Another script, for a one-off run of one.")
@click.option("--args", metavar="TEXT", help="A script's arguments.")
@param_option
@click.option("--trigger-path", metavar="PATH", help="Start only while this file exists. Empty removes it.")
@click.option("--if-version", "version", metavar="N", type=click.IntRange(0, 2**31 - 1), help="Refuse a stale edit.")
@json_option
def edit(ids: tuple[int, ...], version: int | None, as_json: bool, **changes: Any) -> None:
    """Change runs that have not started."""
    if all(value is None or value == {} for value in changes.values()):
        raise click.UsageError("Say what to change")
    _print_runs(connect().edit(ids, version=version, **changes), as_json)


@command("purge", "oncue purge --older-than 30d", "oncue purge --task hello --status completed", "oncue purge 42")
@click.argument("ids", metavar="[ID]...", nargs=-1, type=RUN_ID)
@click.option("--task", default="", help="Only of this task.")
@click.option("--queue", default="", help="Only in this queue.")
@status_option
@click.option("--older-than", type=LENGTH, help="Only those that finished longer ago than this.")
@click.option("--all", is_flag=True, help="Every finished run.")
@click.option("--dry-run", is_flag=True, help="Only count them.")
@json_option
def purge(ids: tuple[int, ...], dry_run: bool, as_json: bool, **filters: Any) -> None:
    """Delete finished runs with their output."""
    if not (ids or any(filters.values()) or filters["older_than"] is not None):
        raise click.UsageError("Say which runs to delete, or --all")
    with progress("Purging"):
        purged = connect().purge(ids, dry_run=dry_run, **filters)
    report({"purged": purged}, f"{'Would purge' if dry_run else 'Purged'} {count(purged, 'run')}.", as_json)


def _print_runs(runs: list[Run], as_json: bool) -> None:
    if as_json:
        print_json(runs)
    else:
        for run in runs:
            say(summary(run))
