import pytest

from oncue.server.engine import apply
from oncue.server.engine.chains import backfills
from oncue.server.engine.runs import lifecycle
from oncue.server.engine.statuses import ABORTED, FAILED, LOST
from oncue.server.engine.triggers import index, scheduled
from oncue.server.errors import Invalid, OverLimit
from oncue.server.times import SECOND
from oncue.v1.agent_service_pb2 import Answer
from tests.support.rig import DAY, HOUR, MINUTE, Rig, at


def scheduled_rig(schedule, now="00:00:30", more=""):
    return Rig(f"tasks: {{job: {{run: x, {more} triggers: [{{schedule: {{{schedule}}}}}]}}}}", now)


def switch(rig, enabled):
    index.switch(rig.state, rig.state.tasks["job"], enabled, "someone")
    rig.commit()


@pytest.mark.parametrize("restarts", [False, True])
def test_a_clock_that_was_ahead_silences_nothing_and_repeats_nothing(restarts):
    rig = scheduled_rig("every: 1m", "14:59:30")
    rig.wait("15:00:10", finishing=True)
    rig.jump("17:00:05")
    rig.wait("17:01:10", finishing=True)
    rig.restart(at("15:01:10") - rig.state.now) if restarts else rig.jump("15:01:10")
    rig.wait("17:03:10", finishing=True)
    dues = rig.dues("job")
    assert dues[:4] == ["15:00:00", "17:00:00", "17:01:00", "15:02:00"]
    assert dues[-3:] == ["16:59:00", "17:02:00", "17:03:00"]
    assert len(dues) == len(set(dues))
    assert rig.decisions("job") == [("missed", 119), ("repeat", 2)]


def test_a_suspend_does_not_shift_a_firing():
    rig = scheduled_rig("at: '09:00'", "08:00")
    rig.jump("08:42")
    rig.wait("09:00")
    assert [run.created_at for run in rig.runs("job")] == [at("09:00")]


def test_eight_hours_down_is_one_decision_and_the_schedule_goes_on():
    rig = scheduled_rig("every: 1m")
    rig.restart(8 * HOUR)
    rig.wait(MINUTE, finishing=True)
    assert rig.decisions("job") == [("missed", 479)]
    assert rig.dues("job") == ["08:00:00", "08:01:00"]


@pytest.mark.parametrize(
    ("missed", "dues", "dropped"),
    [
        ("skip", [], [("missed", 3)]),
        ("latest", ["03:00:00"], [("missed", 2)]),
        ("all", ["01:00:00", "02:00:00", "03:00:00"], []),
    ],
)
def test_missed_says_which_instants_are_made_up(missed, dues, dropped):
    rig = scheduled_rig(f"every: 1h, missed: {missed}")
    rig.restart(3 * HOUR + 10 * MINUTE)
    assert (rig.dues("job"), rig.decisions("job")) == (dues, dropped)
    assert len(rig.running) == len(dues[:1])


def test_at_most_a_thousand_instants_are_made_up():
    rig = scheduled_rig("every: 1s, missed: all")
    rig.restart(HOUR)
    assert (len(rig.runs("job")), rig.decisions("job")) == (1000, [("missed", 2600)])
    assert rig.dues("job")[-1] == "01:00:30"


def test_time_spent_disabled_is_not_made_up():
    rig = scheduled_rig("every: 1m, missed: all")
    switch(rig, False)
    rig.wait(5 * MINUTE)
    rig.restart()
    switch(rig, True)
    rig.wait(MINUTE)
    assert rig.dues("job") == ["00:06:00"]


def test_a_task_enabled_again_before_its_time_fires_that_day():
    rig = scheduled_rig("at: '09:00'", "08:00")
    switch(rig, False)
    rig.wait("08:30")
    switch(rig, True)
    rig.wait("10:00")
    assert rig.dues("job") == ["09:00:00"]


@pytest.mark.parametrize("ending", [FAILED, ABORTED, LOST])
def test_an_overrun_skips_firings_until_it_ends_in_any_way(ending):
    rig = scheduled_rig("every: 1m")
    rig.wait("00:03:30")
    rig.finish("job", ending)
    rig.wait(MINUTE)
    assert (rig.dues("job"), rig.decisions("job")) == (["00:01:00", "00:04:00"], [("overlap", 2)])


def test_max_runs_counts_runs_and_survives_a_harmless_edit():
    rig = scheduled_rig("every: 1m, max_runs: 2")
    rig.wait("00:03:30")
    rig.apply("tasks: {job: {run: y, triggers: [{event: {}}, {name: new, schedule: {every: 60s, max_runs: 2}}]}}")
    rig.restart()
    rig.wait(HOUR, finishing=True)
    assert rig.dues("job") == ["00:01:00", "00:04:00"]


@pytest.mark.parametrize(("now", "dues"), [("09:00:50", ["09:00:00"]), ("09:01:10", [])])
def test_once_fires_unless_it_was_long_past_when_applied(now, dues):
    rig = scheduled_rig("once: 2027-01-04 09:00:00", now)
    rig.restart(DAY)
    assert rig.dues("job") == dues


def test_an_interval_from_completion_counts_from_each_end_across_a_restart():
    rig = scheduled_rig("every: 15s, from: completion")
    rig.restart(40 * SECOND)
    rig.finish("job")
    rig.wait(20 * SECOND)
    assert rig.dues("job") == ["00:00:30", "00:01:25"]


def test_continuously_backs_off_to_a_minute_while_it_fails():
    rig = scheduled_rig("continuously: true")
    for _ in range(9):
        rig.finish("job", FAILED)
        rig.wait(rig.trigger("job").next_at - rig.state.now)
    rig.wait(2 * SECOND, finishing=True)
    dues = [run.due_at // SECOND for run in rig.runs("job")]
    assert [b - a for a, b in zip(dues, dues[1:], strict=False)] == [1, 2, 4, 8, 16, 32, 60, 60, 60, 1, 1]  # noqa: RUF007


def test_a_cancelled_run_does_not_stop_a_schedule_that_counts_from_completion():
    rig = scheduled_rig("every: 15s, from: completion", more="trigger_path: nowhere,")
    lifecycle.cancel(rig.state, rig.state.runs[1], "no")
    rig.commit()
    rig.wait(15 * SECOND)
    assert rig.dues("job") == ["00:00:30", "00:00:45"]


def test_a_firing_waits_for_its_if_across_a_restart():
    rig = Rig("tasks: {job: {run: x, triggers: [{schedule: {every: 1h}, if: [{script: s.py}]}]}}")
    for answer in (Answer(no_rows="none"), Answer(error="broken"), Answer(rows=b"{}\n")):
        rig.wait(HOUR)
        rig.restart(SECOND)
        scheduled.answered(rig.state, rig.checks.pop(), answer)
        rig.commit()
    assert (rig.dues("job"), rig.decisions("job")) == (["03:00:00"], [("no_rows", 1), ("error", 1)])
    assert rig.attachment(rig.runs("job")[0], "rows") == b"{}\n"


def test_a_backfill_runs_one_whole_chain_at_a_time_across_restarts():
    rig = Rig("tasks: {a: {run: x, triggers: [{schedule: {at: '02:00'}}]}, b: {run: x, triggers: [{after: a}]}}")
    backfills.begin(rig.state, rig.state.tasks["a"], at("2027-01-01"), at("2027-12-31"), {})
    rig.commit()
    order = []
    while rig.running:
        rig.restart()
        (run,) = rig.running
        order.append((run.task.definition.name, run.due_at))
        rig.finish(run)
    assert order == [(name, at(f"2027-01-0{day} 02:00")) for day in (1, 2, 3) for name in "ab"]


def test_a_backfill_with_nothing_or_too_much_to_do_is_refused():
    rig = scheduled_rig("every: 1s")
    with pytest.raises(OverLimit, match="10,000"):
        backfills.begin(rig.state, rig.state.tasks["job"], at("1990-01-01"), at("2027-01-01"), {})
    with pytest.raises(Invalid, match="no past"):
        backfills.begin(rig.state, rig.state.tasks["job"], at("2030-01-01"), at("2031-01-01"), {})
    assert not rig.commit().changes


@pytest.mark.parametrize("missed", ["skip", "latest", "all"])
@pytest.mark.parametrize("revival", ["raised", "reset"])
def test_the_time_after_the_last_allowed_run_is_never_made_up(missed, revival):
    rig = scheduled_rig(f"every: 1m, max_runs: 1, missed: {missed}")
    rig.wait("00:10:30", finishing=True)
    if revival == "raised":
        rig.apply(f"tasks: {{job: {{run: x, triggers: [{{schedule: {{every: 1m, max_runs: 9, missed: {missed}}}}}]}}}}")
    else:
        index.reset(rig.state, rig.trigger("job"), "someone")
    rig.wait("00:11:30", finishing=True)
    assert rig.dues("job") == ["00:01:00", "00:11:00"]
    assert "missed" not in dict(rig.decisions("job"))


@pytest.mark.parametrize(("commits", "catch_up"), [(0, 2), (2, 5)])
def test_the_states_of_a_huge_apply_follow_in_later_commits_or_begin_at_the_next_start(monkeypatch, commits, catch_up):
    monkeypatch.setattr(apply, "NEW_TASKS_AT_ONCE", 2)
    task = "{run: x, triggers: [{schedule: {every: 1h, missed: latest}}]}"
    rig = Rig("tasks: {" + ", ".join(f"t{number}: {task}" for number in range(5)) + "}", slots=0)
    for _ in range(commits):
        rig.commit()
    rig.restart(after=90 * MINUTE)
    assert len(rig.runs()) == catch_up
    rig.restart(after=60 * MINUTE)
    assert len(rig.tables["task_states"]) == 5 and len(rig.runs()) == 5


def test_the_schedules_of_a_huge_apply_count_from_it_though_they_are_armed_later(monkeypatch):
    monkeypatch.setattr(apply, "NEW_TASKS_AT_ONCE", 2)
    task = "{run: x, triggers: [{schedule: {every: 1m}}]}"
    rig = Rig("tasks: {" + ", ".join(f"t{number}: {task}" for number in range(5)) + "}", "00:00:58", slots=0)
    assert not all(task.triggers[0].next_at for task in rig.state.tasks.values())
    rig.state.now += 5 * SECOND
    while rig.state.unsaved:
        rig.commit()
    rig.tick()
    assert [rig.dues(name) for name in rig.state.tasks] == [["00:01:00"]] * 5
