"""Keeps a task file applied while it is being edited."""

import asyncio
from pathlib import Path

from oncue.cli.command import BadFile
from oncue.cli.files.apply import read_file
from oncue.cli.files.changes import describe_applied, problem_lines
from oncue.cli.files.offline import plan_file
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
    """With no file, all that an earlier `up` applied is lacking. Gives what to say about that."""
    applied = await client.apply(Definitions(), owner=_OWNER)
    number = sum(change.action == "suspended" for change in applied.changes)
    return [f"Suspended {count(number, 'task')} of an earlier `up`; `oncue up FILE` resumes them."] if number else []


class WatchedFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.applied = asyncio.Event()
        self._seen = self._stamp()
        self._was_saved = False  # only a save, not a restart, overwrites what was edited in the console
        self._source: TaskFile | None = read_file(str(path))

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
                    await screen.say(*said.split("\n"), f"{self.path} was not applied; {sequel}.", err=True)
            if await self._saved(_RETRY_SECONDS if retry else None):
                self._source, self._was_saved, said = None, True, ""

    async def _apply(self, client: AsyncClient, screen: Screen) -> None:
        # In threads, since the server shares the event loop.
        source = self._source = self._source or await asyncio.to_thread(read_file, str(self.path))
        try:
            applied = await client.apply(source.definitions, owner=_OWNER, keep_edits=not self._was_saved)
        except DefinitionsError as error:
            problems = "\n".join(problem_lines(source, error.problems))
            try:
                await asyncio.to_thread(plan_file, source)
            except BadFile:
                raise BadFile(problems) from None
            raise _NotYet(problems) from None
        self._source = None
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
                    before, last = last, self._stamp()
                    if last == before != self._seen:
                        self._seen = last
                        return True
        except TimeoutError:
            return False

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
