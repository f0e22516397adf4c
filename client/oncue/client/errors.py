"""What the client raises. Each message names the cause and can be shown to a person as it is."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oncue.client.results import Chain, Run
    from oncue.v1.values_pb2 import Problem


class OncueError(Exception):
    """The base of all the client's errors."""

    reason = ""  # from the server: a fixed word for programs, such as "key_reused"


class InvalidError(OncueError):
    """The request or a setting is not valid."""


class DefinitionsError(InvalidError):
    """Definitions were refused, and nothing was stored."""

    def __init__(self, problems: Sequence["Problem"]) -> None:
        super().__init__("\n".join(map(describe, problems)))
        self.problems = list(problems)


class NotFoundError(OncueError):
    """There is no such task, run, queue or other thing."""


class RefusedError(OncueError):
    """The request is valid, but the present state forbids it, as with an unmet `needs` or a full queue."""


class ConflictError(RefusedError):
    """Someone else changed the thing since the given version."""


class AccessError(OncueError):
    """The token or password is missing, wrong, or not enough for this call."""


class UnavailableError(OncueError):
    """No server could be reached, or none could take the call."""


class WaitTimeoutError(OncueError, TimeoutError):
    """The run or chain had not finished in the time allowed. It goes on. Of a chain, `run` is the newest run."""

    def __init__(self, run: "Run", chain: "Chain | None" = None) -> None:
        kind, it = ("chain", chain) if chain else ("run", run)
        super().__init__(f"{kind} {it.id} is still {it.status}" + (f": {it.reason}" if it.reason else ""))
        self.run, self.chain = run, chain


_BY_STATUS: dict[str, type[OncueError]] = {
    "INVALID_ARGUMENT": InvalidError,
    "NOT_FOUND": NotFoundError,
    "FAILED_PRECONDITION": RefusedError,
    "RESOURCE_EXHAUSTED": RefusedError,
    "ABORTED": ConflictError,
    "UNAUTHENTICATED": AccessError,
    "PERMISSION_DENIED": AccessError,
    "UNAVAILABLE": UnavailableError,
    # A server that stops cancels the calls that it still holds.
    "CANCELLED": UnavailableError,
}


def from_status(code: str, message: str, reason: str = "") -> OncueError:
    """The error for a gRPC status code, given by name."""
    error = _BY_STATUS.get(code, OncueError)(message)
    error.reason = reason
    return error


def describe(problem: "Problem") -> str:
    return f"{'.'.join(problem.path)}: {problem.message}" if problem.path else problem.message
