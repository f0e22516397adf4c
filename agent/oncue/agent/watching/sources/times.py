"""Reads a time from text, in the forms that leave no doubt."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from oncue.agent.connections.errors import SourceError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
# RFC 5322 fixes these. Other countries use some of them too, so the watch's own zone is asked first.
_MAIL_ZONES = {"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_UTC_NAMES = ("Z", "UT", "UTC", "GMT")

_OFFSET = r"[+-]\d\d(?::?\d\d(?::?\d\d)?)?"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    rf"(?: ?(?P<half>[AP]M))?(?: ?(?P<zone>{_OFFSET}|[A-Z]{{1,5}}))?(?:(?<=\d) \(?[A-Z]{{2,5}}\)?)??"
)
_WEEKDAY, _MONTH = r"(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? )?", rf"(?P<month>{'|'.join(_MONTHS)})[A-Z]*"
_FORMS = [
    re.compile(form)
    for form in (
        rf"(?P<year>\d{{4}})[-/](?P<month>\d\d)[-/](?P<day>\d\d)(?:[T ]{_CLOCK})?",
        rf"{_WEEKDAY}(?P<day>\d\d?)[ -]{_MONTH}[ -](?P<year>\d\d|\d{{4}})(?: {_CLOCK})?",  # Mail and HTTP.
        rf"{_WEEKDAY}{_MONTH} (?P<day>\d\d?) {_CLOCK} (?P<year>\d{{4}})(?: (?P<last_zone>{_OFFSET}))?",  # date, git.
        rf"{_WEEKDAY}{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})(?:,? {_CLOCK})?",
    )
]
_COMPACT = re.compile(r"\d{8}T\d{4,6}(?:\.\d+)?(?:Z|[+-]\d{2,4})?")
_DOT_NET = re.compile(r"/DATE\((-?\d{1,15})([+-]\d{1,4})?\)/")
_AMBIGUOUS = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}\b.*")
_ZONE_WORD = re.compile(r"\b[A-Z]{1,5}\b|[+-]\d\d(?:\d\d)?\b")


def parse_time(text: str, zone: tzinfo, *, offset_in_minutes: bool = False) -> datetime:
    """The result is naive if the text names no zone. `offset_in_minutes` reads /Date(ms+offset)/ as OData does."""
    upper = " ".join(text.upper().split())
    try:
        if found := _DOT_NET.fullmatch(upper):
            minutes = int(found[2] or 0) if offset_in_minutes else 0
            return EPOCH + timedelta(milliseconds=int(found[1]), minutes=-minutes)
        if _COMPACT.fullmatch(upper):
            return datetime.fromisoformat(upper)
        for form in _FORMS:
            if found := form.fullmatch(upper):
                parts = found.groupdict("")
                return _in_zone(_wall_clock(parts), parts.get("last_zone") or parts["zone"], zone, text)
    except (ValueError, OverflowError):
        raise SourceError(f'there is no such time as "{text}"') from None
    if _AMBIGUOUS.fullmatch(text):
        raise SourceError(f'set the watch\'s format, such as %d/%m/%Y %H:%M, for the ambiguous date "{text}"')
    raise SourceError(f'expected a time or an integer (other forms of time need a format), but got "{text}"')


def parse_formatted(text: str, pattern: str, zone: tzinfo) -> datetime:
    """strptime, which by itself would take only the agent's own zone names for %Z, and then ignore them."""
    for name in _ZONE_WORD.findall(text) if "%Z" in pattern else [""]:
        try:
            moment = datetime.strptime(text, pattern.replace("%Z", name))
        except ValueError:
            continue
        return moment if moment.tzinfo else _in_zone(moment, name, zone, text)
    raise SourceError(f'the format {pattern} does not fit "{text}"')


def _wall_clock(parts: dict[str, str]) -> datetime:
    year, month, hour = int(parts["year"]), parts["month"], int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 1900 if year > 68 else 2000  # As POSIX has it.
    if parts["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if parts["half"] == "PM" else 0)
    second, micros = int(parts["second"] or 0), int(parts["fraction"][:6].ljust(6, "0"))
    if second == 60:  # A leap second.
        second, micros = 59, 999_999
    number = int(month) if month.isdigit() else _MONTHS.index(month) + 1
    return datetime(year, number, int(parts["day"]), hour, int(parts["minute"] or 0), second, micros)


def _in_zone(moment: datetime, name: str, zone: tzinfo, text: str) -> datetime:
    if not name:
        return moment
    if name in _UTC_NAMES:
        return moment.replace(tzinfo=UTC)
    if name[0] in "+-":
        return moment.replace(tzinfo=datetime.fromisoformat(f"2000-01-01T00:00{name}").tzinfo)
    # Either season's name will do: some programs write CET all year, and mean its offset.
    for near in (moment, moment.replace(fold=1), moment + timedelta(days=182)):
        if (local := near.replace(tzinfo=zone)).tzname() == name:
            return moment.replace(tzinfo=timezone(local.utcoffset() or timedelta()))
    if name in _MAIL_ZONES:
        return moment.replace(tzinfo=timezone(timedelta(hours=_MAIL_ZONES[name])))
    raise SourceError(f'set the watch\'s timezone or format: {name} is ambiguous in "{text}"')
