import datetime

import pytest
from google.protobuf.duration_pb2 import Duration
from hypothesis import given, settings
from hypothesis import strategies as st

from oncue.taskfile import values
from oncue.taskfile.values.arguments import split_arguments
from oncue.v1.reading_pb2 import Level
from oncue.v1.schedule_pb2 import Interval, Weekday
from oncue.v1.values_pb2 import Date, DateTime, TimeOfDay
from tests.support.messages import VALUES

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
KINDS = {
    "duration": "Duration",
    "interval": "Interval",
    "lease": "LeaseLength",
    "concurrency": "Concurrency",
    "date": "Date",
    "datetime": "DateTime",
    "time": "TimeOfDay",
    "window": "Window",
    "weekdays": "Weekdays",
    "days": "DayNumbers",
    "months": "Months",
    "level": "Level",
}


def parse(kind, text):
    return getattr(values, f"parse_{kind}")(text)


@pytest.mark.parametrize(
    ("kind", "expected", "spellings"),
    [
        ("duration", Duration(seconds=4200), "70m|1h10m|70 Minutes|01:10:00|1 hour, 10 min|1h and 10m|PT1H10M|4200S"),
        ("duration", Duration(seconds=129600), "1.5d|1d12h|36:00:00|1.12:00:00|1 day, 12:00:00|P1DT12H"),
        ("duration", Duration(nanos=500_000_000), "500ms|.5s|00:00:00.5"),
        ("duration", Duration(), "0|0s"),
        ("interval", Interval(seconds=86400), "24h|24:00:00"),
        ("interval", Interval(days=1), "1d|day|Daily|P1D"),
        ("interval", Interval(days=9), "1w2d"),
        ("interval", Interval(weeks=2), "2w|2 weeks"),
        ("interval", Interval(months=12), "12mo|1y|12 Months|P12M"),
        ("time", TimeOfDay(hour=8), "8:00|08:00:00|8am|8:00 A.M.| 8:00\xa0"),
        ("time", TimeOfDay(hour=0, minute=30), "12:30 am|0:30"),
        ("time", TimeOfDay(hour=12), "12 pm|noon"),
        ("time", TimeOfDay(minute=15), ":15"),
        (
            "date",
            Date(year=2027, month=1, day=4),
            "2027-01-04|2027/1/4|20270104|04.01.2027|4 Jan 2027|4-JAN-2027|January 4th, 2027|Mon, 4 Jan 2027"
            "|Monday January 4 2027|2027-01-04 00:00:00",
        ),
        ("date", Date(year=2027, month=12, day=24), "24/12/2027|12/24/2027|24-12-2027"),
        (
            "datetime",
            DateTime(date=Date(year=2027, month=1, day=4), time=TimeOfDay(hour=20)),
            "2027-01-04 20:00:00|2027-01-04T20:00|4 Jan 2027 at 8 pm|20270104T200000|2027-01-04 20:00:00.000",
        ),
        (
            "datetime",
            DateTime(date=Date(year=2027, month=1, day=4), time=TimeOfDay(hour=8), utc_offset=-19800),
            "2027-01-04T08:00:00-05:30|2027-01-04 08:00 -0530|2027-01-04 8:00 UTC-5:30",
        ),
        ("datetime", DateTime(date=Date(year=2027, month=1, day=4)), "2027-01-04"),
        ("when", DateTime(time=TimeOfDay(hour=17, minute=30)), "17:30|5:30 pm"),
        ("level", Level(number=20270104), "20270104"),
        ("level", Level(time_micros=86400_000_001), "1970-01-02T00:00:00.000001Z|1970-01-02 01:00:00.000001+01:00"),
    ],
)
def test_spellings_of_one_value_agree(kind, expected, spellings):
    for text in spellings.split("|"):
        assert parse(kind, text) == expected, text


@pytest.mark.parametrize(
    ("kind", "text", "written"),
    [
        ("weekdays", "Monday\u2013FRIDAY", "mon-fri"),
        ("weekdays", "fri to mon", "fri-sun, mon"),
        ("weekdays", "Tues, thurs and weekends", "tue, thu, sat, sun"),
        ("weekdays", "1st Monday, LAST-fri", "first mon, last fri"),
        ("days", "1st, 13-15, Last", "1, 13, 14, 15, last"),
        ("months", "November-feb, 06, Sept", "nov, dec, jan, feb, jun, sep"),
        ("window", "8am to 6 pm", "08:00-18:00"),
        ("window", "22:00-6:00", "22:00-06:00"),
        ("window", "9:00-5pm", "09:00-17:00"),
        ("duration", "1H30M", "1h30m"),
        ("interval", "P1M", "1mo"),
        ("interval", "5 MIN", "5m"),
        ("window", "18:00 - 24:00", "18:00-00:00"),
        ("window", "00:00-24:00", "00:00-23:59:59"),
        ("lease", "Forever", "forever"),
        ("concurrency", "UNLIMITED", "unlimited"),
    ],
)
def test_values_are_written_in_one_form(kind, text, written):
    assert getattr(values, f"format_{kind}")(parse(kind, text)) == written


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("duration", "30", "needs a unit"),
        ("duration", "10:00", "10h0m or 10m0s"),
        ("duration", "1,5h", "not a length"),
        ("duration", "1h30", "not a length"),
        ("duration", "-5m", "not a length"),
        ("duration", "6mo", "no fixed length"),
        ("duration", "1M5m", "twice"),
        ("duration", "6M", "6m for minutes or 6mo for months"),
        ("interval", "1M", "1m for minutes or 1mo for months"),
        ("interval", "1Y 6 M", "ambiguous"),
        ("interval", "mon", "weekdays: mon"),
        ("window", "9:00-5:00", "05:00 for the morning or 17:00"),
        ("window", "1:00-5:00 pm", "01:00 for the morning or 13:00"),
        ("duration", "3 fortnights", "unknown unit"),
        ("duration", "999999999999h", "100 years"),
        ("duration", "1hand " * 100 + "!", "not a length"),
        ("interval", "1d12h", "mixes"),
        ("interval", "500ms", "whole number of seconds"),
        ("date", "01/02/2027", "2027-02-01 or 2027-01-02"),
        ("date", "4/1/27", "not a date"),
        ("date", "2027-02-30", "not a day of the calendar"),
        ("date", "Tue 4 Jan 2027", "is a Monday"),
        ("date", "2027-01-04 08:00", "has a time"),
        ("datetime", "2027-01-04 08:00 EST", "names a zone"),
        ("datetime", "2027-01-04-08:00", "no valid time"),
        ("datetime", "08:00", "not a date"),
        ("time", "8", "not a time"),
        ("time", "8.30", "not a time"),
        ("time", "24:00", "not on the clock"),
        ("time", "13 pm", "1 to 12"),
        ("window", "08:00", "not a window"),
        ("weekdays", "1", "Sunday or from Monday"),
        ("weekdays", "fifth mon", "not a weekday"),
        ("days", "32", "1 to 31"),
        ("days", "20-10", "backwards"),
        ("days", "1," * 600, "1000 characters"),
        ("months", "13", "not a month"),
        ("int", "1.000", "whole number"),
        ("level", str(2**63), "too large"),
        ("level", "1.5", "neither"),
    ],
)
def test_a_wrong_or_ambiguous_value_is_refused_with_its_cause(kind, text, cause):
    with pytest.raises(ValueError, match=cause):
        parse(kind, text)


def test_a_range_of_weekdays_counts_from_monday():
    assert list(values.parse_weekdays("sun-mon").items) == [Weekday(day=7), Weekday(day=1)]


def test_a_moment_without_an_offset_is_read_in_the_given_zone():
    zone = datetime.timezone(datetime.timedelta(hours=2))
    assert values.parse_moment("2027-01-04", zone).isoformat() == "2027-01-04T00:00:00+02:00"
    assert values.parse_moment("2027-01-04T08:00Z", zone).isoformat() == "2027-01-04T08:00:00+00:00"
    before = datetime.datetime.now(zone).date()
    assert values.parse_moment("8:00", zone).date() in (before, datetime.datetime.now(zone).date())


@pytest.mark.parametrize("kind", KINDS)
@seeded
@given(st.data())
def test_what_is_written_reads_back_in_any_case_and_spacing(kind, data):
    value = data.draw(VALUES[KINDS[kind]])
    text = getattr(values, f"format_{kind}")(value)
    if text:
        assert parse(kind, text) == value
        assert parse(kind, f" {text.swapcase().replace(' ', '  ')}\t") == value


PIECES = [*"0123456789:-+./, TZhmsdw\xb2\u0663", "2027-01-04", "9999-12-31", "0001-01-01", "24:00", "pm", "mon", "last"]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_gives_a_value_or_a_message_that_quotes_it(text):
    for kind in [*KINDS, "when", "moment", "times", "bool"]:
        try:
            assert parse(kind, text) is not None
        except ValueError as error:
            assert "'" in str(error) or " is too " in str(error)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("O'Brien", ["O'Brien"]),
        ("O'Brien D'Arcy", ["O'Brien", "D'Arcy"]),
        ("--name=O'Brien 'month end' dogs'", ["--name=O'Brien", "month end", "dogs'"]),
        (r""""it's here" C:\new""", ["it's here", r"C:\new"]),
    ],
)
def test_an_apostrophe_in_arguments_is_no_quote(text, words):
    assert split_arguments(text) == words


@pytest.mark.parametrize("text", ["'month end", "--label='month end", 'a "b', "'O'Brien'"])
def test_a_quote_in_arguments_must_be_closed(text):
    with pytest.raises(ValueError, match="never closed"):
        split_arguments(text)
