"""Worked examples with their exact instants."""

import json
from pathlib import Path

import pytest

from tests.server.schedules.helpers import at, build, firings

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_worked_example_gives_its_instants(case):
    timetable = build(case["schedule"], case.get("calendars"))
    after, expected = at(case["after"]), [at(text) for text in case["expect"]]
    assert firings(timetable, after, case["count"]) == expected
    until = max(expected, default=at("2100-01-01"))
    assert timetable.count_between(after, until) == len(expected)
    assert timetable.last_between(after, until, 2) == expected[-2:]
