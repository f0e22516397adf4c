"""The one error of sources and connections, and how it is worded."""

from collections.abc import Iterator
from contextlib import contextmanager

from oncue.client.version import how_to_install

MAX_REPLY = 16 << 20


class SourceError(Exception):
    """Why an outside system could not be read, as one line for people. The caller masks secrets in it."""

    def __init__(self, message: str, *, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def too_large(what: str) -> SourceError:
    return SourceError(f"{what} is over the limit of {MAX_REPLY >> 20} MiB")


@contextmanager
def extra(name: str, purpose: str) -> Iterator[None]:
    """Wraps the import of an optional library."""
    try:
        yield
    except ImportError as error:
        raise SourceError(f"{purpose} needs an extra on the agent: {how_to_install(name)}") from error
