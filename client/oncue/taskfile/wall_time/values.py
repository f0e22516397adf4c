"""Dates, times and lengths: from messages, with their ranges checked, and to text."""

from datetime import date, datetime

from oncue.taskfile.wall_time.errors import ScheduleError
from oncue.taskfile.wall_time.units import DAY_SECONDS, HOUR_SECONDS, MICROS, MINUTE_SECONDS, day_number
from oncue.taskfile.wall_time.zones import Zone, find_zone
from oncue.v1.schedule_pb2 import Window
from oncue.v1.values_pb2 import Date, DateTime, TimeOfDay

_SHOWN = range(day_number(date.min) * DAY_SECONDS + DAY_SECONDS, day_number(date.max) * DAY_SECONDS)


def read_date(value: Date, key: str) -> int:
    try:
        return day_number(date(value.year, value.month, value.day))
    except ValueError:
        text = f"{value.year:04}-{value.month:02}-{value.day:02}"
        raise ScheduleError(key, f"{_subject(key)} has a date that does not exist: {text}") from None


def read_time(value: TimeOfDay, key: str, *, needs_hour: bool = True) -> int:
    """Seconds since midnight."""
    if needs_hour and not value.HasField("hour"):
        raise ScheduleError(key, f"{_subject(key)} needs a time with an hour here, such as 08:15")
    if not (0 <= value.hour < 24 and 0 <= value.minute < 60 and 0 <= value.second < 60):
        text = f"{value.hour:02}:{value.minute:02}:{value.second:02}"
        raise ScheduleError(key, f"{_subject(key)} has a time that does not exist: {text}")
    return value.hour * HOUR_SECONDS + value.minute * MINUTE_SECONDS + value.second


def read_window(window: Window) -> range:
    """Its seconds, counted from the midnight before it opens."""
    opens, closes = read_time(window.opens, "between"), read_time(window.closes, "between")
    return range(opens, closes + 1 if closes >= opens else closes + DAY_SECONDS + 1)


def read_wall(value: DateTime, zone: Zone, key: str) -> int:
    """The time on the zone's wall clock; as written if it has no offset, even where the zone leaves it out."""
    return zone.wall(read_moment(value, zone, key)) if value.HasField("utc_offset") else _as_written(value, key)


def read_moment(value: DateTime, zone: Zone, key: str, *, end_of_day: bool = False) -> int:
    written = _as_written(value, key)
    whole_day = end_of_day and not value.HasField("time")
    if whole_day:
        written += DAY_SECONDS
    if not value.HasField("utc_offset"):
        moment = zone.moment(written)
    elif abs(value.utc_offset) < DAY_SECONDS:
        moment = written - value.utc_offset
    else:
        raise ScheduleError(key, f"{_subject(key)} must be less than 24 hours from UTC")
    return moment - 1 if whole_day else moment


def instant(value: DateTime, zone_name: str, *, end_of_day: bool = False) -> int:
    """In microseconds. A date alone is its first moment, or its last with `end_of_day`."""
    moment = read_moment(value, find_zone(zone_name), "", end_of_day=end_of_day) * MICROS
    return moment + MICROS - 1 if end_of_day and not value.HasField("time") else moment


def local_time(micros: int, zone_name: str) -> datetime:
    """To the second, and kept inside the years that a datetime can hold."""
    moment = min(max(micros // MICROS, _SHOWN.start), _SHOWN.stop)
    return datetime.fromtimestamp(moment, find_zone(zone_name).info)


def show_time(micros: int, zone_name: str) -> str:
    """Such as "2027-01-04 08:00:00 CET"."""
    when = local_time(micros, zone_name)
    return f"{when.date()} {when:%H:%M:%S %Z}"


def show_span(micros: int) -> str:
    """Such as "1 h 10 min". Fractions of a second are shown only under a minute."""
    if micros < 0:
        return f"-{show_span(-micros)}"
    if micros < MINUTE_SECONDS * MICROS:
        return f"{micros // 1000} ms" if 0 < micros < MICROS else f"{micros // 100_000 / 10:g} s"
    rest, parts = micros // MICROS, []
    for size, unit in ((DAY_SECONDS, "d"), (HOUR_SECONDS, "h"), (MINUTE_SECONDS, "min"), (1, "s")):
        count, rest = divmod(rest, size)
        if count:
            parts.append(f"{count} {unit}")
    return " ".join(parts)


def _as_written(value: DateTime, key: str) -> int:
    return read_date(value.date, key) * DAY_SECONDS + (read_time(value.time, key) if value.HasField("time") else 0)


def _subject(key: str) -> str:
    return f"`{key}`" if key else "the value"
