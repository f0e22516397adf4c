"""Commands that look at chains, and the waiting for one."""

from collections.abc import Sequence

import click

from oncue.cli.arguments import PAST, RUN_ID, split_list
from oncue.cli.command import command, connect, json_option, none_found
from oncue.cli.output import Tree, cell, note, print_json, print_table, print_trees, progress, say, with_reason
from oncue.cli.runs.summaries import format_span, standing, summary
from oncue.client import Chain, Client, Run
from oncue.v1.values_pb2 import DateTime

_MAX_DEPTH = 16  # A loop's chain may be thousands of runs long. Deeper runs are not indented further.

wait_chain_option = click.option(
    "--wait-chain", is_flag=True, help="Wait for the whole chain, and exit with 0 only if it completed."
)


@command("chains", "oncue chains --status failed --since 7d", "oncue chains --task load")
@click.option("--task", default="", help="Only those with a run of this task.")
@click.option(
    "--status",
    metavar="running|failed|waiting|completed",
    multiple=True,
    help="Only with one of these, given with commas.",
)
@click.option("--since", type=PAST, help="Only those begun since a date or time, or in the last 2h, 7d and so on.")
@click.option("--limit", "-n", metavar="N", type=click.IntRange(0), help="0 lists all. Default: 20, or 100 as JSON.")
@json_option
def chains(task: str, status: list[str], since: DateTime | None, limit: int | None, as_json: bool) -> None:
    """List chains, newest first. A chain is a first run and all that follows from it."""
    if limit is None:
        limit = 100 if as_json else 20
    client = connect()
    found = client.chains(task=task, status=split_list(status), since=since, with_runs=as_json, limit=limit or None)
    if as_json:
        print_json(found)
        return
    rows = (
        (one.id, one.title, one.status, one.trigger, one.due_at, _done(one), _took(one), one.reason) for one in found
    )
    print_table("ID TITLE STATUS TRIGGER DUE COMPLETED TOOK REASON", rows, empty=none_found("chains"))
    for backfill in client.backfills(task=task):
        started = backfill.total - backfill.remaining
        say(f"Backfill of {backfill.task}: {started:,} of {backfill.total:,} instants started.")


@command("chain", "oncue chain 42", "oncue chain 42 --json")
@click.argument("id", type=RUN_ID)
@json_option
def chain(id: int, as_json: bool) -> None:
    """Show a run's chain as a tree, with what has not started."""
    print_chains([connect().chain(id)], as_json)


def print_chains(found: Sequence[Chain], as_json: bool, *, as_list: bool = False) -> None:
    if as_json:
        print_json(list(found) if as_list else found[0])
        return
    for one in found:
        say(f"Chain {one.id} ({one.title}), due {cell(one.due_at)}, {with_reason(one.status, one.reason)}")
        print_trees(_trees(one))
        if (left_out := one.run_count - sum(not run.retried_by for run in one.runs)) > 0:
            say(f"... and {left_out:,} more runs, which `oncue runs --chain {one.id}` lists.")
        if one.status == "failed":
            say(f"`oncue retry --chain {one.id}` runs again what did not complete.")


def wait_for_chains(client: Client, run_ids: Sequence[int]) -> list[Chain]:
    """Returns the chains of these runs, each once, when they have completed or failed."""
    ended: dict[int, Chain] = {}
    waited_for: set[int] = set()
    for run_id in run_ids:
        if run_id not in waited_for:
            one = _follow(client, run_id)
            ended[one.id] = one
            waited_for.update(run.id for run in one.runs)
    return list(ended.values())


def exit_by(ended: Sequence[Chain]) -> click.exceptions.Exit:
    return click.exceptions.Exit(0 if ended and all(one.ok for one in ended) else 1)


def _follow(client: Client, run_id: int) -> Chain:
    """Notes each run as it starts, waits and ends. Counts of parts change too often for a line each."""
    told: dict[int, str] = {}
    last: Chain | None = None
    try:
        with progress(f"Chain of run {run_id}") as show:
            for one in client.watch_chain(run_id):
                for run in one.runs:
                    state = run.status if run.status == "running" else run.status + run.reason
                    is_history = last is None and run.finished and run.id != run_id
                    is_news = told.get(run.id) != state and (run.status != "ready" or run.reason)
                    if is_news and not is_history:
                        note(summary(run))
                    told[run.id] = state
                if one.status == "waiting" and all(run.finished for run in one.runs):
                    note(f"Chain {one.id} {with_reason(one.status, one.reason)}")
                under_way = ", ".join(f"{run.title} {standing(run)}" for run in one.runs[-5:] if not run.finished)
                show(f"Chain {one.id}, {_done(one)} completed: {under_way or one.reason}")
                last = one
    except KeyboardInterrupt:
        note(f"\nThe chain goes on. `oncue abort --chain {run_id}` stops it.")
        raise
    assert last
    return last


def _trees(one: Chain) -> list[Tree]:
    """A run that follows several stands below the last of them, and a retry beside the run that it retries."""
    roots: list[Tree] = []
    siblings: dict[int, list[Tree]] = {}
    below: dict[int, tuple[list[Tree], int]] = {}
    titles = {run.id: run.title for run in one.runs}

    def add(label: str, upstream: list[int], beside: list[Tree] | None = None) -> tuple[list[Tree], list[Tree], int]:
        parent = max((run_id for run_id in upstream if run_id in below), default=0)
        place, depth = below.get(parent, (roots, 0))
        place = place if beside is None else beside
        others = [titles.get(run_id, f"run {run_id}") for run_id in upstream if run_id != parent]
        children: list[Tree] = []
        place.append((f"{label} (also after {', '.join(others)})" if others else label, children))
        return place, children if depth < _MAX_DEPTH else place, depth + 1

    for run in one.runs:
        beside = (
            siblings.get(run.parent_id) if run.trigger == "retry" and run.parent_id not in run.upstream_ids else None
        )
        upstream = run.upstream_ids or ([run.parent_id] if run.parent_id in below and beside is None else [])
        siblings[run.id], children, depth = add(_label(run), upstream, beside)
        below[run.id] = children, depth
    for follower in one.not_started:
        verb = {"pending": "has not started yet", "refused": "was refused"}.get(follower.kind, "did not start")
        add(f"{follower.task} {verb}: {follower.reason}", follower.upstream_ids[-1:])
    return roots


def _label(run: Run) -> str:
    return f"{run.title} #{run.id} {standing(run)}" + (f"; retried as #{run.retried_by}" if run.retried_by else "")


def _done(one: Chain) -> str:
    return f"{one.completed_count:,} of {one.run_count:,}"


def _took(one: Chain) -> str:
    return format_span(one.created_at, one.finished_at)
