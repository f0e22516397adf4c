"""Which run the calling code belongs to."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from datetime import datetime


class CurrentRun:
    variables: Mapping[str, str]
    """What a command would find in its environment for this run: the task's `env`, and those that begin with ONCUE_."""
    access: Mapping[str, str]
    """The ONCUE_ variables with which a client acts as this attempt. Empty if it may start no run."""
    write: Callable[[bytes], None] | None = None
    """Adds to the run's output, in a worker that several runs share."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.variables, self.access = variables, {}

    def __repr__(self) -> str:
        return f"<attempt {self.attempt} of run {self.id} of {self.task}>"

    @property
    def id(self) -> int:
        return int(self.variables["ONCUE_RUN_ID"])

    @property
    def task(self) -> str:
        return self.variables["ONCUE_TASK"]

    @property
    def attempt(self) -> int:
        """From 1."""
        return int(self.variables["ONCUE_ATTEMPT"])

    @property
    def trigger(self) -> str:
        return self.variables["ONCUE_TRIGGER"]

    @property
    def due_at(self) -> datetime:
        """In the task's zone. A retry or a backfill has the original time here, so use it in place of the present."""
        return datetime.fromisoformat(self.variables["ONCUE_DUE_AT"])


class Scope:
    in_context: ContextVar[CurrentRun | None] = ContextVar("oncue_run", default=None)
    in_process: CurrentRun | None = None
    """Set by a worker that makes one call at a time, so that the function's own threads find the run too."""

    @classmethod
    def find(cls) -> CurrentRun | None:
        return cls.in_context.get() or cls.in_process


def current_run() -> CurrentRun:
    """The run that this function was called for."""
    if run := Scope.find():
        return run
    raise RuntimeError("this code is not part of a run; in a test, use `enqueue` inside `with app.inline():`")
