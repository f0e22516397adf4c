"""Starts an agent."""

import gc
import hashlib
import os
import platform
import socket
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from oncue.agent import capabilities
from oncue.agent.agent import Agent
from oncue.agent.connections.errors import SourceError, extra
from oncue.agent.errors import AgentError, JobError
from oncue.agent.executors.base import Executor
from oncue.agent.executors.command import CommandExecutor
from oncue.agent.executors.container import ContainerExecutor
from oncue.agent.executors.python.executor import PythonExecutor
from oncue.agent.executors.update import UpdateExecutor
from oncue.agent.outbox.spool import Spool
from oncue.agent.policy import Policy, mountable_folders
from oncue.agent.process import system
from oncue.agent.process.client import Supervisor
from oncue.agent.state_dir import StateDir
from oncue.client.errors import InvalidError
from oncue.client.settings import resolve
from oncue.client.version import installed_version
from oncue.taskfile.values.labels import parse_labels
from oncue.v1.agent_service_pb2 import Hello

MAX_SLOTS = 100_000
_RESTARTED_IN = "ONCUE_RESTARTED_IN"  # Passes the name and the state folder to the next start.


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
    labels: tuple[str, ...] = ()
    """Each as NAME=VALUE."""
    ephemeral: bool = False
    slots: int = 32
    apps: tuple[str, ...] = ()
    one_worker: bool = False
    """Whether all functions share one process, and so their modules' state."""
    allow_users: tuple[str, ...] = ()
    only_scripts_in: Path | None = None
    containers: str | None = None
    """podman, docker or kubernetes."""
    allow_mounts: tuple[Path, ...] = ()
    allow_host: bool = False
    pod_template: Path | None = None
    state: Path | None = None
    """Default: agents/NAME in the data folder."""
    transient: bool = False
    """Whether its jobs end with it, however it ends."""


def run(settings: Settings) -> int:
    """Works until signalled, and returns the exit code. It takes over the process's signals and standard streams."""
    try:
        policy = _check(settings)
    except (AgentError, JobError, InvalidError) as error:
        print(f"oncue: {error}", file=sys.stderr)
        return 2
    try:
        return system.restart_in_place() if _serve(settings, policy) else 0
    except (AgentError, InvalidError) as error:
        print(f"oncue: {error}", file=sys.stderr)
        return 1


def _check(settings: Settings) -> Policy:
    resolve(settings.servers, token=settings.token)
    if not 1 <= settings.slots <= MAX_SLOTS:
        raise AgentError(f"--slots must be from 1 to {MAX_SLOTS:,}")
    try:
        parse_labels(settings.labels)
    except ValueError as error:
        raise AgentError(f"--label: {error}") from None
    folder = settings.only_scripts_in
    if folder and not folder.is_dir():
        raise AgentError(f"--only-scripts-in: {folder} is not a folder")
    if folder and settings.apps:
        raise AgentError("an agent with --only-scripts-in calls no functions, so it takes no --app")
    _check_containers(settings)
    only_images = bool(settings.containers) and not settings.allow_host
    mounts = mountable_folders(settings.allow_mounts)
    policy = Policy(tuple(settings.allow_users), folder.absolute() if folder else None, only_images, mounts)
    for user in settings.allow_users:
        policy.account(user)
    return policy


def _check_containers(settings: Settings) -> None:
    runtime = settings.containers
    if runtime and os.name == "nt":
        raise AgentError("--containers needs an agent on Linux; on Windows, start one inside WSL")
    if runtime and settings.only_scripts_in:
        raise AgentError("an agent with --only-scripts-in runs no containers, so it takes no --containers")
    if settings.allow_host and not runtime:
        raise AgentError("--allow-host goes only with --containers; any other agent runs jobs on its machine already")
    if settings.allow_mounts and runtime not in ("podman", "docker"):
        raise AgentError("--allow-mount goes only with --containers podman or docker")
    if settings.pod_template and runtime != "kubernetes":
        raise AgentError("--pod-template goes only with --containers kubernetes")
    if runtime and not settings.allow_host and (settings.apps or settings.allow_users):
        raise AgentError(
            "--app and --allow-user are for work on this machine, so with --containers they need --allow-host"
        )


def _image_executor(settings: Settings, agent_id: str) -> dict[str, Executor]:
    if settings.containers != "kubernetes":
        return {"image": ContainerExecutor(settings.containers, agent_id)} if settings.containers else {}
    try:
        with extra("kubernetes", "--containers kubernetes"):
            from oncue.agent.executors.kubernetes.executor import KubernetesExecutor
    except SourceError as error:
        raise AgentError(str(error)) from None
    return {"image": KubernetesExecutor(settings.pod_template, agent_id)}


def _serve(settings: Settings, policy: Policy) -> bool:
    """Tells whether to restart."""
    descriptors = 3 * settings.slots + 512
    system.allow_descriptors(descriptors)
    functions = PythonExecutor(settings.apps, settings.slots, one_worker=settings.one_worker)
    state = _open_state(settings)
    hello = Hello(
        id=state.id,
        name=settings.name or state.name,
        queues=settings.queues,
        unclaimed_queues=settings.unclaimed_queues,
        labels=parse_labels(settings.labels) | {"os": platform.system().lower()},
        ephemeral=settings.ephemeral,
        slots=settings.slots,
        apps=settings.apps,
        users=settings.allow_users,
        only_scripts=bool(settings.only_scripts_in),
        version=installed_version(),
        capabilities=capabilities.ALWAYS
        + capabilities.for_containers(settings.containers, allow_host=settings.allow_host),
    )
    images = _image_executor(settings, state.id)
    find_servers = partial(
        resolve, settings.servers, token=settings.token, ca_file=settings.ca_file, plaintext=settings.plaintext
    )

    async def main() -> bool:
        supervisor = Supervisor(
            state.folder / "supervisor", state.new_incarnation, descriptors=descriptors, transient=settings.transient
        )
        try:
            await supervisor.open(on_none=state.clear_work)  # Old files may be what fills the disk.
            spool = Spool(state.folder / "spool.db")
        except OSError as error:
            raise AgentError(f"cannot use the state folder: {error}") from None
        commands = CommandExecutor()
        executors: dict[str, Executor] = {
            "run": commands,
            "script": commands,
            "call": functions,
            "update": UpdateExecutor(),
            **images,
        }
        agent = Agent(hello, find_servers, state, supervisor, spool, policy, executors)
        system.handle_signals(loop, agent.stop, agent.hang_up)
        restart = await agent.run()
        for executor in set(executors.values()):
            await executor.close()
        return restart

    gc.freeze()
    gc.set_threshold(10_000)  # One message may bring thousands of leases, none of them garbage.
    loop = system.new_event_loop()
    restart = loop.run_until_complete(main())
    os.environ[_RESTARTED_IN] = f"{state.name}\n{state.folder}"
    state.unlock()
    return restart


def _open_state(settings: Settings) -> StateDir:
    name, folder = settings.name or socket.gethostname(), settings.state
    if earlier := os.environ.pop(_RESTARTED_IN, ""):
        name, _, path = earlier.partition("\n")
        folder = Path(path)
    token = hashlib.sha256((settings.token or os.environ.get("ONCUE_TOKEN", "")).encode()).hexdigest()[:16]
    try:
        return StateDir(folder, name, [",".join(sorted(settings.queues)), token, os.getcwd()])
    except OSError as error:
        raise AgentError(f"cannot use the state folder: {error}") from None
