"""What holds for every kind of work that runs in a process. Each kind is given the same shell text to run."""

import fcntl
import json
import signal
from itertools import count

import pytest

from tests.support.supervisors import supervisors_in
from tests.support.waiting import wait_until

APP = """
import os, subprocess
from oncue.agent.capture import variables

def shell(TEXT):
    subprocess.run(TEXT, shell=True, check=True, env=os.environ | variables() | {"ONCUE_RESULT": os.devnull})
    return 7
"""
# The lock is held for as long as any of its processes lives, the one that has left its session too.
HOLD = "exec 9> lock; flock 9; setsid sleep 600 > /dev/null 2>&1 & echo begun; sleep 600"


class Kind:
    """An agent of its own, and a way to make a task of shell text that works in `folder`."""

    numbers = count()

    def __init__(self, cluster, name, keys, *options, **settings):
        self.cluster, self.client, self.queue, self._keys = cluster, cluster.client, name, keys
        cluster.apply(json.dumps({"queues": {name: {"concurrency": "unlimited"}}}))
        self.agent = cluster.add_agent(*options, queues=[name], **settings)

    def start(self, text, **keys):
        name = f"job-{next(self.numbers)}"
        self.folder = self.cluster.work / name
        self.folder.mkdir()
        task = {"queue": self.queue, **self._keys(f"cd {self.folder}; {text}"), **keys}
        self.cluster.apply(json.dumps({"tasks": {name: task}}))
        return self.client.run(name).id

    def begun(self, text, **keys):
        run_id = self.start(text, **keys)
        wait_until(lambda: self.client.output(run_id), message=lambda: self.client.get_run(run_id))
        return run_id

    def finish(self, run_id):
        return self.client.wait(run_id, timeout=120), self.client.output(run_id)

    def assert_nothing_is_left(self):
        with (self.folder / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.fixture(scope="module")
def command(module_cluster):
    return Kind(module_cluster, "command", lambda text: {"run": text})


@pytest.fixture(scope="module")
def function(module_cluster):
    (module_cluster.work / "app.py").write_text(APP)
    return Kind(
        module_cluster, "function", lambda text: {"call": "app:shell", "params": {"TEXT": text}}, "--app", "app"
    )


@pytest.fixture(params=["command", "function"])
def kind(request):
    return request.getfixturevalue(request.param)


def test_it_gets_variables_and_secrets_and_gives_masked_output_and_a_result(kind):
    kind.client.set_secret("key", "hunter2-password")
    text = 'echo "$ONCUE_ATTEMPT $WORD $KEY ${#KEY}"; echo 7 > "$ONCUE_RESULT"'
    run, output = kind.finish(kind.start(text, env={"WORD": "a 'b'", "KEY": {"secret": "key"}}))
    assert (run.status, run.result, output) == ("completed", 7, b"1 a 'b' *** 16\n")


def test_a_failure_fails_the_run_and_keeps_its_errors(kind):
    run, output = kind.finish(kind.start("echo oops >&2; exit 3"))
    assert run.status == "failed" and "3" in run.reason and output.startswith(b"oops\n")


def test_an_abort_ends_all_of_it_first(kind):
    kind.client.abort(run_id := kind.begun(HOLD))
    assert kind.finish(run_id)[0].status == "aborted"
    kind.assert_nothing_is_left()


def test_a_timeout_ends_all_of_it_even_with_no_agent(kind):
    run_id = kind.begun(HOLD, timeout="5s")
    kind.agent.kill()
    with (kind.folder / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    kind.agent.start()
    assert kind.finish(run_id)[0].reason == "timed out after 5 s"


def test_it_survives_a_reload_and_a_crash_of_its_agent(kind):
    steps = "for step in reloaded away; do until [ -e $step ]; do sleep 0.05; done; echo $step; done"
    run_id = kind.begun(f'echo begun; {steps}; echo 7 > "$ONCUE_RESULT"; touch ended')
    connections = kind.agent.log.count("is connected")
    kind.agent.process.send_signal(signal.SIGHUP)
    kind.agent.wait_until(lambda: kind.agent.log.count("is connected") > connections)
    (kind.folder / "reloaded").touch()
    kind.agent.kill()
    (kind.folder / "away").touch()
    wait_until((kind.folder / "ended").exists)
    kind.agent.start()
    run, output = kind.finish(run_id)
    assert (run.status, run.attempt, run.result, output) == ("completed", 1, 7, b"begun\nreloaded\naway\n")


def test_it_is_dead_before_it_is_lost_with_its_supervisor(kind):
    run_id = kind.begun(HOLD)
    supervisors_in(kind.agent.folder)[0].kill()
    assert kind.finish(run_id)[0].status == "lost"
    kind.assert_nothing_is_left()
