"""Starts an agent."""

import asyncio
import gc
import os
import resource
import secrets
import signal
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path

import uvloop

from oncue.agent.agent import Agent
from oncue.agent.errors import AgentError, JobError
from oncue.agent.executors.python import sharing
from oncue.agent.executors.python.calls import import_apps
from oncue.agent.outbox.spool import Spool
from oncue.agent.policy import Policy
from oncue.agent.process.child import roster
from oncue.agent.process.guard import Guard
from oncue.agent.state_dir import State
from oncue.client.errors import InvalidError
from oncue.client.settings import resolve
from oncue.v1.agent_service_pb2 import Hello

MOST_SLOTS = 100_000


@dataclass(frozen=True)
class Settings:
    """What is left empty about the server is found as the client finds it."""

    servers: tuple[str, ...] = ()
    token: str | None = field(default=None, repr=False)
    ca_file: str | None = None
    plaintext: bool | None = None
    queues: tuple[str, ...] = ()
    unclaimed_queues: bool = False
    name: str = ""
    """Default: the host's name."""
    slots: int = 32
    apps: tuple[str, ...] = ()
    allow_users: tuple[str, ...] = ()
    only_scripts_in: Path | None = None
    state: Path | None = None
    """Default: agents/NAME in the data folder."""


def run(settings: Settings) -> int:
    """Works until signalled, and returns the exit code. It takes over the process's signals and standard streams."""
    try:
        policy = _check(settings)
    except (AgentError, JobError, InvalidError) as error:
        print(f"oncue: {error}", file=sys.stderr)
        return 2
    code = 0
    try:
        _live(settings, policy)
    except (AgentError, InvalidError) as error:
        print(f"oncue: {error}", file=sys.stderr)
        code = 1
    if settings.apps:
        sharing.exit_soon(code)
    return code


def _check(settings: Settings) -> Policy:
    resolve(settings.servers, token=settings.token)
    if not 1 <= settings.slots <= MOST_SLOTS:
        raise AgentError(f"--slots must be from 1 to {MOST_SLOTS:,}")
    folder = settings.only_scripts_in
    if folder and not folder.is_dir():
        raise AgentError(f"--only-scripts-in: {folder} is not a folder")
    if folder and settings.apps:
        raise AgentError("an agent with --only-scripts-in calls no functions, so it takes no --app")
    policy = Policy(tuple(settings.allow_users), folder.absolute() if folder else None)
    for user in settings.allow_users:
        policy.account(user)
    return policy


def _live(settings: Settings, policy: Policy) -> None:
    _allow_descriptors(settings.slots)
    apps = import_apps(settings.apps)
    try:
        state = State(settings.state, settings.name or socket.gethostname())
        guard = Guard(state.folder, roster)
        state.clear_work()  # before anything is written, since this may be what fills the disk
        spool = Spool(state.folder / "spool.db")
        guard.begin()
    except OSError as error:
        raise AgentError(f"cannot use the state folder: {error}") from None
    hello = Hello(
        id=state.id,
        life=secrets.token_hex(16),
        name=settings.name or state.name,
        queues=settings.queues,
        unclaimed_queues=settings.unclaimed_queues,
        slots=settings.slots,
        apps=settings.apps,
        users=settings.allow_users,
        only_scripts=bool(settings.only_scripts_in),
        version=version("oncue"),
    )
    find_servers = partial(
        resolve, settings.servers, token=settings.token, ca_file=settings.ca_file, plaintext=settings.plaintext
    )

    async def main() -> None:
        agent = Agent(hello, find_servers, state, spool, policy, apps)
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, agent.stop)
        keeper = asyncio.create_task(guard.keep())
        try:
            await agent.run()
        finally:
            keeper.cancel()
            await asyncio.wait([keeper])

    gc.freeze()
    gc.set_threshold(10_000)  # One message may bring thousands of leases, none of them garbage.
    # Not asyncio.run, which would wait for ever for a function that ignores being cancelled.
    loop = uvloop.new_event_loop()
    try:
        loop.run_until_complete(main())
    finally:
        guard.close()


def _allow_descriptors(slots: int) -> None:
    """Raises the limit on open files only as far as needed, since jobs inherit it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = 3 * slots + 512
    if soft != resource.RLIM_INFINITY and soft < needed:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (needed if hard == resource.RLIM_INFINITY else min(needed, hard), hard)
        )
    # posix_spawn closes nothing, so what this process inherited would reach every job.
    for name in os.listdir("/dev/fd"):
        if int(name) > 2:
            with suppress(OSError):
                os.set_inheritable(int(name), False)
