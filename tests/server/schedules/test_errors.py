"""Messages are built directly, as a gRPC caller would, so that no check of the task file comes first."""

import pytest

from oncue.server.schedules import ScheduleError
from oncue.v1.schedule_pb2 import Schedule
from tests.server.schedules.helpers import build

DATE = {"date": {"year": 2027, "month": 1, "day": 4}}
HOURLY = {"every": {"seconds": 3600}}
PAUSED = {**HOURLY, "counted_from": "FROM_COMPLETION"}
WINDOW = {"between": {"opens": {"hour": 8}, "closes": {"hour": 18}}}


@pytest.mark.parametrize(
    ("key", "fields"),
    [
        ("cron", {"once": DATE, "cron": "@daily"}),
        ("continuously", {**HOURLY, "continuously": True}),
        ("start", {"once": DATE, "start": DATE}),
        ("weekdays", {"once": DATE, "weekdays": {}}),
        ("in_gap", {"once": DATE, "in_gap": "IN_GAP_SKIP"}),
        ("once", {"once": {}}),
        ("once", {"once": {**DATE, "time": {"minute": 5}}}),
        ("once", {"once": {**DATE, "utc_offset": 86400}}),
        ("at", {"cron": "@daily", "at": [{"hour": 1}]}),
        ("between", {"cron": "@hourly", **WINDOW}),
        ("between", WINDOW),
        ("between", {**HOURLY, "between": {"opens": {"hour": 8}}}),
        ("every", {"every": {}}),
        ("every", {"every": {"seconds": 0}}),
        ("every", {"every": {"days": 2**32 - 1}}),
        ("every", {**PAUSED, "every": {"months": 1}}),
        ("from", {"counted_from": "FROM_COMPLETION"}),
        ("from", {"cron": "@daily", "counted_from": "FROM_COMPLETION"}),
        ("from", {"continuously": True, "counted_from": "FROM_START"}),
        ("at", {**PAUSED, "at": [{"minute": 5}]}),
        ("restart", {**PAUSED, "restart": "RESTART_DAILY"}),
        ("missed", {**PAUSED, "missed": "MISSED_ALL"}),
        ("spread", {"continuously": True, "spread": {"seconds": 5}}),
        ("at", {"at": [{"minute": 15}]}),
        ("at", {"at": [{"hour": 24}]}),
        ("at", {"at": [{"hour": 1, "second": -1}]}),
        ("at", {**HOURLY, "at": [{"hour": 8}]}),
        ("at", {**HOURLY, "at": [{"minute": 60}]}),
        ("at", {"every": {"seconds": 1800}, "at": [{"minute": 15}]}),
        ("restart", {**HOURLY, "at": [{"minute": 15}], "restart": "RESTART_NEVER"}),
        ("restart", {"every": {"seconds": 7200}, "restart": "RESTART_HOURLY"}),
        ("restart", {"every": {"seconds": 90000}, "restart": "RESTART_DAILY"}),
        ("restart", {"every": {"days": 32}, "restart": "RESTART_MONTHLY"}),
        ("restart", {"every": {"weeks": 2}, "restart": "RESTART_YEARLY"}),
        ("restart", {"restart": "RESTART_DAILY"}),
        ("restart", {"restart": 99}),
        ("in_fold", {**HOURLY, "start": DATE, "in_fold": "IN_FOLD_FIRST"}),
        ("weekdays", {"weekdays": {"items": [{"day": 8}]}}),
        ("weekdays", {"weekdays": {"items": [{"day": 1, "nth": 5}]}}),
        ("days", {"days": {"items": [0]}}),
        ("days", {"days": {"items": [-2]}}),
        ("months", {"months": {"items": [-1]}}),
        ("workdays", {"workdays": {"items": [1]}}),
        ("workdays", {"workdays": {"items": [32]}, "calendar": "week"}),
        ("if_closed", {"if_closed": "IF_CLOSED_NEXT"}),
        ("if_closed", {"if_closed": "IF_CLOSED_NEXT", "calendar": "week", "workdays": {"items": [1]}}),
        ("calendar", {"calendar": "other"}),
        ("calendar", {"calendar": "bad"}),
        ("start", {"start": {"date": {"year": 2027, "month": 2, "day": 30}}}),
        ("expire", {"start": DATE, "expire": {"date": {"year": 2027, "month": 1, "day": 3}}}),
        ("max_runs", {"max_runs": 0}),
        ("spread", {"spread": {"seconds": 0}}),
        ("spread", {"spread": {"months": 1}}),
        ("timezone", {"timezone": "America"}),
        ("timezone", {"timezone": "../UTC"}),
    ],
    ids=str,
)
def test_a_meaningless_schedule_is_refused_by_key(key, fields):
    with pytest.raises(ScheduleError, match=key) as caught:
        build(Schedule(**fields), {"week": {}, "bad": {"country": "XX"}})
    assert caught.value.key == key
