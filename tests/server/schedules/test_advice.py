"""What is said to someone who brings the habits of another scheduler."""

import pytest

from oncue.server.schedules import ScheduleError, summarize, zone
from oncue.v1.schedule_pb2 import Schedule
from tests.server.schedules.helpers import build


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("0 2 * * monday", "three letters such as mon"),
        ("0 24 * * *", "it takes 0 to 23"),
        ("0 12 ? * MON", "write * for any day"),
        ("H/15 * * * *", "add `spread`"),
        ("0 2 15W * *", "use a `calendar`"),
        ("0 2 * * * /opt/backup.sh --all", "the command goes in `run`"),
        ("0, 30 9 * * *", "no space after a comma"),
        ("CRON_TZ=UTC 0 2 * * *", "a zone goes in `timezone`"),
    ],
)
def test_a_bad_cron_line_gets_advice_that_fits(text, advice):
    with pytest.raises(ScheduleError) as caught:
        build(Schedule(cron=text))
    assert advice in caught.value.message


@pytest.mark.parametrize(("text", "empty"), [("0 9 * * sat-sun", "sat-sun"), ("0 5,22-2 * * *", "22-2")])
def test_the_summary_names_a_range_that_matches_nothing(text, empty):
    assert f"the backward range {empty} matches nothing" in summarize(Schedule(cron=text))


@pytest.mark.parametrize(
    ("name", "advice"),
    [("Berlin", "mean Europe/Berlin?"), ("new york", "mean America/New_York?"), ("UTC+2", "use a name such as")],
)
def test_a_zone_is_suggested_only_if_it_keeps_the_time_that_was_meant(name, advice):
    with pytest.raises(ScheduleError) as caught:
        zone(name)
    assert advice in caught.value.message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 0 13 * fri", "at 00:00 on the 13th day of month or on Friday (either day is enough)"),
        ("0 0 */2 * fri", "at 00:00 on every second day of month if it's on Friday"),
    ],
)
def test_the_summary_says_how_day_and_weekday_combine(text, words):
    assert summarize(Schedule(cron=text)) == words
