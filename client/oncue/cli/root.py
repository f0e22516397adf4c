"""Finds the command, importing only its module, and turns whatever goes wrong into a message and an exit code."""

import importlib
import os
import sys

import click

from oncue.cli.command import BadFile, Group, connection_options
from oncue.cli.output import note
from oncue.client import InvalidError, OncueError, UnavailableError
from oncue.client.version import installed_version

# Under each heading of the help: the modules, with their commands.
_SECTIONS = {
    "Serving": {"serving.up": "up", "serving.serve": "server agent", "serving.service": "service"},
    "Task files": {
        "files.apply": "check apply export import schema",
        "files.next_firings": "next",
        "files.simulate": "simulate",
    },
    "Starting runs": {"runs.start": "run submit backfill", "runs.fire": "fire"},
    "Runs": {
        "runs.show": "runs show logs",
        "runs.chains": "chains chain",
        "runs.failures": "failures dismiss",
        "runs.change": "hold release cancel abort retry approve reject edit purge",
    },
    "Tasks and queues": {
        "status.tasks": "tasks task trigger why probe",
        "status.queues": "queues queue scripts",
        "status.limits": "limits",
        "status.agents": "agents",
    },
    "Access": {"admin.access": "secret user token audit console", "admin.keys": "key ca"},
    "Upkeep": {"admin.backup": "backup restore move-store", "admin.completion": "completion"},
}
_MODULES = {
    name: module for modules in _SECTIONS.values() for module, names in modules.items() for name in names.split()
}


class _Root(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(importlib.import_module(f"oncue.cli.{_MODULES[cmd_name]}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            raise click.NoSuchCommand(args[0], possibilities=list(_MODULES), ctx=ctx)
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # The commands come first, since most people need none of the options.
        self.format_commands(ctx, formatter)
        click.Command.format_options(self, ctx, formatter)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, modules in _SECTIONS.items():
            commands = [self.get_command(ctx, name) for name in " ".join(modules.values()).split()]
            with formatter.section(heading):
                formatter.write_dl([(f"{one.name:10}", one.get_short_help_str(80)) for one in commands if one])


def _print_version(ctx: click.Context, param: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo(f"oncue {installed_version()}")
        ctx.exit()


@click.group(
    "oncue",
    cls=_Root,
    params=connection_options(hidden=False),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    examples=["oncue up tasks.yaml", "oncue run backup --wait", "oncue why backup", "oncue COMMAND --help"],
)
@click.option(
    "--version", is_flag=True, is_eager=True, expose_value=False, callback=_print_version, help="Show the version."
)
def root() -> None:
    """Run commands on any of your machines when a time comes, a task ends, data changes or a service says so."""


def run() -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        return root.main(prog_name="oncue", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        hint = f" See '{error.ctx.command_path} --help'." if error.ctx else ""
        message = " ".join(error.format_message().split())
        return _fail(message + ("" if message.endswith((".", "?", "?)")) else ".") + hint, 2)
    except BadFile as error:
        note(error.message)
        return 2
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except click.Abort:
        return 130
    except UnavailableError as error:
        local = not os.environ.get("ONCUE_SERVER") and str(error).startswith("no server is listening")
        return _fail(f"{error}; start one with `oncue up`, or name one with --server" if local else str(error), 1)
    except OncueError as error:
        if str(error).startswith("this call needs a token"):
            return _fail("this needs a token: set ONCUE_TOKEN, or ONCUE_DATA_DIR to the server's data folder", 1)
        return _fail(str(error), 2 if isinstance(error, InvalidError) else 1)
    except UnicodeError:
        return _fail("an argument or the input is not UTF-8 text", 2)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "oncue.server":
            return _fail("this needs the whole product; install `oncue` in place of `oncue-agent`", 1)
        if os.environ.get("ONCUE_DEBUG"):
            raise
        return _fail(f"a fault in oncue: {error!r}. Set ONCUE_DEBUG=1 to see where.", 1)


def _fail(message: str, code: int) -> int:
    note(f"Error: {message}")
    return code
