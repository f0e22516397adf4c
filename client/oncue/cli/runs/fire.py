"""The command that fires an event."""

import json
import os
import select
import sys
from contextlib import suppress
from datetime import datetime
from typing import Any, BinaryIO

import click

from oncue.cli.arguments import Parsed, from_micros, key_option, param_option
from oncue.cli.command import command, connect, json_option
from oncue.cli.output import note, print_json, say
from oncue.cli.runs.chains import exit_by, print_chains, wait_chain_option, wait_for_chains
from oncue.cli.runs.summaries import exit_code, summary
from oncue.client import AccessError, Client, Fired

_MAX_PAYLOAD = 1 << 20
_SLOW_PIPE_SECONDS = 3


def _parse_value(text: str) -> int | datetime:
    from oncue.taskfile import values

    level = values.parse_level(text)
    return level.number if level.HasField("number") else from_micros(level.time_micros)


@command(
    "fire",
    "oncue fire fx-rates --param DAY=2027-01-04",
    "oncue fire extract --wait < password.txt",
    "ONCUE_EVENT_PASSWORD=... oncue fire orders --value 1042 --payload order.json",
)
@click.argument("name")
@param_option
@click.option("--value", type=Parsed("value", _parse_value), help="An integer or a time. Fire only if it has risen.")
@click.option("--payload", type=click.File("rb"), help="Up to 1 MiB for the run, as the file ONCUE_PAYLOAD.")
@key_option
@click.option("--wait", "-w", is_flag=True, help="Wait for the runs, and exit with the code of the first that failed.")
@wait_chain_option
@json_option
def fire(name: str, payload: BinaryIO | None, wait: bool, wait_chain: bool, as_json: bool, **options: Any) -> None:
    """Fire an event.

    If it has a password, that comes from ONCUE_EVENT_PASSWORD or the first line of standard input.
    """
    data = payload.read(_MAX_PAYLOAD + 1) if payload else b""
    if len(data) > _MAX_PAYLOAD:
        raise click.UsageError("The payload is over the limit of 1 MiB")
    client = connect()
    fired = _fire(client, name, payload=data, **options)
    chains = wait_for_chains(client, [run.id for run in fired.runs]) if wait_chain else []
    runs = [client.wait(run.id) for run in fired.runs] if wait else fired.runs
    if as_json:
        latest = {run.id: run for chain in chains for run in chain.runs}
        runs = runs if wait else [latest.get(run.id, run) for run in runs]
        print_json({"runs": runs, "no_runs": fired.no_runs} | ({"chains": chains} if wait_chain else {}))
    else:
        print_chains(chains, as_json=False)
        for run in [] if wait_chain else runs:
            say(summary(run) + ("" if run.result is None else f"; result: {json.dumps(run.result)}"))
        for no_run in fired.no_runs:
            (note if no_run.refused else say)(f"No run of {no_run.task}: {no_run.reason}")
    if wait_chain:
        raise exit_by(chains)
    if wait and (code := next(filter(None, map(exit_code, runs)), 0)):
        raise click.exceptions.Exit(code)
    if not runs and all(no_run.refused for no_run in fired.no_runs):
        raise click.exceptions.Exit(1)


def _fire(client: Client, name: str, **options: Any) -> Fired:
    if password := os.environ.get("ONCUE_EVENT_PASSWORD"):
        return client.fire(name, password=password, **options)
    # Standard input may be a loop's list or an idle pipe, so it is touched only if a password is wanted.
    with suppress(AccessError):
        return client.fire(name, unless_password=True, **options)
    return client.fire(name, password=_read_password(name), **options)


def _read_password(name: str) -> str:
    if sys.stdin is None:
        return ""
    if sys.stdin.isatty():
        return str(click.prompt(f"Password of {name}", default="", show_default=False, hide_input=True, err=True))
    if sys.platform != "win32" and not select.select([sys.stdin], [], [], _SLOW_PIPE_SECONDS)[0]:
        return ""
    return sys.stdin.buffer.readline(1 << 16).decode("utf-8-sig").rstrip("\r\n")
