import os
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from oncue.v1.agent_service_pb2 import Inputs
from oncue.v1.run_pb2 import Run
from tests.support.agent_rig import SECOND, SHORT_LEASE, alive, read_pids
from tests.support.waiting import free_port

STUBBORN = "trap '' TERM; echo $$ > pid; exec sleep 600"
# An app that makes each write of output to its agent's spool take a second.
SLOW_DISK = """
import asyncio, pathlib
from oncue.agent.outbox.spool import Spool

async def slowly(spool, rows, save=Spool.save_output):
    pathlib.Path("writing").touch()
    await asyncio.sleep(1)
    return await save(spool, rows)

Spool.save_output = slowly
"""
# An app with which the first write fails as it does in gRPC when the server's refusal overtakes it.
OVERTAKEN = """
from oncue.agent.link import session

async def overtaken(stream, message, write=session._write):
    session._write = write
    stream._cython_call.set_internal_error("")
    await stream.read()

session._write = overtaken
"""


def spooled(rig, table):
    (path,) = rig.folder.glob("data/agents/*/spool.db")
    with closing(sqlite3.connect(path, timeout=60)) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize("prelude", ["", OVERTAKEN], ids=["after the hello", "before the hello"])
def test_a_refused_token_ends_the_agent_with_one_line(rig, prelude):
    assert rig.start_agent(prelude=prelude, env={"ONCUE_TOKEN": "wrong"}, wait=False).wait(60) == 1
    assert rig.log == f"oncue: {rig.address} refused this agent: the token is not valid\n"


def test_two_agents_with_no_options_both_find_the_server_that_answers(rig):
    for _ in range(2):
        rig.start_agent(servers=f"127.0.0.1:{free_port()},{rig.address}")
    first, second = rig.hellos
    assert first.id != second.id and first.name != second.name


def test_a_state_folder_serves_one_agent(rig):
    rig.start_agent("--state-dir", "state")
    assert rig.start_agent("--state-dir", "state", wait=False).wait(60) == 1
    assert "another agent is using the state folder" in rig.log


def test_a_frozen_agents_process_dies_with_its_lease_and_is_reported_lost(rig):
    rig.start_agent()
    rig.start("echo $$ > forever; exec sleep 600")
    lease = rig.start(STUBBORN, lease_micros=SHORT_LEASE * SECOND)
    (pid,), (forever,) = read_pids(rig.folder / "pid"), read_pids(rig.folder / "forever")
    rig.agent.send_signal(signal.SIGSTOP)
    rig.wait(lambda: not alive(pid))
    rig.agent.send_signal(signal.SIGCONT)
    assert rig.report(lease).status == Run.STATUS_LOST
    assert alive(forever)


def test_an_agent_whose_beats_go_unanswered_stops_its_process_and_starts_no_other(rig):
    rig.start_agent()
    lease = rig.start(STUBBORN, lease_micros=SHORT_LEASE * SECOND)
    (pid,) = read_pids(rig.folder / "pid")
    rig.answers_beats = False
    assert rig.report(lease).status == Run.STATUS_LOST
    assert not alive(pid)
    assert rig.run("touch ran", lease_micros=SHORT_LEASE * SECOND)[0].status == Run.STATUS_READY
    assert not (rig.folder / "ran").exists()


def test_results_and_output_outlast_the_server_and_the_agent(rig):
    rig.start_agent()
    os.mkfifo(rig.folder / "go")
    lease = rig.start('echo start; read x < go; head -c 12000000 /dev/zero; echo 4 > "$ONCUE_RESULT"; exit 2')
    rig.wait(lambda: rig.output(lease))
    rig.go_down()
    (rig.folder / "go").write_text("\n")
    rig.wait(lambda: spooled(rig, "reports"))
    rig.agent.kill()
    rig.agent.wait()
    rig.up = True
    rig.start_agent()
    assert [attempt.token for attempt in rig.hellos[-1].holding] == [lease.token]
    outcome = rig.report(lease).outcome
    assert (outcome.exit_code, outcome.result) == (2, "4") and outcome.age_micros > 0
    assert rig.output(lease) == b"start\n" + bytes(12_000_000)
    rig.wait(lambda: spooled(rig, "reports") == spooled(rig, "output") == 0)


def test_a_run_that_ends_while_its_output_is_being_spooled_loses_none_of_it(rig):
    rig.start_agent(prelude=SLOW_DISK)
    rig.stores_output = False
    lease = rig.start("echo start; until [ -e writing ]; do sleep 0.02; done; head -c 100000 /dev/zero")
    rig.wait(lambda: spooled(rig, "reports"))
    rig.agent.kill()
    rig.agent.wait()
    rig.stores_output = True
    rig.start_agent()
    rig.report(lease)
    assert rig.output(lease) == b"start\n" + bytes(100_000)


def test_a_report_waits_for_its_output_and_holds_up_no_other(rig):
    rig.start_agent()
    rig.stores_output = False
    lease = rig.start("head -c 100000 /dev/zero")
    rig.wait(lambda: spooled(rig, "reports"))
    rig.run("true")
    assert lease.token not in rig.reports
    rig.stores_output = True
    rig.report(lease)
    assert rig.output(lease) == bytes(100_000)


def test_a_process_runs_on_through_a_reconnection(rig):
    rig.start_agent()
    lease = rig.start("echo $$ > pid; exec sleep 600")
    (pid,) = read_pids(rig.folder / "pid")
    rig.go_down()
    rig.wait(lambda: "No contact" in rig.log)
    rig.up = True
    rig.wait(lambda: len(rig.hellos) == 2)
    assert [attempt.token for attempt in rig.hellos[1].holding] == [lease.token]
    assert alive(pid) and rig.hellos[0].life == rig.hellos[1].life


def test_the_first_signal_drains_and_the_second_aborts(rig):
    rig.start_agent()
    os.mkfifo(rig.folder / "go")
    finishes, aborted = rig.start("read x < go"), rig.start("echo $$ > pid; exec sleep 600")
    (pid,) = read_pids(rig.folder / "pid")
    rig.agent.terminate()
    rig.wait(lambda: any(message.draining for message in rig.messages))
    assert rig.run("touch ran")[0].status == Run.STATUS_READY
    (rig.folder / "go").write_text("\n")
    assert rig.report(finishes).status == Run.STATUS_COMPLETED
    rig.agent.send_signal(signal.SIGINT)
    assert rig.agent.wait(60) == 0
    assert rig.report(aborted).status == Run.STATUS_ABORTED
    assert not alive(pid) and "Traceback" not in rig.log


def test_an_agent_with_no_server_stops_on_a_signal_and_takes_its_supervisor_along(rig):
    rig.go_down()
    rig.start_agent(wait=False)
    rig.wait(lambda: "No contact" in rig.log)
    children = psutil.Process(rig.agent.pid).children()
    rig.agent.terminate()
    assert rig.agent.wait(60) == 0
    assert children
    rig.wait(lambda: not any(alive(child.pid) for child in children))


def test_trigger_paths_are_reported_before_results_and_checked_before_a_start(rig):
    rig.start_agent()
    rig.send(watch_paths=["flag"])
    rig.wait(lambda: rig.paths == {"flag": False})
    assert rig.run("touch ran", inputs=Inputs(trigger_path="flag"))[0].status == Run.STATUS_READY
    assert not (rig.folder / "ran").exists()
    rig.run("touch flag")
    assert rig.paths == {"flag": True}
    assert rig.run("true", inputs=Inputs(trigger_path="flag"))[0].status == Run.STATUS_COMPLETED
    (rig.folder / "flag").unlink()
    rig.wait(lambda: rig.paths == {"flag": False})


def test_unnamed_agents_keep_their_identities_in_whatever_order_they_restart(rig):
    for queues in ("ab", "ba"):
        for agent in [rig.start_agent("--queue", queue) for queue in queues]:
            agent.kill()
            agent.wait()
    a, b, b_again, a_again = ((hello.id, hello.name) for hello in rig.hellos)
    assert a == a_again != b == b_again
