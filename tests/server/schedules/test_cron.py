import pytest

from oncue.server.schedules import ScheduleError
from oncue.v1.schedule_pb2 import Schedule
from tests.server.schedules.helpers import at, build, firings


@pytest.mark.parametrize(
    ("text", "same_as"),
    [
        ("@yearly", "0 0 1 1 *"),
        ("@annually", "0 0 1 1 *"),
        ("@monthly", "0 0 1 * *"),
        ("@weekly", "0 0 * * 7"),
        ("@Daily", "0 0 * * *"),
        ("@midnight", "0 0 * * *"),
        ("@hourly", "0 * * * *"),
        (" 05\t09  * jan-Mar,JUL mon-FRI ", "5 9 * 1,2,3,7 1,2,3,4,5"),
        ("*/90 * * * *", "0 * * * *"),
        ("0 5,22-2 * * *", "0 5 * * *"),
        ("0 0 1-31 * mon", "0 0 * * *"),
        ("0 0 30 2 mon", "0 0 * 2 mon"),
        ("0 0 *,5 * mon", "0 0 * * mon"),
        ("0 0 * * 0L", "0 0 * * 7L"),
    ],
)
def test_cron_is_read_as_debian_reads_it(text, same_as):
    one, other = (
        firings(build({"cron": each}, timezone="Europe/Berlin"), at("2027-10-30"), 70) for each in (text, same_as)
    )
    assert len(one) == 70
    assert one == other


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 0 0 * * *", "Spring"),
        ("* * * *", "five fields"),
        ("@reboot", "no nickname"),
        ("60 * * * *", "minute"),
        ("5/10 * * * *", "a step follows"),
        ("*/0 * * * *", "minute"),
        ("1,,2 * * * *", "minute"),
        ("L * * * *", "minute"),
        ("0 24 * * *", "hour"),
        ("0 0 0 * *", "day-of-month"),
        ("0 0 ? * *", "day-of-month"),
        ("0 0 LW * *", "day-of-month"),
        ("0 0 1-32 * *", "day-of-month"),
        ("0 0 * 13 *", "month"),
        ("0 0 * * monday", "day-of-week"),
        ("0 0 * * 1#6", "day-of-week"),
        ("0 0 * * L", "day-of-week"),
        ("9" * 5000 + " * * * *", "at most"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_cron_is_refused_with_its_cause(text, words):
    with pytest.raises(ScheduleError, match=words) as caught:
        build(Schedule(cron=text))
    assert caught.value.key == "cron"
