"""How every command that takes a task file reads it: with --var, --vars, --project and --app."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from oncue import taskfile
from oncue.cli.arguments import MODULE, Parsed, split_pair
from oncue.cli.command import BadFile
from oncue.cli.files.apps import AppTasks, WithApps, read_apps
from oncue.taskfile.tree import MAX_BYTES

F = TypeVar("F", bound=Callable[..., Any])


def _remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
    ctx.meta[param.opts[0]] = value


def var_options(function: F) -> F:
    settings: dict[str, Any] = {"multiple": True, "expose_value": False, "callback": _remember}
    several = click.option("--vars", metavar="FILE", help="Variables from a YAML file. Repeatable.", **settings)
    pair = Parsed("pair", split_pair)
    one = click.option("--var", metavar="NAME=VALUE", type=pair, help="Set a variable. Repeatable.", **settings)
    return one(several(function))


def file_argument(function: F) -> F:
    return click.argument("file", type=click.Path(allow_dash=True, readable=False))(var_options(function))


def file_and_apps(function: F) -> F:
    """For a command that takes a file, apps, or both."""
    apps = click.option("--app", "apps", type=MODULE, multiple=True, help="A Python app's tasks. Repeatable.")
    file = click.argument("file", required=False, type=click.Path(allow_dash=True, readable=False))
    return file(apps(var_options(function)))


def file_reader(file: str | None, apps: Sequence[AppTasks] = ()) -> Callable[[], taskfile.TaskFile]:
    """Reads the file with the command's options, also later and from another thread. It raises BadFile."""
    given = click.get_current_context().meta
    options = {
        "vars": dict(given.get("--var", ())),
        "vars_files": given.get("--vars", ()),
        "project": given.get("--project", ""),
    }

    def read() -> taskfile.TaskFile:
        with as_bad_file():
            if file is None:
                name = " ".join(f"--app {module}" for module in dict.fromkeys(app.module for app in apps))
                source = taskfile.parse(b"tasks: {}", name, **options)
            elif file == "-":
                source = taskfile.parse(sys.stdin.buffer.read(MAX_BYTES + 1), "<stdin>", folder="", **options)
            else:
                source = taskfile.read(file, **options)
        source = WithApps(source, apps) if apps else source
        # Unlike the option, a variable left over in a shell must not move a file that names its project.
        source.definitions.project = source.definitions.project or os.environ.get("ONCUE_PROJECT", "")
        return source

    return read


def read_file(file: str | None, modules: Sequence[str] = ()) -> taskfile.TaskFile:
    if file is None and not modules:
        raise click.UsageError("Give a task file, --app MODULE, or both")
    apps = read_apps(modules)
    if modules and not apps:
        raise BadFile(f"--app {modules[0]}: the module has no oncue.app.App among its names")
    return file_reader(file, apps)()


@contextmanager
def as_bad_file() -> Iterator[None]:
    try:
        yield
    except taskfile.TaskFileError as error:
        raise BadFile(str(error), error.inputs) from None
