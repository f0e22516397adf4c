"""Between instants (microseconds since 1970 UTC) and the times that rows hold, with or without a zone."""

import re
from bisect import bisect_left
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

DAY = 86_400_000_000

_MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
ZERO_DATE = re.compile(r"\d{4}-(00-\d\d|\d\d-00)( [\d:.]+)?", re.ASCII)
"""What MariaDB and MySQL store in place of a missing date."""
_CLOCK = re.compile(r"(-?)(\d{1,3}):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,6}))?)?", re.ASCII)
_SPELLING = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:([Zz]|UTC)|([+-]\d\d(?::?\d\d){0,2}))?)?", re.ASCII
)


def parse(text: str) -> datetime | None:
    """Reads a date, or a date and time, in the ISO 8601 spellings that SQLite and JSON use."""
    if not (found := _SPELLING.fullmatch(text)):
        return None
    day, clock, utc, offset = found.groups("")
    try:
        return datetime.fromisoformat(f"{day}T{clock or '00:00'}{'Z' if utc else offset}")
    except ValueError:
        return None


def parse_clock(text: str) -> int | None:
    """The microseconds in a time of day, or in a span written like one: 8:30, -100:00:01.5."""
    if not (found := _CLOCK.fullmatch(text)):
        return None
    sign, hours, minutes, seconds, fraction = found.groups("0")
    whole = (int(hours) * 60 + int(minutes)) * 60 + int(seconds)
    return (-1 if sign else 1) * (whole * 1_000_000 + int(fraction.ljust(6, "0")))


def spell(moment: datetime, zone: tzinfo) -> str:
    """For a row. A time that the clocks skipped has no offset, so it gets none, and reads back as it was."""
    if moment.tzinfo:
        with suppress(OverflowError):
            moment = moment.astimezone(UTC)
    elif (placed := place(moment, zone)).replace(tzinfo=None) == moment:
        moment = placed
    return moment.isoformat()


def place(moment: datetime, zone: tzinfo) -> datetime:
    """Gives a zone to a time that has none. One that occurs twice is the first; one in a gap is the gap's end."""
    if moment.tzinfo:
        return moment
    placed = moment.replace(tzinfo=zone)
    before, after = placed.utcoffset(), placed.replace(fold=1).utcoffset()
    if before == after or before is None or after is None or before > after:
        return placed
    around = range(micros(placed) - (after - before) // _MICROSECOND, micros(placed) + 1)
    return at(around[bisect_left(around, True, key=lambda instant: at(instant, zone).utcoffset() == after)], zone)


def micros(moment: datetime) -> int:
    return (moment - _UTC_EPOCH) // _MICROSECOND


def at(instant: int, zone: tzinfo = UTC) -> datetime:
    return (_UTC_EPOCH + _MICROSECOND * instant).astimezone(zone)


def is_utc(zone: tzinfo) -> bool:
    """Whether it has no offset in winter or summer, whatever its name."""
    return not any(datetime(datetime.now().year, month, 1, tzinfo=zone).utcoffset() for month in (1, 7))


def wall(instant: int, zone: tzinfo = UTC) -> datetime:
    return at(instant, zone).replace(tzinfo=None)


def local(moment: datetime, zone: tzinfo) -> datetime:
    """What the zone's clocks show. A time without a zone is that already."""
    if not moment.tzinfo:
        return moment
    plain = moment.replace(tzinfo=None)
    try:
        return moment.astimezone(zone).replace(tzinfo=None)
    except OverflowError:  # It goes by way of UTC, which may be outside the years 1 to 9999 when the result is not.
        return plain + (moment - plain.replace(tzinfo=zone))


def compare(cell: datetime, operand: datetime, zone: tzinfo) -> int:
    """Negative if `cell` is earlier. Two readings of the zone's clocks are compared as they stand, even in a gap."""
    plain = cell.replace(tzinfo=None)
    if not operand.tzinfo and (not cell.tzinfo or cell.isoformat() == spell(plain, zone)):
        return (plain - operand) // _MICROSECOND
    return micros(place(cell, zone)) - micros(place(operand, zone))


def walls(moment: datetime, zone: tzinfo) -> tuple[datetime, datetime]:
    """The first and last times without a zone that are this moment. If there is none, the first is above the last."""
    if not moment.tzinfo:
        return moment, moment
    try:
        return _first_wall(micros(moment), zone), _first_wall(micros(moment) + 1, zone) - _MICROSECOND
    except OverflowError:
        return local(moment, zone), local(moment, zone)


def _first_wall(instant: int, zone: tzinfo) -> datetime:
    """The lowest zoneless time that `place` puts at or after the instant, which is exact around clock changes too."""
    around = range(instant - DAY, instant + DAY)
    return wall(around[0] + bisect_left(around, instant, key=lambda tried: micros(place(wall(tried), zone))))
