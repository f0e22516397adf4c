"""An agent that is frozen just as it starts an attempt must not go on with it once the lease is over."""

import signal
import time

import psutil
import pytest

from oncue.v1.run_pb2 import Run
from tests.support.agent_rig import SECOND, SHORT_LEASE, Rig
from tests.support.waiting import wait_until

# Makes an agent freeze itself on entering one function. It is also the app.
TRAP = """
import os, pathlib, signal

def trap(owner, name):
    original = getattr(owner, name)
    def frozen(*arguments, **options):
        signal.raise_signal(signal.SIGSTOP)
        return original(*arguments, **options)
    setattr(owner, name, frozen)

def plain():
    pathlib.Path("ran").touch()

async def awaited():
    plain()
"""


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        yield rig


def freeze_on_starting(rig, trap, run=None, **job):
    (rig.folder / "trap.py").write_text(TRAP)
    rig.start_agent("--app", "trap", prelude=TRAP + trap)
    lease = rig.start(run, lease_micros=SHORT_LEASE * SECOND, **job)
    wait_until(lambda: psutil.Process(rig.agent.pid).status() == psutil.STATUS_STOPPED)
    return lease


@pytest.mark.parametrize(
    "job", [{"run": "touch ran"}, {"call": "trap:plain"}, {"call": "trap:awaited"}], ids=lambda job: str(*job.values())
)
def test_an_attempt_whose_lease_ran_out_before_it_began_is_given_back(rig, job):
    lease = freeze_on_starting(rig, "from oncue.agent.executors.runner import Runner; trap(Runner, '_start')", **job)
    lapse = time.monotonic() + SHORT_LEASE
    wait_until(lambda: time.monotonic() > lapse)
    rig.answers_beats = False
    rig.agent.send_signal(signal.SIGCONT)
    assert rig.report(lease).status == Run.STATUS_READY
    assert not (rig.folder / "ran").exists()
