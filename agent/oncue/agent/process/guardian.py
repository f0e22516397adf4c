"""A process of its own that kills an agent's process trees when the agent dies or a lease is about to lapse."""

import fcntl
import os
import select
import signal
import sys

from oncue.agent import clock
from oncue.agent.process import trees
from oncue.agent.process.process_table import THE_AGENT, Roster, kill_after

_LOOK_EVERY = 0.2


def guard(agent: int, roster: Roster, lock: int) -> None:
    # Standard input is a socket that ends when the agent dies, unless a function has forked and so holds it open.
    while os.getppid() == agent and not select.select([0], [], [], _LOOK_EVERY)[0]:
        _end_lapsing(agent, roster)
    trees.kill([trees.Tree(mark, pid) for _, mark, pid, _ in roster.entries() if pid != THE_AGENT], agent)
    os.ftruncate(lock, 0)  # Tells the agent's next life that nothing is left.
    fcntl.flock(lock, fcntl.LOCK_UN)


def _end_lapsing(agent: int, roster: Roster) -> None:
    silence = clock.now() - roster.base
    lapsing = []
    for place, mark, pid, lease in roster.entries():
        if not lease or silence < kill_after(lease):
            continue
        if pid == THE_AGENT:
            _kill_agent(agent, "a function that may be retried was outliving its lease")
            continue
        lapsing.append(trees.Tree(mark, pid))
        if roster.condemn(place, mark) and not pid:
            _kill_agent(agent, "it was frozen while starting a process, which would have outlived its lease")
    trees.kill(lapsing, agent)


def _kill_agent(agent: int, why: str) -> None:
    if os.getppid() == agent:
        os.kill(agent, signal.SIGKILL)
        print(f"oncue: killed the agent: {why}", file=sys.stderr)


if __name__ == "__main__":
    # A service manager may signal the agent's whole group of processes, and the guardian must be the last to go.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    agent_pid, roster_fd, lock_fd = map(int, sys.argv[1:])
    guard(agent_pid, Roster(roster_fd), lock_fd)
