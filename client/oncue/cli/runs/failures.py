"""Commands for the failures that nobody has retried or dismissed."""

import click

from oncue.cli.arguments import RUN_ID
from oncue.cli.command import command, connect, json_option, none_found
from oncue.cli.output import count, print_json, print_table, report


@command("failures", "oncue failures", "oncue failures --task backup")
@click.option("--task", default="", help="Only of this task.")
@click.option("--limit", "-n", metavar="N", type=click.IntRange(0), default=100, help="0 lists all. Default: 100.")
@json_option
def failures(task: str, limit: int, as_json: bool) -> None:
    """List failed runs that nobody has retried or dismissed."""
    found = connect().failures(task=task, limit=limit or None)
    if as_json:
        print_json(found)
    else:
        rows = ((run.id, run.project, run.title, run.status, run.finished_at, run.reason) for run in found)
        print_table("ID PROJECT TITLE STATUS FINISHED REASON", rows, empty=none_found("open failures"))


@command("dismiss", "oncue dismiss 42 43", "oncue dismiss --task backup")
@click.argument("ids", metavar="[ID]...", nargs=-1, type=RUN_ID)
@click.option("--task", default="", help="Every open failure of this task.")
@click.option("--all", "everything", is_flag=True, help="Every open failure.")
@json_option
def dismiss(ids: tuple[int, ...], task: str, everything: bool, as_json: bool) -> None:
    """Say that failed runs need no retry."""
    if not (ids or task or everything):
        raise click.UsageError("Say which failures to dismiss, or --all")
    dismissed = connect().dismiss(ids, task=task, all=everything)
    report({"dismissed": dismissed}, f"Dismissed {count(dismissed, 'failure')}.", as_json)
