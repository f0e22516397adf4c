import json
import os
import signal

import pytest

from oncue.v1.agent_service_pb2 import Inputs
from oncue.v1.run_pb2 import Run
from tests.support.agent_rig import SECOND, SHORT_LEASE, Rig

APP = """
import asyncio, contextvars, logging, subprocess, sys, threading
from oncue.agent.capture import variables

def greet(name, mark):
    print("hello", name)
    return {"name": name + mark}

async def greet_async(name, mark):
    return greet(name, mark)

def broken(key=""):
    logging.warning("using %s", key)
    raise ValueError(f"bad key {key}")

async def broken_async(key=""):
    await asyncio.sleep(0)
    broken(key)

def stray(key):
    thread = threading.Thread(target=print, args=["thread", key])
    thread.start()
    thread.join()
    subprocess.run(["sh", "-c", 'echo out "$0"; echo err "$0" >&2', key])

def unfit(): return {1, 2}
def leave(): sys.exit(2)
async def leave_async(): sys.exit(2)
async def own(): return variables()

threads, tasks = threading.Barrier(20), asyncio.Barrier(20)

def meet(name):
    print(name, end="")
    threads.wait()
    print(name, file=sys.stderr)

async def meet_async(name):
    print(name, end="")
    await tasks.wait()
    print(name, file=sys.stderr)

flag = contextvars.ContextVar("flag", default=None)

async def set_flag():
    before = flag.get()
    flag.set(1)
    return before

async def own_timeout():
    try:
        async with asyncio.timeout(0.01):
            await asyncio.Future()
    except TimeoutError:
        return "caught"

def spin():
    try:
        print("started")
        while True:
            threading.Event().wait(0.01)
    finally:
        print("cleaned")

async def spin_async():
    try:
        print("started")
        await asyncio.Future()
    finally:
        print("cleaned")

def stuck(fifo):
    print("started")
    open(fifo).read()
"""
both = pytest.mark.parametrize("kind", ["", "_async"])


def start(rig, more=""):
    (rig.folder / "app.py").write_text(APP + more)
    rig.start_agent("--app", "app", "--log-level", "debug")
    return rig


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("calls")) as rig:
        yield start(rig)


@both
def test_a_function_gets_params_and_gives_a_result_and_output(app, kind):
    report, output = app.run(
        call=f"app:greet{kind}", params={"name": "a", "mark": "!"}, inputs=Inputs(params={"name": "é"})
    )
    assert (report.status, json.loads(report.outcome.result)) == (Run.STATUS_COMPLETED, {"name": "é!"})
    assert output.decode() == "hello é\n"


@both
def test_an_exception_is_the_reason_and_its_traceback_the_output_with_secrets_masked(app, kind):
    report, output = app.run(call=f"app:broken{kind}", params={"key": "hunter2-pw"}, secrets=["hunter2-pw"])
    assert (report.status, report.outcome.reason) == (Run.STATUS_FAILED, "ValueError: bad key ***")
    assert b"using ***" in output and b"in broken" in output
    assert b"hunter2" not in output and b"calls.py" not in output
    assert "hunter2" not in app.log


def test_secrets_are_masked_in_what_a_functions_threads_and_subprocesses_print(app):
    assert app.run(call="app:stray", params={"key": "stray-pw"}, secrets=["stray-pw"])[0].status == Run.STATUS_COMPLETED
    app.wait(lambda: app.log.count("***") >= 3)
    assert "stray-pw" not in app.log


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        ({"call": "app:missing"}, "no function missing"),
        ({"call": "app:greet_async"}, "missing 2 required"),
        ({"call": "app:unfit"}, "cannot be written as JSON"),
        ({"call": "app:leave"}, "SystemExit: 2"),
        ({"call": "app:leave_async"}, "SystemExit: 2"),
        ({"call": "app:unfit", "user": "nobody"}, "cannot have a user"),
    ],
)
def test_a_failure_names_its_cause(app, job, reason):
    report, _ = app.run(**job)
    assert report.status == Run.STATUS_FAILED
    assert reason in report.outcome.reason


@both
def test_functions_run_side_by_side_and_keep_their_output_apart(app, kind):
    leases = [app.make_lease(call=f"app:meet{kind}", params={"name": str(n)}) for n in range(20)]
    app.send(leases=leases)
    for n, lease in enumerate(leases):
        assert app.report(lease).status == Run.STATUS_COMPLETED
        assert app.output(lease) == f"{n}{n}\n".encode()


def test_calls_that_share_a_task_share_no_context_or_cancellation(app):
    leases = [app.make_lease(call=f"app:{name}") for name in ("set_flag", "set_flag", "own_timeout", "set_flag")]
    app.send(leases=leases)
    assert [app.report(lease).outcome.result for lease in leases] == ["", "", '"caught"', ""]


def test_a_function_can_ask_for_its_runs_variables(app):
    found = json.loads(app.run(call="app:own", env={"A": "1"})[0].outcome.result)
    assert (found["A"], found["ONCUE_TASK"], found["ONCUE_ATTEMPT"]) == ("1", "job", "1")


@both
def test_abort_and_timeout_unwind_a_function(rig, kind):
    # However slowly it unwinds.
    app = start(
        rig, "import oncue.agent.executors.python.calls; oncue.agent.executors.python.calls._PATIENCE = 600"
    )  # however slowly it unwinds
    lease = app.start(call=f"app:spin{kind}", retries=1)
    app.wait(lambda: app.output(lease) == b"started\n")
    assert app.abort(lease).status == Run.STATUS_ABORTED
    assert app.output(lease) == b"started\ncleaned\n"
    report, _ = app.run(call=f"app:spin{kind}", timeout_micros=SECOND // 10, retries=1)
    assert (report.status, report.outcome.reason) == (Run.STATUS_FAILED, "timed out after 0.1 s")


def test_a_stuck_function_is_given_up_only_if_no_retry_can_follow(app, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    job = {"call": "app:stuck", "params": {"fifo": f"{tmp_path}/fifo"}, "timeout_micros": 4 * SECOND, "retries": 1}
    first, aborted, last = app.start(**job), app.start(**job), app.start(**job, attempt=2)
    assert app.report(last).outcome.reason == "timed out after 4 s; the function has not returned yet"
    app.wait(lambda: b"the retry waits" in app.output(first))
    assert app.abort(aborted).status == Run.STATUS_ABORTED
    assert first.token not in app.reports
    (tmp_path / "fifo").write_text("")
    assert app.report(first).outcome.reason == "timed out after 4 s"


def test_a_frozen_agent_is_killed_before_a_function_can_overlap_its_retry(rig):
    start(rig)
    lease = rig.start(call="app:spin_async", retries=1, lease_micros=SHORT_LEASE * SECOND)
    rig.wait(lambda: rig.output(lease))
    rig.agent.send_signal(signal.SIGSTOP)
    assert rig.agent.wait(60) == -signal.SIGKILL


def test_a_module_that_cannot_be_imported_stops_the_agent_with_one_line(rig):
    assert rig.start_agent("--app", "absent", wait=False).wait(60) == 1
    assert rig.log == "oncue: cannot import absent: ModuleNotFoundError: No module named 'absent'\n"
