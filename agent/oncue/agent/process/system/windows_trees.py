"""On Windows a tree is a job object, which no process can leave. It is named after its mark."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import pywintypes
import win32job

KILLED = 1  # The exit code, as taskkill gives it.


def job_name(mark: int) -> str:
    return f"oncue-{mark:x}"


def new_job(name: str, limits: int) -> Any:
    job = win32job.CreateJobObject(None, name)
    set_limits(job, limits)
    return job


def set_limits(job: Any, limits: int) -> None:
    settings = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
    settings["BasicLimitInformation"]["LimitFlags"] = limits
    win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, settings)


class Tree:
    def __init__(self, mark: int, job: Any = None) -> None:
        self.job = job
        self.members = 0
        """How many there were at the last survey."""
        if job is None:
            with suppress(pywintypes.error):  # It went, with its processes, when its supervisor died.
                self.job = win32job.OpenJobObject(win32job.JOB_OBJECT_ALL_ACCESS, False, job_name(mark))

    def terminate(self) -> None:
        """Windows has no request to stop that programs commonly obey, so there is nothing to wait for."""
        self.kill()

    def kill(self) -> None:
        win32job.TerminateJobObject(self.job, KILLED)

    def busy(self) -> bool:
        return False

    def has_draining_filter(self) -> bool:
        """cmd and PowerShell wait for all of a pipeline."""
        return False


def marks_in_use() -> set[int]:
    """None outlives its supervisor."""
    return set()


def survey(trees: Collection[Tree]) -> None:
    for tree in trees:
        if tree.job is not None:
            counts = win32job.QueryInformationJobObject(tree.job, win32job.JobObjectBasicAccountingInformation)
            tree.members = counts["ActiveProcesses"]
