"""Commands that look at tasks and control them and their triggers."""

from collections.abc import Iterator
from typing import Any

import click

from oncue.cli.arguments import RUN_ID, WHEN, moment
from oncue.cli.command import command, connect, group, json_option, none_found
from oncue.cli.differences import difference_lines
from oncue.cli.output import (
    Tree,
    cell,
    count,
    print_fields,
    print_json,
    print_table,
    print_trees,
    progress,
    report,
    say,
    shown_names,
)
from oncue.client import Client, NotFoundError
from oncue.client.results import Task, Trigger
from oncue.client.views import word
from oncue.v1 import task_pb2
from oncue.v1.values_pb2 import DateTime

_task_argument = click.argument("name", metavar="TASK")
_trigger_argument = click.argument("trigger_name", metavar="[TRIGGER]", default="")


@command("tasks", "oncue tasks --state failing", "oncue tasks --search report --json")
@click.option("--project", default="", help="Only of this project.")
@click.option("--search", default="", help="Only those whose name or title holds this.")
@click.option("--state", type=click.Choice(["failing", "late", "running", "disabled"], case_sensitive=False))
@json_option
def tasks(as_json: bool, **filters: Any) -> None:
    """List tasks with their state, last result and next firing."""
    found = connect().tasks(**filters)
    if as_json:
        print_json(found)
        return
    rows = (
        (
            name,
            _state(one),
            one.queue,
            one.last_status,
            _failed_days(one),
            one.running or None,
            one.waiting or None,
            one.next_at,
            "; ".join(trigger.summary for trigger in one.triggers),
        )
        for name, one in zip(shown_names([(one.project, one.name) for one in found]), found, strict=True)
    )
    print_table(
        "TASK STATE QUEUE LAST BACKFILL RUNNING WAITING NEXT TRIGGERS",
        rows,
        empty=none_found("tasks", filters["project"]),
    )


@group("task", "oncue task show report", "oncue task disable report")
def task() -> None:
    """Show, enable, disable or delete a task, or list its history."""


@task.command("show", examples=["oncue task show report"])
@_task_argument
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a task with its triggers and the tasks around it."""
    one = connect().get_task(name)
    if as_json:
        print_json(one)
        return
    last = f"run {one.last_run_id} {one.last_status} at {cell(one.last_finished_at)}" if one.last_status else ""
    print_fields(
        {
            "Task": one.name,
            "Title": one.title if one.title != one.name else "",
            "About": one.message.definition.description,
            "State": _state(one),
            "Late": one.late,
            "Project": one.project,
            "Queue": one.queue,
            "Zone": one.timezone,
            "Last": last,
            "Last success": one.last_success_at,
            "Failed backfills": one.failed_backfill_days,
            "Running": one.running or None,
            "Waiting": one.waiting or None,
            "Next": one.next_at,
        }
    )
    branches: list[Tree] = [
        ("triggers", [_trigger_tree(trigger) for trigger in one.triggers]),
        ("parameters", [(line, []) for line in _param_lines(one.message.definition)]),
        ("needs", [(other, []) for other in one.needs]),
        ("starts", [(other, []) for other in one.downstream]),
    ]
    print_trees([branch for branch in branches if branch[1]])


@task.command("history", examples=["oncue task history report"])
@_task_argument
@click.option("--limit", metavar="N", type=click.IntRange(0), default=20, help="Default: 20; 0 lists all.")
@json_option
def history(name: str, limit: int, as_json: bool) -> None:
    """List a task's revisions, newest first, with what each changed."""
    revisions = connect().revisions(name, limit=limit or None)
    if as_json:
        print_json(revisions)
        return
    for each in revisions:
        when, label = f" at {cell(each.at)}" if each.at else "", f": {each.label}" if each.label else ""
        action = "applied" if each.action == "recorded" else each.action
        say(f"Revision {each.number}, {action} by {each.user}{when}{label}")
        for line in difference_lines(each.differences):
            say(f"    {line}")
        if each.action == "changed" and not each.differences:
            say("    only a credential in its file, or the user that it runs as; going back restores neither")


def _param_lines(definition: task_pb2.Task) -> Iterator[str]:
    for name in sorted({*definition.params, *definition.param_rules}):
        rules = definition.param_rules.get(name, task_pb2.ParamRules())
        facts = [
            word(rules.Type.Name(rules.type)) if rules.type in rules.Type.values()[1:] else "",
            "required" if rules.required else "",
            f"one of {', '.join(rules.choices)}" if rules.choices else "",
            f"matches {rules.pattern}" if rules.pattern else "",
            f"default {definition.params[name]}" if definition.params.get(name) else "",
            rules.description,
        ]
        yield f"{name}: {'; '.join(filter(None, facts))}".removesuffix(": ")


@task.command("delete", examples=["oncue task delete old-report"])
@click.argument("names", metavar="TASK...", nargs=-1, required=True)
@json_option
def delete(names: tuple[str, ...], as_json: bool) -> None:
    """Delete tasks that nothing refers to. Their history stays."""
    connect().delete("task", names)
    report({"deleted": list(names)}, f"Deleted {', '.join(names)}.", as_json)


@group("trigger", "oncue trigger disable report schedule", "oncue trigger reset import-orders")
def trigger() -> None:
    """Enable, disable or reset one trigger of a task."""


@trigger.command("reset", examples=["oncue trigger reset import-orders"])
@_task_argument
@_trigger_argument
@json_option
def reset(name: str, trigger_name: str, as_json: bool) -> None:
    """Forget a trigger's stored value, partial `all` and count of runs."""
    report(connect().reset_trigger(name, trigger_name), f"Reset {trigger_name or 'the trigger'} of {name}.", as_json)


def _add_switches(verb: str, enabled: bool) -> None:
    @task.command(verb, help=f"{verb.title()} a task.", examples=[f"oncue task {verb} report"])
    @_task_argument
    @json_option
    def switch_task(name: str, as_json: bool) -> None:
        report(connect().set_enabled(name, enabled), f"Task {name} is {verb}d.", as_json)

    @trigger.command(
        verb,
        help=f"{verb.title()} a trigger. `oncue task show` gives their names.",
        examples=[f"oncue trigger {verb} report schedule"],
    )
    @_task_argument
    @_trigger_argument
    @json_option
    def switch_trigger(name: str, trigger_name: str, as_json: bool) -> None:
        client = connect()
        names = [trigger_name] if trigger_name else [one.name for one in client.get_task(name).triggers]
        if len(names) != 1:
            raise click.UsageError(f"Name one of the triggers of {name}: {', '.join(names) or 'it has none'}")
        changed = client.set_enabled(name, enabled, trigger=names[0])
        report(changed, f"Trigger {names[0]} of {name} is {verb}d.", as_json)


_add_switches("enable", True)
_add_switches("disable", False)


@command("why", "oncue why report", "oncue why report --at '2027-01-04 06:00'", "oncue why 42")
@click.argument("subject", metavar="TASK|RUN_ID")
@click.option("--at", type=WHEN, help="Explain this past moment or whole day, in the task's zone.")
@json_option
def why(subject: str, at: DateTime | None, as_json: bool) -> None:
    """Explain why a task did or did not run, or what a run waits for."""
    client = connect()
    if at is not None:
        zone = client.get_task(subject).timezone
        until = None if at.HasField("time") else moment(at, zone, end_of_day=True)
        sentences = client.why(subject, at=moment(at, zone), until=until)
    elif subject.isdecimal():
        sentences = _why_of_number(client, subject)
    else:
        sentences = client.why(subject)
    if as_json:
        print_json(sentences)
    else:
        for sentence in sentences:
            say(sentence)


@command("probe", "oncue probe import-orders")
@_task_argument
@_trigger_argument
@json_option
def probe(name: str, trigger_name: str, as_json: bool) -> None:
    """Read a task's watch once and show the reading. Nothing is stored."""
    with progress("Reading"):
        found = connect().probe(name, trigger_name)
    if as_json:
        print_json(found)
    elif not found.error:
        print_fields(
            {
                "Value": found.value or "empty",
                "Stored": found.stored_value or "nothing yet",
                "Would fire": "yes" if found.would_fire else "no",
                "Agent": found.agent,
                "Files": len(found.files) or None,
            }
        )
    if found.error:
        raise click.ClickException(f"{found.agent} could not read the source: {found.error}")


def _why_of_number(client: Client, digits: str) -> list[str]:
    """A task's name may be all digits too."""
    try:
        return client.why(RUN_ID(digits))
    except NotFoundError as no_run:
        try:
            return client.why(digits)
        except NotFoundError:
            raise no_run from None


def _state(one: Task) -> str:
    return "suspended" if one.suspended else "disabled" if not one.enabled else "late" if one.late else "enabled"


def _failed_days(one: Task) -> str:
    return f"{count(len(days), 'day')} failed" if (days := one.failed_backfill_days) else ""


def _trigger_tree(one: Trigger) -> Tree:
    facts = {"next": one.next_at, "value": one.value, "read": one.read_at, "error": one.error}
    details: list[Tree] = [(f"{label}: {cell(value)}", []) for label, value in facts.items() if value]
    for member in one.members:
        state = f"happened at {cell(member.happened_at)}" if member.happened_at else "missing"
        details.append((f"{member.name}: {member.summary} ({state if member.enabled else 'disabled'})", []))
    return f"{one.name}: {one.summary}" + ("" if one.enabled else " (disabled)"), details
