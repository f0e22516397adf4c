"""Attempts that are an item update. The agent does these itself, so they end with it, and the database rolls back."""

from oncue.agent.attempts.attempt import LOST, READY, Attempt, TaskRun
from oncue.agent.datasets import run_update
from oncue.agent.errors import JobError
from oncue.agent.executors.base import Executor


class UpdateExecutor(Executor):
    def start(self, attempt: Attempt) -> None:
        attempt.start_timer()
        TaskRun(attempt, _update(attempt))

    def attach(self, attempt: Attempt) -> None:
        attempt.finish(LOST, "its agent restarted without it")

    def stop(self, attempt: Attempt) -> None:
        """The attempt's TaskRun is stopped instead."""


async def _update(attempt: Attempt) -> object:
    await attempt.register()
    if attempt.lease_left() <= 0:
        attempt.stop(READY, "")
        raise JobError("it was stopped")
    return await run_update(attempt)
