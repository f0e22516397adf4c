"""Jobs outlive their agent, and do not outlive their supervisor."""

import os
import signal

import pytest

from oncue.v1.agent_service_pb2 import Inputs
from oncue.v1.run_pb2 import Run
from tests.support.agent_rig import SECOND, SHORT_LEASE, alive, read_pids, wait_for_sleep
from tests.support.waiting import program

STUBBORN = "trap '' TERM; echo $$ > pid; exec sleep 600"


def after(name):
    return f"until [ -e {name} ]; do sleep 0.02; done"


def kill(rig):
    rig.agent.kill()
    rig.agent.wait()


def test_the_next_agent_finds_jobs_with_all_their_output_and_their_true_exit_code(rig):
    rig.start_agent()
    rig.attachments["payload"] = [b"7"]
    ends_meanwhile = rig.start(
        f'echo $$ > pid; echo a; {after("away")}; seq 1500000; cp "$ONCUE_PAYLOAD" "$ONCUE_RESULT"; exit 3',
        inputs=Inputs(attachments=["payload"]),
    )
    goes_on = rig.start(
        f"printf 'a hunt'; {after('back')}; echo er2-pw; echo 8 > $ONCUE_RESULT", secrets=["hunter2-pw"]
    )
    aborted = rig.start("echo a; exec sleep 600")
    leases = [ends_meanwhile, goes_on, aborted]
    rig.wait(lambda: all(map(rig.output, leases)))
    kill(rig)
    (rig.folder / "away").touch()
    rig.wait(lambda: not alive(*read_pids(rig.folder / "pid")))
    assert not any(b"hunter2" in path.read_bytes() for path in (rig.folder / "data").rglob("*") if path.is_file())
    rig.start_agent()
    old, new = rig.hellos
    assert {attempt.token for attempt in new.holding} == {lease.token for lease in leases}
    assert (new.id, new.life) == (old.id, old.life)
    outcome = rig.report(ends_meanwhile).outcome
    assert (outcome.exit_code, outcome.result) == (3, "7")
    assert rig.output(ends_meanwhile) == b"a\n" + b"".join(b"%d\n" % n for n in range(1, 1_500_001))
    (rig.folder / "back").touch()
    assert (rig.report(goes_on).outcome.result, rig.output(goes_on)) == ("8", b"a ***\n")
    assert rig.abort(aborted).status == Run.STATUS_ABORTED
    rig.wait(
        lambda: not [*rig.folder.glob("data/agents/*/work/*"), *rig.folder.glob("data/agents/*/supervisor/jobs/*")]
    )


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP])
def test_an_idle_agent_keeps_its_incarnation_so_that_runs_on_their_way_to_it_are_not_lost(rig, number):
    agent = rig.start_agent()
    agent.send_signal(number)
    if number == signal.SIGKILL:
        agent.wait()
        rig.start_agent()
    rig.wait(lambda: len(rig.hellos) == 2)
    assert rig.hellos[0].life == rig.hellos[1].life


def test_timeouts_and_leases_are_enforced_with_no_agent(rig):
    rig.start_agent()
    leased = rig.start(STUBBORN, lease_micros=SHORT_LEASE * SECOND)
    timed = rig.start("echo $$ > timed; exec sleep 600", timeout_micros=4 * SECOND)
    rig.start("echo $$ > free; exec sleep 600")
    pids = [read_pids(rig.folder / name)[0] for name in ("pid", "timed", "free")]
    kill(rig)
    rig.wait(lambda: not any(map(alive, pids[:2])))
    rig.start_agent()
    assert rig.report(leased).status == Run.STATUS_LOST
    assert (rig.report(timed).status, rig.report(timed).outcome.reason) == (Run.STATUS_FAILED, "timed out after 4 s")
    assert alive(pids[2])


@pytest.mark.parametrize("portable", ["", "1"])
def test_a_dead_supervisors_jobs_are_killed_before_they_are_lost_but_not_what_finished_runs_left(rig, portable):
    rig.start_agent(env={"ONCUE_PORTABLE": portable})
    rig.run("sleep 600 >/dev/null 2>&1 & echo $! > left")
    (left,) = read_pids(rig.folder / "left")
    try:
        lease = rig.start(f"({program('setsid')} sleep 600 & echo $! >> pids); echo $$ >> pids; sleep 600")
        pids = read_pids(rig.folder / "pids", 2)
        wait_for_sleep(pids[:1])
        rig.supervisor().kill()
        assert rig.report(lease).status == Run.STATUS_LOST
        assert not any(map(alive, pids))
        assert alive(left)
        assert rig.run("echo again")[1] == b"again\n"
    finally:
        os.kill(left, signal.SIGKILL)


def test_when_both_die_the_next_agent_says_hello_only_when_the_old_processes_are_gone(rig):
    rig.start_agent()
    rig.start(STUBBORN)
    (pid,) = read_pids(rig.folder / "pid")
    kill(rig)
    rig.supervisor().kill()
    rig.start_agent()
    assert not alive(pid)
    old, new = rig.hellos
    assert (new.id, list(new.holding)) == (old.id, []) and new.life != old.life


def test_a_frozen_supervisor_does_not_let_a_job_outlive_its_lease(rig):
    rig.start_agent()
    lease = rig.start(STUBBORN, lease_micros=SHORT_LEASE * SECOND)
    (pid,) = read_pids(rig.folder / "pid")
    rig.supervisor().suspend()
    rig.answers_beats = False
    assert rig.report(lease).status == Run.STATUS_LOST
    assert not alive(pid)


def test_sighup_restarts_in_place_and_the_old_supervisor_is_replaced_once_it_is_idle(rig):
    agent = rig.start_agent()
    lease = rig.start(f"echo a; {after('go')}; echo b")
    rig.wait(lambda: rig.output(lease))
    supervisor = rig.supervisor()
    agent.send_signal(signal.SIGHUP)
    rig.wait(lambda: len(rig.hellos) == 2)
    assert agent.poll() is None and rig.hellos[0].life == rig.hellos[1].life
    assert [attempt.token for attempt in rig.hellos[1].holding] == [lease.token]
    (rig.folder / "go").touch()
    assert (rig.report(lease).status, rig.output(lease)) == (Run.STATUS_COMPLETED, b"a\nb\n")
    rig.wait(lambda: rig.supervisor() not in (None, supervisor))
    assert rig.run("echo c")[1] == b"c\n"
    agent.terminate()
    assert agent.wait(60) == 0 and "Traceback" not in rig.log
    assert not rig.supervisor()


def test_a_closed_terminal_drains_the_agent(rig):
    terminal, its_end = os.openpty()
    name = os.ttyname(its_end)
    agent = rig.start_agent(launcher=[program("setsid"), "sh", "-c", f'exec "$@" <> {name}', "sh"])
    lease = rig.start(f"echo a; {after('go')}")
    rig.wait(lambda: rig.output(lease))
    os.close(its_end)
    os.close(terminal)
    rig.wait(lambda: any(message.draining for message in rig.messages))
    (rig.folder / "go").touch()
    assert (rig.report(lease).status, agent.wait(60), len(rig.hellos)) == (Run.STATUS_COMPLETED, 0, 1)


def test_an_agent_does_not_restart_on_code_that_does_not_load(rig):
    (rig.folder / "site").mkdir()
    rig.start_agent(env={"PYTHONPATH": str(rig.folder / "site")})
    (rig.folder / "site/grpc.py").write_text("raise ImportError('half installed')")
    rig.agent.send_signal(signal.SIGHUP)
    rig.wait(lambda: "does not load: ImportError: half installed" in rig.log)
    assert rig.run("echo a")[1] == b"a\n"
