"""Supervisors outlive their agents, so tests have to find and end them."""

import os
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from oncue.agent.process.client import Supervisor
from oncue.agent.process.protocol import Record

PLACES = ("supervisor/lock", "*/supervisor/lock", "agents/*/supervisor/lock", "*/agents/*/supervisor/lock")


def supervisors_in(folder):
    """The live supervisors whose state folder is in this folder."""
    found = []
    for lock in (lock for place in PLACES for lock in Path(folder).glob(place)):
        with lock.open("rb") as file, suppress(psutil.Error):
            record = Record.read(file.fileno())
            if record and os.path.realpath(lock.parent) in map(os.path.realpath, psutil.Process(record.pid).cmdline()):
                found.append(psutil.Process(record.pid))
    return found


def end_supervisors(folder):
    """Has each kill its jobs and leave, as soon as its agent has gone."""
    for supervisor in supervisors_in(folder):
        with suppress(psutil.Error):
            supervisor.terminate()
            supervisor.resume()


@asynccontextmanager
async def supervised():
    """A supervisor for the running event loop, with no agent around it."""
    with tempfile.TemporaryDirectory() as folder:
        supervisor = Supervisor(Path(folder), lambda: "test", transient=True)
        await supervisor.open()
        supervisor.resume()
        try:
            yield supervisor
        finally:
            await supervisor.close()
