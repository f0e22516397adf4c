"""What every command has: examples in its help, the options that find a server, and a client."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from oncue.cli.suggestions import suggest_values

if TYPE_CHECKING:
    from oncue.client import Client

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class BadFile(click.ClickException):
    """Its message is lines of the form FILE:LINE: problem, which editors can follow."""

    def __init__(self, message: str, inputs: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.inputs = inputs  # the other files and folders that were read, a change of which may mend it


class Command(click.Command):
    def __init__(self, *args: Any, examples: Sequence[str] = (), **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.examples = examples
        for param in self.params:
            suggest_values(param)
        own = {flag for param in self.params for flag in param.opts}
        # They are described once, in `oncue --help`, but work after a command's name too.
        self.params += [option for option in connection_options(hidden=True) if option.opts[0] not in own]

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.examples:
            with formatter.section("Examples"):
                for example in self.examples:
                    formatter.write(f"  {example}\n")


class Group(Command, click.Group):
    command_class = Command


def command(
    name: str, *examples: str, cls: type[Command] = Command, **settings: Any
) -> Callable[[Callable[..., None]], Command]:
    return click.command(name, cls=cls, examples=examples, **settings)


def group(name: str, *examples: str) -> Callable[[Callable[..., None]], Group]:
    return click.group(name, cls=Group, examples=examples)


def connect() -> "Client":
    """A client that is closed when the command ends."""
    from oncue.client import Client  # An agent and a server never need it.

    return click.get_current_context().with_resource(Client())


def none_found(things: str, project: str = "") -> str:
    """Names the project that narrowed the list, which may be mistyped or left over in the shell."""
    project = project or os.environ.get("ONCUE_PROJECT", "")
    return f'No {things} in the project "{project}".' if project else f"No {things}."


def connection_options(*, hidden: bool) -> list[click.Parameter]:
    """Each sets its environment variable, so that there is one way in which settings are found."""

    def option(flag: str, text: str, **settings: Any) -> click.Option:
        variable = "ONCUE_" + flag.removeprefix("--").replace("-", "_").upper()

        def export(ctx: click.Context, param: click.Parameter, value: object) -> None:
            if value:
                os.environ[variable] = ctx.meta[flag] = str(value)

        text = f"{text} [env: {variable}]"
        return click.Option([flag], help=text, hidden=hidden, expose_value=False, callback=export, **settings)

    return [
        option("--server", "Addresses, with commas. Default: this machine's server.", metavar="HOST:PORT"),
        option("--token", "Prefer the variable: other users can see arguments.", metavar="TOKEN"),
        option("--project", "The project of bare names, and of a task file.", metavar="NAME"),
        option("--ca-file", "Trust this CA and not the system's.", type=click.Path(dir_okay=False)),
        option("--plaintext", "Use no TLS, even across a network.", is_flag=True),
        option("--data-dir", "The local server's folder.", type=click.Path(file_okay=False, resolve_path=True)),
    ]
