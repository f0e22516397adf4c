from oncue.server.engine.runs import approvals
from oncue.server.engine.statuses import FAILED, READY
from oncue.server.engine.triggers import index
from oncue.server.times import SECOND
from oncue.v1.reading_pb2 import Level
from tests.support.rig import DAY, Rig

NUMBERS = "tasks: {gate: {run: x}, job: {run: x, %s triggers: [{watch: {program: count, %s}}]}}"
FOLDER = "tasks: {job: {run: x, triggers: [{watch: {folder: {path: /in, %s}}}]}}"


def values(rig, task="job"):
    return [(run.details.get("previous"), run.details["value"]) for run in rig.runs(task)]


def test_a_watch_fires_on_a_rise_a_new_fingerprint_or_a_value_after_empty():
    rig = Rig(NUMBERS % ("", ""))
    readings = [{"number": n} for n in (5, 5, 4, 6)] + [{"number": 6, "fingerprint": "b"}, {}]
    for reading in [*readings, {"number": 6, "fingerprint": "b"}, {"error": "down"}, {"number": 6, "fingerprint": "b"}]:
        rig.read("job", **reading)
        rig.wait(SECOND, finishing=True)
        rig.restart()
    assert values(rig) == [("5", "6"), ("6", "6"), ("6", "6")]


def test_initial_fire_fires_on_the_first_reading():
    rig = Rig(NUMBERS % ("", "initial: fire"))
    rig.read("job", 5)
    assert values(rig) == [("", "5")]


def test_a_reading_with_no_change_writes_nothing():
    rig = Rig(NUMBERS % ("", ""))
    rig.read("job", 5)
    before = repr(rig.tables)
    rig.read("job", 5)
    assert repr(rig.tables) == before


def test_changes_merge_into_one_waiting_run_and_a_failure_leaves_no_gap():
    rig = Rig(NUMBERS % ("", ""))
    for number in (1, 2, 3, 4):
        rig.read("job", number)
    rig.finish("job", FAILED)
    rig.finish("job")
    rig.read("job", 5)
    assert values(rig) == [("1", "2"), ("1", "4"), ("4", "5")]


def test_a_change_does_not_merge_into_a_run_that_has_been_approved():
    rig = Rig(NUMBERS % ("approval: true, trigger_path: later,", ""))
    for number in (1, 2, 3):
        rig.read("job", number)
    approvals.review(rig.state, list(rig.state.runs.values()), "ana", "", approve=True)
    rig.read("job", 4)
    assert [(run.status, run.details["value"]) for run in rig.runs()] == [("ready", "3"), ("held", "4")]


def test_a_change_that_a_gate_refuses_fires_later():
    rig = Rig(NUMBERS % ("needs: [gate],", ""))
    for number in (1, 2, 2):
        rig.read("job", number)
    rig.play("gate")
    rig.read("job", 2)
    assert (values(rig), rig.decisions("job")) == ([("1", "2")], [("needs", 2)])


def test_a_time_far_ahead_is_an_error_and_a_reset_forgets_the_value():
    rig = Rig(NUMBERS % ("", ""))
    rig.read("job", 9)
    rig.read("job", value=Level(time_micros=rig.state.now + 2 * DAY))
    assert "more than a day ahead" in rig.trigger("job").watch.error
    index.reset(rig.state, rig.trigger("job"), "someone")
    rig.tick()
    rig.read("job", 1)
    rig.read("job", 2)
    assert values(rig) == [("1", "2")]


def test_a_shared_watch_is_read_once_and_keeps_its_state_per_task():
    rig = Rig("""
        triggers: {changed: {watch: {program: count}}}
        tasks: {gate: {run: x}, a: {run: x, triggers: [changed]}, b: {run: x, needs: [gate], triggers: [changed]}}
    """)
    assert len(rig.state.watches) == 1
    rig.read("a", 1)
    rig.read("a", 2)
    rig.wait(SECOND, finishing=True)
    rig.play("gate")
    rig.read("a", 3)
    assert (values(rig, "a"), values(rig, "b")) == ([("1", "2"), ("2", "3")], [("1", "3")])


def test_files_are_owed_until_a_run_completes():
    rig = Rig(FOLDER % "")
    rig.read("job", files={"old": "1"})
    rig.read("job", files={"old": "1", "a": "1"}, unsettled=["b"])
    rig.finish("job", FAILED)
    rig.restart()
    rig.read("job", files={"a": "1", "b": "1"}, unsettled=["old"])
    rig.finish("job")
    rig.read("job", files={"old": "1", "b": "1"})
    rig.read("job", files={"old": "1", "b": "2"})
    assert [rig.attachment(run, "files") for run in rig.runs()] == [b"a\n", b"a\nb\n", b"b\n"]


def test_removals_fire_when_asked_for():
    rig = Rig(FOLDER % "removals: true")
    rig.read("job", files={"old": "1"})
    rig.read("job", files={})
    assert [rig.attachment(run, "files") for run in rig.runs()] == [b"old\n"]


def test_a_files_run_goes_to_the_agent_that_saw_it_and_follows_the_watch():
    rig = Rig(FOLDER % "", slots=0)
    rig.connect("reader", slots=1)
    rig.tick()
    rig.connect("other")
    for files in ({}, {"a": "1"}, {"a": "2"}):
        rig.read("job", files=files)
    rig.finish("job")
    assert [run.agent for run in rig.runs()] == ["reader", "reader"]
    rig.read("job", files={"a": "3"})
    rig.vanish("reader")
    rig.wait(700 * SECOND)
    rig.read("job", files={"a": "3"})
    assert [(run.status, run.agent) for run in rig.runs()[1:]] == [("lost", "reader"), ("running", "other")]


def test_a_watch_can_be_a_member_of_all():
    rig = Rig("tasks: {a: {run: x}, job: {run: x, triggers: [{all: [{after: a}, {watch: {program: count}}]}]}}")
    rig.read("job", 1)
    rig.read("job", 2)
    assert not rig.runs("job")
    rig.play("a")
    assert values(rig) == [("1", "2")]


def test_a_change_merged_into_a_run_that_was_handed_back_reaches_it():
    rig = Rig(FOLDER % "")
    rig.read("job", files={})
    rig.read("job", files={"a": "1"})
    rig.finish("job", READY)
    rig.read("job", files={"a": "1", "b": "1"})
    rig.wait(SECOND)
    assert [rig.attachment(run, "files") for run in rig.runs()] == [b"a\nb\n"]
