"""A function that is a task, and the ways to start it."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any, Generic, NamedTuple, ParamSpec, Protocol, TypeVar

from oncue.app.errors import ArgumentError
from oncue.app.handles import Results, RunHandle
from oncue.app.signatures import Signature

P = ParamSpec("P")
R = TypeVar("R")  # the result
Returned = TypeVar("Returned")  # what calling the function gives: the result, or a coroutine for it

Params = dict[str, str]


class Options(NamedTuple):
    at: datetime | date | timedelta | None = None
    priority: int | None = None
    hold: bool = False
    key: str | None = None


class Backend(Results, Protocol):
    """Makes a run for each set of parameters, and gives their ids."""

    def start(self, task: "AnyTask", params: Sequence[Params], options: Options) -> Sequence[int]: ...
    async def start_async(self, task: "AnyTask", params: Sequence[Params], options: Options) -> Sequence[int]: ...


class Enqueuer(Generic[P, R]):
    """Starts runs of a task. Each method returns once they are stored, or raises ArgumentError."""

    def __init__(self, task: "AnyTask", options: Options) -> None:
        self._task, self._options = task, options

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> RunHandle[R]:
        return self._start([self._task.signature.write_arguments(args, kwargs)])[0]

    async def enqueue_async(self, /, *args: P.args, **kwargs: P.kwargs) -> RunHandle[R]:
        return (await self._start_async([self._task.signature.write_arguments(args, kwargs)]))[0]

    def enqueue_many(self, arguments: Iterable[Mapping[str, Any]]) -> list[RunHandle[R]]:
        """One run for each mapping of arguments. If one is wrong, none is made."""
        return self._start(self._write_many(arguments))

    async def enqueue_many_async(self, arguments: Iterable[Mapping[str, Any]]) -> list[RunHandle[R]]:
        return await self._start_async(self._write_many(arguments))

    def _write_many(self, arguments: Iterable[Mapping[str, Any]]) -> list[Params]:
        params: list[Params] = []
        for kwargs in arguments:
            try:
                if not isinstance(kwargs, Mapping):
                    raise ArgumentError(f"expected a dict of arguments, not {type(kwargs).__name__}")
                params.append(self._task.signature.write_arguments((), kwargs))
            except ArgumentError as error:
                raise ArgumentError(f"at index {len(params)}: {error}") from None
        return params

    def _start(self, params: list[Params]) -> list[RunHandle[R]]:
        backend = self._task.backend()
        return self._handles(backend, backend.start(self._task, params, self._options) if params else ())

    async def _start_async(self, params: list[Params]) -> list[RunHandle[R]]:
        backend = self._task.backend()
        return self._handles(backend, await backend.start_async(self._task, params, self._options) if params else ())

    def _handles(self, backend: Backend, ids: Sequence[int]) -> list[RunHandle[R]]:
        return [RunHandle(run_id, self._task.name, self._task.signature, backend) for run_id in ids]


class Task(Enqueuer[P, R], Generic[P, R, Returned]):
    """What `@app.task` makes of a function. Calling it calls the function, here and now."""

    def __init__(
        self,
        function: Callable[P, Returned],
        name: str,
        keys: Mapping[str, Any],
        no_retry: tuple[type[BaseException], ...],
        backend: Callable[[], Backend],
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        super().__init__(self, Options())
        self.function, self.name, self.no_retry, self.backend = function, name, no_retry, backend
        self.keys = keys
        """Its part of a task file."""
        self.item: str = keys["each"].get("as", "ITEM") if isinstance(keys.get("each"), dict) else ""
        """With `each`, the argument that holds a part's item."""
        self.is_async = inspect.iscoroutinefunction(function)

    @functools.cached_property
    def signature(self) -> Signature:
        # Not at import, when an annotation may name a class that is defined further down.
        return Signature(self.name, self.function, self.item)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Returned:
        return self.function(*args, **kwargs)

    def options(
        self,
        *,
        at: datetime | date | timedelta | None = None,
        priority: int | None = None,
        hold: bool = False,
        key: str | None = None,
    ) -> Enqueuer[P, R]:
        """`at` is the earliest start, or a delay. A repeat with the same `key` within 24 h gives the same run."""
        if not isinstance(at, date | timedelta | None):
            raise ArgumentError(f"`at` is a datetime, or a timedelta from now, not {at!r}")
        if priority is not None and (not isinstance(priority, int) or not 1 <= priority <= 9):
            raise ArgumentError(f"`priority` is 1 (first) to 9 (last), not {priority!r}")
        if not isinstance(key, str | None):
            raise ArgumentError(f"`key` is text, not {key!r}")
        return Enqueuer(self, Options(at, priority, hold, key))

    def handle(self, run_id: int) -> RunHandle[R]:
        """For a run that was enqueued elsewhere, such as in an earlier web request.

        Its `get` raises NotFoundError if that is not a run of this task.
        """
        if type(run_id) is not int or not 0 < run_id < 2**63:
            raise ArgumentError(f"a run's id is an int from 1 up, of 63 bits at most, not {run_id!r}")
        return RunHandle(run_id, self.name, self.signature, self.backend(), of=self.name)

    def __reduce__(self) -> str:
        """Pickles it by name, as a function is, so that `multiprocessing` can call it."""
        return self.function.__qualname__

    def __repr__(self) -> str:
        return f"<task {self.name}>"


AnyTask = Task[..., Any, Any]
