import pytest

from oncue.server.schedules import compile_day_filter
from oncue.taskfile import from_data
from oncue.v1.schedule_pb2 import Calendar, DayFilter
from tests.server.schedules.helpers import SECOND, at, build, firings

NOW = at("2027-01-01")
CALENDARS = {"week": {}, "shut": {"weekend": ["mon-sun"]}, "germany": {"country": "DE"}}


@pytest.mark.parametrize(
    "schedule",
    [
        {"cron": "0 0 30 2 *"},
        {"cron": "0 22-2 * * *"},
        {"cron": "0 0 * * fri-sun"},
        {"days": [31], "months": ["apr"]},
        {"days": [20], "weekdays": ["first mon"]},
        {"every": "1s", "weekdays": []},
        {"every": "7d", "start": "2027-01-04", "weekdays": ["tue"]},
        {"every": "2mo", "months": ["feb"]},
        {"every": "24h", "start": "2027-01-04 03:00:00", "between": "08:00-09:00"},
        {"every": "168h", "start": "2027-01-04 12:00:00", "weekdays": ["tue"]},
        {"every": "1h", "at": ":15", "between": "08:20-08:40"},
        {"weekdays": ["sun"], "calendar": "germany"},
        {"workdays": [31], "calendar": "week"},
        {"calendar": "shut", "if_closed": "next"},
        {"at": "02:30", "weekdays": ["last sun"], "months": ["mar"], "in_gap": "skip"},
        {"continuously": True, "months": []},
        {"every": "1s", "expire": "2020-01-01"},
    ],
    ids=str,
)
def test_a_schedule_that_can_never_fire_says_so(schedule):
    timetable = build(schedule, CALENDARS, timezone="Europe/Berlin")
    assert timetable.next_after(NOW) is None
    assert timetable.count_between(NOW, at("2030-01-01")) == 0
    assert timetable.last_between(NOW, at("2030-01-01"), 5) == []


def test_a_rare_day_is_found():
    timetable = build({"days": [29], "months": ["feb"], "weekdays": ["mon"]})
    assert timetable.next_after(at("2072-03-01")) == at("2112-02-29")


def test_a_question_about_the_distant_past_does_not_silence_a_shared_timetable():
    timetable = build({"at": "09:41", "calendar": "germany"}, CALENDARS)
    timetable.next_after(at("1200-01-01"))
    assert timetable.next_after(NOW) == at("2027-01-04 09:41")


@pytest.mark.parametrize(
    "schedule", [{"every": "1s"}, {"every": "7s"}, {"days": [1], "calendar": "week", "if_closed": "next"}]
)
def test_the_ends_of_time_are_no_error(schedule):
    timetable = build(schedule, CALENDARS, timezone="Pacific/Apia")
    assert timetable.next_after(2**63) is None
    assert timetable.next_after(-(2**63)) < at("0004-01-01")
    assert len(firings(timetable, at("9997-10-15"), 2)) == 2


@pytest.mark.parametrize("schedule", [{"every": "1s"}, {"every": "1s", "start": "1990-01-01", "months": ["jan-dec"]}])
def test_a_year_of_seconds_is_counted(schedule):
    timetable, end = build(schedule, timezone="Europe/Berlin"), at("2028-01-01")
    assert timetable.count_between(NOW, end) == 365 * 86400
    assert timetable.last_between(NOW, end, 1000) == list(range(end - 999 * SECOND, end + 1, SECOND))


def test_an_expiry_date_includes_its_whole_day():
    timetable = build({"at": "23:59:59", "expire": "2027-01-02"})
    assert firings(timetable, NOW, 5) == [at("2027-01-01 23:59:59"), at("2027-01-02 23:59:59")]


def test_a_start_with_an_offset_sets_the_local_day_and_time():
    timetable = build({"every": "1w", "start": "2027-01-03T23:30:00Z"}, timezone="Europe/Berlin")
    assert timetable.next_after(at("2027-07-01")) == at("2027-07-05 00:30+02:00")


def test_an_interval_longer_than_a_day_keeps_its_length_in_a_window():
    first, second = firings(build({"every": "48h", "between": "00:00-12:00"}), NOW, 2)
    assert second - first == 48 * 3600 * SECOND


def test_spread_delays_each_task_by_its_own_fixed_amount():
    delays, base = set(), at("2027-01-01 09:00")
    for number in range(200):
        timetable = build({"at": "09:00", "spread": "5m"}, task=f"task-{number}")
        first, second = firings(timetable, NOW, 2)
        assert second - first == 86400 * SECOND
        assert timetable.next_after(first - 1) == first
        assert timetable.last_between(first - 1, second, 9) == [first, second]
        assert timetable.count_between(first - 1, second) == 2
        delays.add(first - base)
    assert len(delays) > 100
    assert 0 <= min(delays) < max(delays) < 300 * SECOND


def test_spread_never_fires_after_expire():
    schedule = {"at": "09:00", "spread": "12h", "expire": "2027-01-02 09:00:00"}
    assert len(firings(build(schedule), NOW, 5)) == 1


def test_a_pause_counts_from_the_end_of_a_run_and_waits_for_the_window():
    keys = {"between": "08:00-18:00", "weekdays": ["mon-fri"], "start": "2027-01-05 09:00:00", "expire": "2027-01-11"}
    timetable = build({"every": "15s", "from": "completion", **keys})
    assert timetable.pause == 15 * SECOND
    assert timetable.earliest(NOW) == timetable.next_after(NOW) == at("2027-01-05 09:00")
    assert timetable.after_run(at("2027-01-05 10:00") + 7) == at("2027-01-05 10:00:15") + 7
    assert timetable.after_run(at("2027-01-08 17:59:45")) == at("2027-01-08 18:00")
    assert timetable.after_run(at("2027-01-08 17:59:46")) == at("2027-01-11 08:00")
    assert timetable.after_run(at("2027-01-11 17:59:46")) is None
    assert timetable.count_between(NOW, at("2028-01-01")) == 0


def test_continuously_fires_at_once():
    timetable = build({"continuously": True})
    assert (timetable.pause, timetable.earliest(NOW + 5), timetable.after_run(NOW + 9)) == (0, NOW + 5, NOW + 9)


def test_settings_have_their_defaults():
    once, daily = build({"once": "2027-01-04 08:00:00"}), build({"max_runs": 3, "timezone": "asia/tokyo"})
    assert (once.once, once.missed, once.max_runs, once.pause, once.timezone) == (True, "latest", None, None, "UTC")
    assert (daily.once, daily.missed, daily.max_runs, daily.timezone) == (False, "skip", 3, "Asia/Tokyo")


def test_tasks_with_equal_schedules_share_a_timetable():
    assert build({"every": "5m"}, task="a") is build({"every": "300s"}, task="b")


def test_identity_ignores_spelling_and_settings_that_move_no_instant():
    spellings = [
        {"at": ["09:00", "17:00"], "weekdays": ["mon-fri"]},
        {"at": ["17:00", "9:00"], "weekdays": ["fri", "mon-thu"], "every": "1d", "missed": "all", "max_runs": 2},
        {"cron": "0 9,17 * * 1-5", "timezone": "utc", "in_gap": "after"},
    ]
    assert len({build(schedule).identity for schedule in spellings}) == 1


def test_identity_changes_with_the_instants():
    changes = [{}, {"at": "09:01"}, {"timezone": "Asia/Tokyo"}, {"days": [1]}, {"months": [1]}, {"every": "2d"}]
    changes += [{"every": "2w"}, {"every": "2mo"}, {"start": "2027-01-01"}, {"expire": "2027-01-01"}, {"spread": "9h"}]
    changes += [{"calendar": "week"}, {"calendar": "germany"}, {"calendar": "week", "if_closed": "next"}]
    assert len({build({"at": "09:00", **change}, CALENDARS).identity for change in changes}) == len(changes)


def test_identity_is_the_same_in_every_process_and_release():
    # Stores hold identities, so a new value here would reset every trigger on upgrade.
    schedule = {"cron": "0 9,10,17 1 * 1", "calendar": "germany", "spread": "1h", "timezone": "Europe/Berlin"}
    assert build(schedule, CALENDARS).identity == "a53afbef895bc16c529cc172"


def test_a_day_filter_tests_the_local_day():
    only = from_data(DayFilter, {"workdays": ["last"], "calendar": "week"})
    holds = compile_day_filter(only, timezone="Asia/Tokyo", calendars={"week": Calendar()})
    times = ["2027-01-28 14:59:59", "2027-01-28 15:00", "2027-01-29 14:59:59", "2027-01-29 15:00", "2027-01-31"]
    assert [holds(at(time)) for time in times] == [False, True, True, False, False]
