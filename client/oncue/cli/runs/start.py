"""Commands that start runs."""

import json
from typing import Any

import click

from oncue.cli.arguments import PRIORITY, WHEN, key_option, moment, param_option
from oncue.cli.command import Command, command, connect, json_option
from oncue.cli.output import cell, count, note, print_json, report, say, write_bytes
from oncue.cli.runs.chains import exit_by, print_chains, wait_chain_option, wait_for_chains
from oncue.cli.runs.hosts import print_hosts
from oncue.cli.runs.summaries import exit_code, summary
from oncue.client import Client, Run
from oncue.v1.schedule_pb2 import Schedule
from oncue.v1.values_pb2 import DateTime

_FAILED_PARTS_SHOWN = 5

_wait_option = click.option("--wait", "-w", is_flag=True, help="Stream the output and exit with the run's code.")
_downstream_option = click.option("--no-downstream", is_flag=True, help="Start no other task when it ends.")


@command("run", "oncue run extract --param REGION=us --wait", "oncue run load --due 2027-01-04 --no-downstream")
@click.argument("task")
@param_option
@click.option("--due", type=WHEN, help="Its due time, in the task's zone. It starts now all the same.")
@click.option("--at", type=WHEN, help="Not before this date or time, in the task's zone.")
@click.option("--priority", metavar="1-9", type=PRIORITY, help="1 goes first. Default: the task's.")
@click.option("--hold", is_flag=True, help="Keep it until `oncue release`.")
@_downstream_option
@click.option("--force", is_flag=True, help="Run it although it is disabled or its `needs` do not hold.")
@click.option("--dry-run", is_flag=True, help="For an `update` task: count the rows and commit nothing. Waits.")
@key_option
@_wait_option
@wait_chain_option
@json_option
def run(
    task: str, due: DateTime | None, no_downstream: bool, wait: bool, wait_chain: bool, as_json: bool, **options: Any
) -> None:
    """Run a task, now or at a later time."""
    client = connect()
    due_at = None if due is None else moment(due, client.get_task(task).timezone)
    made = client.run(task, due=due_at, downstream=not no_downstream, **options)
    if wait_chain:
        if wait:
            write_bytes(client.stream_output(made.id), err=as_json)
        ended = wait_for_chains(client, [made.id])
        print_chains(ended, as_json)
        raise exit_by(ended)
    _follow(client, made, wait=wait or options["dry_run"], as_json=as_json)


class _Submit(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuses `submit ./job --queue q`, which would hand the option to the job and use the wrong queue."""
        marked = "--" in args
        rest = super().parse_args(ctx, args)
        own = {flag for param in self.get_params(ctx) for flag in param.opts if flag.startswith("--")}
        words = () if marked or ctx.resilient_parsing else ctx.params["words"]
        if stray := next((word for word in words if word.partition("=")[0] in own), None):
            ctx.fail(f"{stray} comes after the command. Move it in front, or if it is the command's own, begin with --")
        return rest


@command(
    "submit",
    "oncue submit --wait -- tar czf /tmp/etc.tgz /etc",
    "oncue submit --queue warehouse --script load.sh --args '--label \"month end\"' --at 22:00",
    "oncue submit --queue web --agents role=web --each-agent --wait -- df -h",
    "oncue submit --at 06:30 --weekdays mon-fri -- ./report.sh",
    cls=_Submit,
    context_settings={"allow_interspersed_args": False},
)
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1)
@click.option("--script", metavar="NAME", help="A file in the queue's task folder, in place of a command.")
@click.option("--args", metavar="TEXT", help="The script's arguments, split at spaces outside quotes.")
@click.option("--call", metavar="MODULE:NAME", help="A Python function, in place of a command.")
@param_option
@click.option("--queue", help="Default: default.")
@click.option("--project", help="Default: the queue's.")
@click.option("--priority", metavar="1-9", type=PRIORITY, help="1 goes first. Default: 5.")
@click.option("--title", help="Default: Run of FILE.")
@click.option("--hold", is_flag=True, help="Keep it until `oncue release`.")
@click.option("--at", type=WHEN, help="Not before this date or time, in the server's zone.")
@click.option("--trigger-path", metavar="PATH", help="Start only while this file exists.")
@click.option("--agents", metavar="LABEL=VALUE", multiple=True, help="Only on an agent with this label. Repeatable.")
@click.option("--each-agent", is_flag=True, help="On every such agent of the queue, and not on just one.")
@click.option("--at-once", metavar="N", help="With --each-agent: on this many at a time, or a share such as 25%.")
@click.option("--stop-after-failures", metavar="N", type=click.IntRange(1, 10**6), help="With --each-agent.")
@click.option("--every", metavar="LENGTH", help="Repeat, such as 15m or 2d. Any repeat option makes a task.")
@click.option("--from-completion", is_flag=True, help="Count --every from the end of each run.")
@click.option("--weekdays", metavar="DAYS", help="Repeat on these, such as mon-fri or 'last fri'.")
@click.option("--days", metavar="DAYS", help="Repeat on these days of the month, such as 1,15,last.")
@key_option
@_wait_option
@json_option
def submit(words: tuple[str, ...], from_completion: bool, wait: bool, as_json: bool, **options: Any) -> None:
    """Queue a one-off command or script.

    A command of several words runs with no shell. A command given as one word goes through the shell.
    """
    if sum(map(bool, (words, options["script"], options["call"]))) != 1:
        raise click.UsageError("Give exactly one of a command after --, --script and --call")
    if options["args"] is not None and not options["script"]:
        raise click.UsageError("--args goes with --script; put a command's arguments after it")
    if not options["each_agent"] and (options["at_once"] or options["stop_after_failures"]):
        raise click.UsageError("--at-once and --stop-after-failures go with --each-agent")
    options["agents"] = _selector(options["agents"]) if options["agents"] else None
    line = words[0] if len(words) == 1 else list(words) or None
    repeat = {name: text for name in ("every", "weekdays", "days") if (text := options.pop(name)) is not None}
    if from_completion and "every" not in repeat:
        raise click.UsageError("--from-completion needs --every")
    if repeat and wait:
        raise click.UsageError("--wait cannot go with a repeat option, which makes a task and no run")
    client = connect()
    if not repeat:
        _follow(client, client.submit(line, **options), wait=wait, as_json=as_json)
        return
    schedule = _schedule({**repeat, "from": "completion"} if from_completion else repeat)
    task = client.get_task(client.submit_repeating(schedule, line, full_name=True, **options))
    state = f"next at {cell(task.next_at)}" if task.next_at else "enabled" if task.enabled else "disabled"
    report(
        {"task": task.name, **task.to_dict()}, f"Made task {task.name}: {task.triggers[0].summary}; {state}", as_json
    )


@command("backfill", "oncue backfill extract --from 2027-01-01 --to 2027-01-07", "oncue backfill extract --cancel")
@click.argument("task")
@click.option("--from", "since", type=WHEN, help="The first moment, included, in the task's zone.")
@click.option("--to", "until", type=WHEN, help="The last moment, included. A date alone means the end of that day.")
@param_option
@_downstream_option
@key_option
@click.option("--cancel", is_flag=True, help="Drop what is left of the task's backfill.")
@json_option
def backfill(
    task: str,
    since: DateTime | None,
    until: DateTime | None,
    no_downstream: bool,
    cancel: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Run a schedule's past instants, one chain at a time."""
    if cancel:
        times = connect().cancel_backfill(task)
    elif since is not None and until is not None and since.HasField("date") and until.HasField("date"):
        if _day(until) < _day(since):
            raise click.UsageError("--to is before --from")
        times = connect().backfill(task, since, until, downstream=not no_downstream, **options)
    else:
        raise click.UsageError("Give --from and --to, each with a date")
    span = f", from {cell(times[0])} to {cell(times[-1])}" if times else ""
    report(times, f"{'Dropped' if cancel else 'Backfilling'} {count(len(times), 'instant')} of {task}{span}", as_json)


def _day(when: DateTime) -> tuple[int, int, int]:
    return when.date.year, when.date.month, when.date.day


def _selector(texts: tuple[str, ...]) -> dict[str, list[str]]:
    from oncue.taskfile.values.labels import parse_selector

    try:
        return parse_selector(texts)
    except ValueError as error:
        raise click.UsageError(f"--agents: {error}") from None


def _schedule(keys: dict[str, str]) -> Schedule:
    from oncue import taskfile

    try:
        return taskfile.from_data(Schedule, keys)
    except taskfile.TaskFileError as error:
        raise click.UsageError("; ".join(f"--{line}" for line in error.errors)) from None


def _follow(client: Client, made: Run, *, wait: bool, as_json: bool) -> None:
    if wait:
        if made.reason and not made.finished:
            note(summary(made))
        try:
            # Standard output holds either the job's output or the JSON.
            write_bytes(client.stream_output(made.id), err=as_json)
            made = client.wait(made.id)
        except KeyboardInterrupt:
            note(f"\nRun {made.id} goes on. `oncue abort {made.id}` stops it.")
            raise
    if as_json:
        print_json(made)
    elif wait and made.parts and made.parts.of_agents:
        print_hosts(client, made)
        note(summary(made))
    elif wait:
        if made.parts and made.parts.failed:  # Their output may not say why, as after a timeout.
            for part in client.runs(parts_of=made.id, status=("failed", "lost", "aborted"), limit=_FAILED_PARTS_SHOWN):
                note(summary(part))
        note(summary(made) + ("" if made.result is None else f"\nResult: {json.dumps(made.result)}"))
    else:
        say(summary(made))
    if wait:
        raise click.exceptions.Exit(exit_code(made))
