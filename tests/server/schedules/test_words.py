import pytest

from oncue.server.schedules import ScheduleError, instant, show_span, show_time, summarize, summarize_day_filter, zone
from oncue.taskfile import from_data
from oncue.v1.schedule_pb2 import DayFilter, Schedule
from oncue.v1.values_pb2 import DateTime
from tests.server.schedules.helpers import SECOND, at


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        ({}, "every day at 00:00"),
        ({"once": "2027-01-04 08:00:00", "timezone": "Asia/Tokyo"}, "once at 2027-01-04 08:00 (Asia/Tokyo)"),
        ({"every": "1s"}, "every second"),
        ({"every": "1h", "at": ":15"}, "every hour at :15"),
        (
            {"every": "70m", "between": "8:00-18:00", "weekdays": ["mon-fri"]},
            "every 70 minutes between 08:00 and 18:00 on Monday to Friday",
        ),
        ({"every": "29m", "restart": "hourly"}, "every 29 minutes, counted afresh each hour"),
        ({"every": "2w", "start": "2027-01-06 06:00:00"}, "every 2 weeks on Wednesday at 06:00, from 2027-01-06 06:00"),
        ({"every": "6mo", "max_runs": 1}, "every 6 months on the 1st at 00:00, for 1 run"),
        (
            {"days": [15, "last"], "months": ["feb", "apr"], "at": "18:00:30"},
            "on the 15th and last day of the month in February and April at 18:00:30",
        ),
        ({"days": [13], "weekdays": ["fri"]}, "on the 13th day of the month if that is Friday at 00:00"),
        ({"weekdays": ["first mon", "last fri"]}, "on the first Monday and the last Friday of the month at 00:00"),
        ({"days": []}, "on no day at 00:00"),
        (
            {"days": [25], "at": "9:00", "calendar": "bank", "if_closed": "previous"},
            "on the 25th day of the month at 09:00, moved to the previous open day when bank is closed",
        ),
        ({"every": "15s", "from": "completion"}, "15 seconds after each run ends"),
        ({"continuously": True, "expire": "2027-06-30"}, "continuously, until 2027-06-30"),
        ({"cron": "30 2 * * 1-5"}, "at 02:30 on Monday through Friday"),
        ({"cron": "*/90 * * * *"}, "at the start of every hour"),
        ({"cron": "0 0 1-31 * mon"}, "at 00:00 every day"),
        ({"cron": "0 0 30 2 *"}, "by the cron line 0 0 30 2 *"),
        (
            {"cron": "@daily", "spread": "5m", "missed": "all"},
            "at 00:00 every day, delayed by up to 5 minutes, making up missed firings",
        ),
    ],
    ids=str,
)
def test_a_schedule_reads_as_english(schedule, words):
    assert summarize(from_data(Schedule, schedule)) == words


def test_a_day_filter_reads_as_english():
    only = from_data(DayFilter, {"workdays": [1, 2, 3], "calendar": "bank"})
    assert summarize_day_filter(only) == "on the 1st to 3rd working day of the month by calendar bank"
    assert summarize_day_filter(DayFilter()) == "on any day"


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0, "0 s"), (0.025, "25 ms"), (1.5, "1.5 s"), (59.99, "59.9 s"), (4200, "1 h 10 min"), (86401, "1 d 1 s")],
)
def test_a_span_is_shown_in_its_units(seconds, words):
    assert show_span(int(seconds * SECOND)) == words


def test_a_time_is_shown_in_its_zone():
    assert show_time(at("2027-01-04 07:00"), "europe/berlin") == "2027-01-04 08:00:00 CET"


def test_a_date_alone_is_its_first_or_last_moment():
    day = DateTime(date={"year": 2024, "month": 9, "day": 8})
    assert instant(day, "America/Santiago") == at("2024-09-08 01:00-03:00")
    assert instant(day, "America/Santiago", end_of_day=True) == at("2024-09-09 00:00-03:00") - 1


def test_a_misspelt_zone_gets_the_nearest_name():
    with pytest.raises(ScheduleError, match="use a name such as"):
        zone("CEST")
    with pytest.raises(ScheduleError, match="did you mean Europe/Berlin"):
        zone("Europe/Berln")
