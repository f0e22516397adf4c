import asyncio
import os
import threading
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from oncue.agent.attempts.masking import Secrets
from oncue.agent.errors import JobError
from oncue.agent.process.commands import run_command
from oncue.agent.process.leases import kill_after, stop_after
from oncue.agent.process.output import Masker
from oncue.agent.process.protocol import Command
from oncue.agent.watching.trigger_paths import Paths
from tests.support.agent_rig import SECOND, alive, read_pids
from tests.support.supervisors import supervised


@pytest.fixture
async def supervisor():
    async with supervised():
        yield


@settings(
    derandomize=True, deadline=None, database=None, max_examples=300, suppress_health_check=[HealthCheck.too_slow]
)
@given(st.lists(st.text("ab", min_size=6, max_size=8), max_size=3), st.lists(st.text("ab", max_size=9), max_size=8))
def test_masking_hides_exactly_the_secrets_however_the_writes_fall(secrets, writes):
    masker = Masker(Secrets(secrets).needles)
    shown = b"".join(masker.feed(write.encode()) for write in writes) + masker.feed(b"", last=True)
    text = "".join(writes)
    hidden = {at + n for s in secrets for at in range(len(text)) if text.startswith(s, at) for n in range(len(s))}
    assert shown.decode() == Secrets(secrets).mask(text)
    assert shown.decode().replace("*", "") == "".join(c for at, c in enumerate(text) if at not in hidden)


def test_a_secret_is_masked_in_its_escaped_forms_and_as_a_number():
    secrets = Secrets(['pa"ss\\wörd', "12345678"])
    assert secrets.mask(r'{"k": "pa\"ss\\w\u00f6rd"}') == '{"k": "***"}'
    assert secrets.mask_data({"pin": 12345678, "n": 1, "none": None}) == {"pin": "***", "n": 1, "none": None}


@pytest.mark.parametrize(("lease", "stop", "kill"), [(5, 3.5, 4.25), (20, 14, 18), (600, 588, 598)])
def test_work_is_stopped_and_then_killed_before_its_lease_ends(lease, stop, kill):
    assert (stop_after(lease * SECOND), kill_after(lease * SECOND)) == (stop * SECOND, kill * SECOND)


async def test_a_command_gives_its_streams_apart(supervisor, tmp_path):
    (tmp_path / "in").write_text("fed")
    finished = await run_command(Command(["sh", "-c", "cat; echo oops >&2; exit 2"], stdin=f"{tmp_path}/in"))
    assert (finished.stdout, finished.failure) == (b"fed", "exited with code 2: oops")


async def test_a_command_that_ignores_sigterm_is_killed_when_cancelled(supervisor, tmp_path):
    argv = ["sh", "-c", "trap '' TERM; sleep 600 & echo $! > pid; wait"]
    task = asyncio.create_task(run_command(Command(argv, cwd=str(tmp_path)), grace=0.1))
    (pid,) = await asyncio.to_thread(read_pids, tmp_path / "pid")
    task.cancel()
    await asyncio.wait([task])
    assert not alive(pid)


async def test_a_command_is_held_to_its_time_and_size(supervisor):
    with pytest.raises(TimeoutError):
        await run_command(Command(["sleep", "600"]), timeout=0.05)
    with pytest.raises(JobError, match="limit of 1 MiB"):
        await run_command(Command(["yes"]), limit=1 << 20)


async def test_a_folder_that_hangs_delays_no_other(tmp_path, monkeypatch):
    mounted = threading.Event()
    exists = os.path.exists
    monkeypatch.setattr(os.path, "exists", lambda path: mounted.wait() if "/dead/" in str(path) else exists(path))
    (tmp_path / "flag").touch()
    paths = Paths(lambda: None)
    paths.watch([f"{tmp_path}/flag", f"{tmp_path}/dead/flag"])
    while not paths.changes.get(f"{tmp_path}/flag"):
        await paths.refresh()
    assert paths.take_changes() == {f"{tmp_path}/flag": True, f"{tmp_path}/dead/flag": False}
    mounted.set()
    while not paths.changes:
        await asyncio.sleep(0)
        await paths.refresh()
    assert paths.changes == {f"{tmp_path}/dead/flag": True}


async def test_a_pause_of_the_agent_is_not_taken_for_a_folder_that_hangs(tmp_path, monkeypatch):
    loop, resumed = asyncio.get_running_loop(), threading.Event()

    def pause():
        time.sleep(0.5)
        resume(20)

    def resume(turns):  # The thread is the last to go on.
        loop.call_soon(resume, turns - 1) if turns else resumed.set()

    def exists(path):
        loop.call_soon_threadsafe(pause)
        return resumed.wait()

    paths = Paths(lambda: None)
    paths.watch([f"{tmp_path}/flag"])
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "exists", exists)
        await paths.refresh()
    assert paths.changes == {f"{tmp_path}/flag": True}


async def test_many_paths_in_one_folder_are_each_told_once(tmp_path):
    paths = Paths(lambda: None)
    paths.watch(f"{tmp_path}/{n}" for n in range(500))
    await paths.refresh()
    assert list(paths.take_changes().values()) == [False] * 500
    paths.forget([f"{tmp_path}/8"])
    (tmp_path / "7").touch()
    (tmp_path / "8").touch()
    (tmp_path / "9").symlink_to("nowhere")
    while not paths.changes:
        await paths.refresh()
    assert paths.take_changes() == {f"{tmp_path}/7": True}
