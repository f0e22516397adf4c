"""Lengths of time: durations, which elapse, and intervals, which may be steps of the calendar."""

import re
from decimal import Decimal

from google.protobuf.duration_pb2 import Duration

from oncue.taskfile.values.days import WEEKDAYS
from oncue.taskfile.values.words import quote, tidy
from oncue.v1.schedule_pb2 import Interval
from oncue.v1.values_pb2 import LeaseLength

_DAY = 86400
_MAX_YEARS = 100
_UNITS = {
    word: unit
    for unit, words in {
        "ms": "ms msec msecs millisecond milliseconds",
        "s": "s sec secs second seconds",
        "m": "m min mins minute minutes",
        "h": "h hr hrs hour hours",
        "d": "d day days",
        "w": "w wk wks week weeks",
        "mo": "mo mon mos month months",
        "y": "y yr yrs year years",
    }.items()
    for word in words.split()
}
_SECONDS: dict[str, Decimal | int] = {"ms": Decimal("0.001"), "s": 1, "m": 60, "h": 3600, "d": _DAY, "w": 7 * _DAY}
_MONTHS = {"mo": 1, "y": 12}
_ADVERBS = {"hourly": "1h", "daily": "1d", "weekly": "1w", "monthly": "1mo", "quarterly": "3mo", "yearly": "1y"}

_NUMBER = r"(?:[0-9]{1,15}(?:\.[0-9]{1,9})?|\.[0-9]{1,9})"
_PART = re.compile(rf"({_NUMBER}) ?([a-z]+)")
_PARTS = re.compile(rf"{_NUMBER} ?[a-z]++(?:,? ?(?:and )?{_NUMBER} ?[a-z]++)*")
_CLOCK = re.compile(r"(?:([0-9]{1,6})(?:\.| days?,? ))?([0-9]{1,7}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]{1,9})?)")
_ISO = re.compile(
    rf"p(?=.)(?:({_NUMBER})y)?(?:({_NUMBER})m)?(?:({_NUMBER})w)?(?:({_NUMBER})d)?"
    rf"(?:t(?=.)(?:({_NUMBER})h)?(?:({_NUMBER})m)?(?:({_NUMBER})s)?)?"
)


def parse_duration(text: str) -> Duration:
    """Reads 90s, 1h10m, 70 minutes, 00:10:00 or PT10M. A day is 24 hours."""
    amounts = _amounts(text, tidy(text))
    if amounts.keys() & _MONTHS:
        raise ValueError(f"{quote(text)} has no fixed length; write it in days, such as 30d")
    seconds, nanos = divmod(int(_seconds(amounts) * 10**9), 10**9)
    return Duration(seconds=seconds, nanos=nanos)


def format_duration(duration: Duration) -> str:
    seconds, nanos = duration.seconds, duration.nanos
    if seconds and not nanos and seconds % _DAY == 0:
        return f"{seconds // _DAY}d"
    return _clock_length(seconds, nanos)


def parse_interval(text: str) -> Interval:
    """Reads a clock interval (70m) or a whole number of days, weeks or months (3d, 2w, 6mo)."""
    words = tidy(text)
    if words in WEEKDAYS or words in ("weekday", "weekdays", "weekend", "weekends"):
        raise ValueError(f"{quote(text)} is a choice of days, not a length; write `weekdays: {words}` instead")
    if len(words) > 2 and words in _UNITS:
        words = f"1 {words}"
    amounts = _amounts(text, _ADVERBS.get(words, words))
    units = amounts.keys()
    if units <= _MONTHS.keys():
        kind, count = "months", Decimal(sum(amount * _MONTHS[unit] for unit, amount in amounts.items()))
    elif units == {"w"}:
        kind, count = "weeks", amounts["w"]
    elif units <= {"w", "d"}:
        kind, count = "days", _seconds(amounts) / _DAY
    elif units <= {"h", "m", "s", "ms"}:
        kind, count = "seconds", _seconds(amounts)
    else:
        raise ValueError(f"{quote(text)} mixes steps of the calendar and the clock; write it in one, such as 36h or 2d")
    if count % 1:
        raise ValueError(f"{quote(text)} is not a whole number of {kind}; use a smaller unit, down to 1s")
    return Interval(**{kind: int(count)})


def format_interval(interval: Interval) -> str:
    kind = interval.WhichOneof("length")
    if kind is None or kind == "seconds":
        return _clock_length(interval.seconds)
    return f"{getattr(interval, kind)}{ {'days': 'd', 'weeks': 'w', 'months': 'mo'}[kind] }"


def parse_lease(text: str) -> LeaseLength:
    return LeaseLength(forever=True) if tidy(text) == "forever" else LeaseLength(duration=parse_duration(text))


def format_lease(lease: LeaseLength) -> str:
    return "forever" if lease.forever else format_duration(lease.duration)


def _amounts(text: str, words: str) -> dict[str, Decimal]:
    """Splits a length into the amount of each unit that it names."""
    pairs: list[tuple[str, str]]
    if words == "0":
        pairs = [("0", "s")]
    elif _PARTS.fullmatch(words):
        pairs = _PART.findall(words)
        # Many tools write months as M. Beside hours or seconds it can only be minutes.
        capital = re.search(rf"({_NUMBER})\s*M(?![A-Za-z])", text)
        if capital and sum(_UNITS.get(word) in ("h", "m", "s") for _, word in pairs) == 1:
            count = capital[1]
            raise ValueError(f"{quote(text)} is ambiguous; write {count}m for minutes or {count}mo for months")
    elif match := _CLOCK.fullmatch(words):
        pairs = list(zip(match.groups(), ("d", "h", "m", "s"), strict=True))
    elif match := _ISO.fullmatch(words):
        pairs = list(zip(match.groups(), ("y", "mo", "w", "d", "h", "m", "s"), strict=True))
    elif re.fullmatch(_NUMBER, words):
        raise ValueError(f"{quote(text)} needs a unit, such as {words}s, {words}m or {words}h")
    elif match := re.fullmatch(r"([0-9]{1,3}):([0-5][0-9])", words):
        high, low = map(int, match.groups())
        raise ValueError(f"{quote(text)} could be hours or minutes; write {high}h{low}m or {high}m{low}s")
    else:
        raise ValueError(f"{quote(text)} is not a length of time; write it like 90s, 1h10m, 1.5h or 00:10:00")

    amounts: dict[str, Decimal] = {}
    for number, word in pairs:
        if not number:
            continue
        if word not in _UNITS:
            raise ValueError(f"{quote(text)} has the unknown unit {quote(word)}; use s, m, h, d, w or mo")
        if _UNITS[word] in amounts:
            raise ValueError(f"{quote(text)} names one unit twice (m is minutes, mo is months)")
        amounts[_UNITS[word]] = Decimal(number)
    years = sum(amounts.get(unit, Decimal(0)) * months for unit, months in _MONTHS.items()) / Decimal(12)
    if years + _seconds(amounts) / (366 * _DAY) > _MAX_YEARS:
        raise ValueError(f"{quote(text)} is longer than the limit of {_MAX_YEARS} years")
    return amounts


def _seconds(amounts: dict[str, Decimal]) -> Decimal:
    return Decimal(sum(amount * _SECONDS.get(unit, 0) for unit, amount in amounts.items()))


def _clock_length(seconds: int, nanos: int = 0) -> str:
    hours, minutes, rest = seconds // 3600, seconds // 60 % 60, seconds % 60
    text = (f"{hours}h" if hours else "") + (f"{minutes}m" if minutes else "")
    if nanos:
        return f"{text}{rest}.{f'{nanos:09d}'.rstrip('0')}s"
    return f"{text}{rest}s" if rest or not text else text
