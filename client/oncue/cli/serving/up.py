"""The command that runs everything on one machine: a server, its console, an agent, and a task file kept applied."""

import asyncio
import errno
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from oncue.cli.command import command
from oncue.cli.files.apps import read_apps
from oncue.cli.files.reading import var_options
from oncue.cli.serving.live import LiveRuns, Screen
from oncue.cli.serving.local_agent import LocalAgent
from oncue.cli.serving.reloading import WatchedFile, suspend_all
from oncue.cli.serving.serve import log_options, server_options, server_settings, start_errors, work_options
from oncue.client import AsyncClient, OncueError

_REMOTE_SETTINGS = ("ONCUE_SERVER", "ONCUE_TOKEN", "ONCUE_CA_FILE", "ONCUE_PLAINTEXT")


@command("up", "oncue up tasks.yaml", "oncue up --app jobs", "oncue up tasks.yaml --app jobs --data-dir .oncue")
@click.argument("file", required=False, type=click.Path(readable=False, path_type=Path))
@var_options
@work_options
@server_options
@log_options("warning")
def up(file: Path | None, slots: int, apps: tuple[str, ...], allow_users: tuple[str, ...], **options: Any) -> None:
    """Run a server, its console and an agent in one.

    FILE is applied whenever it is saved, with the tasks of each --app. The agent works in FILE's folder.
    Ctrl-C gives runs 5 s to finish and then aborts them.
    """
    app_tasks = read_apps(apps, file.parent if file and file.parent.is_dir() else None)
    watched = WatchedFile(file, app_tasks) if file or app_tasks else None
    one_worker = options.pop("one_worker")
    settings = server_settings(options)
    # This process and its agent find the server as any local client does, whatever the shell points to.
    for name in _REMOTE_SETTINGS:
        os.environ.pop(name, None)
    os.environ["ONCUE_DATA_DIR"] = str(settings.data_dir)
    if settings.plaintext:
        os.environ["ONCUE_PLAINTEXT"] = "1"
    flags = [f"--slots={slots}", f"--log-level={settings.log_level}", f"--log-format={settings.log_format}"]
    flags += [f"--app={name}" for name in apps] + [f"--allow-user={name}" for name in allow_users]
    flags += ["--one-worker"] * one_worker
    agent = LocalAgent(file.parent if file else Path(), flags)

    from oncue.server import app

    with start_errors():
        app.run(settings, lambda server: _accompany(server.address, watched, agent))


async def _accompany(address: str, watched: WatchedFile | None, agent: LocalAgent) -> None:
    screen = Screen()
    async with AsyncClient() as client:
        live = LiveRuns(client, screen)
        # Until it is suspended, the agent might run what an earlier `up` left, in the wrong folder.
        left = [] if watched else await suspend_all(client)
        work = [live.show(), agent.run(after=watched.applied if watched else None)]
        chores = list(map(asyncio.create_task, work))
        try:
            await screen.say(f"oncue is up at {address}. Ctrl-C stops it.", await _console_line(client), *left)
            if watched:
                chores.append(asyncio.create_task(watched.keep_applied(client, screen)))
            done, _ = await asyncio.wait(chores, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        except* OSError as errors:
            # Nobody is reading any more, or the terminal has closed.
            if any(getattr(error, "errno", 0) not in (errno.EPIPE, errno.EIO) for error in errors.exceptions):
                raise
        except* OncueError as errors:
            raise errors.exceptions[0] from None
        finally:
            try:
                await agent.stop(screen)
                with suppress(TimeoutError):
                    await asyncio.wait_for(live.settle(), 5)
            finally:
                for chore in chores:
                    chore.cancel()
                await asyncio.gather(*chores, return_exceptions=True)


async def _console_line(client: AsyncClient) -> str:
    try:
        return f"Console, to sign in once: {await client.sign_in_link()}"
    except OncueError as error:
        # The tasks matter more than the link.
        return f"No link to the console: {error}"
