import pytest

from oncue.server.engine.queues import pausing
from oncue.server.engine.statuses import ABORTED, FAILED, LOST
from oncue.server.engine.triggers import index
from oncue.server.errors import Invalid, WrongState
from oncue.server.times import SECOND
from tests.support.rig import DAY, HOUR, Rig, at

CHAIN = """
    tasks:
      a: {run: x, params: {REGION: eu, OWN: a}, retries: 1}
      b: {run: x, params: {REGION: none}, triggers: [{after: a}]}
      rescue: {run: x, triggers: [{after_failure: a}]}
"""
JOIN = """
    tasks:
      a: {run: x}
      b: {run: x}
      gate: {run: x}
      load:
        run: x
        %s
        triggers: [{all: [{after: a}, {after: b}, {event: {name: rates}}], within: 6h}]
"""


def test_a_chain_inherits_the_due_time_and_parameters_of_the_same_name():
    rig = Rig(CHAIN)
    first = rig.request("a", params={"REGION": "us"})
    rig.wait(HOUR)
    rig.finish(first)
    (second,) = rig.runs("b")
    assert (second.due_at, second.details) == (
        first.due_at,
        {"parent": first.id, "first": "a", "params": {"REGION": "us"}},
    )


@pytest.mark.parametrize(("ending", "rescues"), [(FAILED, 1), (LOST, 1), (ABORTED, 0)])
def test_after_failure_fires_only_when_no_retry_is_left(ending, rescues):
    rig = Rig(CHAIN)
    rig.play("a", FAILED)
    rig.wait(9 * SECOND)
    assert not rig.running
    rig.wait(SECOND)
    rig.finish("a", ending)
    assert (len(rig.runs("rescue")), rig.runs("b")) == (rescues, [])


def test_no_downstream_leaves_a_decision():
    rig = Rig(CHAIN)
    rig.play("a", no_downstream=True)
    assert (rig.runs("b"), rig.decisions("b")) == ([], [("disabled", 1)])


def test_only_is_tested_on_the_due_time():
    rig = Rig("tasks: {a: {run: x}, b: {run: x, triggers: [{after: a, only: {weekdays: mon}}]}}", "23:00")
    rig.request("a")
    rig.wait(2 * HOUR, finishing=False)
    rig.finish("a")
    rig.play("a")
    assert (rig.dues("b"), rig.decisions("b")) == (["23:00:00"], [("only", 1)])


def test_all_has_a_sliding_window_and_uses_its_members_up():
    rig = Rig(JOIN % "")
    rig.play("a")
    rig.wait(5 * HOUR)
    rig.play("b")
    rig.wait(2 * HOUR)
    assert "a" in rig.fire("rates", payload=b"1.09").reason
    rig.restart()
    rig.play("a")
    (run,) = rig.runs("load")
    assert rig.attachment(run, "payload") == b"1.09"
    rig.play("a")
    rig.play("b")
    assert len(rig.runs("load")) == 1


def test_a_later_failure_withdraws_a_member():
    rig = Rig(JOIN % "")
    rig.play("a")
    rig.play("b")
    rig.play("a", FAILED)
    assert rig.fire("rates").run is None


def test_a_retry_next_morning_completes_last_nights_all():
    rig = Rig(JOIN % "")
    rig.play("a")
    failed = rig.play("b", FAILED)
    rig.fire("rates")
    rig.wait(9 * HOUR)
    rig.finish(rig.retry(failed))
    assert [run.due_at for run in rig.runs("load")] == [failed.due_at]


def test_a_refused_all_keeps_its_members():
    rig = Rig(JOIN % "needs: [gate]")
    rig.play("a")
    rig.play("b")
    assert rig.fire("rates").refused
    rig.play("gate")
    assert rig.fire("rates").run


def test_needs_refuses_a_firing_unless_the_needed_task_completed_or_is_running():
    rig = Rig("tasks: {backup: {run: x}, load: {run: x, needs: [backup]}}")
    assert rig.request("load") == "it needs backup, which has never run"
    rig.request("backup")
    load = rig.request("load")
    assert rig.reason(load) == "waiting for backup to finish, which it needs"
    rig.finish("backup", FAILED)
    assert rig.reason(load) == "waiting because it needs backup, whose last run, 1, failed"
    rig.play("load", force=True)
    rig.play("backup")
    assert rig.running == [load]


@pytest.mark.parametrize(
    ("overlap", "statuses"),
    [
        ("", ["running", "ready", "ready"]),
        ("overlap: wait,", ["running", "ready", "ready"]),
        ("overlap: skip,", ["running"]),
        ("overlap: allow,", ["running"] * 3),
        ("overlap: replace,", ["running", "cancelled", "ready"]),
    ],
)
def test_overlap_decides_what_an_event_does_during_a_run(overlap, statuses):
    rig = Rig(f"tasks: {{job: {{run: x, {overlap} triggers: [{{event: {{}}}}]}}}}")
    for _ in range(3):
        rig.fire("job")
    assert [run.status for run in rig.runs()] == statuses
    assert rig.finish(rig.state.runs[1], FAILED).status == (ABORTED if "replace" in overlap else FAILED)


def test_an_events_value_must_rise_and_is_not_used_up_by_a_refusal():
    rig = Rig("tasks: {job: {run: x, triggers: [{event: {}}]}}")
    big = 2**63 - 1
    assert rig.fire("job", level=("number", big - 1)).run
    rig.restart()
    assert "not higher" in rig.fire("job", level=("number", big - 1)).reason
    index.switch(rig.state, rig.trigger("job"), False, "someone")
    assert rig.fire("job", level=("number", big)).reason == "the trigger is disabled"
    index.switch(rig.state, rig.trigger("job"), True, "someone")
    assert rig.fire("job", level=("number", big)).run.details["value"] == str(big)
    with pytest.raises(Invalid, match="more than a day ahead"):
        rig.fire("job", level=("time_micros", at("00:01") + DAY))


def test_an_operators_stop_outlasts_an_apply_that_does_not_change_it():
    file = "queues: {q: {%s}}\ntasks: {job: {run: %s, queue: q, %s}}"
    rig = Rig(file % ("", "x", ""))
    index.switch(rig.state, rig.state.tasks["job"], False, "someone")
    pausing.set_state(rig.state, rig.state.queues["q"], 2)
    rig.apply(file % ("concurrency: 2", "y", ""))
    rig.restart()
    assert (rig.state.tasks["job"].enabled, rig.state.queues["q"].state) == (False, 2)
    rig.apply(file % ("state: disabled", "y", "enabled: false"))
    rig.apply(file % ("", "y", ""))
    rig.restart()
    assert rig.play("job").finished_at


def test_a_task_with_an_unfinished_run_cannot_be_pruned():
    rig = Rig("tasks: {old: {run: x}}")
    rig.request("old")
    with pytest.raises(WrongState, match="run 1 has not finished"):
        rig.apply("tasks: {new: {run: x}}", prune=True)
    rig.finish("old")
    rig.apply("tasks: {new: {run: x}}", prune=True)
    rig.restart()
    assert list(rig.state.tasks) == ["new"]


def test_the_decisions_of_a_wide_all_count_the_members_that_they_do_not_name():
    members = ", ".join(f"{{event: {{name: e{number}}}}}" for number in range(500))
    rig = Rig(f"tasks: {{job: {{run: x, triggers: [{{all: [{members}]}}]}}}}")
    reason = rig.fire("e0").reason
    assert "e10" in reason and "e11" not in reason and reason.endswith(" and 489 more")
