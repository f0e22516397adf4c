"""Validates and resolves a task file with no server."""

import time
from collections.abc import Iterable, Mapping

import click

from oncue.cli.command import BadFile
from oncue.cli.files.changes import problem_lines
from oncue.server import definitions
from oncue.server.definitions.model import Catalog
from oncue.taskfile import TaskFile
from oncue.taskfile.zones import machine_zone


def plan_file(source: TaskFile) -> tuple[Catalog, list[str]]:
    """The file's definitions and its warnings. Raises BadFile if it has errors."""
    plan = definitions.check(source.definitions, timezone=machine_zone(), now=time.time_ns() // 1000)
    lines = problem_lines(source, plan.problems)
    if plan.failed:
        raise BadFile("\n".join(lines))
    return plan.revision.catalog, lines


def require_tasks(names: Iterable[str], tasks: Mapping[str, object], file: str) -> None:
    for name in names:
        if name not in tasks:
            raise click.UsageError(f"{file} has no task {name!r}")
