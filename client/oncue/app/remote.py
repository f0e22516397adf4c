"""Makes runs on a server."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from oncue.app.context import Scope
from oncue.app.errors import RunFailedError, no_such_run
from oncue.app.handles import Timeout
from oncue.app.tasks import AnyTask, Options, Params
from oncue.client import AsyncClient, Client, NotFoundError, RefusedError, Run
from oncue.client.results import ManyRuns

C = TypeVar("C", Client, AsyncClient)

_MAX_OUTPUT_SHOWN = 16 << 10


class Remote:
    def __init__(self, project: str, settings: Mapping[str, Any]) -> None:
        self._project, self._settings = project, settings
        # By process, event loop and server. A forked child must neither use nor close its parent's connections.
        self._clients: dict[tuple[int, asyncio.AbstractEventLoop | None, str], Any] = {}

    def start(self, task: AnyTask, params: Sequence[Params], options: Options) -> Sequence[int]:
        client = self._client(Client, None)
        try:
            if len(params) == 1:
                return [client.run(task.name, params=params[0], **_keywords(options)).id]
            return _ids(task, client.run_many(task.name, params, **_keywords(options)))
        except NotFoundError as error:
            raise _not_applied(error) from None

    async def start_async(self, task: AnyTask, params: Sequence[Params], options: Options) -> Sequence[int]:
        client = self._client(AsyncClient, asyncio.get_running_loop())
        try:
            if len(params) == 1:
                return [(await client.run(task.name, params=params[0], **_keywords(options))).id]
            return _ids(task, await client.run_many(task.name, params, **_keywords(options)))
        except NotFoundError as error:
            raise _not_applied(error) from None

    def result(self, run_id: int, timeout: Timeout, of: str) -> str:
        client = self._client(Client, None)
        if of:
            self._check(client.get_run(run_id), of)
        run = client.wait(run_id, timeout=timeout)
        if not run.ok:
            raise _failure(run, client.output(run_id, attempt=run.attempt))
        return run.message.result

    async def result_async(self, run_id: int, timeout: Timeout, of: str) -> str:
        client = self._client(AsyncClient, asyncio.get_running_loop())
        if of:
            self._check(await client.get_run(run_id), of)
        run = await client.wait(run_id, timeout=timeout)
        if not run.ok:
            raise _failure(run, await client.output(run_id, attempt=run.attempt))
        return run.message.result

    def _check(self, run: Run, task: str) -> None:
        project = self._project or os.environ.get("ONCUE_PROJECT")
        if run.task != task or run.part_of or (project and run.project != project):
            raise no_such_run(task, run.id)

    def _client(self, kind: type[C], loop: asyncio.AbstractEventLoop | None) -> C:
        """Inside a job it acts as that job, unless the app has a token of its own."""
        run = None if self._settings["token"] else Scope.find()
        access = run.access if run else {}
        key = os.getpid(), loop, access.get("ONCUE_SERVER", "")
        if key not in self._clients:
            self._clients = {old: kept for old, kept in self._clients.items() if not (old[1] and old[1].is_closed())}
            self._clients[key] = kind(
                **(_settings_in(access) if access else self._settings), project=self._project or None
            )
        client: C = self._clients[key]
        return client.with_token(access["ONCUE_TOKEN"]) if access else client


def _settings_in(access: Mapping[str, str]) -> dict[str, Any]:
    settings = {name.removeprefix("ONCUE_").lower(): value for name, value in access.items()}
    return settings | {"plaintext": "plaintext" in settings}


def _keywords(options: Options) -> dict[str, Any]:
    at = datetime.now(UTC) + options.at if isinstance(options.at, timedelta) else options.at
    if isinstance(at, datetime) and at.microsecond:
        at += timedelta(seconds=1)  # Only whole seconds are sent, and the run must not start early.
    return options._asdict() | {"at": at}


def _ids(task: AnyTask, made: ManyRuns) -> Sequence[int]:
    if refusals := made.refusals:
        first = min(refusals)
        counts = f"{len(refusals):,} of {len(made.ids):,} runs of {task.name} were refused and the rest were made"
        raise RefusedError(f"{counts}; at index {first}: {refusals[first]}")
    return made.ids


def _not_applied(error: NotFoundError) -> NotFoundError:
    return NotFoundError(f"{error} (`oncue apply --app MODULE` stores an app's tasks)")


def _failure(run: Run, output: bytes) -> RunFailedError:
    return RunFailedError(
        run.id, run.task, run.status, run.reason, output[-_MAX_OUTPUT_SHOWN:].decode(errors="replace")
    )
