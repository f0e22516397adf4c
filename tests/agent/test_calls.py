import json

import pytest

from oncue.v1.agent_service_pb2 import Inputs
from oncue.v1.run_pb2 import Run
from tests.support.agent_rig import SECOND, Rig

APP = """
import asyncio, contextvars, glob, logging, pathlib, subprocess, sys, threading, time
from decimal import Decimal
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

tasks = asyncio.Barrier(6)

def meet(name):
    print(name, end="")
    pathlib.Path(f"met-{name}").touch()
    while len(glob.glob("met-*")) < 6:
        time.sleep(0.01)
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

def typed(count: int, urgent: bool, price: "Decimal | None", code: str, day: "Missing", rest):
    return repr([count, urgent, price, code, day, rest])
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
    assert b"hunter2" not in output and b"executors" not in output
    assert "hunter2" not in app.log


def test_what_a_functions_threads_and_subprocesses_print_is_its_output_with_secrets_masked(app):
    report, output = app.run(call="app:stray", params={"key": "stray-pw"}, secrets=["stray-pw"])
    assert (report.status, output) == (Run.STATUS_COMPLETED, b"thread ***\nout ***\nerr ***\n")
    assert "stray-pw" not in app.log


def test_a_plain_function_gets_text_unless_it_annotates_a_number_or_a_bool(app):
    params = {"count": "007", "urgent": "false", "price": "1.10", "code": "007", "day": "2027-01-04", "rest": "1"}
    report, _ = app.run(call="app:typed", params=params)
    assert json.loads(report.outcome.result) == "[7, False, Decimal('1.10'), '007', '2027-01-04', '1']"
    outcome = app.run(call="app:typed", params=params | {"urgent": "maybe"})[0].outcome
    assert outcome.no_retry and 'the argument "urgent" of typed is wrong' in outcome.reason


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
    leases = [app.make_lease(call=f"app:meet{kind}", params={"name": str(n)}) for n in range(6)]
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
def test_abort_and_timeout_unwind_a_function(app, kind):
    lease = app.start(call=f"app:spin{kind}", retries=1)
    app.wait(lambda: app.output(lease) == b"started\n")
    assert app.abort(lease).status == Run.STATUS_ABORTED
    assert app.output(lease) == b"started\ncleaned\n"
    report, _ = app.run(call=f"app:spin{kind}", timeout_micros=SECOND // 10, retries=1)
    assert (report.status, report.outcome.reason) == (Run.STATUS_FAILED, "timed out after 0.1 s")


def test_a_module_that_cannot_be_imported_stops_the_agent_with_one_line(rig):
    assert rig.start_agent("--app", "absent", wait=False).wait(60) == 1
    assert rig.log == "oncue: cannot import absent: ModuleNotFoundError: No module named 'absent'\n"
