import subprocess
import sys

import pytest

from oncue.server.schedules import ScheduleError, check_calendar
from oncue.v1.schedule_pb2 import Calendar
from tests.server.schedules.helpers import at, build


def first_open_day(calendar, after, **keys):
    return build({"calendar": "c", **keys}, {"c": calendar}).next_after(at(after))


@pytest.mark.parametrize(
    ("calendar", "after", "expected"),
    [
        ({"country": "DE"}, "2027-01-05", "2027-01-06"),
        ({"country": "de", "region": "by"}, "2027-01-05", "2027-01-07"),
        ({"country": "DEU", "region": "Bayern"}, "2027-01-05", "2027-01-07"),
        ({"country": "NO"}, "2028-05-16", "2028-05-18"),
        ({"country": "US"}, "2027-12-30", "2028-01-03"),  # New Year's Day is observed in the year before
        ({"market": "nyse"}, "2027-03-25", "2027-03-29"),
        ({"country": "DE", "market": "NYSE"}, "2027-03-25", "2027-03-30"),
        ({"country": "DE", "open": ["2027-01-01"]}, "2026-12-31", "2027-01-01"),
        ({"weekend": ["fri", "sat"]}, "2027-01-07", "2027-01-10"),
        ({"weekend": []}, "2027-01-08", "2027-01-09"),
        ({"weekend": ["second sat", "sun"]}, "2027-01-08", "2027-01-11"),
    ],
    ids=str,
)
def test_a_calendar_closes_its_holidays_and_weekend(calendar, after, expected):
    assert first_open_day(calendar, after) == at(expected)


@pytest.mark.parametrize(("country", "after"), [("US", "2101-01-01"), ("IN", "2036-01-01")])
@pytest.mark.parametrize("if_closed", ["skip", "next", "previous"])
def test_a_year_without_full_holiday_data_is_not_open(country, after, if_closed):
    assert first_open_day({"country": country}, after, if_closed=if_closed) is None


def test_firings_do_not_move_out_of_years_without_data():
    assert first_open_day({"country": "US"}, "2100-12-16", days=[15], if_closed="previous") is None


@pytest.mark.parametrize(
    ("calendar", "key"),
    [
        (Calendar(country="XX"), "country"),
        (Calendar(country="NYSE"), "country"),
        (Calendar(country="utils"), "country"),
        (Calendar(market="DE"), "market"),
        (Calendar(country="DE", region="XX"), "region"),
        (Calendar(region="BY"), "region"),
        (Calendar(weekend={"items": [{"day": 0}]}), "weekend"),
        (Calendar(closed=[{"year": 2027, "month": 2, "day": 29}]), "closed"),
        (Calendar(open=[{}]), "open"),
    ],
)
def test_a_bad_calendar_is_refused_by_key(calendar, key):
    with pytest.raises(ScheduleError) as caught:
        check_calendar(calendar)
    assert caught.value.key == key


def test_holiday_data_is_not_loaded_until_it_is_needed():
    code = "import sys, oncue.server.schedules; print('holidays' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
