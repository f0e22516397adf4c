"""Backfills, `--due` and retries do not stand for today."""

import json
from itertools import permutations

import pytest

from oncue.server.engine.chains import backfills
from oncue.server.engine.statuses import COMPLETED, FAILED
from oncue.server.times import SECOND
from tests.support.rig import DAY, HOUR, Rig, at

DAILY = """
    tasks:
      job:
        run: x
        triggers: [{schedule: {at: "02:00"}}]
        expect: {done_by: "07:00"}
        notify: [{on: [failed, late, recovered], to: "json://127.0.0.1"}]
      report: {run: x, needs: [job]}
"""
NEEDING = """
    defaults: {run: x, overlap: allow}
    tasks:
      start: {}
      backup: {triggers: [{after: start}]}
      load: {needs: [backup], triggers: [{after: start}]}
"""


def told(rig):
    return [json.loads(row[2])["word"] for row in rig.tables["notices"].values()]


def backfill(rig, first, last):
    backfills.begin(rig.state, rig.state.tasks["job"], at(first), at(f"{last} 23:59"), {})
    rig.commit()


def test_a_backfill_does_not_silence_todays_failure():
    rig = Rig(DAILY)
    rig.wait("03:00")
    failed = rig.finish("job", FAILED)
    rig.restart()
    backfill(rig, "2026-12-01", "2026-12-01")
    rig.finish("job")
    rig.wait("08:00")
    assert told(rig) == ["failed", "late"]
    assert rig.state.tasks["job"].last.id == failed.id and "failed" in rig.request("report")
    rig.finish(rig.retry(failed))
    assert told(rig)[2:] == ["recovered"] and not rig.state.tasks["job"].late


def test_a_failed_day_of_a_backfill_does_not_close_needs():
    rig = Rig(DAILY)
    rig.wait("03:00", finishing=True)
    backfill(rig, "2026-12-01", "2026-12-01")
    rig.finish("job", FAILED)
    assert rig.play("report").finished_at and told(rig) == ["failed"]
    rig.wait(DAY, finishing=True)
    assert told(rig) == ["failed"]


@pytest.mark.parametrize("overlap", ["", "skip", "replace"])
def test_a_firing_during_a_backfill_waits_its_turn(overlap):
    rig = Rig(DAILY.replace("run: x\n", f"run: x\n        overlap: {overlap}\n") if overlap else DAILY)
    backfill(rig, "2026-12-01", "2026-12-02")
    rig.wait("02:30")
    rig.wait(SECOND, finishing=True)
    assert [(run.trigger, run.status) for run in rig.runs("job")] == [
        (trigger, "completed") for trigger in ("backfill", "schedule", "backfill")
    ]


def of_chain(rig, task, chain):
    return next(run for run in rig.state.runs.values() if (run.task.definition.name, run.chain) == (task, chain))


STALLING = """
    defaults: {run: x}
    tasks:
      job: {triggers: [{schedule: {at: "02:00"}}]}
      backup: {triggers: [{after: job}]}
      load: {needs: [backup], overlap: %s, triggers: [{after: job}]}
      report: {needs: [load], triggers: [{after: job}]}
"""


@pytest.mark.parametrize("overlap", ["skip", "wait"])
def test_a_run_whose_need_failed_in_its_chain_costs_the_next_night_nothing(overlap):
    rig = Rig(STALLING % overlap)
    for task in ("backup", "load"):
        rig.play(task)
    rig.play("job")
    failed = rig.finish("backup", FAILED)
    rig.restart()
    rig.wait("03:00", finishing=True)
    assert [run.status for run in rig.runs("report")] == ["ready", "completed"]
    rig.retry(failed)
    rig.wait(HOUR, finishing=True)
    assert [run.status for run in rig.runs("report")] == ["completed", "completed"]


def test_a_backfill_goes_on_past_a_day_in_which_a_need_failed():
    rig = Rig(STALLING % "wait")
    for task in ("backup", "load"):
        rig.play(task)
    backfill(rig, "2026-12-01", "2026-12-02")
    rig.finish("job")
    rig.finish("backup", FAILED)
    assert rig.running_tasks == ["job"]


@pytest.mark.parametrize("order", list(permutations(["a: {", "b: {needs: a, ", "c: {needs: b, "])))
def test_followers_that_need_each_other_may_stand_in_any_order(order):
    tasks = "".join(f"{each}triggers: {{after: start}}}}, " for each in order)
    rig = Rig(f"{{defaults: {{run: x}}, tasks: {{{tasks}start: {{}}}}}}")
    rig.request("start")
    rig.wait(HOUR, finishing=True)
    assert [(run.task, run.status) for run in rig.runs()[1:]] == [(task, "completed") for task in "abc"]


def test_needs_looks_first_at_the_run_of_its_own_chain():
    rig = Rig(NEEDING)
    bad, good = rig.play("start").id, rig.play("start").id
    assert rig.running_tasks == ["backup", "backup"]
    failed = rig.finish(of_chain(rig, "backup", bad), FAILED)
    rig.finish(of_chain(rig, "backup", good))
    rig.restart(HOUR)
    assert [run.chain for run in rig.running] == [good]
    assert "in this chain did not complete" in rig.reason(of_chain(rig, "load", bad))
    rig.finish(rig.retry(failed))
    assert [run.chain for run in rig.running] == [good, bad]


@pytest.mark.parametrize(("ending", "loads"), [(COMPLETED, ["load"]), (FAILED, [])])
def test_running_the_needed_task_by_hand_lets_its_chain_go_on(ending, loads):
    rig = Rig(NEEDING)
    rig.play("start")
    rig.finish("backup", FAILED)
    rig.play("backup", ending)
    assert rig.running_tasks == loads
