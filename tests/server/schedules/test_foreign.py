"""The schedule that an error offers for another scheduler's syntax gives the instants that the original would."""

import random
import re
import shutil
import subprocess
from datetime import UTC, datetime
from itertools import islice

import pytest
import yaml
from dateutil.rrule import rrulestr

from oncue.server.schedules import ScheduleError
from oncue.v1.schedule_pb2 import Schedule
from tests.server.schedules.helpers import at, build, firings


def refusal(text):
    with pytest.raises(ScheduleError) as caught:
        build(Schedule(cron=text))
    return caught.value.message


def offered(text):
    return [yaml.load(found, yaml.BaseLoader) for found in re.findall(r"`schedule: (\{.*?\})`", refusal(text))]


@pytest.mark.parametrize(
    ("text", "source", "schedules"),
    [
        ("0 0 6 * * *", "Spring", [{"cron": "0 6 * * *"}]),
        ("0 0 9 13 * FRI", "Spring", [{"at": ["09:00"], "days": ["13"], "weekdays": ["fri"]}]),
        ("*/30 * * * * *", "Spring", [{"every": "30s"}]),
        ("*/10 * 9-17 * * *", "Spring", [{"every": "10s", "between": "09:00:00-17:59:50"}]),
        ("0 0/15 * * * ?", "Quartz or Spring", [{"cron": "*/15 * * * *"}]),
        ("0 0 12 ? * 2-6", "From Quartz", [{"cron": "0 12 * * mon-fri"}, {"cron": "0 12 * * tue-sat"}]),
        ("0 15 10 ? * 6L *", "Quartz", [{"cron": "15 10 * * 5L"}]),
        (
            "30 0 2 L * ? 2028",
            "Quartz",
            [{"at": ["02:00:30"], "days": ["last"], "start": "2028-01-01", "expire": "2028-12-31"}],
        ),
        ("0 12 * * ? *", "AWS", [{"cron": "0 12 * * *", "timezone": "UTC"}]),
        ("cron(0 12 * * ? *)", "AWS", [{"cron": "0 12 * * *", "timezone": "UTC"}]),
        ("cron(0/20 22-2 ? JUL 2#1 *)", "AWS", [{"cron": "*/20 0-2,22,23 * jul mon#1", "timezone": "UTC"}]),
        ("rate(2 days)", "AWS", [{"every": "48h"}]),
        ("@every 1h30m", "Go", [{"every": "1h30m"}]),
        (
            "OnCalendar=Mon..Fri 09:00 Europe/Berlin",
            "systemd",
            [{"cron": "0 9 * * mon-fri", "timezone": "Europe/Berlin"}],
        ),
        ("weekly", "systemd", [{"cron": "0 0 * * mon"}]),
        (
            "RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=TU;BYHOUR=9",
            "RRULE",
            [{"every": "2w", "at": ["09:00"], "weekdays": ["tue"]}],
        ),
    ],
)
def test_the_scheduler_is_named_with_a_schedule_that_compiles(text, source, schedules):
    assert source in refusal(text)
    assert offered(text) == schedules
    assert all(firings(build(schedule), at("2027-01-01"), 1) for schedule in schedules)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("0 0 12 15W * ?", "`calendar`"),
        ("0 0 12 L-2 * ?", "start of the month"),
        ("7 1,2,5 * * * *", "many and uneven"),
        ("0 0 25 * * *", "0 to 23"),
        ("*-02~03", "start of the month"),
        ("FREQ=YEARLY;BYWEEKNO=20", "BYWEEKNO"),
        ("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", "`workdays`"),
    ],
)
def test_where_there_is_no_such_schedule_the_reason_is_given(text, reason):
    assert re.search(f"no schedule gives the same times, because .*{reason}", refusal(text))


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize(
    "text",
    [
        "quarterly",
        "Mon..Fri *-*-* 09:00:00",
        "Sat,Sunday 10,14:30",
        "*:0/15",
        "*:*:0/20",
        "Fri *-*-13 6:00",
        "Mon *-05~07/1",
        "*-*~01 23:59:30",
        "*-1/3-1..7 4:00",
        "2028..2030-*-01",
    ],
)
def test_systemd_agrees(text):
    command = ["systemd-analyze", "calendar", "--iterations=12", "--base-time=2027-01-01 00:00:00 UTC", text]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, env={"TZ": "UTC"}).stdout
    expected = re.findall(r"(?:elapse|#\d+): \w+ (\S+ \S+)", printed)
    assert firings(build(*offered(text)), at("2027-01-01"), 12) == list(map(at, expected))


def test_dateutil_agrees_on_random_rules():
    chance, compared = random.Random(8), 0
    for _ in range(200):
        frequency = chance.choice(["MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"])
        weekdays = ["MO", "TU,SU", "MO,TU,WE,TH,FR,SA,SU"]
        weekdays += ["2WE", "-1FR", "TH;BYSETPOS=3"] if frequency in ("MONTHLY", "YEARLY") else []
        parts = [f"INTERVAL={chance.choice([2, 5])}", f"BYDAY={chance.choice(weekdays)}", "BYHOUR=6,18", "BYMINUTE=5"]
        parts += ["BYMONTH=1,3,6,11", "UNTIL=20280101T000000Z"]
        parts += ["BYMONTHDAY=10,15,-1"] if frequency != "WEEKLY" else []
        chosen = chance.sample(parts, chance.randrange(3))
        text = f"DTSTART:20270113T073000Z\nRRULE:{';'.join([f'FREQ={frequency}', *chosen])}"
        for schedule in offered(text):
            expected = [int(time.timestamp()) * 10**6 for time in islice(rrulestr(text), 8)]
            assert firings(build(schedule), int(datetime(2027, 1, 1, tzinfo=UTC).timestamp()) * 10**6, 8) == expected, (
                text
            )
            compared += 1
    assert compared > 150
