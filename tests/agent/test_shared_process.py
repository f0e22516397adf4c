"""Functions that do things to the process which they share with the agent."""

import signal

from oncue.v1.run_pb2 import Run

APP = """
import multiprocessing, os, subprocess, threading
from concurrent.futures import ThreadPoolExecutor

forking = multiprocessing.get_context("fork")

def end_a_child():
    child = forking.Process(target=threading.Event().wait)
    child.start()
    child.terminate()
    child.join()
    return child.exitcode

def work_elsewhere():
    os.chdir("/")
    print("from a child", flush=True)

def fork():
    child = forking.Process(target=work_elsewhere)
    child.start()
    child.join()
    return child.exitcode

def start_a_program():
    subprocess.run("echo $$ > pids; exec sleep 600", shell=True)

def leave_a_thread():
    ThreadPoolExecutor().submit(threading.Event().wait)
"""


def start(rig, **options):
    (rig.folder / "app.py").write_text(APP)
    return rig.start_agent("--app", "app", **options)


def test_a_forked_child_is_a_process_of_its_own(rig):
    start(rig)
    for _ in range(3):
        assert rig.run(call="app:end_a_child")[0].outcome.result == str(-signal.SIGTERM.value)
    assert rig.run(call="app:fork")[0].outcome.result == "0"
    assert "from a child" in rig.log
    assert not any(message.draining for message in rig.messages)


def test_a_function_cannot_move_other_runs_to_another_folder(rig):
    start(rig)
    report, _ = rig.run(call="app:work_elsewhere")
    assert report.status == Run.STATUS_FAILED
    assert "cannot change the working folder" in report.outcome.reason
    assert rig.run("pwd -P")[1].decode().strip() == str(rig.folder.resolve())


def test_a_thread_that_a_function_left_does_not_keep_the_agent_from_exiting(rig):
    agent = start(rig)
    assert rig.run(call="app:leave_a_thread")[0].status == Run.STATUS_COMPLETED
    agent.terminate()
    assert agent.wait(60) == 0
