"""The commands that install and remove an agent's Windows service."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from oncue.cli.command import group
from oncue.cli.output import say
from oncue.cli.serving.serve import agent

_PASSED_ON = ("ONCUE_SERVER", "ONCUE_TOKEN", "ONCUE_CA_FILE", "ONCUE_PLAINTEXT", "PYTHONPATH")

name_option = click.option("--service", "name", default="oncue-agent", show_default=True, help="The service's name.")


@group("service", "oncue service install --server a:7420", "oncue service remove")
def service() -> None:
    """Run an agent as a Windows service."""


@service.command(
    "install",
    examples=["oncue service install --server a:7420"],
    context_settings={"ignore_unknown_options": True},
)
@name_option
@click.option("--account", default="", metavar="DOMAIN\\USER", help="Run as this account. Default: one of its own.")
@click.argument("options", metavar="[AGENT OPTIONS]", nargs=-1, type=click.UNPROCESSED)
def install(name: str, account: str, options: tuple[str, ...]) -> None:
    """Install and start it, with the present ONCUE_SERVER and ONCUE_TOKEN.

    It takes the options of `oncue agent`, such as --queue and --slots.
    """
    with _services() as services:
        # This checks the options, and puts those that find the server into the environment.
        agent.make_context("agent", list(options), parent=click.get_current_context().find_root())
        env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        if "ONCUE_TOKEN" not in env:
            raise click.UsageError("Set ONCUE_TOKEN to the token from `oncue token create --queue NAME`")
        # The name of a managed service account ends in $, and Windows keeps its password.
        password = click.prompt("Password", hide_input=True) if account and not account.endswith("$") else None
        services.install(name, options, env, account, password)
        say(f"Started the service {name}. Its log and its jobs' working folder are in {services.folder_of(name)}.")


@service.command("remove", examples=["oncue service remove"])
@name_option
def remove(name: str) -> None:
    """Stop it once its runs have ended, and remove it. Its state folder stays."""
    with _services() as services:
        services.remove(name)
        say(f"Removed the service {name}.")


@contextmanager
def _services() -> Iterator[Any]:
    if sys.platform != "win32":
        raise click.ClickException("this command is for Windows; deploy/systemd has a unit for Linux")
    from oncue.agent import windows_service
    from oncue.agent.errors import AgentError

    try:
        yield windows_service
    except AgentError as error:
        raise click.ClickException(str(error)) from None
