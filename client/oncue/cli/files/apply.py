"""Commands that check, store and print task files."""

import sys
from typing import Any, BinaryIO

import click

from oncue import taskfile
from oncue.cli.command import BadFile, command, connect, group, json_option
from oncue.cli.files.changes import describe_applied, problem_lines
from oncue.cli.files.reading import as_bad_file, file_and_apps, read_file
from oncue.cli.output import count, note, print_json, progress, report, say
from oncue.client import DefinitionsError
from oncue.taskfile import crontab
from oncue.taskfile.tree import MAX_BYTES
from oncue.taskfile.zones import machine_zone, zone_names


@command("check", "oncue check tasks.yaml", "oncue check --app jobs")
@file_and_apps
@json_option
def check(file: str | None, apps: tuple[str, ...], as_json: bool) -> None:
    """Check a task file's form and meaning, with no server."""
    from oncue.cli.files.offline import plan_file

    try:
        with progress("Checking"):
            source = read_file(file, apps)
            _, warnings = plan_file(source)
    except BadFile as error:
        if not as_json:
            raise
        print_json({"ok": False, "problems": error.message.split("\n")})
        raise click.exceptions.Exit(2) from None
    for warning in [] if as_json else warnings:
        note(warning)
    tasks = len(source.definitions.tasks)
    report(
        {"ok": True, "problems": warnings, "tasks": tasks}, f"{source.name} is valid: {count(tasks, 'task')}.", as_json
    )


@command(
    "apply",
    "oncue apply tasks.yaml --dry-run",
    "oncue apply --app jobs --prune",
    "oncue apply tasks.yaml --project production --vars production.yaml --prune",
)
@file_and_apps
@click.option("--dry-run", is_flag=True, help="Only say what would change, with old and new values.")
@click.option("--exit-code", is_flag=True, help="With --dry-run: exit with 1 if anything would change.")
@click.option("--label", metavar="TEXT", default="", help="A note for the revisions that this makes, such as a commit.")
@click.option("--prune", is_flag=True, help="Delete what the project has and the file lacks.")
@json_option
def apply(
    file: str | None, apps: tuple[str, ...], dry_run: bool, exit_code: bool, label: str, prune: bool, as_json: bool
) -> None:
    """Store a task file, all or nothing, and print what changes. FILE may be - for standard input."""
    if exit_code and not dry_run:
        raise click.UsageError("--exit-code goes with --dry-run")
    with progress("Reading") as set_text:
        source = read_file(file, apps)
        set_text(f"Applying {count(len(source.definitions.tasks), 'task')}")
        try:
            applied = connect().apply(
                source.definitions,
                dry_run=dry_run,
                prune=prune,
                source=source.name,
                label=label,
                apps=apps,
                apps_only=file is None,
            )
        except DefinitionsError as error:
            raise BadFile("\n".join(problem_lines(source, error.problems))) from None
    for warning in problem_lines(source, applied.message.problems):
        note(warning)
    if as_json:
        print_json(applied)
    else:
        for line in describe_applied(applied, dry_run=dry_run, piped=file == "-"):
            say(line)
    if exit_code and any(change.action != "missing" for change in applied.changes):
        raise click.exceptions.Exit(1)


@command("export", "oncue export > tasks.yaml", "oncue export --task sales/extract --revision 3 | oncue apply -")
@click.option("--project", default="", help="Default: the only one that you see, else default.")
@click.option("--task", "tasks", multiple=True, help="Only this task. Repeatable.")
@click.option("--revision", metavar="N", type=click.IntRange(1, 2**62), help="The task as it was then, to apply again.")
@json_option
def export(project: str, tasks: tuple[str, ...], revision: int | None, as_json: bool) -> None:
    """Print a project's definitions as a task file."""
    with progress("Exporting"):
        definitions = connect().export(project=project, tasks=tasks, revision=revision or 0)
    if as_json:
        print_json(taskfile.to_data(definitions) or {"tasks": {}})
    else:
        sys.stdout.buffer.write(taskfile.dump(definitions).encode())


@group("import", "crontab -l | oncue import crontab - > tasks.yaml")
def import_() -> None:
    """Turn a crontab into a task file."""


@import_.command(
    "crontab",
    examples=[
        "crontab -l | oncue import crontab - > tasks.yaml",
        "oncue import crontab /etc/crontab --system --queue db1",
    ],
)
@click.argument("file", type=click.File("rb"))
@click.option("--system", is_flag=True, help="Each line names its user, as in /etc/crontab and /etc/cron.d.")
@click.option("--queue", metavar="HOST", help="The queue that only this host's agent serves.")
@click.option("--mail", metavar="URL", help="The Apprise URL through which to send what MAILTO asks for.")
@click.option("--cron", type=click.Choice(list(crontab.DIALECTS)), help="Which cron ran it. Default: read as debian.")
@click.option("--timezone", metavar="ZONE", help="The zone of the machine that ran it. Default: this machine's.")
@json_option
def import_crontab(file: BinaryIO, timezone: str | None, as_json: bool, **options: Any) -> None:
    """Print a task file that does what cron did, and report what it cannot carry."""
    if timezone and timezone.lower() not in zone_names():
        raise click.UsageError(f"--timezone {timezone} is not an IANA zone such as Europe/Berlin")
    name = "crontab" if file.name == "<stdin>" else file.name
    with as_bad_file():
        converted = crontab.convert(file.read(MAX_BYTES + 1), name, timezone=timezone or machine_zone(), **options)
    for line in converted.notes:
        note(line)
    if as_json:
        print_json(taskfile.to_data(converted.definitions) or {"tasks": {}})
    else:
        sys.stdout.buffer.write(converted.text.encode())


@command("schema", "oncue schema > oncue.schema.json")
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
def schema() -> None:
    """Print the JSON Schema of task files, for editors."""
    print_json(taskfile.json_schema())
