"""The rules of docs/schedules.md, slowly and word for word, over plain data. It shares no logic with the product."""

from datetime import UTC, date, datetime, time, timedelta
from functools import cache

from oncue.server.schedules import zone

DAY = timedelta(days=1)
WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
ORDINALS = ["first", "second", "third", "fourth"]
SECONDS = {"s": 1, "m": 60, "h": 3600}


def firings(schedule, calendar, after, until):
    """Every firing with after < x <= until, in seconds."""
    reference = Reference(schedule, calendar)
    low, high = after + 1, until
    if "start" in schedule:
        low = max(low, reference.moment(schedule["start"]))
    if "expire" in schedule:
        high = min(high, reference.moment(schedule["expire"]))
    return sorted({moment for moment in reference.candidates(after, until) if low <= moment <= high})


def dates(first, last):
    return [first + n * DAY for n in range((last - first).days + 1)]


@cache
def month_of(day):
    return [other for other in dates(day - 31 * DAY, day + 31 * DAY) if other.month == day.month]


def is_nth(day, among, nth):
    return day in among and (day == among[-1] if nth == "last" else among.index(day) + 1 == nth)


def same_weekdays(day):
    return [other for other in month_of(day) if other.weekday() == day.weekday()]


def is_weekday(day, word):
    *nth, name = word.split()
    if WEEKDAYS[day.weekday()] != name:
        return False
    return not nth or is_nth(day, same_weekdays(day), "last" if nth == ["last"] else ORDINALS.index(nth[0]) + 1)


@cache
def cron_values(field, low, high):
    values = set()
    for term in field.split(","):
        if "L" not in term and "#" not in term:
            span, _, step = term.partition("/")
            ends = [low, high] if span == "*" else [int(end) for end in span.split("-")]
            values.update(range(ends[0], ends[-1] + 1, int(step or 1)))
    return values


def is_cron_day(day, days, months, weekdays):
    by_day = day.day in cron_values(days, 1, 31) or ("L" in days and day == month_of(day)[-1])
    by_weekday = any(value % 7 == day.isoweekday() % 7 for value in cron_values(weekdays, 0, 7)) or any(
        int(term[0]) % 7 == day.isoweekday() % 7
        and is_nth(day, same_weekdays(day), "last" if "L" in term else int(term[2]))
        for term in weekdays.split(",")
        if "L" in term or "#" in term
    )
    chosen = by_day and by_weekday if "*" in (days[0], weekdays[0]) else by_day or by_weekday
    return chosen and day.month in cron_values(months, 1, 12)


class Reference:
    def __init__(self, schedule, calendar):
        self.keys, self.calendar, self.zone = schedule, calendar, zone(schedule["timezone"])
        self.start = datetime.fromisoformat(schedule.get("start", "2001-01-01"))
        every = schedule.get("every", "1d")
        self.unit = every.lstrip("0123456789")
        self.count = int(every.removesuffix(self.unit))
        self.step = self.count * SECONDS.get(self.unit, 0)
        self.restart = schedule.get("restart") or self.default_restart()
        self.fires_on = cache(self.fires_on)

    def default_restart(self):
        if not self.step:
            return "never"
        fits = 86400 % self.step == 0 or ("between" in self.keys and self.step < 86400)
        return "daily" if "at" in self.keys or (fits and "start" not in self.keys) else "never"

    def wall(self, moment):
        return datetime.fromtimestamp(moment, self.zone).replace(tzinfo=None, fold=0)

    def moments(self, wall, in_gap, in_fold):
        guesses = sorted({int(wall.replace(tzinfo=self.zone, fold=fold).timestamp()) for fold in (0, 1)})
        real = [moment for moment in guesses if self.wall(moment) == wall]
        if real:
            return {"first": real[:1], "last": real[-1:], "both": real}[in_fold]
        if in_gap == "skip":
            return []
        minutes = range(guesses[0] // 60 * 60, guesses[1] + 60, 60)  # these zones change on whole minutes
        return [next(moment for moment in minutes if self.wall(moment) > wall)]

    def moment(self, text):
        return self.moments(datetime.fromisoformat(text), "after", "first")[0]

    def candidates(self, after, until):
        keys = self.keys
        if "once" in keys:
            return [self.moment(keys["once"])]
        if self.step and self.restart == "never":
            origin = self.moment(str(self.start))
            return filter(self.allows, range(after - (after - origin) % self.step, until + 1, self.step))
        follows = any(f[0] == "*" for f in keys["cron"].split()[:2]) if "cron" in keys else 0 < self.step <= 3600
        in_gap = keys.get("in_gap", "skip" if follows else "after")
        in_fold = keys.get("in_fold", "both" if follows else "first")
        first, last = (datetime.fromtimestamp(moment, UTC).date() for moment in (after, until))
        days = filter(self.fires_on, dates(first - 2 * DAY, last + DAY))
        return [moment for day in days for wall in self.walls(day) for moment in self.moments(wall, in_gap, in_fold)]

    def window(self, day):
        ends = self.keys.get("between", "00:00-23:59:59").split("-")
        opens, closes = (datetime.combine(day, time.fromisoformat(end)) for end in ends)
        return opens, closes + DAY if closes < opens else closes

    def allows(self, moment):
        wall = self.wall(moment)
        windows = (self.window(day) for day in (wall.date(), wall.date() - DAY) if self.fires_on(day))
        return any(opens <= wall <= closes for opens, closes in windows)

    def walls(self, day):
        if "cron" in self.keys:
            minutes, hours = self.keys["cron"].split()[:2]
            times = [time(h, m) for h in cron_values(hours, 0, 23) for m in cron_values(minutes, 0, 59)]
            return [datetime.combine(day, each) for each in times]
        if not self.step:
            times = [time.fromisoformat(text) for text in self.keys.get("at", [])] or [self.start.time()]
            return [datetime.combine(day, each) for each in times]
        opens, closes = self.window(day)
        if self.restart == "hourly":
            hours = [datetime.combine(day, time()) + timedelta(hours=n) for n in range(48)]
            walls = [hour + timedelta(seconds=n) for hour in hours for n in range(0, 3600, self.step)]
        else:
            walls = [opens + timedelta(seconds=n) for n in range(0, 86400, self.step)]
        if "at" in self.keys:
            later = [wall + timedelta(minutes=n) for wall in walls for n in range(60)]
            walls = [wall for wall in later if f":{wall.minute:02}" in self.keys["at"]]
        return [wall for wall in walls if opens <= wall <= closes]

    def is_open(self, day):
        closed = WEEKDAYS[day.weekday()] in self.calendar["weekend"] or str(day) in self.calendar["closed"]
        return not closed or str(day) in self.calendar["open"]

    def fires_on(self, day):
        if "calendar" not in self.keys:
            return self.is_chosen(day)
        if not self.is_open(day):
            return False
        sources = [day]
        towards = {"next": -DAY, "previous": DAY}.get(self.keys.get("if_closed"))
        while towards and not self.is_open(sources[-1] + towards):
            sources.append(sources[-1] + towards)
        return any(map(self.is_chosen, sources))

    def is_chosen(self, day):
        keys = self.keys
        if "weekdays" in keys and not any(is_weekday(day, word) for word in keys["weekdays"]):
            return False
        if "days" in keys and not any(is_nth(day, month_of(day), nth) for nth in keys["days"]):
            return False
        if "months" in keys and day.month not in keys["months"]:
            return False
        if "workdays" in keys:
            workdays = list(filter(self.is_open, month_of(day)))
            if not any(is_nth(day, workdays, nth) for nth in keys["workdays"]):
                return False
        return is_cron_day(day, *keys["cron"].split()[2:]) if "cron" in keys else self.is_in_period(day)

    def is_in_period(self, day: date):
        start = self.start.date()
        if self.unit == "d":
            return (day.day - 1 if self.restart == "monthly" else (day - start).days) % self.count == 0
        if self.unit == "w":
            weeks = ((day - day.weekday() * DAY) - (start - start.weekday() * DAY)).days // 7
            return weeks % self.count == 0 and ("weekdays" in self.keys or day.weekday() == start.weekday())
        if self.unit == "mo":
            months = (
                day.month - 1 if self.restart == "yearly" else (day.year - start.year) * 12 + day.month - start.month
            )
            picks_days = {"days", "weekdays", "workdays"} & self.keys.keys()
            return months % self.count == 0 and bool(picks_days or day.day == start.day)
        return True
