"""Finds the function for a request, and turns what it did into a reply."""

import importlib
import inspect
import marshal
import os
import traceback
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from oncue.agent.errors import RESULT_LIMIT, RESULT_TOO_LARGE
from oncue.agent.process.environment import access_variables, run_variables
from oncue.app import ArgumentError, CurrentRun, Task
from oncue.app.application import apps_in
from oncue.app.errors import ResultError
from oncue.app.signatures import PlainSignature

Request = tuple[bytes, dict[str, str], tuple[int, int, str, str], dict[str, str], dict[str, str], str]
"""A marshalled JobFacts; the run's parameters, its `run_variables` and further ones; and its `access_variables`."""
Reply = tuple[str, str, bool]
"""Why it failed or "", the result as JSON, and whether a retry would be of no use."""

_OWN_FOLDER = os.path.dirname(__file__)


class JobFacts(NamedTuple):
    """What all runs of one job share."""

    call: str
    params: dict[str, str]
    variables: dict[str, str]
    env: dict[str, str]
    may_start: bool


class Function(NamedTuple):
    call: Callable[..., Any]
    signature: PlainSignature
    is_async: bool
    no_retry: tuple[type[BaseException], ...] = ()


class _NotFound(Exception):
    pass


class Functions:
    def __init__(self, names: Sequence[str]) -> None:
        self._modules = {name: importlib.import_module(name) for name in names}
        self._tasks = {
            f"{name}:{call_name}": task
            for name, module in self._modules.items()
            for app in apps_in(module)
            for call_name, task in app.tasks.items()
        }
        self.find = lru_cache(None)(self._find)

    def list_async(self) -> list[str]:
        members = {
            f"{name}:{key}": value for name, module in self._modules.items() for key, value in vars(module).items()
        }
        return [call for call, value in (members | self._tasks).items() if _is_async(value)]

    def _find(self, call: str) -> Function:
        module, _, name = call.partition(":")
        found = self._tasks.get(call) or getattr(self._modules[module], name, None)
        if isinstance(found, Task):
            return Function(found.function, found.signature, found.is_async, found.no_retry)
        if not callable(found):
            raise _NotFound(f"the module {module} has no function {name}")
        return Function(found, PlainSignature(name, found), _is_async(found))


def _is_async(value: object) -> bool:
    # By type, since a module's other members may be lazy objects that do work when asked anything.
    if issubclass(type(value), Task):
        return bool(getattr(value, "is_async", False))
    return type(value).__name__ in ("function", "method", "partial") and inspect.iscoroutinefunction(value)


@lru_cache(1024)
def _read_facts(data: bytes) -> JobFacts:
    return JobFacts(*marshal.loads(data))


class _Run(CurrentRun):
    """Its variables are put together only if the function asks for them."""

    def __init__(self, request: Request) -> None:
        self._request = request

    @cached_property
    def variables(self) -> dict[str, str]:  # type: ignore[override]
        facts, params, run, more, _, _ = self._request
        job = _read_facts(facts)
        return {**job.variables, **params, **more, **run_variables(*run), **(self.access if job.may_start else {})}

    @cached_property
    def access(self) -> dict[str, str]:  # type: ignore[override]
        _, _, run, _, template, credential = self._request
        return access_variables(template, run[0], credential)


class Call:
    """Use `prepare`, call `function.call(**arguments)`, and reply with `returned` or, if any step raises, `raised`."""

    __slots__ = ("_params", "arguments", "function", "job", "run")

    def __init__(self, request: Request) -> None:
        self.job, self._params, self.run = _read_facts(request[0]), request[1], _Run(request)

    def prepare(self, functions: Functions) -> None:
        function = functions.find(self.job.call)
        self.arguments = function.signature.read_arguments(self.job.params, self._params)
        self.function = function

    def returned(self, value: object) -> Reply:
        try:
            result = self.function.signature.write_result(value)
            if len(result) > RESULT_LIMIT:  # The agent would refuse it too, but only once it had all of it in memory.
                raise ResultError(RESULT_TOO_LARGE)
            return "", result, False
        except ResultError as error:
            return _printable(str(error)), "", True  # The work is done, and a retry would do it again.

    def raised(self, error: BaseException, write: Callable[[bytes], object]) -> Reply:
        if isinstance(error, SystemExit) and not error.code:
            return "", "", False
        prepared = hasattr(self, "function")
        if not prepared and isinstance(error, ArgumentError | _NotFound):
            return _printable(str(error)), "", isinstance(error, ArgumentError)
        write(format_traceback(error).encode(errors="backslashreplace"))
        reason = "".join(traceback.format_exception_only(error)).strip()
        return _printable(reason), "", prepared and isinstance(error, self.function.no_retry)


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def format_traceback(error: BaseException) -> str:
    """Without the worker's own frames."""
    frames = error.__traceback__
    while frames and (
        frames.tb_frame.f_code.co_filename.startswith(_OWN_FOLDER)
        or frames.tb_frame.f_globals.get("__name__", "").partition(".")[0] == "importlib"
    ):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))
