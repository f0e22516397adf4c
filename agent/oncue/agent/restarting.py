"""Finds the moment at which an agent can restart in place.

The agent then leaves its supervisor running, and `system.restart_in_place` starts it anew. `Supervisor.open` meets that
supervisor again, and `Runner.recover` takes up its attempts. An agent that was killed comes back in the same way.
"""

import asyncio
import logging
import subprocess
import sys
from collections.abc import Sequence
from functools import partial

from oncue.agent.errors import AgentError
from oncue.agent.executors.python.modules import list_async_functions
from oncue.agent.executors.runner import Runner
from oncue.agent.threads import in_thread

log = logging.getLogger(__name__)


async def until_ready(wanted: asyncio.Event, runner: Runner, apps: Sequence[str]) -> None:
    """Returns once a restart is wanted and would harm nothing. From then on the runner starts no work."""
    while True:
        await wanted.wait()
        wanted.clear()
        if problem := await in_thread(partial(_check_installed_code, apps)):
            log.error("Not restarting, since the code now installed does not load: %s", problem)
            continue
        if runner.busy_itself and not runner.draining:
            log.info("Restarting as soon as no item update is running")
        while runner.busy_itself and not runner.draining:
            await asyncio.sleep(0.05)
        if not runner.draining:
            runner.frozen = True
            log.info("Restarting, with %d runs going on", len(runner.host.live))
            return
        log.warning("Not restarting, since this agent is stopping")


def _check_installed_code(apps: Sequence[str]) -> str:
    """Says what is wrong with it, so that a broken upgrade does not take a working agent away."""
    try:
        done = subprocess.run([sys.executable, "-P", "-c", "import oncue.cli, oncue.agent.app"], capture_output=True)
        list_async_functions(apps)
    except (OSError, AgentError) as error:
        return str(error)
    last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return (last_line or f"exit code {done.returncode}") if done.returncode else ""
