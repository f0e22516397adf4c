"""Keeps a task file applied while it is being edited."""

import asyncio
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from oncue.cli.command import BadFile
from oncue.cli.files.apps import AppTasks
from oncue.cli.files.changes import describe_applied, problem_lines
from oncue.cli.files.reading import file_reader
from oncue.cli.output import count
from oncue.cli.serving.live import Screen
from oncue.client import AsyncClient, DefinitionsError, OncueError
from oncue.taskfile import TaskFile
from oncue.v1.definitions_pb2 import Definitions

_OWNER = "up"
_POLL_SECONDS = 0.2
_RETRY_SECONDS = 1


class _NotYet(Exception):
    """The file is sound, but the server lacks something that it needs, such as a secret."""


async def suspend_all(client: AsyncClient) -> list[str]:
    """Suspends the tasks of an earlier `up`, for one that has no file. Returns the lines to print."""
    applied = await client.apply(Definitions(), owner=_OWNER)
    number = sum(change.action == "suspended" for change in applied.changes)
    return [f"Suspended {count(number, 'task')} of an earlier `up`; `oncue up FILE` resumes them."] if number else []


class WatchedFile:
    def __init__(self, path: Path | None, apps: Sequence[AppTasks]) -> None:
        """The apps are applied with the file, but not read again: the agent has their code as it was."""
        self._paths = [str(path)] if path else []
        self._modules = [app.module for app in apps]
        self.applied = asyncio.Event()
        self._read_file = file_reader(str(path) if path else None, apps)
        self._seen = _stamps(self._paths)  # of the file and all that goes into it, as they were when it was read
        self._last: Definitions | None = None
        self._was_saved = False  # only a save, not a restart, overwrites what was edited in the console
        self._source: TaskFile | None = self._read()
        self._name = self._source.name

    async def keep_applied(self, client: AsyncClient, screen: Screen) -> None:
        """Raises BadFile only if the file is wrong from the start."""
        said = None
        while True:
            retry = False
            try:
                await self._apply(client, screen)
                said = ""
            except (BadFile, _NotYet, OncueError) as error:
                retry = not isinstance(error, BadFile)
                if said is None and not retry:
                    raise
                if said != str(error):
                    said = str(error)
                    sequel = "it will be once that is mended" if retry else "nothing has changed"
                    await screen.say(*said.split("\n"), f"{self._name} was not applied; {sequel}.", err=True)
            if await self._saved(_RETRY_SECONDS if retry else None):
                self._source, self._was_saved, said = None, True, ""

    async def _apply(self, client: AsyncClient, screen: Screen) -> None:
        # In threads, since the server shares the event loop.
        source = self._source = self._source or await asyncio.to_thread(self._read)
        if source.definitions == self._last:
            return  # A job wrote something else into one of the folders.
        try:
            applied = await client.apply(
                source.definitions,
                owner=_OWNER,
                keep_edits=not self._was_saved,
                source=source.name,
                apps=self._modules,
                apps_only=not self._paths,
            )
        except DefinitionsError as error:
            problems = "\n".join(problem_lines(source, error.problems))
            try:
                from oncue.cli.files.offline import plan_file  # `oncue-agent` must be able to import this module.

                await asyncio.to_thread(plan_file, source)
            except BadFile:
                raise BadFile(problems) from None
            raise _NotYet(problems) from None
        self._source, self._last = None, source.definitions
        self.applied.set()
        await screen.say(*problem_lines(source, applied.message.problems), err=True)
        *changes, totals = describe_applied(applied)
        await screen.say(*changes, f"Applied {source.name}: {totals[0].lower()}{totals[1:]}")

    async def _saved(self, patience: float | None) -> bool:
        """Waits for the file to change and then stand still, so that half of one is not taken for the whole."""
        last = self._seen
        try:
            async with asyncio.timeout(patience):
                while True:
                    await asyncio.sleep(_POLL_SECONDS)
                    before, last = last, await asyncio.to_thread(_stamps, list(self._seen))
                    if last == before != self._seen:
                        if any(now != self._seen[name] and now[:1] != (stat.S_IFDIR,) for name, now in last.items()):
                            self._last = None
                        self._seen = last
                        return True
        except TimeoutError:
            return False

    def _read(self) -> TaskFile:
        inputs: Sequence[str] = list(self._seen)
        try:
            source = self._read_file()
            inputs = source.inputs
        except BadFile as error:
            inputs = [*inputs, *error.inputs]
            raise
        finally:
            self._seen = {name: self._seen.get(name) or _stamp(name) for name in (*self._paths, *inputs)}
        return source


def _stamps(names: Sequence[str]) -> dict[str, tuple[int, ...]]:
    return {name: _stamp(name) for name in names}


def _stamp(name: str) -> tuple[int, ...]:
    try:
        status = os.stat(name)
    except OSError:
        return ()
    return stat.S_IFMT(status.st_mode), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
