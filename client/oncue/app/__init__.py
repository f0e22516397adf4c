"""Python functions as tasks: declare them with `@app.task`, and start them with `enqueue`."""

from oncue.app.application import App
from oncue.app.context import CurrentRun, current_run
from oncue.app.errors import ArgumentError, RunFailedError
from oncue.app.handles import RunHandle
from oncue.app.tasks import Enqueuer, Task

__all__ = ["App", "ArgumentError", "CurrentRun", "Enqueuer", "RunFailedError", "RunHandle", "Task", "current_run"]
