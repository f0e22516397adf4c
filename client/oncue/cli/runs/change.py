"""Commands that change runs. Each changes all of its runs or none."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from oncue.cli.arguments import LENGTH, PRIORITY, RUN_ID, WHEN, param_option, run_ids, status_option
from oncue.cli.command import command, connect, json_option
from oncue.cli.output import count, print_json, progress, report, say
from oncue.cli.runs.chains import exit_by, print_chains, wait_chain_option, wait_for_chains
from oncue.cli.runs.summaries import summary
from oncue.client import Client, Run

_comment_option = click.option("--comment", default="", help="A note that is kept with the run.")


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


@command("abort", "oncue abort 42 43", "oncue abort --chain 42")
@run_ids
@click.option("--chain", is_flag=True, help="Abort or cancel the run's whole chain, and let nothing more follow.")
@json_option
def abort(ids: tuple[int, ...], chain: bool, as_json: bool) -> None:
    """Stop running runs: SIGTERM, then SIGKILL after 10 s."""
    if chain:
        print_chains([connect().abort_chain(_only(ids))], as_json)
    else:
        _print_runs(connect().abort(ids), as_json)


@command("retry", "oncue retry 42 43", "oncue retry --chain 42 --wait-chain")
@run_ids
@click.option("--chain", is_flag=True, help="Run again whatever did not complete in the run's chain.")
@click.option("--force", is_flag=True, help="Although an earlier retry of it is unfinished or has completed.")
@wait_chain_option
@json_option
def retry(ids: tuple[int, ...], chain: bool, force: bool, wait_chain: bool, as_json: bool) -> None:
    """Run finished runs again. They keep their parameters, due time and inputs."""
    if chain and force:
        raise click.UsageError("--chain repeats nothing that completed, so it takes no --force")
    client = connect()
    if chain:
        mended = client.retry_chain(_only(ids))
        if not wait_chain:
            return print_chains([mended], as_json)
    else:
        made = client.retry(ids, force=force)
        if not wait_chain:
            return _print_runs(made, as_json)
        ids = tuple(run.id for run in made)
    ended = wait_for_chains(client, ids)
    print_chains(ended, as_json, as_list=len(ids) > 1)
    raise exit_by(ended)


@command("approve", "oncue approve 42 --comment 'the counts look right'")
@run_ids
@_comment_option
@json_option
def approve(ids: tuple[int, ...], comment: str, as_json: bool) -> None:
    """Let runs go that await approval."""
    _print_runs(connect().approve(ids, comment=comment), as_json)


@command("reject", "oncue reject 42 --comment 'half the orders are missing'")
@run_ids
@_comment_option
@json_option
def reject(ids: tuple[int, ...], comment: str, as_json: bool) -> None:
    """Cancel runs that await approval."""
    _print_runs(connect().reject(ids, comment=comment), as_json)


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


def _only(ids: tuple[int, ...]) -> int:
    if len(ids) > 1:
        raise click.UsageError("--chain takes one id, of any run of the chain")
    return ids[0]


def _print_runs(runs: list[Run], as_json: bool) -> None:
    if as_json:
        print_json(runs)
    else:
        for run in runs:
            say(summary(run))
