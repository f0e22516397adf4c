from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from oncue.agent.connections.errors import SourceError
from oncue.agent.watching.sources.values import Item, Values
from oncue.v1.reading_pb2 import Level
from tests.support.readings import fires, firings, value

BERLIN = Values("europe/berlin")


@pytest.mark.parametrize(
    ("raw", "utc"),
    [
        ("2026-01-02T03:04:05.123456Z", "2026-01-02 03:04:05.123456"),
        ("2026-01-02t03:04:05.1234567z\r\n", "2026-01-02 03:04:05.123456"),
        ("2026-01-02 03:04:05+0530", "2026-01-01 21:34:05"),
        ("2026-01-02 03:04:05.5-03", "2026-01-02 06:04:05.5"),
        ("2026-01-02 03:04:05 UTC", "2026-01-02 03:04:05"),
        ("2026-07-02T03:04:05", "2026-07-02 01:04:05"),
        ("2026/01/02 03:04", "2026-01-02 02:04"),
        ("2026-01-02", "2026-01-01 23:00"),
        ("20260102T030405Z", "2026-01-02 03:04:05"),
        ("2016-12-31T23:59:60Z", "2016-12-31 23:59:59.999999"),
        ("Fri, 02 Jan 2026 03:04:05 GMT", "2026-01-02 03:04:05"),
        ("Friday, 02-Jan-26 03:04:05 GMT", "2026-01-02 03:04:05"),
        ("Fri, 02 Jan 2026 03:04:05 -0000", "2026-01-02 03:04:05"),
        ("Fri, 02 Jan 2026", "2026-01-01 23:00"),
        ("Fri Jan  2 03:04:05 UTC 2026", "2026-01-02 03:04:05"),
        ("Fri Jan  2 03:04:05 2026", "2026-01-02 02:04:05"),
        ("Thu, 2 Jul 2026 03:04:05 CEST", "2026-07-02 01:04:05"),
        ("Fri, 02 Jan 2026 03:04:05 PM", "2026-01-02 14:04:05"),
        ("Fri Jan  2 12:04:05 AM UTC 2026", "2026-01-02 00:04:05"),
        ("Fri 02 Jan 2026 03:04:05 PM -03", "2026-01-02 18:04:05"),
        ("Fri Jan  2 03:04:05 -03 2026", "2026-01-02 06:04:05"),
        ("Fri Jan 2 03:04:05 2026 +0530", "2026-01-01 21:34:05"),
        ("Fri, 02 Jan 2026 03:04:05 +0100 (CET)", "2026-01-02 02:04:05"),
        ("Fri, 02 Jan 2026 03:04:05 PST", "2026-01-02 11:04:05"),
        ("Thu, 2 Jul 2026 03:04:05 CET", "2026-07-02 02:04:05"),
        ("January 2, 2026 3:04 pm", "2026-01-02 14:04"),
        ("2026-01-02 03:04:05 CET", "2026-01-02 02:04:05"),
        ("/Date(1767323045001+0100)/", "2026-01-02 03:04:05.001"),
        (datetime(2026, 1, 2, 3, 4, 5, 999999), "2026-01-02 02:04:05.999999"),
        (date(2026, 1, 2), "2026-01-01 23:00"),
    ],
)
def test_times_keep_their_microseconds_and_take_the_watchs_zone(raw, utc):
    assert value(BERLIN.reading(raw)) == datetime.fromisoformat(utc).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("raw", "number"),
    [
        ("9223372036854775807", 2**63 - 1),
        (" -9223372036854775808\n", -(2**63)),
        ("20260102", 20260102),
        (0, 0),
        (Decimal("9007199254740993.00"), 2**53 + 1),
        (12.0, 12),
        (b"\0\0\0\0\0\0\x07\xd1", 2001),
        (None, None),
        (" \n", None),
    ],
)
def test_integers_keep_all_64_bits(raw, number):
    assert value(BERLIN.reading(raw)) == number


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        ("01/02/2026 03:04", "format"),
        ("13.02.2026", "format"),
        ("Fri, 02 Jan 2026 03:04:05 IST", "IST is ambiguous"),
        ("Fri, 02 Jan 2026 13:04:05 PM", "no such time"),
        ("Fri, 02 Jan 2026 03:04:05 GMT+3", "expected a time"),
        ("2026-02-30", "no such time"),
        ("2026-01-02 03:04:05 UTC+3", "expected a time"),
        ("9223372036854775808", "64 bits"),
        (float(2**60), "expected a time or an integer"),
        (1.5, "1.5"),
        (Decimal("NaN"), "NaN"),
        (True, "True"),
        ({"a": 1}, "an object"),
    ],
)
def test_what_would_need_a_guess_is_refused(raw, cause):
    with pytest.raises(SourceError, match=cause):
        BERLIN.level(raw)


def test_a_format_settles_an_ambiguous_date():
    assert value(Values("UTC", "%d/%m/%Y").reading("01/02/2026")) == datetime(2026, 2, 1, tzinfo=UTC)
    assert value(Values("UTC", "%Y%m%d").reading(20260102)) == datetime(2026, 1, 2, tzinfo=UTC)
    with pytest.raises(SourceError, match="does not fit"):
        Values("UTC", "%d/%m/%Y").level("2026-02-01")


@pytest.mark.parametrize(("zone", "hour"), [("Asia/Shanghai", 4), ("America/Havana", 17), ("America/Chicago", 18)])
def test_a_zones_name_means_what_it_does_in_the_watchs_zone(zone, hour):
    assert value(Values(zone).reading("Fri Jan  2 12:00:00 CST 2026")) == datetime(2026, 1, 2, hour, tzinfo=UTC)


@pytest.mark.parametrize(("name", "hour"), [("UTC", 12), ("CET", 11), ("-03", 15)])
def test_a_zone_that_a_format_reads_counts(name, hour):
    reading = Values("Europe/Berlin", "%d.%m.%Y %I:%M %p %Z").reading(f"02.01.2026 12:00 PM {name}")
    assert value(reading) == datetime(2026, 1, 2, hour, tzinfo=UTC)


def test_an_odata_offset_counts_minutes():
    assert BERLIN.level("/Date(3600000+0060)/", offset_in_minutes=True) == Level(time_micros=0)


def test_a_deletion_from_a_list_that_was_cut_off_does_not_look_like_an_arrival():
    items, newest = [Item(Level(time_micros=5), str(n)) for n in range(101)], BERLIN.newest
    cut = newest(items[:100], more=True)
    assert not fires(cut, newest(items[1:], more=True))
    assert not fires(cut, newest(items[50:]))


@pytest.mark.parametrize("name", ["", "row"])
def test_a_stale_copy_of_a_source_does_not_look_like_a_late_arrival(name):
    fresh, stale = (BERLIN.newest([Item(Level(time_micros=micros), name)]) for micros in (9, 8))
    assert firings(fresh, stale, fresh) == [False, False]


def test_a_tie_is_seen_among_very_many_and_at_the_ends_of_the_range():
    for number in (-(2**63), 2**63 - 1):
        ties = [Item(Level(number=number))] * 500
        assert fires(BERLIN.newest(ties[1:]), BERLIN.newest(ties))
        assert value(BERLIN.newest(ties, more=True)) == number
