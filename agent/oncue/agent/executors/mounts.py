"""The folders of this machine that a container gets.

A runtime takes a mount as a path, and follows links in it some time after the agent has checked it. A job that can
write above that path could put a link there in between. So such jobs take turns.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import PurePath

from oncue.agent.attempts.attempt import Attempt
from oncue.agent.errors import JobError, NotYet
from oncue.agent.executors import images
from oncue.taskfile.values.images import read_mount


def claim(attempt: Attempt) -> list[str]:
    """The runtime's options for its mounts, which it notes in `state`. Raises NotYet while another is in the way."""
    wanted = [images.checked(read_mount, text) for text in attempt.job.job.image.mounts]
    mounts = [mount._replace(source=attempt.job.policy.mount(mount.source)) for mount in wanted]
    attempt.state = {"mounts": [(mount.source, mount.read_only) for mount in mounts]}
    if mounts and (rivals := list(_rivals(attempt))):
        other, why = max(rivals, key=lambda rival: rival[0].job.may_start)
        if other.job.may_start:
            raise JobError(f"it cannot wait for run {other.lease.run_id}, which may be waiting for it: {why}")
        raise NotYet(f"for run {other.lease.run_id} to end: {why}")
    return [f"--volume={mount.source}:{mount.target}{':ro' if mount.read_only else ''}" for mount in mounts]


def _rivals(attempt: Attempt) -> Iterator[tuple[Attempt, str]]:
    """Those that are waiting count too if they came first, so that none waits for ever."""
    came_first = True
    for other in attempt.host.live.values():
        if other is attempt:
            came_first = False
        elif other.job.kind == "image" and other.state and (other.started or came_first):
            for pair in product(attempt.state["mounts"], other.state["mounts"]):
                (outer, read_only), (inner, _) = sorted(pair)  # A folder sorts before what is in it.
                if not read_only and PurePath(outer) in PurePath(inner).parents:
                    yield other, f"a job that can write to {outer} could redirect a mount of {inner}"
