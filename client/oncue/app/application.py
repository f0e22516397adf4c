"""A set of Python tasks."""

import re
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, overload

from oncue.app.tasks import AnyTask, Backend, Task

if TYPE_CHECKING:
    from oncue.app.inline import InlineRun

P = ParamSpec("P")
R = TypeVar("R")

Exceptions = type[BaseException] | Sequence[type[BaseException]]


class _Decorator(Protocol):
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, R]], /) -> Task[P, R, Coroutine[Any, Any, R]]: ...
    @overload
    def __call__(self, function: Callable[P, R], /) -> Task[P, R, R]: ...


class App:
    """Holds tasks, and knows the server to which they are enqueued. It connects at the first `enqueue`.

    `server`, `token` and `ca_file` are as for `Client`, and by default come from the environment. The other keywords
    are the top-level keys of a task file, such as `timezone`, `defaults`, `queues` and `limits`.
    """

    def __init__(
        self,
        *,
        project: str = "",
        server: str | Sequence[str] | None = None,
        token: str | None = None,
        ca_file: str | None = None,
        **sections: Any,
    ) -> None:
        if "tasks" in sections:
            raise TypeError("an App's tasks are its decorated functions; put others in a task file")
        self.project, self.sections = project, sections
        self.tasks: dict[str, AnyTask] = {}
        """By the name after the colon in their `call`."""
        self._settings: dict[str, Any] = {"server": server, "token": token, "ca_file": ca_file}
        self._inline: Backend | None = None

    @overload
    def task(self, function: Callable[P, Coroutine[Any, Any, R]], /) -> Task[P, R, Coroutine[Any, Any, R]]: ...
    @overload
    def task(self, function: Callable[P, R], /) -> Task[P, R, R]: ...
    @overload
    def task(self, /, *, name: str = "", no_retry: Exceptions = (), **keys: Any) -> _Decorator: ...

    def task(self, function: Any = None, /, *, name: str = "", no_retry: Exceptions = (), **keys: Any) -> Any:
        """Makes a task of a function. `keys` are those of a task in a file, and `schedule` is short for one trigger.

        An exception of a class in `no_retry` fails the run at once, whatever its `retries`.
        """
        final = tuple(no_retry) if isinstance(no_retry, Sequence) else (no_retry,)
        if not all(isinstance(each, type) and issubclass(each, BaseException) for each in final):
            raise TypeError("`no_retry` takes a class of exception, or several")
        if function is not None and not callable(function):
            raise TypeError("app.task takes its settings as keywords, such as name=")

        def decorate(function: Callable[..., Any]) -> AnyTask:
            task: AnyTask = Task(function, name or function.__name__, keys, final, self._backend)
            call_name = re.sub(r"\W|^(?=\d)", "_", task.name)
            earlier = self.tasks.get(call_name)
            # The same function comes again when its module is reloaded.
            if earlier and _origin(earlier.function) != _origin(function):
                raise ValueError(f"{_origin(earlier.function)} is the task {earlier.name} already; use name= for one")
            self.tasks[call_name] = task
            return task

        return decorate(function) if function else decorate

    @contextmanager
    def inline(self) -> Iterator[list["InlineRun"]]:
        """For tests: inside the block `enqueue` makes its run at once, with no server. Gives a list of those runs.

        A failure is raised by `get`, or at the end of the block if nothing has asked for it.
        """
        from oncue.app.inline import Inline

        outer, backend = self._inline, Inline()
        self._inline = backend
        try:
            yield backend.runs
        finally:
            self._inline = outer
        backend.raise_unseen_failure()

    def _backend(self) -> Backend:
        return self._inline or self._remote

    @cached_property
    def _remote(self) -> Backend:
        from oncue.app.remote import Remote  # gRPC is slow to import, and most workers never need it.

        return Remote(self.project, self._settings)


def _origin(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{getattr(function, '__qualname__', function)}"


def apps_in(module: ModuleType) -> list[App]:
    return list(dict.fromkeys(value for value in vars(module).values() if isinstance(value, App)))
