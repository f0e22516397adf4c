"""A start time of which only a part was typed."""

import pytest

from oncue.client import InvalidError, RefusedError
from oncue.server.api.operations.runs import start_times
from oncue.taskfile import from_data
from oncue.taskfile.values import parse_when
from oncue.v1.schedule_pb2 import Schedule
from tests.support.rig import DAY, MINUTE, Rig, at


@pytest.mark.parametrize(
    ("now", "waits_for", "typed", "meant"),
    [
        ("17:00", None, "22:00", "2027-01-04 22:00"),
        ("17:00", None, "02:00", "2027-01-05 02:00"),
        ("17:00", None, "16:56", "2027-01-04 16:56"),
        ("17:00", None, "16:54", "2027-01-05 16:54"),
        ("00:01", None, "23:58", "2027-01-03 23:58"),
        ("17:00", None, "03:00+09:00", "2027-01-04 18:00"),
        ("17:00", None, "2027-02-03", "2027-02-03 17:00"),
        ("17:00", "2027-01-29 22:00", "06:00", "2027-01-29 06:00"),
        ("17:00", "2027-01-29 22:00", "2027-02-03", "2027-02-03 22:00"),
        ("17:00", "2027-01-04 22:00", "06:00", "2027-01-05 06:00"),
        ("17:00", "2027-01-01 22:00", "18:00", "2027-01-04 18:00"),
    ],
)
def test_what_was_not_typed_is_filled_in_as_meant(now, waits_for, typed, meant):
    assert start_times.moment(parse_when(typed), "UTC", at(now), at(waits_for) if waits_for else 0) == at(meant)


def test_an_edit_keeps_the_other_part_of_each_run_and_says_when_a_date_has_passed(module_cluster):
    client = module_cluster.client
    ids = [client.submit("true", at=parse_when(f"2090-01-{day} 22:00Z"), hold=True).id for day in (28, 29)]
    edited = client.edit(ids, at=parse_when("06:00Z"))
    assert [f"{run.not_before:%d %H:%M}" for run in edited] == ["28 06:00", "29 06:00"]
    past = parse_when("2020-01-01 08:00")
    for run in (client.edit(ids, at=past)[0], client.submit("true", at=past, hold=True)):
        assert "has passed, so it is due now" in run.reason


def test_only_a_one_off_script_can_be_given_another(module_cluster):
    client = module_cluster.client
    with pytest.raises(InvalidError, match="not a script"):
        client.edit(client.submit("true", hold=True).id, script="a")
    with pytest.raises(InvalidError, match="leads out of the task folder"):
        client.edit(client.submit(script="a", args="O'Brien", hold=True).id, script="../b")


def test_a_repeat_is_made_overdue_and_is_refused_by_a_disabled_queue(module_cluster):
    client, hourly = module_cluster.client, from_data(Schedule, {"every": "1h"})
    task = client.get_task(client.submit_repeating(hourly, "true", hold=True))
    assert task.message.definition.triggers[0].schedule.missed == Schedule.MISSED_OVERDUE
    module_cluster.apply("queues: {closed: {state: disabled}}")
    with pytest.raises(RefusedError, match="queue closed is disabled"):
        client.submit_repeating(hourly, "true", queue="closed")


REPEAT = (
    "tasks: {t: {run: x, enabled: %s, triggers: {schedule: {every: 1d, start: 2027-01-04 08:00, missed: overdue}}}}"
)


def test_an_overdue_schedule_runs_once_after_an_outage():
    rig = Rig(REPEAT % "true", now="07:59")
    rig.restart(after=3 * MINUTE)
    rig.wait(10 * MINUTE)
    assert [run.due_at for run in rig.runs("t")] == [at("08:00")]


def test_an_overdue_schedule_runs_once_when_it_is_enabled_late():
    rig = Rig(REPEAT % "false", now="07:59")
    rig.wait(2 * DAY + 30 * MINUTE)
    rig.restart()
    rig.apply(REPEAT % "true")
    rig.wait(10 * MINUTE)
    assert [run.due_at for run in rig.runs("t")] == [at("2027-01-06 08:00")]


@pytest.mark.parametrize(("now", "runs"), [("08:03", 1), ("08:10", 0)])
def test_a_start_that_has_only_just_passed_means_now(now, runs):
    rig = Rig(REPEAT % "true", now=now)
    rig.wait(MINUTE)
    assert len(rig.runs("t")) == runs
