from tests.support.agent_rig import alive
from tests.support.readings import read, value
from tests.support.waiting import wait_until


def test_a_program_gives_its_standard_output():
    assert value(read(program="echo noise >&2; echo 9007199254740993")) == 2**53 + 1
    assert value(read(program=["true"])) is None


def test_a_failing_program_is_an_error_whatever_it_printed():
    assert read(program="echo 5; echo no table >&2; exit 3").error == "the program exited with code 3: no table"
    assert "no-such-program" in read(program=["no-such-program"]).error
    assert "16 MiB" in read(program=["yes"]).error


def test_a_program_that_overruns_is_ended_with_its_children(tmp_path):
    def overrun():  # On a slow machine the time may be up before the child has started.
        assert "timed out" in read(program=f"sleep 600 & echo $! > {pid}; wait", timeout="1s").error
        return pid.exists() and pid.read_text()

    pid = tmp_path / "pid"
    child = int(wait_until(overrun))
    wait_until(lambda: not alive(child))
