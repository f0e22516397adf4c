"""Retries and backfills as members of an `all`."""

import pytest

from oncue.server.engine.chains import backfills
from oncue.server.engine.statuses import COMPLETED, FAILED
from tests.support.rig import DAY, Rig, at

TASKS = """
    tasks:
      a: {run: x, triggers: [{schedule: {at: "01:00"}, enabled: false}]}
      b: {run: x, triggers: [{schedule: {at: "02:00"}, enabled: false}]}
      load: {run: x, triggers: [{all: [{after: a}, %s]}]}
"""
WITH_EVENT, WITH_TASK = TASKS % "{event: {name: rates}}", TASKS % "{after: b}"


def backfill(rig, task, first, last, ending=COMPLETED):
    backfills.begin(rig.state, rig.state.tasks[task], at(first), at(f"{last} 23:59"), {})
    rig.commit()
    while rig.running:
        rig.finish(rig.running[0], ending)
        rig.restart()


def retry(rig, run_id, ending=COMPLETED):
    run = rig.retry(run_id)
    rig.finish(run, ending)


def loads(rig):
    return [run.due_at for run in rig.runs("load")]


@pytest.mark.parametrize("ending", [COMPLETED, FAILED])
def test_the_retry_of_an_earlier_night_leaves_tonight_alone(ending):
    rig = Rig(WITH_EVENT)
    yesterday = rig.play("a", FAILED)
    rig.wait(DAY)
    rig.play("a")
    retry(rig, yesterday.id, ending)
    assert rig.fire("rates").run


@pytest.mark.parametrize("ending", [COMPLETED, FAILED])
def test_a_backfill_neither_stands_in_for_tonight_nor_undoes_it(ending):
    rig = Rig(WITH_EVENT)
    backfill(rig, "a", "2026-12-01", "2026-12-03")
    assert not rig.fire("rates").run
    backfill(rig, "a", "2026-12-04", "2026-12-05")
    assert not loads(rig)
    rig.play("a")
    rig.finish("load")
    rig.play("a")
    backfill(rig, "a", "2026-12-06", "2026-12-07", ending)
    assert rig.fire("rates").run and len(loads(rig)) == 2


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_two_backfills_join_day_by_day_and_once(order):
    rig = Rig(WITH_TASK)
    for task in (*order, order[-1]):
        backfill(rig, task, "2026-12-01", "2026-12-03")
    assert loads(rig) == [at(f"2026-12-0{day} 02:00") for day in (1, 2, 3)]


def test_a_backfill_joins_a_task_that_did_run_then():
    rig = Rig(WITH_TASK, now="03:00")
    rig.play("b")
    rig.wait("12:00")
    backfill(rig, "a", "2027-01-04", "2027-01-04")
    assert loads(rig) == [at("03:00")]


@pytest.mark.parametrize("event_first", [True, False])
def test_a_backfill_takes_no_event(event_first):
    rig = Rig(WITH_EVENT, now="03:00")
    if event_first:
        rig.fire("rates")
    backfill(rig, "a", "2027-01-04", "2027-01-04")
    if not event_first:
        rig.fire("rates")
    assert not loads(rig)
    rig.play("a")
    assert loads(rig) == [at("03:00")]


def test_a_failed_day_of_a_backfill_is_withdrawn_and_joins_when_it_is_retried():
    rig = Rig(WITH_TASK)
    backfill(rig, "a", "2026-12-01", "2026-12-01")
    backfill(rig, "a", "2026-12-01", "2026-12-01", FAILED)
    backfill(rig, "b", "2026-12-01", "2026-12-01")
    assert not loads(rig)
    retry(rig, 2)
    assert loads(rig) == [at("2026-12-01 02:00")]
