"""The ways in which the server refuses a call. Each is named after its gRPC status code."""

import errno


class Refusal(Exception):
    """A call was refused and changed nothing.

    The message names the cause for people, and `reason` names it for programs. Reasons are listed in docs/api.md.
    """

    code = "UNKNOWN"
    reason = "unknown"

    def __init__(self, message: str = "", *, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason or self.reason


class Invalid(Refusal):
    code = "INVALID_ARGUMENT"
    reason = "invalid"


class NotFound(Refusal):
    code = "NOT_FOUND"
    reason = "not_found"


class WrongState(Refusal):
    code = "FAILED_PRECONDITION"
    reason = "wrong_state"


class Stale(Refusal):
    code = "ABORTED"
    reason = "version_conflict"


class OverLimit(Refusal):
    code = "RESOURCE_EXHAUSTED"
    reason = "over_limit"


class Unauthenticated(Refusal):
    code = "UNAUTHENTICATED"
    reason = "unauthenticated"


class Denied(Refusal):
    code = "PERMISSION_DENIED"
    reason = "denied"


class Unavailable(Refusal):
    """The same call may work later, or on another server."""

    code = "UNAVAILABLE"
    reason = "unavailable"


class Internal(Refusal):
    """What a caller is told in place of an unexpected error, whose text could hold a secret."""

    code = "INTERNAL"
    reason = "internal"

    def __init__(self) -> None:
        super().__init__("the server failed; its log has the cause")


class StartError(Exception):
    """The server cannot start. The message names the cause, for the operator to read."""


class Outage(StartError):
    """It cannot start yet: the database is away or a disk is full."""


def file_error(what: str, error: OSError) -> StartError:
    kind = Outage if error.errno in (errno.ENOSPC, errno.EDQUOT) else StartError
    return kind(f"{what}: {error.strerror}")
