"""Random schedules of every kind, around real clock changes, give what the literal reference gives."""

from datetime import datetime, timedelta
from random import Random

import pytest

from oncue.server.schedules import summarize, zone
from oncue.taskfile import from_data
from oncue.v1.schedule_pb2 import Schedule
from tests.server.schedules import reference
from tests.server.schedules.helpers import SECOND, at, build

HOUR, DAY = 3600, 86400
CHANGES = [
    ("Europe/Berlin", "2026-03-29 01:00"),
    ("Europe/Berlin", "2040-10-28 01:00"),  # past the zone file's list, where its rule takes over
    ("Europe/Dublin", "2026-10-25 01:00"),  # its winter time is the exception
    ("America/Santiago", "2024-09-08 04:00"),  # the day begins with a gap
    ("America/Santiago", "2024-04-07 03:00"),  # midnight goes back to 23:00
    ("America/Havana", "2025-11-02 05:00"),  # midnight occurs twice
    ("America/St_Johns", "2006-10-29 02:31"),  # 00:01 goes back to the day before
    ("America/Nuuk", "2025-03-30 01:00"),  # the day ends with a gap
    ("Australia/Lord_Howe", "2025-10-04 15:30"),  # half an hour
    ("Australia/Lord_Howe", "2025-04-05 15:00"),
    ("Antarctica/Troll", "2025-03-30 01:00"),  # two hours
    ("Antarctica/Troll", "2025-10-26 01:00"),
    ("Asia/Kathmandu", "1985-12-31 18:30"),  # a quarter of an hour, at the turn of a year
    ("Pacific/Apia", "2011-12-30 10:00"),  # a day is left out
    ("Pacific/Kwajalein", "1969-09-30 13:00"),  # 23 hours are repeated, before 1970
]


class Maker:
    """Makes schedules whose times crowd around one clock change."""

    def __init__(self, random, timezone, change):
        self.random, self.timezone = random, timezone
        self.wall = datetime.fromtimestamp(change - 1, zone(timezone)).replace(tzinfo=None) + timedelta(seconds=1)

    def some(self, items, most=3):
        return self.random.sample(list(items), self.random.randint(1, most))

    def maybe(self, chance, **keys):
        return keys if self.random.random() < chance else {}

    def near(self):
        return self.wall + timedelta(minutes=self.random.choice([0, 1, 15, 30, 60]) * self.random.randint(-3, 3))

    def time(self):
        return f"{self.near() + timedelta(hours=self.random.choice([0, 0, 0, 5, 13, 20])):%H:%M}"

    def calendar(self):
        days = [str(self.wall.date() + timedelta(days=n)) for n in range(-70, 70)]
        shutdown = self.random.randrange(100)
        return {
            "weekend": self.some(reference.WEEKDAYS),
            "closed": self.some(days, 20) + days[shutdown : shutdown + self.random.choice([0, 5, 65])],
            "open": self.some(days),
        }

    def filters(self):
        choice = self.random.choice
        weekdays = [f"{choice(['', '', '', 'last ', 'first ', 'fourth '])}{day}" for day in reference.WEEKDAYS]
        keys = {
            **self.maybe(0.3, weekdays=self.some(weekdays, 6)),
            **self.maybe(0.2, days=self.some([*range(1, 32), "last", self.wall.day], 20)),
            **self.maybe(0.15, months=self.some(range(1, 13), 11)),
            **self.maybe(0.15, expire=str(self.near() + timedelta(days=choice([1, 1, 30])))),
            **self.maybe(0.4, start=str(self.near() - timedelta(days=choice([0, 0, 1, 40, 3001])))),
        }
        if self.random.random() < 0.35:
            extra = [{"if_closed": word} for word in ("skip", "next", "previous")]
            keys |= {"calendar": "c", **choice([*extra, {"workdays": self.some([1, 2, 5, 20, 31, "last"])}])}
        return keys

    def rules(self):
        choice = self.random.choice
        return self.maybe(0.5, in_gap=choice(["after", "skip"])) | self.maybe(
            0.5, in_fold=choice(["first", "last", "both"])
        )

    def window(self):
        return self.maybe(0.6, between=f"{self.time()}-{self.time()}")

    def once(self):
        return {"once": str(self.near())}, 2 * DAY

    def cron(self):
        choice, near = self.random.choice, self.near()
        fields = [
            choice(["0", "*/20", "5-50/17", "0,30", str(near.minute)]),
            choice(["*", "*/2", "0-3", "23,0", "22-2,1", str(near.hour)]),
            choice(["*", "*", "*", "*/2", "1-31/2", "L", "1,15,L", "1-31", str(near.day)]),
            choice(["*", "*", "*/2", "3-10"]),
            choice(["*", "*", "0", "5-7", "*/2", "7L", "0#1,6#5", "1-5"]),
        ]
        return {"cron": " ".join(fields), **self.rules(), **choice([{}, self.filters()])}, choice([2, 2, 20]) * DAY

    def clock(self):
        choice = self.random.choice
        step = choice([97, 420, 900, 1740, 1800, HOUR, HOUR, 4200, 2 * HOUR, 5 * HOUR, 6 * HOUR, DAY, 36 * HOUR])
        keys = {"every": f"{step}s", **self.window(), **self.filters()}
        if step % HOUR == 0 and step <= DAY and self.random.random() < 0.3:
            keys["at"] = self.some([":00", ":15", ":45"])
        else:
            restarts = ["never"] + ["daily"] * (step <= DAY) + ["hourly"] * (step <= HOUR)
            keys |= self.maybe(0.6, restart=choice(restarts))
        if reference.Reference({**keys, "timezone": "UTC"}, None).restart != "never":
            keys |= self.rules()
        return keys, max(DAY, step * 40)

    def days(self):
        every = [{}, {}, {"every": "3d"}, {"every": "1w"}, {"every": "2w"}, {"every": "9w"}, {"every": "1mo"}]
        every += [{"every": "5mo"}, {"every": "10d", "restart": "monthly"}, {"every": "5mo", "restart": "yearly"}]
        times = self.maybe(0.7, at=[self.time() for _ in range(self.random.randint(1, 3))])
        return {**self.random.choice(every), **times, **self.filters(), **self.rules()}, 200 * DAY

    def schedule(self, kind):
        keys, reach = getattr(self, kind)()
        return {**keys, "timezone": self.timezone}, reach


@pytest.mark.parametrize(("timezone", "change"), CHANGES)
def test_the_clocks_really_change_then(timezone, change):
    before, after = (datetime.fromtimestamp(at(change) // SECOND + n, zone(timezone)) for n in (-1, 0))
    assert before.utcoffset() != after.utcoffset()


@pytest.mark.parametrize("kind", ["once", "cron", "clock", "days"])
@pytest.mark.parametrize(("timezone", "change"), CHANGES)
def test_next_count_and_last_agree_with_the_reference(kind, timezone, change):
    random, change = Random(f"{kind} {timezone} {change}"), at(change) // SECOND
    maker, seen = Maker(random, timezone, change), 0
    for _ in range(30):
        (schedule, reach), calendar = maker.schedule(kind), maker.calendar()
        low, high = change - reach, change + reach
        expected = [x * SECOND for x in reference.firings(schedule, calendar, low, high)]
        timetable, case = build(schedule, {"c": calendar}), (schedule, calendar)
        assert summarize(from_data(Schedule, schedule))
        assert timetable.last_between(low * SECOND, high * SECOND, len(expected) + 1) == expected, case
        seen += len(expected)
        points = [(change + n * 1800) * SECOND + random.choice([-1, 0, 1]) for n in range(-5, 6)]
        points += [low * SECOND, high * SECOND, *random.sample(expected, min(5, len(expected)))]
        for after in random.sample(points, len(points)):
            later, found = [x for x in expected if x > after], timetable.next_after(after)
            assert found == later[0] if later else found is None or found > high * SECOND, (after, case)
            until, count = random.choice(points), random.randint(1, 9)
            between = [x for x in later if x <= until]
            assert timetable.count_between(after, until) == len(between), (after, until, case)
            assert timetable.last_between(after, until, count) == between[-count:], (after, until, case)
    assert seen >= 30


@pytest.mark.parametrize(("timezone", "change"), CHANGES)
def test_the_earliest_allowed_moment_agrees_with_the_reference(timezone, change):
    random, change = Random(f"earliest {timezone} {change}"), at(change) // SECOND
    maker = Maker(random, timezone, change)
    for _ in range(10):
        calendar = maker.calendar()
        schedule = {"continuously": True, "timezone": timezone, **maker.window(), **maker.filters()}
        timetable, literal = build(schedule, {"c": calendar}), reference.Reference(schedule, calendar)
        start, expire = (
            literal.moment(schedule.get("start", "1900-01-01")),
            literal.moment(schedule.get("expire", "2100-01-01")),
        )
        asked = change + random.randint(-8, 8) * 900
        minutes = range(asked, asked + DAY, 60)  # every window and bound here is on a whole minute
        expected = next((x * SECOND for x in minutes if start <= x <= expire and literal.allows(x)), None)
        found = timetable.earliest(asked * SECOND)
        assert found == expected if expected else found is None or found > minutes[-1] * SECOND, (asked, schedule)
