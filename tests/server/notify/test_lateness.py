import pytest

from oncue import taskfile
from oncue.server.engine.statuses import FAILED
from oncue.server.engine.triggers import index
from oncue.server.explain.simulate import simulate
from tests.support.rig import DAY, HOUR, MINUTE, Rig, at

WITHIN = "tasks: {t: {run: a, expect: {success_within: 2h}}}"


def done_by(triggers="", others=""):
    return f"tasks: {{t: {{run: a, expect: {{done_by: '07:00'}}, triggers: [{triggers}]}}, {others}}}"


def late(rig):
    return rig.state.tasks["t"].late


def times_late(rig):
    return sum(count for kind, count in rig.decisions("t") if kind == "late")


def switch(rig, on):
    index.switch(rig.state, rig.state.tasks["t"], on, "ann")
    rig.commit()


def test_a_task_that_never_ran_is_late_from_the_exact_moment_until_a_run_completes():
    rig = Rig(WITHIN, now="00:00")
    rig.wait(2 * HOUR - 1)
    assert not late(rig)
    rig.wait(1)
    assert late(rig) == "no run has completed since 2027-01-04 00:00:00 UTC, and one is expected within 2 h"
    rig.play("t", FAILED)
    rig.play("t", dry_run=True)
    rig.wait(DAY)
    assert late(rig) and times_late(rig) == 1
    rig.play("t")
    assert not late(rig)
    rig.wait(2 * HOUR)
    assert late(rig) and times_late(rig) == 2


def test_successes_put_it_off_and_set_no_more_alarms():
    rig = Rig(WITHIN)
    for _ in range(300):
        rig.wait(MINUTE)
        rig.play("t")
    assert not times_late(rig) and len(rig.state.timers) == 1


@pytest.mark.parametrize("text", [WITHIN, done_by()])
def test_lateness_that_began_during_a_stop_is_noticed_once(text):
    rig = Rig(text)
    rig.restart(after=HOUR)
    assert not late(rig)
    rig.restart(after=9 * HOUR)
    said = late(rig)
    rig.restart(after=HOUR)
    assert said and late(rig) == said and times_late(rig) == 1


@pytest.mark.parametrize("text", [WITHIN, done_by()])
def test_a_disabled_task_is_not_late_and_counts_anew_when_enabled(text):
    rig = Rig(text)
    rig.wait("08:00")
    switch(rig, False)
    assert not late(rig)
    rig.wait(3 * DAY)
    switch(rig, True)
    rig.wait(HOUR)
    assert times_late(rig) == 1
    rig.wait(22 * HOUR)
    assert late(rig) and times_late(rig) == 2


@pytest.mark.parametrize("text", [WITHIN, done_by()])
@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("completes", [False, True])
def test_a_clock_that_was_ahead_leaves_neither_a_false_alarm_nor_silence(text, restarts, completes):
    rig = Rig(text)
    rig.jump("2031-01-01 12:00")
    assert late(rig)
    if completes:
        rig.play("t")
    rig.restart(after=at("01:00") - rig.state.now) if restarts else rig.jump("01:00")
    assert not late(rig)
    rig.wait("2027-01-05 07:00")
    assert late(rig)


def test_edits_take_effect_at_once_and_others_announce_nothing_again():
    rig = Rig("tasks: {t: {run: a}}")
    rig.wait("03:00")
    rig.apply(WITHIN)
    rig.apply(WITHIN.replace("run: a", "run: b"))
    assert late(rig) and times_late(rig) == 1
    rig.apply(WITHIN.replace("2h", "9h"))
    assert not late(rig)
    rig.apply(WITHIN.replace("2h", "4h"))
    rig.wait("04:00")
    assert not late(rig)
    rig.wait(MINUTE)
    assert late(rig)
    rig.apply("tasks: {t: {run: a}}")
    assert not late(rig) and not rig.state.tasks["t"].memory.expect


def test_a_deleted_task_leaves_nothing_behind():
    rig = Rig(WITHIN)
    rig.apply("tasks: {other: {run: a}}", prune=True)
    rig.wait(DAY)
    assert not times_late(rig) and ("t",) not in rig.tables["task_states"]


WEEKDAYS = "{schedule: {at: '02:30', weekdays: [mon-fri]}}"
UP = f"up: {{run: a, triggers: [{WEEKDAYS}]}}"


@pytest.mark.parametrize(
    ("triggers", "others", "days"),
    [
        ("", "", "MTWTFSS"),
        ("{event: {}}", "", "MTWTFSS"),
        ("{event: {}, only: {weekdays: [tue, sun]}}", "", "-T----S"),
        (WEEKDAYS, "", "MTWTF--"),
        (WEEKDAYS + ", {event: {}}", "", "MTWTF--"),
        ("{schedule: {at: '22:00', weekdays: [mon-fri]}}", "", "-TWTFS-"),
        ("{schedule: {days: [6], at: '01:00'}}", "", "--W----"),
        ("{schedule: {every: 1h, from: completion, between: 01:00-05:00, weekdays: [sat]}}", "", "-----S-"),
        ("{after: up}", UP, "MTWTF--"),
        ("{after: mid, only: {weekdays: [thu-sun]}}", UP + ", mid: {run: a, triggers: [{after: up}]}", "---TF--"),
        ("{all: [{after: up}, {event: {}}]}", UP, "MTWTF--"),
    ],
)
def test_done_by_applies_on_the_days_for_which_a_run_was_due(triggers, others, days):
    rig, seen = Rig(done_by(triggers, others), slots=0), ""
    for day, letter in enumerate("MTWTFSS", 4):
        rig.wait(f"2027-01-{day:02} 07:00")
        seen += letter if f"2027-01-{day:02}" in late(rig) else "-"
    assert seen == days


@pytest.mark.parametrize("triggers", [WEEKDAYS, "{schedule: {at: '22:00'}}", "{schedule: {every: 3h}}"])
def test_a_task_that_does_its_work_is_never_late(triggers):
    rig = Rig(done_by(triggers), now="05:00")
    rig.wait(15 * DAY, finishing=True)
    assert len(rig.runs()) > 9 and not times_late(rig)


@pytest.mark.parametrize("triggers", ["", WEEKDAYS])
def test_a_run_that_came_too_late_ends_the_lateness_but_does_not_count_for_the_next_day(triggers):
    rig = Rig(done_by(triggers))
    rig.wait("08:00")
    assert late(rig) == "it was not done by 2027-01-04 07:00:00 UTC"
    rig.finish("t") if triggers else rig.play("t")
    assert not late(rig)
    rig.wait("2027-01-05 07:00")
    assert late(rig) == "it was not done by 2027-01-05 07:00:00 UTC"


def test_an_evening_run_of_an_unscheduled_task_counts_for_the_morning():
    rig = Rig(done_by(), now="20:00")
    rig.play("t")
    rig.wait(DAY)
    assert not times_late(rig)


def test_a_deadline_missed_on_friday_is_found_by_a_server_that_starts_on_sunday():
    rig = Rig(done_by(WEEKDAYS), now="2027-01-08 01:00")
    rig.restart(after=2 * DAY + 9 * HOUR)
    assert late(rig) == "it was not done by 2027-01-08 07:00:00 UTC"


def test_done_by_is_read_in_the_tasks_zone_across_a_clock_change():
    rig = Rig("timezone: Europe/Berlin\n" + done_by(), now="2027-03-27 12:00")
    rig.wait("2027-03-28 04:59:59")
    assert not late(rig)
    rig.wait("2027-03-28 05:00")
    assert late(rig) == "it was not done by 2027-03-28 07:00:00 CEST"


def test_a_simulation_shows_lateness():
    file = taskfile.parse(done_by(WEEKDAYS).encode(), "tasks.yaml").definitions
    options = {"start": at("00:00"), "length": DAY, "fails": (), "events": (), "timezone": "UTC"}
    entries = simulate(file, takes={"t": 5 * HOUR}, **options)
    assert [(entry.what, entry.at) for entry in entries] == [
        ("started", at("02:30")),
        ("late", at("07:00")),
        ("completed", at("07:30")),
    ]
