"""The one error of this package."""


class ScheduleError(ValueError):
    """A schedule, day filter, calendar or zone that has no meaning. `key` is the task-file key at fault, or ""."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key
        self.message = message
