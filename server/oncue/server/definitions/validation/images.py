"""Checks a task's `image`."""

from collections.abc import Callable

from oncue.server.definitions.model import Path
from oncue.server.definitions.validation.names import quote
from oncue.server.definitions.validation.scope import Scope
from oncue.taskfile.values.images import read_cpus, read_memory, read_mount, read_name, read_network
from oncue.v1 import task_pb2


def check_image(scope: Scope, task: task_pb2.Task) -> None:
    image = task.image
    if not task.HasField("run"):
        scope.error(("image",), "`image` goes only with `run`")
    if task.user:
        scope.error(("user",), "`user` does not go with `image`, whose own user runs the command")
    if task.cwd and not task.cwd.startswith("/"):
        scope.error(("cwd",), "with `image`, `cwd` is a folder inside the container, and must begin with /")
    scope.require(("image",), "`image`", image, "name")
    scope.choice(("image",), image, "pull")
    for key, read in [("name", read_name), ("memory", read_memory), ("cpus", read_cpus), ("network", read_network)]:
        if text := getattr(image, key):
            _check(scope, ("image", key), read, text)
    for place, text in enumerate(image.mounts):
        _check(scope, ("image", "mounts", place), read_mount, text)


def _check(scope: Scope, path: Path, read: Callable[[str], object], text: str) -> None:
    try:
        read(text)
    except ValueError as error:
        scope.error(path, f"{quote(text)} {error}")
