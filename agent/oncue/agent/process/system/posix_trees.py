"""Finds and signals all the processes that a command has started.

A tree is its first process's session, every process that carries its mark, and their descendants. On Linux the mark is
the soft limit on file locks, which the kernel does not enforce and which survives setsid, orphaning and `env -i`.
Elsewhere it is an environment variable.
"""

import os
import resource
import signal
import stat
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

import psutil

MARK_VARIABLE = "ONCUE_TREE"
RLIMIT_LOCKS = 10
PORTABLE = (
    sys.platform != "linux"
    or bool(os.environ.get("ONCUE_PORTABLE"))
    or resource.getrlimit(RLIMIT_LOCKS)[1] != resource.RLIM_INFINITY
)


class Tree:
    def __init__(self, mark: int, session: int = 0) -> None:
        """`session` is the first process's id, or 0 if that is not known."""
        self.mark = mark
        self.session = session
        self.members: set[psutil.Process] = set()
        """As of the last survey."""

    def terminate(self) -> None:
        self._send(signal.SIGTERM)
        self._send(signal.SIGCONT)  # A stopped process cannot act on SIGTERM.

    def kill(self) -> None:
        self._send(signal.SIGKILL)

    def busy(self) -> bool:
        """Whether a member is computing or waiting for the disk, and so may be about to print."""
        for member in self.members:
            with suppress(psutil.Error):
                if member.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP):
                    return True
        return False

    def has_draining_filter(self) -> bool:
        """Whether a member reads a pipe that nothing writes to any more, as `tee` does after `exec > >(tee log)`.

        Such a process passes on the rest of its input and ends. Only Linux shows this.
        """
        read, written = set(), set()
        for member in self.members:
            with suppress(OSError):
                folder = f"/proc/{member.pid}/fd/"
                for fd in os.listdir(folder):
                    target = os.readlink(folder + fd)
                    if target.startswith("pipe:") and os.lstat(folder + fd).st_mode & stat.S_IWUSR:
                        written.add(target)
                    elif target.startswith("pipe:") and fd == "0" and os.getsid(member.pid) == self.session:
                        read.add(target)
        return bool(read - written)

    def _send(self, number: signal.Signals) -> None:
        # Parents first, so that a shell does not live to run its next command when a child dies.
        for member in sorted(self.members, key=lambda member: (member.pid != self.session, member.create_time())):
            with suppress(psutil.Error):
                member.send_signal(number)


def marks_in_use() -> set[int]:
    return {mark for *_, mark in _processes()}


def survey(trees: Collection[Tree]) -> None:
    """Brings the members of all the trees up to date, in one pass over the machine's processes."""
    by_mark = {tree.mark: tree for tree in trees}
    by_session = {tree.session: tree for tree in trees if tree.session}
    by_member = {member: tree for tree in trees for member in tree.members}
    children: defaultdict[int, list[psutil.Process]] = defaultdict(list)
    found = []
    for process, parent, session, mark in _processes():
        children[parent].append(process)
        if tree := by_mark.get(mark) or by_session.get(session) or by_member.get(process):
            found.append((process, tree))
    members: dict[Tree, set[psutil.Process]] = {tree: set() for tree in trees}
    while found:
        process, tree = found.pop()
        members[tree].add(process)
        found += [(child, tree) for child in children.pop(process.pid, ())]
    for tree in trees:
        tree.members = members[tree]


def _processes() -> Iterator[tuple[psutil.Process, int, int, int]]:
    """Yields each live process but this one, with its parent, session and mark."""
    for pid in set(psutil.pids()) - {os.getpid()}:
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
