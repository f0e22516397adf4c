"""All that the agent does differently on different operating systems."""

from oncue.agent.process.system.posix import (
    DETACHED,
    allow_descriptors,
    find_account,
    handle_signals,
    new_event_loop,
    open_plain_file,
    restart_in_place,
    try_lock,
    unlock,
)
from oncue.agent.process.system.posix_spawn import Pipe, Process, Spawner, describe_exit
from oncue.agent.process.system.posix_trees import Tree, marks_in_use, survey

__all__ = [
    "DETACHED",
    "Pipe",
    "Process",
    "Spawner",
    "Tree",
    "allow_descriptors",
    "describe_exit",
    "find_account",
    "handle_signals",
    "marks_in_use",
    "new_event_loop",
    "open_plain_file",
    "restart_in_place",
    "survey",
    "try_lock",
    "unlock",
]
