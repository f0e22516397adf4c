"""What holds for commands, functions, containers and Kubernetes Jobs alike."""

import signal

import pytest

from tests.support.supervisors import supervisors_in
from tests.support.waiting import wait_until

SECRET = "first line of the key\nand its second line"


@pytest.fixture(params=["on_host", "in_function", "in_container", "in_pod"])
def place(request):
    place = request.getfixturevalue(request.param)
    yield place
    wait_until(lambda: not place.leftovers(), message=lambda: place.leftovers())


def test_a_job_gets_its_variables_secrets_and_files_and_gives_its_output_and_result(place):
    place.client.set_secret("key", SECRET)
    text = r"""printf '%s|' "$ODD" "$WHO" "$KEY" "${#KEY}" '$(WHO)$$'; cat "$ONCUE_PAYLOAD" """
    text += '; echo [7] > "$ONCUE_RESULT"'
    env = {"ODD": " a=\"b\" #ü 'c' ", "KEY": {"secret": "key"}}
    task = place.task(text, env=env, params={"WHO": "me"}, triggers=[{"event": {}}])
    [run] = place.client.fire(task, payload=b"\xff\r\nend", wait=90).runs
    assert (run.status, run.result) == ("completed", [7]), run.reason
    expected = f"{env['ODD']}|me|***|{len(SECRET)}|$(WHO)$$|".encode()
    assert place.client.output(run.id) == expected + b"\xff\r\nend"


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


@pytest.mark.parametrize("has_agent", [True, False])
def test_a_timeout_stops_all_of_it_even_with_no_agent(place, has_agent):
    text, count = place.sleepers()
    run = place.client.run(place.task(text, timeout="8s" if place.image else "4s"))
    wait_until(count)
    if not has_agent:
        place.agent.kill()
        wait_until(lambda: not count())
        place.agent.start()
    assert place.wait(run).reason.startswith("timed out after") and not count()


@pytest.mark.parametrize("place", ["on_host", "in_function", "in_container"], indirect=True)  # A pod has none.
def test_it_is_dead_before_it_is_lost_with_its_supervisor(place):
    text, count = place.sleepers()
    run = place.start(text)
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
