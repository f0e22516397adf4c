"""What `enqueue` returns."""

from datetime import timedelta
from typing import Generic, Protocol, TypeVar

from oncue.app.signatures import Signature

R = TypeVar("R", covariant=True)
Timeout = float | timedelta | None


class Results(Protocol):
    """Gives a run's result as JSON once it has completed. Raises RunFailedError if it ends otherwise.

    Given a task as `of`, it first raises NotFoundError unless the run is that task's.
    """

    def result(self, run_id: int, timeout: Timeout, of: str) -> str: ...
    async def result_async(self, run_id: int, timeout: Timeout, of: str) -> str: ...


class RunHandle(Generic[R]):
    """A run that is stored, and will be made whether or not anyone waits for it."""

    __slots__ = ("_of", "_results", "_signature", "id", "task")

    def __init__(self, id: int, task: str, signature: Signature, results: Results, of: str = "") -> None:
        self.id, self.task, self._of = id, task, of
        self._signature, self._results = signature, results

    def get(self, timeout: Timeout = None) -> R:
        """Waits for the result. Raises RunFailedError with the job's traceback, or WaitTimeoutError."""
        return self._read(self._results.result(self.id, timeout, self._of))

    async def get_async(self, timeout: Timeout = None) -> R:
        return self._read(await self._results.result_async(self.id, timeout, self._of))

    def _read(self, text: str) -> R:
        result: R = self._signature.read_result(text)
        return result

    def __repr__(self) -> str:
        return f"<run {self.id} of {self.task}>"
