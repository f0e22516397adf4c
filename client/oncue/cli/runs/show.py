"""Commands that look at runs."""

import json

import click

from oncue.cli.arguments import PAST, RUN_ID, Parsed, split_pair, status_option
from oncue.cli.command import command, connect, json_option, none_found
from oncue.cli.output import note, print_fields, print_json, print_table, print_trees, write_bytes
from oncue.cli.runs.summaries import describe_approval, describe_parts, detail, title, took
from oncue.v1.values_pb2 import DateTime


@command("runs", "oncue runs --task backup --status failed,lost", "oncue runs --queue warehouse --start-order")
@click.option("--task", default="", help="Only of this task.")
@click.option("--queue", default="", help="Only in this queue.")
@status_option
@click.option("--since", type=PAST, help="Only those made since a date or time, or in the last 2h, 7d and so on.")
@click.option("--until", type=PAST, help="Only those made before then. A date alone includes that day.")
@click.option("--agent", default="", metavar="NAME", help="Only those that run or ended on this agent.")
@click.option(
    "--param",
    "-p",
    "params",
    metavar="NAME=VALUE",
    multiple=True,
    type=Parsed("pair", split_pair),
    help="Only those that were given this value. Repeatable.",
)
@click.option("--chain", metavar="ID", type=RUN_ID, help="Only of the chain of this run.")
@click.option("--parts-of", metavar="ID", type=RUN_ID, help="List the parts of this run, oldest first.")
@click.option("--awaiting-approval", is_flag=True, help="Only those that await approval.")
@click.option("--start-order", is_flag=True, help="List the queue's unfinished runs in the order of their start.")
@click.option("--limit", "-n", metavar="N", type=click.IntRange(0), help="0 lists all. Default: 20, or 100 as JSON.")
@json_option
def runs(
    task: str,
    queue: str,
    status: list[str],
    since: DateTime | None,
    until: DateTime | None,
    agent: str,
    params: list[tuple[str, str]],
    chain: int | None,
    parts_of: int | None,
    awaiting_approval: bool,
    start_order: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """List runs, newest first."""
    if start_order and not queue:
        raise click.UsageError("--start-order needs --queue")
    if limit is None:
        limit = 100 if as_json else 20
    found = connect().runs(
        task=task,
        queue=queue,
        status=status,
        since=since,
        until=until,
        agent=agent,
        params=dict(params),
        chain=chain or 0,
        parts_of=parts_of or 0,
        awaiting_approval=awaiting_approval,
        in_start_order=start_order,
        limit=limit or None,
    )
    if as_json:
        print_json(found)
        return
    rows = ((r.id, title(r), r.status, r.queue, r.priority, r.trigger, r.started_at, took(r), detail(r)) for r in found)
    print_table("ID TITLE STATUS QUEUE PRIORITY TRIGGER STARTED TOOK REASON", rows, empty=none_found("runs"))


@command("show", "oncue show 42", "oncue show 42 --json")
@click.argument("id", type=RUN_ID)
@json_option
def show(id: int, as_json: bool) -> None:
    """Show one run, with its earlier attempts."""
    run = connect().get_run(id)
    if as_json:
        print_json(run)
        return
    print_fields(
        {
            "Run": run.id,
            "Title": run.title,
            "Task": run.task,
            "Part of": run.part_of or None,
            "Item": run.item,
            "Revision": run.revision or None,
            "Command": run.command,
            "Arguments": run.args,
            "Parameters": run.params,
            "Status": run.status,
            "Reason": run.reason,
            "Parts": run.parts and describe_parts(run.parts),
            "Approval": run.approval and describe_approval(run.approval),
            "Retried by": run.retried_by or None,
            "Dismissed by": run.dismissed_by,
            "Exit code": run.exit_code,
            "Result": None if run.result is None else json.dumps(run.result, ensure_ascii=False),
            "Project": run.project,
            "Queue": run.queue,
            "Priority": run.priority,
            "Trigger": run.trigger,
            "Value": run.value,
            "Chain": run.chain_id or None,
            "From run": run.parent_id or None,
            "Joins runs": run.upstream_ids if len(run.upstream_ids) > 1 else None,
            "Trigger path": run.trigger_path,
            "Run as": run.run_as,
            "Due": run.due_at,
            "Not before": run.not_before,
            "Started": run.started_at,
            "Finished": run.finished_at,
            "Took": took(run),
            "CPU time": f"{run.cpu_seconds:,.2f} s" if run.cpu_seconds else None,
            "Peak memory": f"{run.peak_memory / (1 << 20):,.0f} MiB" if run.peak_memory else None,
            "Agent": run.agent,
            "Attempt": run.attempt or None,
        }
    )
    print_trees(
        [
            (
                f"attempt {one.number} on {one.agent} {one.status}: {one.reason}",
                [(f"reported later: {one.late_report}", [])] if one.late_report else [],
            )
            for one in run.attempts
        ]
    )


@command("logs", "oncue logs 42 --follow", "oncue logs --task backup --grep 'disk full'")
@click.argument("id", type=RUN_ID, required=False)
@click.option("--task", default="", help="With --grep: search the runs of this task, newest first.")
@click.option("--grep", "text", help="Print only the lines that hold this text, each after its run's id.")
@click.option(
    "--limit", "-n", metavar="N", type=click.IntRange(1, 1000), default=100, help="Lines to find. Default: 100."
)
@click.option("--follow", "-f", is_flag=True, help="Go on until the run has finished.")
@click.option("--attempt", metavar="N", type=click.IntRange(1, 2**31 - 1), help="Default: each in turn.")
@json_option
def logs(
    id: int | None, task: str, text: str | None, limit: int, follow: bool, attempt: int | None, as_json: bool
) -> None:
    """Print a run's output, or search that of a task's runs."""
    if task and text is not None and not (id or follow or attempt):
        _search(task, text, limit, as_json)
        return
    if id is None or task or text is not None:
        raise click.UsageError("give a run's id, or only --task with --grep; to search one run, pipe it into grep")
    client = connect()
    if not follow and (run := client.get_run(id)).attempt < (attempt or 1) and not run.parts:
        note(f"Run {id} has had no attempt {attempt}." if run.attempt else f"Run {id} has not started.")
    pieces = client.stream_output(id, attempt=attempt or 0, follow=follow)
    if as_json:
        print_json({"id": id, "output": b"".join(pieces).decode(errors="replace")})
    else:
        write_bytes(pieces)


def _search(task: str, text: str, limit: int, as_json: bool) -> None:
    lines = connect().search_output(task, text, limit=limit)
    if as_json:
        print_json(lines)
        return
    write_bytes(f"{line.run_id}: {line.text}\n".encode() for line in lines)
    if not lines:
        note(f"No output of {task} holds that text.")
    elif len(lines) == limit:
        note(f"These are the first {limit:,} lines found; there may be more.")
