"""Finds and signals all the processes that a command has started.

A tree is its first process's session, every process that carries its mark, and their descendants. On Linux the mark is
the soft limit on file locks, which the kernel does not enforce and which survives setsid, orphaning and `env -i`.
Elsewhere it is an environment variable.
"""

import os
import resource
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

MARK_VARIABLE = "ONCUE_TREE"
RLIMIT_LOCKS = 10
PORTABLE = (
    sys.platform != "linux"
    or bool(os.environ.get("ONCUE_PORTABLE"))
    or resource.getrlimit(RLIMIT_LOCKS)[1] != resource.RLIM_INFINITY
)
# A process that outlives SIGKILL this long is stuck in the kernel, and will run none of its own code again.
KILL_PATIENCE = 5.0


@dataclass(eq=False)
class Tree:
    mark: int
    session: int
    """The first process's id, or 0 if it is not known."""
    members: set[psutil.Process] = field(default_factory=set)


def marked_processes(agent: int) -> Iterator[tuple[psutil.Process, int, int, int]]:
    """Yields each live process but the agent and this one, with its parent, session and mark."""
    for pid in set(psutil.pids()) - {agent, os.getpid()}:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            with process.oneshot():
                if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    yield process, process.ppid(), os.getsid(pid), _mark_of(process)


def _mark_of(process: psutil.Process) -> int:
    try:
        return int(process.environ().get(MARK_VARIABLE, 0)) if PORTABLE else process.rlimit(RLIMIT_LOCKS)[0]
    except (psutil.Error, OSError, ValueError):
        return 0


def survey(trees: Collection[Tree], agent: int) -> None:
    """Brings the members of all the trees up to date, in one pass over the machine's processes."""
    by_mark = {tree.mark: tree for tree in trees}
    by_session = {tree.session: tree for tree in trees if tree.session}
    by_member = {member: tree for tree in trees for member in tree.members}
    children: defaultdict[int, list[psutil.Process]] = defaultdict(list)
    found = []
    for process, parent, session, mark in marked_processes(agent):
        children[parent].append(process)
        if tree := by_mark.get(mark) or by_session.get(session) or by_member.get(process):
            found.append((process, tree))
    for tree in trees:
        tree.members = set()
    while found:
        process, tree = found.pop()
        tree.members.add(process)
        found += [(child, tree) for child in children.pop(process.pid, ())]


def send(tree: Tree, number: signal.Signals) -> None:
    """Signals the members that the last survey found."""
    # Parents first, so that a shell does not live to run its next command when a child dies.
    for member in sorted(tree.members, key=lambda member: (member.pid != tree.session, member.create_time())):
        with suppress(psutil.Error):
            member.send_signal(number)


def kill(trees: Collection[Tree], agent: int) -> None:
    """Kills the trees, and returns when they are gone."""
    give_up = time.monotonic() + KILL_PATIENCE
    while trees and time.monotonic() < give_up:
        survey(trees, agent)
        trees = [tree for tree in trees if tree.members]
        for tree in trees:
            send(tree, signal.SIGKILL)
        time.sleep(0.01)
