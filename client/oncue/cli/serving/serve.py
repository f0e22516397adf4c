"""The commands that run a server and an agent."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from oncue.cli.arguments import LENGTH, MODULE, split_list
from oncue.cli.command import command, connection_options
from oncue.cli.serving.oidc_options import GroupRole, oidc_settings
from oncue.client.settings import data_dir

F = TypeVar("F", bound=Callable[..., None])

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_LEVEL = click.Choice(["debug", "info", "warning", "error"], case_sensitive=False)


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def add(function: F) -> F:
        for option in reversed(options):
            option(function)
        return function

    return add


def _setting(flag: str, text: str, **settings: Any) -> Callable[[Any], Any]:
    """An option that ONCUE_ plus its name sets too."""
    variable = "ONCUE_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, help=text, envvar=variable, show_envvar=True, show_default=True, **settings)


store_options = _together(
    _setting("--data-dir", "Default: ~/.local/share/oncue.", type=click.Path(file_okay=False, path_type=Path)),
    _setting("--database", "A PostgreSQL URL. Default: SQLite in the data folder.", metavar="URL"),
    _setting("--key-file", "Encrypts secrets. Default: oncue.key in the data folder.", type=click.Path(path_type=Path)),
)
server_options = _together(
    _setting("--listen", "For clients and agents.", metavar="HOST:PORT", default="127.0.0.1:7420"),
    _setting("--http", "For the console, events, health and metrics.", metavar="HOST:PORT", default="127.0.0.1:7421"),
    _setting("--console-url", "Where people reach the console, for links in alerts. Default: --http.", metavar="URL"),
    store_options,
    _setting("--tls-cert", "Your certificate chain, in place of one from the server's own CA.", type=_FILE),
    _setting("--tls-key", "Its private key.", type=_FILE),
    click.option(
        "--tls-name", "tls_names", metavar="HOST", multiple=True, help="One more name for its own CA to sign."
    ),
    click.option("--plaintext", is_flag=True, help="Use no TLS beyond loopback either; for a service mesh."),
    _setting("--timezone", "For definitions that name none. Default: this machine's, at first start.", metavar="ZONE"),
    _setting("--audit-keep", "Delete audit entries older than this, such as 365d. Default: never.", type=LENGTH),
    _setting("--revision-keep", "Delete revisions that were replaced this long ago. Default: never.", type=LENGTH),
    _setting("--oidc-issuer", "Sign in to the console through this OpenID Connect provider.", metavar="URL"),
    _setting("--oidc-client-id", "The id under which the provider knows this server.", metavar="ID"),
    _setting("--oidc-client-secret", "Prefer the variable: other users can see arguments.", metavar="SECRET"),
    _setting(
        "--oidc-role",
        "A role for a group's members. Repeatable; in the variable, put a comma or a line break between them.",
        metavar="GROUP:PROJECT=ROLE",
        multiple=True,
        type=GroupRole(),
    ),
    _setting("--oidc-groups-claim", "The claim that lists a person's groups. Default: groups.", metavar="NAME"),
    _setting("--oidc-scopes", "With spaces. Default: openid, and the usual ones that are offered.", metavar="SCOPES"),
    _setting("--oidc-recheck", "How often to ask the provider about each person. Default: 1h.", type=LENGTH),
)
work_options = _together(
    click.option(
        "--slots", metavar="N", type=click.IntRange(1, 100_000), default=32, help="Runs at once. Default: 32."
    ),
    click.option(
        "--app", "apps", type=MODULE, multiple=True, help="Run this module's tasks and functions. Repeatable."
    ),
    click.option("--one-worker", is_flag=True, help="Run all functions in one process, where they share module state."),
    click.option("--allow-user", "allow_users", metavar="USER", multiple=True, help="Allow this `user`. Repeatable."),
)


def log_options(level: str) -> Callable[[F], F]:
    return _together(
        _setting("--log-level", "The least that is logged.", type=_LEVEL, default=level),
        _setting("--log-format", "For the log on standard error.", type=click.Choice(["text", "json"]), default="text"),
    )


def server_settings(options: dict[str, Any]) -> Any:
    from oncue.server.settings import Settings

    given = {name: value for name, value in options.items() if value is not None}
    given["oidc"] = oidc_settings({name[5:]: given.pop(name) for name in list(given) if name.startswith("oidc_")})
    if url := given.get("console_url"):
        given["console_url"] = url = url.strip().rstrip("/")
        if not url.lower().startswith(("http://", "https://")):
            raise click.BadParameter("write it as https://HOST[:PORT]", param_hint="--console-url")
    for name in ("audit_keep", "revision_keep"):
        if name in given:
            given[f"{name}_seconds"] = max(1, int(given.pop(name).total_seconds()))
    return Settings(**{**given, "data_dir": (options["data_dir"] or data_dir()).expanduser().absolute()})


@contextmanager
def start_errors() -> Iterator[None]:
    from oncue.server.errors import StartError

    try:
        yield
    except StartError as error:
        raise click.ClickException(str(error)) from None


@command("server", "oncue server", "oncue server --listen 0.0.0.0:7420 --database postgresql://oncue@db/oncue")
@server_options
@log_options("info")
def server(**options: Any) -> None:
    """Run a server, with its console."""
    from oncue.server import app

    with start_errors():
        app.run(server_settings(options))


@command(
    "agent",
    "oncue agent",
    "ONCUE_TOKEN=... oncue agent --server a:7420,b:7420 --queue warehouse --slots 4",
    params=connection_options(hidden=False),
)
@click.option(
    "--queue", "queues", metavar="NAME", multiple=True, help="A queue to serve. Repeatable. Default: default."
)
@click.argument("more_queues", metavar="", nargs=-1)
@click.option("--name", default="", help="Its name in lists. Default: the host's name.")
@click.option("--label", "labels", metavar="NAME=VALUE", multiple=True, help="For tasks to choose it by. Repeatable.")
@click.option(
    "--ephemeral", is_flag=True, help="Leave the list of agents on stopping, as a pod or a spot machine should."
)
@work_options
@click.option(
    "--only-scripts-in",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Take no work but this folder's scripts, whatever the server says.",
)
@click.option(
    "--containers",
    type=click.Choice(["podman", "docker", "kubernetes"]),
    help="Run the tasks that have an image with this, and no others unless --allow-host is given.",
)
@click.option(
    "--allow-mount",
    "allow_mounts",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Let containers mount this folder, and what is in it. Repeatable.",
)
@click.option("--allow-host", is_flag=True, help="With --containers: also run and read things on this machine itself.")
@click.option(
    "--pod-template",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="With --containers kubernetes: a Pod, in YAML, that each Job starts from. It names their namespace.",
)
@click.option(
    "--state-dir",
    "state",
    type=click.Path(file_okay=False, path_type=Path),
    help="Holds its id and unsent results. Default: under the data folder.",
)
@log_options("info")
@click.option("--for-up", is_flag=True, hidden=True)
def agent(queues: tuple[str, ...], more_queues: tuple[str, ...], for_up: bool, **options: Any) -> None:
    """Run an agent, which executes runs in this folder.

    The first SIGTERM or Ctrl-C lets its runs finish; the second aborts them.
    SIGHUP restarts it in place, with its jobs running.
    """
    from oncue.agent import app
    from oncue.client import logs

    if more_queues and not queues:
        raise click.UsageError(f"Put --queue before {more_queues[0]!r}")
    logs.configure(options.pop("log_format"), options.pop("log_level"))
    if for_up:
        threading.Thread(target=_die_with_parent, args=[os.dup(0)], daemon=True).start()
    names = tuple(split_list(queues + more_queues))
    raise click.exceptions.Exit(
        app.run(app.Settings(queues=names, unclaimed_queues=for_up, transient=for_up, **options))
    )


def _die_with_parent(pipe: int) -> None:
    """`up` holds the other end of standard input and never writes. The supervisor then kills the jobs."""
    os.read(pipe, 1)
    os._exit(1)
