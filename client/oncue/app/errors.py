"""What `oncue.app` raises, besides the client's errors."""

from oncue.client.errors import InvalidError, NotFoundError, OncueError


class ArgumentError(InvalidError, TypeError):
    """An argument is missing or unknown, or does not fit its annotation."""


class ResultError(OncueError):
    """What a function returned cannot travel as JSON, or does not fit its annotation."""


class RunFailedError(OncueError):
    """The run ended without completing. The message has the job's traceback, if it raised."""

    def __init__(self, run_id: int, task: str, status: str, reason: str, output: str) -> None:
        super().__init__(run_id, task, status, reason, output)
        self.run_id, self.task, self.status, self.reason = run_id, task, status, reason
        self.output = output
        """The end of what its last attempt printed."""

    def __str__(self) -> str:
        ending = self.status if self.status == "failed" else f"was {self.status}"
        summary = f"run {self.run_id} of {self.task} {ending}" + (f": {self.reason}" if self.reason else "")
        return f"{summary}\n\n{self.output.rstrip()}" if self.output.strip() else summary


def no_such_run(task: str, run_id: int) -> NotFoundError:
    """It does not say whose the run is, since the id may come from a visitor to a web page."""
    return NotFoundError(f"task {task} has no run {run_id}")
