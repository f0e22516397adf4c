"""The modules that an agent was given with --app."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence

from oncue.agent.errors import AgentError
from oncue.agent.executors.python import worker
from oncue.agent.process.environment import inherited


def worker_argv(mode: str, modules: Sequence[str]) -> list[str]:
    # -P keeps files in the working folder from standing in for Python's own modules. -u loses no output in a crash.
    return [sys.executable, "-P", "-u", "-m", worker.__name__, mode, *modules]


def import_failure(modules: Sequence[str], printed: str) -> str:
    """In one line, from what a worker printed before it gave up."""
    last_line = printed.strip().rpartition("\n")[2]
    return f"cannot import {', '.join(modules)}: {last_line or 'the process ended with no message'}"


def list_async_functions(modules: Sequence[str]) -> frozenset[str]:
    """Imports them in a process of their own. Raises AgentError, with the traceback, if that fails."""
    if not modules:
        return frozenset()
    env = {os.fsdecode(name): os.fsdecode(value) for name, value in inherited().items()}
    done = subprocess.run(worker_argv(worker.LIST, modules), env=env, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode or not done.stdout:
        printed = done.stderr.decode(errors="replace").strip()
        raise AgentError(import_failure(modules, printed) + (f"\n{printed}" if "\n" in printed else ""))
    return frozenset(json.loads(done.stdout.splitlines()[-1]))
