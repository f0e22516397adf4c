"""What a function does to its process harms no other run, and workers come and go as they are needed."""

import json
import signal
from pathlib import Path

import psutil
import pytest

from oncue.v1.run_pb2 import Run
from tests.support.agent_rig import SECOND, Rig, alive, read_pids, wait_for_sleep
from tests.support.waiting import wait_until

APP = """
import ctypes, logging, multiprocessing, os, pathlib, signal, subprocess, sys, threading, time

VERSION = 1
forking = multiprocessing.get_context("fork")
kept = []

def who(): return os.getpid()
async def who_async(): return os.getpid()
def version(): return VERSION
def loaded(): return [name for name in ("grpc", "google.protobuf", "oncue.server", "yaml") if name in sys.modules]

def until(name):
    print("waiting")
    while not os.path.exists(name):
        time.sleep(0.01)
    return VERSION

def vanish():
    print("last words", end="")
    os._exit(3)

def crash(): ctypes.string_at(0)

def spin_in_c():
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    print("spinning")
    sum(range(10**15))

class Unwritable(dict):
    def items(self): raise KeyError("no items")

def huge(): return "x" * (100 << 20)

def unwritable(): return Unwritable(a=1)

def end_a_child():
    child = forking.Process(target=threading.Event().wait)
    child.start()
    child.terminate()
    child.join()
    return child.exitcode

def square(n): return n * n

def spawn_children():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.map(square, [2, 3])

def wander():
    before = os.getcwd(), os.environ.get("TOKEN")
    os.chdir("/")
    logging.getLogger("app").info("moved")
    return before

def start_a_program(): subprocess.run("echo $$ > pids; exec sleep 600", shell=True)

def leak():
    sys.modules["oncue.agent.executors.python.worker.single"]._usage = lambda: (10**9, 1 << 40)
    return os.getpid()

def count():
    kept.append(1)
    print("counted")
    return len(kept)
"""


def start(rig, *options, **more):
    (rig.folder / "app.py").write_text(APP)
    rig.start_agent("--app", "app", *options, **more)
    return rig


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("workers")) as rig:
        yield start(rig)


def result(rig, name, **job):
    report, output = rig.run(call=f"app:{name}", **job)
    assert report.status == Run.STATUS_COMPLETED, (report.outcome.reason, output)
    return json.loads(report.outcome.result)


def waiting(rig, name):
    lease = rig.start(call="app:until", params={"name": name})
    rig.wait(lambda: rig.output(lease))
    return lease


def test_a_function_that_exits_crashes_or_spins_fails_only_its_own_run(app):
    bystander = waiting(app, "go")
    report, output = app.run(call="app:vanish")
    assert report.outcome.reason == "its worker process exited with code 3 before the function returned"
    assert output == b"last words"
    assert "killed by signal 11" in app.run(call="app:crash")[0].outcome.reason
    assert "no items" in app.run(call="app:unwritable")[0].outcome.reason
    assert app.run(call="app:spin_in_c", timeout_micros=SECOND // 2)[0].outcome.reason == "timed out after 0.5 s"
    (app.folder / "go").touch()
    assert app.report(bystander).status == Run.STATUS_COMPLETED


def test_a_result_far_over_the_limit_does_not_reach_the_agent(app):
    assert app.run(call="app:huge")[0].outcome.reason == "the result is larger than the limit of 1 MiB"
    status = Path(f"/proc/{app.agent.pid}/status").read_text()
    assert int(status.partition("VmHWM:")[2].split()[0]) < 150 << 10


def test_a_worker_is_small_and_is_not_the_agent(app):
    assert result(app, "loaded") == []
    assert len({app.agent.pid, result(app, "who"), result(app, "who_async")}) == 3


def test_a_functions_children_are_processes_of_their_own(app):
    for _ in range(3):
        assert result(app, "end_a_child") == -signal.SIGTERM
    assert result(app, "spawn_children") == [4, 9]


def test_a_run_has_its_env_and_its_logs_and_leaves_no_folder_or_variable_to_the_next(app):
    home = str(app.folder.resolve())
    assert result(app, "wander", env={"TOKEN": "t"}) == [home, "t"]
    assert result(app, "wander") == [home, None]
    assert app.run(call="app:wander")[1] == b"INFO app: moved\n"


def test_jobs_with_different_secrets_share_no_worker(app):
    assert result(app, "who", secrets=["secret-one"]) != result(app, "who", secrets=["secret-two"])


def test_an_abort_ends_what_the_function_started(app):
    lease = app.start(call="app:start_a_program")
    (program,) = read_pids(app.folder / "pids")
    wait_for_sleep([program])
    assert app.abort(lease).status == Run.STATUS_ABORTED
    assert not alive(program)


def test_a_worker_that_has_grown_is_replaced_and_no_call_is_lost(app):
    leases = [app.make_lease(call="app:leak") for _ in range(3)]
    app.send(leases=leases)
    pids = {int(app.report(lease).outcome.result) for lease in leases}
    assert len(pids) == 3
    wait_until(lambda: not any(map(alive, pids)))


def test_workers_start_on_demand_and_leave_when_idle(rig):
    start(rig, prelude="from oncue.agent.executors.python import pool; pool.IDLE_SECONDS = 0.2")
    assert not psutil.Process(rig.supervisor().pid).children()
    first = result(rig, "who")
    wait_until(lambda: not alive(first))
    assert result(rig, "who") != first


def test_a_restart_loads_new_code_while_a_running_call_finishes_on_the_old(rig):
    old = waiting(start(rig), "go")
    (rig.folder / "app.py").write_text(APP.replace("VERSION = 1", "VERSION = 20"))
    rig.agent.send_signal(signal.SIGHUP)
    rig.wait(lambda: len(rig.hellos) == 2)
    assert result(rig, "version") == 20
    (rig.folder / "go").touch()
    assert (rig.report(old).outcome.result, rig.output(old)) == ("1", b"waiting\n")


def test_a_module_that_breaks_gives_its_traceback_once_and_works_again_when_mended(rig):
    start(rig, prelude="from oncue.agent.executors.python import pool; pool.RETRY_IMPORT_AFTER = 0.2")
    (rig.folder / "app.py").write_text("1 / 0")
    for _ in range(3):
        report, output = rig.run(call="app:who")
        assert report.outcome.reason == "cannot import app: ZeroDivisionError: division by zero"
        assert b'app.py", line 1' in output
    assert rig.log.count("Traceback") == 1
    rig.agent.send_signal(signal.SIGHUP)
    rig.wait(lambda: "Not restarting" in rig.log)
    (rig.folder / "app.py").write_text(APP)
    rig.wait(lambda: rig.run(call="app:who")[0].status == Run.STATUS_COMPLETED)


def test_with_one_worker_functions_share_their_modules_state(rig):
    held = waiting(start(rig, "--one-worker"), "go")
    assert [result(rig, "count"), result(rig, "count", secrets=["a-secret"])] == [1, 2]
    assert rig.run(call="app:count")[1] == b"counted\n"
    assert result(rig, "who") == result(rig, "who_async")
    (rig.folder / "go").touch()
    assert rig.report(held).status == Run.STATUS_COMPLETED
