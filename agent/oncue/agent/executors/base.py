"""The one interface behind which every kind of work runs."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any

from oncue.agent.attempts.attempt import LOST, Attempt
from oncue.agent.process import protocol
from oncue.agent.process.protocol import Exit
from oncue.v1.agent_service_pb2 import Lease


class Executor(ABC):
    """Whichever method is called, it sees to it that `attempt.finish` is called once all of the work has ended."""

    @abstractmethod
    def start(self, attempt: Attempt) -> None:
        """Starts the work without blocking. An error that it raises fails the attempt."""

    @abstractmethod
    def attach(self, attempt: Attempt) -> None:
        """Takes up an attempt that an earlier agent started, perhaps with other options. It may have ended since."""

    @abstractmethod
    def stop(self, attempt: Attempt) -> None:
        """Begins to end the work, for the reason in `attempt.ending`."""

    async def survivors(self) -> list[tuple[Lease, Any]]:
        """The lease and `state` of each attempt to `attach` that runs elsewhere than under the supervisor."""
        return []

    async def close(self) -> None:  # noqa: B027
        """Called as the agent ends."""

    async def recover(self) -> None:  # noqa: B027
        """Called once, after every `attach` and before the agent takes work, to clear what dead agents left."""


class SupervisedExecutor(Executor):
    """For work that the supervisor runs. `start` calls `attempt.spawn` or `attempt.call`, and then `attach`."""

    @abstractmethod
    def exited(self, attempt: Attempt, exit: Exit) -> None:
        """Finishes the attempt. A timeout, an abort, a lapse or a failure to start is already in `attempt.ending`."""

    def attach(self, attempt: Attempt) -> None:
        assert attempt.handle
        attempt.handle.on_exit = partial(self._on_exit, attempt)

    def stop(self, attempt: Attempt) -> None:
        assert attempt.handle and attempt.ending
        status, reason = attempt.ending
        attempt.handle.stop(protocol.LAPSED if status == LOST else protocol.ABORTED, reason)

    def _on_exit(self, attempt: Attempt, exit: Exit) -> None:
        attempt.ended(exit)
        try:
            self.exited(attempt, exit)
        except Exception as error:
            attempt.fail(error)
