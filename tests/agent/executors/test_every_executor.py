"""What holds for commands, functions, containers and Kubernetes Jobs alike."""

import json
import signal
import time

import pytest

from tests.support.supervisors import supervisors_in
from tests.support.waiting import wait_until

SECRET = "first line of the key\nand its second line"


@pytest.fixture(params=["on_host", "in_function", "in_podman", "in_docker", "in_pod"])
def place(request):
    place = request.getfixturevalue(request.param)
    yield place
    place.clear()


def test_a_job_gets_its_variables_secrets_and_files_and_gives_its_output_and_result(place):
    place.client.set_secret("key", SECRET)
    text = r"""printf '%s|' "$ODD" "$QUOTED" "$WHO" "$KEY" "${#KEY}" '$(WHO)$$'; cat "$ONCUE_PAYLOAD" """
    text += '; echo [7] > "$ONCUE_RESULT"'
    env = {"ODD": " a=\"b\" #ü 'c' ", "QUOTED": '"q"', "KEY": {"secret": "key"}}
    task = place.task(text, env=env, params={"WHO": "me"}, triggers=[{"event": {}}])
    [run] = place.client.fire(task, payload=b"\xff\r\nend", wait=90).runs
    assert (run.status, run.result) == ("completed", [7]), run.reason
    expected = f'{env["ODD"]}|"q"|me|***|{len(SECRET)}|$(WHO)$$|'.encode()
    assert place.client.output(run.id) == expected + b"\xff\r\nend"


@pytest.mark.parametrize("place", ["on_host", "in_podman", "in_docker", "in_pod"], indirect=True)
def test_a_job_gets_its_shipped_files_and_a_secret_from_a_file(place, tmp_path):
    (tmp_path / "key").write_text("from a file\n")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/show.sh").write_text('#!/bin/sh\ncat "$ONCUE_SHIPPED/data"; echo "$KEY ${#KEY}"')
    (tmp_path / "bin/show.sh").chmod(0o755)
    (tmp_path / "data").write_text("shipped ")
    task = {"queue": place.name, "run": "bin/show.sh", "ship": ["bin", "data"]}
    task |= {"env": {"KEY": {"file": str(tmp_path / "key")}}} | ({"image": place.image} if place.image else {})
    (tmp_path / "tasks.yaml").write_text(json.dumps({"tasks": {f"ships-{place.name}": task}}))
    place.cluster.cli("apply", tmp_path / "tasks.yaml", check=True)
    run = place.cluster.run(f"ships-{place.name}")
    assert (run.status, place.client.output(run.id)) == ("completed", b"shipped *** 11\n"), run.reason


def test_a_job_that_fails_is_retried_by_oncue_alone(place):
    counter = place.gate()[1]
    run, output = place.run(f"echo $ONCUE_ATTEMPT >> {counter}; echo oops >&2; exit 3", retries=1, retry_delay="0s")
    assert (run.status, counter.read_text().split()) == ("failed", ["1", "2"])
    assert "3" in run.reason and output.startswith(b"oops\n")


def test_an_abort_stops_all_of_it(place):
    text, count = place.sleepers()
    run = place.start(text)
    wait_until(lambda: count() == 2)
    place.client.abort(run.id)
    assert (place.wait(run).status, count()) == ("aborted", 0)
    assert place.client.output(run.id).startswith(b"started\n")


@pytest.mark.parametrize("place", ["in_podman", "in_docker", "in_pod"], indirect=True)
def test_an_abort_at_any_moment_of_the_start_leaves_nothing(place):
    text, count = place.sleepers()
    task, runs = place.task(text), []
    for delay in (0, 0.03, 0.08, 0.15, 0.3):  # The sleeps choose the moments, and wait for nothing.
        runs.append(place.client.run(task))
        wait_until(lambda: place.client.get_run(runs[-1].id).status == "running")
        time.sleep(delay)
        place.client.abort(runs[-1].id)
    assert ({place.wait(run).status for run in runs}, count()) == ({"aborted"}, 0)


def test_a_timeout_stops_all_of_it_even_with_no_agent(place):
    text, count = place.sleepers()
    run = place.client.run(place.task(text, timeout="4s"))
    wait_until(lambda: count() or place.client.get_run(run.id).finished_at)  # A busy machine may not start it in time.
    place.agent.kill()
    wait_until(lambda: not count())
    place.agent.start()
    assert (place.wait(run).reason, count()) == ("timed out after 4 s", 0)


@pytest.mark.parametrize("place", ["on_host", "in_function", "in_podman", "in_docker"], indirect=True)
def test_it_is_dead_before_it_is_lost_with_its_supervisor(place):
    """A pod has no supervisor."""
    text, count = place.sleepers()
    run = place.start(text)
    place.agent.restart(kill=True)  # An agent must also end what it has only taken up.
    supervisors_in(place.agent.folder)[0].kill()
    assert (place.wait(run).status, count()) == ("lost", 0)


def test_a_job_outlives_a_restart_and_a_kill_of_its_agent_with_all_its_output(place):
    (first, go), (second, end) = place.gate(), place.gate()
    done = end.with_suffix(".done")
    run = place.start(f'echo one; {first}; echo two; {second}; echo three; echo 3 > "$ONCUE_RESULT"; touch {done}')
    connected = place.agent.log.count("is connected")
    place.agent.process.send_signal(signal.SIGHUP)
    place.agent.wait_until(lambda: place.agent.log.count("is connected") > connected)
    go.touch()
    wait_until(lambda: place.client.output(run.id) == b"one\ntwo\n")
    place.agent.kill()
    end.touch()
    wait_until(done.exists)
    place.agent.start()
    run = place.wait(run)
    assert (run.status, run.attempt, run.result) == ("completed", 1, 3)
    assert place.client.output(run.id) == b"one\ntwo\nthree\n"
