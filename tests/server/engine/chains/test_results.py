"""`inputs` and approvals."""

import pytest

from oncue.server.engine.chains import results
from oncue.server.engine.runs import approvals, commands
from oncue.server.engine.statuses import FAILED
from oncue.server.errors import Denied, Invalid, WrongState
from tests.support.rig import HOUR, Rig

PASSING = """
    defaults: {run: x}
    tasks:
      extract: {}
      middle: {triggers: [{after: extract}]}
      load: {inputs: {X: %s}, retries: 3, triggers: [{after: middle}]}
"""
RESULT = {"rows": 2**70, "name": 'a "b"', "tables": [{"id": 1.5}, None], "big": "x" * 70_000, "nul": "a\0b"}


def load_after(path, result=RESULT, restart=False):
    rig = Rig(PASSING % path)
    rig.finish(rig.request("extract"), result=result)
    if restart:
        rig.restart()
    rig.finish("middle")
    return rig, rig.runs("load")[0]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("extract.rows", str(2**70)),
        ("extract.name", 'a "b"'),
        ("extract.tables.0.id", "1.5"),
        ("extract.tables.1", "null"),
        ("extract.tables.0", '{"id": 1.5}'),
    ],
)
def test_text_is_passed_as_it_is_and_the_rest_as_json(path, text, restart):
    _, load = load_after(path, restart=restart)
    assert (load.status, load.details["inputs"]) == ("running", {path: text})


@pytest.mark.parametrize(
    ("path", "result", "cause"),
    [
        ("extract.row", RESULT, 'has no "row" there; it has rows, name'),
        ("extract.tables.2", RESULT, 'has no "2"'),
        ("extract.rows.more", RESULT, 'has no "more"'),
        ("extract.big", RESULT, "64 KiB"),
        ("extract.nul", RESULT, "NUL"),
        ("extract.rows", None, "run 1 gave no result"),
    ],
)
def test_a_bad_value_fails_the_run_before_it_starts(path, result, cause):
    rig, load = load_after(path, result)
    assert load.status == "failed" and not load.agent and not rig.state.runs
    assert f"its input X cannot be taken from {path}" in load.reason and cause in load.reason


def test_a_retry_reads_the_path_that_the_file_has_now():
    rig, load = load_after("extract.row")
    rig.apply(PASSING % "extract.rows")
    rig.restart()
    assert rig.retry(load.id).details["inputs"] == {"extract.rows": str(2**70)}


def test_a_trigger_that_is_named_retry_passes_results_like_any_other():
    rig = Rig("{defaults: {run: x}, tasks: {a: {}, b: {inputs: {X: a}, triggers: [{name: retry, after: a}]}}}")
    rig.finish(rig.request("a"), result=1)
    assert rig.retry(rig.finish("b")).details["inputs"] == {"a": "1"}


def test_a_task_that_is_not_upstream_is_an_error_at_apply():
    with pytest.raises(Invalid, match="'load' is not upstream"):
        Rig(PASSING % "load.rows")
    rig = Rig(PASSING % "extract.rows")
    with pytest.raises(Invalid, match="extract must stay upstream"):
        rig.apply("tasks: {middle: {run: x}}", partial=True)


GATED = """
    defaults: {run: x}
    tasks:
      build: {}
      deploy: {approval: {by: [ana, bo], not_by_starter: true}, start_within: 2h, triggers: [{after: build}]}
"""


def awaiting(rig):
    rig.play("build", starters=["ana"])
    rig.restart()
    return rig.state.runs[max(rig.state.runs)]


def test_only_a_named_user_who_did_not_begin_the_chain_may_approve():
    rig = Rig(GATED)
    run = awaiting(rig)
    assert rig.reason(run) == "held until bo approves it"
    for user, cause in [("cy", "only ana or bo"), ("ana", "someone else must")]:
        with pytest.raises(Denied, match=cause):
            approvals.review(rig.state, [run], user, "", approve=True)
    approvals.review(rig.state, [run], "bo", "looks right", approve=True)
    rig.commit()
    assert rig.running == [run] and run.details["approval"]["by"] == "bo"


def test_release_force_an_edit_and_a_retry_are_no_way_round_it():
    rig = Rig(GATED)
    run = awaiting(rig)
    rig.vanish("agent")
    with pytest.raises(WrongState, match="awaits approval"):
        commands.take_step(rig.state, "release", [run], "bo")
    approvals.review(rig.state, [run], "bo", "", approve=True)
    commands.edit(rig.state, [run], None, 0, None, {"title": "something else"})
    forced = rig.request("deploy", force=True)
    rig.connect("agent")
    assert run.awaits_approval and forced.awaits_approval and not rig.running
    approvals.review(rig.state, [run], "bo", "", approve=True)
    rig.commit()
    assert rig.retry(rig.finish(run, FAILED)).awaits_approval and not rig.running


def test_a_rejection_cancels_and_start_within_limits_the_wait():
    rig = Rig(GATED)
    run = awaiting(rig)
    approvals.review(rig.state, [run], "ana", "not today", approve=False)
    awaiting(rig)
    rig.wait(2 * HOUR)
    assert [run.reason for run in rig.runs("deploy")] == ["rejected by ana: not today", "it did not start within 2 h"]


def test_a_waiting_run_is_held_when_its_task_begins_to_need_approval():
    rig = Rig("tasks: {job: {run: x}}", slots=0)
    run = rig.request("job")
    rig.apply("tasks: {job: {run: x, approval: {not_by_starter: true}}}")
    rig.connect("agent")
    assert run.awaits_approval and not rig.running


def test_results_stay_at_hand_for_a_backlog_of_chains_and_go_when_it_has_cleared(monkeypatch):
    monkeypatch.setattr(results, "MAX_RECENT", 5)
    rig = Rig("tasks: {a: {run: x, overlap: allow}, b: {run: x, triggers: [{after: a}]}}")
    first = [rig.request("a") for _ in range(20)]
    for run in first:
        rig.finish(run)
    assert len(rig.state.recent) == 20
    for _ in first:
        rig.finish("b")
    rig.play("a")
    assert len(rig.state.recent) == 5 + results.MORE_FOR_A_CHAIN
