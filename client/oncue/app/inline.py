"""Makes runs at once in the calling process, for tests."""

import asyncio
import inspect
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from oncue.app.context import CurrentRun, Scope
from oncue.app.errors import RunFailedError, no_such_run
from oncue.app.handles import Timeout
from oncue.app.tasks import AnyTask, Options, Params


@dataclass
class InlineRun:
    id: int
    task: str
    arguments: dict[str, Any]
    """As the function got them."""
    options: Options
    result: str = field(default="", repr=False)
    """As JSON."""
    error: BaseException | None = None


class Inline:
    def __init__(self) -> None:
        self.runs: list[InlineRun] = []
        self._by_key: dict[tuple[str, str], list[int]] = {}
        self._asked_for: set[int] = set()

    def start(self, task: AnyTask, params: Sequence[Params], options: Options) -> Sequence[int]:
        ids: list[int] = []
        for run in self._new_runs(task, params, options, ids):
            with _running(run):
                value = task.function(**run.arguments)
                if inspect.iscoroutine(value):
                    with ThreadPoolExecutor(1) as thread:  # This thread may be running an event loop of its own.
                        value = thread.submit(copy_context().run, asyncio.run, value).result()
                run.result = task.signature.write_result(value)
        return ids

    async def start_async(self, task: AnyTask, params: Sequence[Params], options: Options) -> Sequence[int]:
        if not task.is_async:
            return await asyncio.to_thread(self.start, task, params, options)
        ids: list[int] = []
        for run in self._new_runs(task, params, options, ids):
            with _running(run):
                run.result = task.signature.write_result(await task.function(**run.arguments))
        return ids

    def _new_runs(
        self, task: AnyTask, params: Sequence[Params], options: Options, ids: list[int]
    ) -> Iterator[InlineRun]:
        """Fills in `ids`, and gives the runs that are still to be made."""
        if task.item:
            raise TypeError(f"{task.name} has `each`, whose parts only a server makes; call it with one item instead")
        if options.key and (earlier := self._by_key.setdefault((task.name, options.key), ids)) is not ids:
            ids += earlier
            return
        for texts in params:
            run = InlineRun(len(self.runs) + 1, task.name, task.signature.read_arguments({}, texts), options)
            self.runs.append(run)
            ids.append(run.id)
            yield run

    def result(self, run_id: int, timeout: Timeout, of: str) -> str:
        if of and not (0 < run_id <= len(self.runs) and self.runs[run_id - 1].task == of):
            raise no_such_run(of, run_id)
        run = self.runs[run_id - 1]
        self._asked_for.add(run_id)
        if error := run.error:
            reason = "".join(traceback.format_exception_only(error)).strip()
            raise RunFailedError(
                run.id, run.task, "failed", reason, "".join(traceback.format_exception(error))
            ) from error
        return run.result

    async def result_async(self, run_id: int, timeout: Timeout, of: str) -> str:
        return self.result(run_id, timeout, of)

    def raise_unseen_failure(self) -> None:
        for run in self.runs:
            if run.id not in self._asked_for:
                self.result(run.id, None, "")


@contextmanager
def _running(run: InlineRun) -> Iterator[None]:
    variables = {
        "ONCUE_RUN_ID": str(run.id),
        "ONCUE_TASK": run.task,
        "ONCUE_ATTEMPT": "1",
        "ONCUE_TRIGGER": "manual",
        "ONCUE_DUE_AT": datetime.now(UTC).isoformat(),
    }
    outer = Scope.in_context.set(CurrentRun(variables))
    try:
        yield
    except (Exception, SystemExit) as error:
        run.error = None if isinstance(error, SystemExit) and not error.code else error
    finally:
        Scope.in_context.reset(outer)
