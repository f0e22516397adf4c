"""How `up` turns the stream of changes into lines."""

import click

from oncue.cli.serving.live import LiveRuns
from oncue.client.results import RunChanges
from oncue.v1.run_pb2 import Run
from oncue.v1.run_service_pb2 import RunOutput, Runs

RUNNING = Run(id=1, task="t", trigger="manual", status=Run.STATUS_RUNNING, attempt=1)
DONE = Run(id=1, task="t", trigger="manual", status=Run.STATUS_COMPLETED, attempt=1, finished_at={"seconds": 1})
MORE = "| ... `oncue logs 1` has it all"


def piece(offset, data, **more):
    return RunOutput(**{"run_id": 1, "attempt": 1, "offset": offset, "data": data} | more)


def shown(*messages):
    live = LiveRuns(None, None)
    return [click.unstyle(line).split(" #1 ")[-1] for one in messages for line in live._lines(RunChanges(one))]


def test_output_comes_between_the_start_and_the_end_however_it_arrives():
    first, repeat, last = piece(0, b"a\nb"), piece(2, b"bc\n"), piece(5, b"d")
    wanted = ["running (manual)", "| a", "| bc", "| d", "completed"]
    assert shown(Runs(runs=[DONE], output=[first, repeat, last])) == wanted
    assert shown(Runs(runs=[RUNNING, DONE], output=[first, repeat, last])) == wanted
    assert shown(Runs(runs=[RUNNING]), Runs(output=[first, repeat]), Runs(runs=[DONE], output=[last])) == wanted


def test_each_attempt_begins_a_new_line():
    pieces = [piece(0, b"one"), piece(0, b"two\n", attempt=2)]
    assert shown(Runs(runs=[RUNNING], output=pieces)) == ["running (manual)", "| one", "| two"]


def test_output_that_is_left_out_is_pointed_to_once():
    assert shown(Runs(runs=[RUNNING], output=[piece(0, b"a", cut=True), piece(9, b"b\n")]))[1:] == ["| a", MORE]
    assert shown(Runs(runs=[RUNNING], output=[piece(9, b"b\n")]))[1:] == [MORE]
    assert shown(Runs(runs=[DONE], output=[piece(0, b"x\n" * 2000)]))[1:] == ["| x"] * 1000 + [MORE, "completed"]
