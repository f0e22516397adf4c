"""Features that not every agent has. An agent lists its own when it connects, and gets no job that needs another.

An agent ignores fields that it does not know, so each new field of a job that changes what the job does needs a
capability: a line here, and one in `oncue.agent.capabilities`. Agents of 0.1.0 list none.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from oncue.v1.task_pb2 import Task

UPGRADE = "upgrade an agent"
# These two describe an agent, and no task needs them.
ONLY_IMAGES = "only_images"  # it runs and reads nothing on its own machine
KUBERNETES = "kubernetes"  # its containers run on other machines, and go on without it


class Capability(NamedTuple):
    # Whether a task needs it. Where the task alone cannot tell, its validator adds the name to `requires` instead.
    needed_by: Callable[[Task], object] | None = None
    how_to_get: str = UPGRADE


def _reaches_host(task: Task) -> bool:
    """Whether a task with an image also needs something of its agent's own machine."""
    if not task.HasField("image"):
        return False
    has_secret_file = any(text.file for text in task.env.values())
    return task.image.network not in ("", "none") or bool(task.trigger_path) or has_secret_file


CAPABILITIES: dict[str, Capability] = {
    "env_files": Capability(lambda task: task.env and any(text.file for text in task.env.values())),
    "ship": Capability(lambda task: task.HasField("ship") and task.ship.digest),
    "shell": Capability(lambda task: task.HasField("shell")),
    "ok_exit_codes": Capability(lambda task: task.ok_exit_codes),
    "apps": Capability(lambda task: task.from_app),
    "may_start": Capability(lambda task: task.may_start),
    "image": Capability(lambda task: task.HasField("image"), "start one with --containers"),
    "image_options": Capability(
        lambda task: task.image.mounts or task.image.network,
        "`mounts` and `network` need one with --containers podman or docker",
    ),
    "allow_host": Capability(_reaches_host, "start one with --allow-host beside --containers"),
    "bucket": Capability(),
    "dataset_queries": Capability(),  # `any`, `all`, `due_within`, and updates through a query
}

_shared: Callable[[tuple[str, ...]], frozenset[str]] = lru_cache(256)(frozenset)


def required_by(task: Task) -> frozenset[str]:
    return _shared(tuple(name for name, (needed_by, _) in CAPABILITIES.items() if needed_by and needed_by(task)))


def how_to_get(name: str) -> str:
    return CAPABILITIES[name].how_to_get if name in CAPABILITIES else UPGRADE
