"""Dates, times of day, windows, and levels, which may be times."""

import datetime
import re

from oncue.taskfile.values.days import MONTHS, RANGE, WEEKDAYS
from oncue.taskfile.values.words import parse_int, quote, split_list, tidy
from oncue.v1.reading_pb2 import Level
from oncue.v1.schedule_pb2 import Window
from oncue.v1.values_pb2 import Date, DateTime, TimeOfDay

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_NAMED_TIMES = {"noon": "12:00", "midnight": "00:00"}
_TIME = re.compile(
    r"(?P<hour>\d{1,2})?(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d{1,9})?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?",
    re.ASCII,
)
_SHORT_HOUR = re.compile(r"[1-9](?::[0-9]{2}){1,2}")
_COMPACT_TIME = re.compile(r"^t(\d\d)(\d\d)(\d\d)?", re.ASCII)
_OFFSET = re.compile(r" ?(?:z|utc|gmt|(?:utc|gmt)?([-+])(\d{1,2})(?::?([0-5]\d)(?::([0-5]\d))?)?(?: utc)?)$", re.ASCII)
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_DATES = [
    re.compile(rf"(?:(?P<weekday>[a-z]{{3,9}})\.?,? )??{pattern}(?!\d)", re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d{1,2}|[a-z]{3,9})[-/.](?P<day>\d{1,2})",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        # With dots the day always comes first.
        r"(?P<day>\d{1,2})\. ?(?P<month>\d{1,2})\. ?(?P<year>\d{4})",
        r"(?P<day>\d{1,2})(?P<either_order>[-/])(?P<month>\d{1,2})[-/](?P<year>\d{4})",
        rf"{_DAY}\.?[- /]?(?P<month>[a-z]{{3,9}})\.?,?[- /]?(?P<year>\d{{4}})",
        rf"(?P<month>[a-z]{{3,9}})\.?[- ]{_DAY},?[- ](?P<year>\d{{4}})",
    )
]


def parse_time(text: str) -> TimeOfDay:
    """Reads 8:00, 17:30:15, 8 pm, or :15 for a minute of the hour."""
    return _time(text, tidy(text))


def parse_times(text: str) -> list[TimeOfDay]:
    """Reads one time of day, or several with commas."""
    return [parse_time(part) for part in split_list(text)]


def format_time(time: TimeOfDay) -> str:
    hour = f"{time.hour:02d}" if time.HasField("hour") else ""
    return f"{hour}:{time.minute:02d}" + (f":{time.second:02d}" if time.second else "")


def parse_window(text: str) -> Window:
    """Reads 08:00-18:00."""
    ends = RANGE.split(tidy(text).replace(" and ", "-"))
    if len(ends) != 2 or any(end[:1] in ("", ":") for end in ends):
        raise ValueError(f"{quote(text)} is not a window of the day; write it like 08:00-18:00")
    opens = parse_time(ends[0])
    if ends[1] in ("24:00", "24:00:00"):
        # Both ends are included, so a whole day must close before it opens again.
        return Window(opens=opens, closes=parse_time("23:59:59" if format_time(opens) == "00:00" else "00:00"))
    closes = parse_time(ends[1])
    # In 9:00-5:00 and 1:00-5:00pm, the short hour without am or pm is probably in the afternoon.
    if _SHORT_HOUR.fullmatch(ends[1]) and closes.hour < opens.hour <= 12:
        _refuse_short_hour(text, closes)
    if _SHORT_HOUR.fullmatch(ends[0]) and "p" in ends[1] and opens.hour + 12 <= closes.hour:
        _refuse_short_hour(text, opens)
    return Window(opens=opens, closes=closes)


def _refuse_short_hour(text: str, time: TimeOfDay) -> None:
    morning, afternoon = format_time(time), format_time(TimeOfDay(hour=time.hour + 12, minute=time.minute))
    raise ValueError(f"{quote(text)} is ambiguous; write {morning} for the morning or {afternoon} for the afternoon")


def format_window(window: Window) -> str:
    return f"{format_time(window.opens)}-{format_time(window.closes)}"


def parse_date(text: str) -> Date:
    """Reads 2027-01-04, or any other spelling that can mean only one day."""
    moment = parse_datetime(text)
    # Spreadsheets add midnight to a date.
    if moment.time.hour or moment.time.minute or moment.time.second:
        raise ValueError(f"{quote(text)} has a time of day; write only the date, such as {format_date(moment.date)}")
    return moment.date


def format_date(date: Date) -> str:
    return f"{date.year:04d}-{date.month:02d}-{date.day:02d}"


def parse_datetime(text: str) -> DateTime:
    """Reads a date with an optional time and offset. What is not written stays absent; part of a second is dropped."""
    return _datetime(text, needs_date=True)[0]


def parse_when(text: str) -> DateTime:
    """As `parse_datetime`, but a time may stand alone, which leaves the date absent."""
    return _datetime(text, needs_date=False)[0]


def parse_moment(text: str, zone: datetime.tzinfo | None = None) -> datetime.datetime:
    """An instant, to the microsecond. A time alone means today, and a date alone its first moment.

    Without an offset it is read in `zone`, by default this machine's.
    """
    if tidy(text) == "now":
        return datetime.datetime.now(datetime.UTC).astimezone(zone)
    moment, micros = _datetime(text, needs_date=False)
    if moment.HasField("utc_offset"):
        zone = datetime.timezone(datetime.timedelta(seconds=moment.utc_offset))
    date, time = moment.date if moment.HasField("date") else datetime.datetime.now(zone), moment.time
    result = datetime.datetime(date.year, date.month, date.day, time.hour, time.minute, time.second, micros, zone)
    try:
        result.astimezone(datetime.UTC)
        return result if zone else result.astimezone()
    except (OverflowError, OSError, ValueError):
        raise ValueError(f"{quote(text)} is too far from the present") from None


def parse_level(text: str, zone: datetime.tzinfo | None = None) -> Level:
    """Reads a 64-bit integer, or a time as `parse_moment` does."""
    if re.fullmatch(r"[-+]?[0-9]+", tidy(text)):
        return Level(number=parse_int(text, -(2**63), 2**63 - 1))
    if not any(pattern.match(tidy(text)) for pattern in _DATES) and tidy(text) != "now":
        raise ValueError(f"{quote(text)} is neither an integer nor a time such as 2027-01-04T08:00:00Z")
    return Level(time_micros=(parse_moment(text, zone) - _EPOCH) // datetime.timedelta(microseconds=1))


def format_level(level: Level) -> str:
    if level.HasField("time_micros"):
        return (_EPOCH + datetime.timedelta(microseconds=level.time_micros)).isoformat().replace("+00:00", "Z")
    return str(level.number) if level.HasField("number") else ""


def format_datetime(moment: DateTime) -> str:
    text = format_date(moment.date) if moment.HasField("date") else ""
    if moment.HasField("time"):
        text += f" {moment.time.hour:02d}:{moment.time.minute:02d}:{moment.time.second:02d}"
    if moment.HasField("utc_offset"):
        minutes, seconds = divmod(abs(moment.utc_offset), 60)
        text += "" if moment.HasField("time") else " "
        text += f"{'-' if moment.utc_offset < 0 else '+'}{minutes // 60:02d}:{minutes % 60:02d}"
        text += f":{seconds:02d}" if seconds else ""
    return text.lstrip()


def _datetime(text: str, needs_date: bool) -> tuple[DateTime, int]:
    """The moment, and the microseconds that it cannot hold."""
    moment, rest = DateTime(), tidy(text)
    if match := next(filter(None, (pattern.match(rest) for pattern in _DATES)), None):
        day, rest = _date(text, match), rest[match.end() :]
        moment.date.CopyFrom(Date(year=day.year, month=day.month, day=day.day))
    elif needs_date or not re.match(r"\d{1,2}(:| ?[ap]\.?m)|noon|midnight", rest):
        raise ValueError(f"{quote(text)} is not a date; write it like 2027-01-04 or 2027-01-04 08:00:00")

    rest = _COMPACT_TIME.sub(lambda parts: " " + ":".join(filter(None, parts.groups())), rest)
    # In 2027-01-04-08:00 the end is more likely a time than an offset.
    if not rest.startswith("-") and (offset := _OFFSET.search(rest)):
        hours, minutes, seconds = (int(part or 0) for part in offset.groups()[1:])
        if hours > 23:
            raise ValueError(f"{quote(text)} is a day or more from UTC")
        moment.utc_offset = (hours * 3600 + minutes * 60 + seconds) * (-1 if offset[1] == "-" else 1)
        rest = rest[: offset.start()]
    rest = re.sub(r"^(?:t|,? at |,? )", "", rest)
    if not rest:
        return moment, 0
    if re.search(r"[\dm] (?![ap]m$)[a-z][a-z/_]{2,40}$", rest):
        raise ValueError(f"{quote(text)} names a zone; write an offset such as +01:00, or set the time zone apart")
    moment.time.CopyFrom(_time(text, rest, needs_hour=True))
    fraction = re.search(r"[.,](\d+)", rest)
    return moment, int(fraction[1][:6].ljust(6, "0")) if fraction else 0


def _date(text: str, match: re.Match[str]) -> datetime.date:
    year, day = int(match["year"]), int(match["day"])
    month = int(match["month"]) if match["month"].isdigit() else MONTHS.get(match["month"], 0)
    if "either_order" in match.re.groupindex:
        if day != month and 1 <= day <= 12 and 1 <= month <= 12:
            raise ValueError(
                f"{quote(text)} is ambiguous; write {year}-{month:02d}-{day:02d} or {year}-{day:02d}-{month:02d}"
            )
        day, month = max(day, month), min(day, month)
    try:
        date = datetime.date(year, month, day)
    except ValueError:
        raise ValueError(f"{quote(text)} is not a day of the calendar") from None
    if match["weekday"] and WEEKDAYS.get(match["weekday"]) != date.isoweekday():
        raise ValueError(f"{quote(text)} does not name the right weekday; {date} is a {date:%A}")
    return date


def _time(text: str, words: str, needs_hour: bool = False) -> TimeOfDay:
    match = _TIME.fullmatch(_NAMED_TIMES.get(words, words))
    if not match or not (match["minute"] or match["half"]) or (not match["hour"] and (needs_hour or match["half"])):
        problem = "has no valid time of day" if needs_hour else "is not a time of day"
        raise ValueError(f"{quote(text)} {problem}; write it like 08:00 or 17:30:00")
    hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
    if match["half"] and not 1 <= hour <= 12:
        raise ValueError(f"{quote(text)} has am or pm, so its hour must be 1 to 12")
    if hour > 23 or minute > 59 or second > 59:
        raise ValueError(f"{quote(text)} is not on the clock, which runs from 00:00:00 to 23:59:59")
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    return TimeOfDay(hour=hour if match["hour"] else None, minute=minute, second=second)
