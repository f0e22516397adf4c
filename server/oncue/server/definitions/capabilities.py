"""Features that not every agent has. An agent lists its own when it connects, and gets no job that needs another.

An agent ignores fields that it does not know, so each new field of a job that changes what the job does needs a
capability: a line here, and one in `oncue.agent.capabilities`. Agents of 0.1.0 list none.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from oncue.v1.task_pb2 import Task

UPGRADE = "upgrade an agent"


class Capability(NamedTuple):
    # Whether a task needs it. Where the task alone cannot tell, its validator adds the name to `requires` instead.
    needed_by: Callable[[Task], object] | None = None
    how_to_get: str = UPGRADE


CAPABILITIES: dict[str, Capability] = {
    "env_files": Capability(lambda task: task.env and any(text.file for text in task.env.values())),
    "ship": Capability(lambda task: task.HasField("ship") and task.ship.digest),
    "shell": Capability(lambda task: task.HasField("shell")),
    "apps": Capability(lambda task: task.from_app),
    "may_start": Capability(lambda task: task.may_start),
    "dataset_queries": Capability(),  # `any`, `all`, `due_within`, and updates through a query
}

_shared: Callable[[tuple[str, ...]], frozenset[str]] = lru_cache(256)(frozenset)


def required_by(task: Task) -> frozenset[str]:
    return _shared(tuple(name for name, (needed_by, _) in CAPABILITIES.items() if needed_by and needed_by(task)))


def how_to_get(name: str) -> str:
    return CAPABILITIES[name].how_to_get if name in CAPABILITIES else UPGRADE
