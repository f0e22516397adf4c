"""Schedules and calendars that would not do what they seem to say."""

import pytest

from oncue.server.definitions import Stored
from tests.support.catalogs import NOW, Shelf, errors, micros, parse, warnings


def task(schedule):
    return f"tasks: {{t: {{run: x, triggers: {{schedule: {{{schedule}}}}}}}}}"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (task("cron: '0 9 * * mon-sun'"), "write sun-sat to go from mon to sun, or sun-mon for"),
        (task("cron: '0 9 * * wed,sat-sun'"), "write sun,sat to go from sat to sun, or sun-sat for"),
        (task("cron: '0 9 * nov-mar *'"), "write jan-mar,nov,dec to go from nov to mar, or mar-nov for"),
        (task("cron: '0 22-4/2 * * *'"), "write 0,2,4,22 to go from 22 to 4, or 4-22/2 for"),
        (task("cron: '*/90 * * * *'"), "`every: 90m`"),
        (task("cron: '0 0 */45 * *'"), "`every: 45d`"),
        (task("every: 1mo, start: 2027-01-31"), "`days: [last]`"),
        ("triggers: {s: {schedule: {cron: '0 5-1 * * *'}}}", "runs backward"),
        ("calendars: {c: {country: GB}}", "`region: ENG`"),
        ("calendars: {c: {country: IL}}", "`weekend: [fri, sat]`"),
    ],
)
def test_it_is_refused_with_the_way_to_write_it(text, advice):
    (message,) = errors(Shelf().plan(text)).values()
    assert advice in message


@pytest.mark.parametrize(
    "text",
    [
        task("cron: '*/60 */24 1-31 */12 5-7'"),
        task("cron: '0 9 L * 5L,mon#2'"),
        task("every: 6mo, start: 2027-01-31"),
        task("every: 1mo, start: 2027-01-31, days: 31"),
        "calendars: {a: {country: GB, region: SCT}, b: {country: IL, weekend: sat}}",
    ],
)
def test_its_sound_neighbours_pass(text):
    assert errors(Shelf().plan(text)) == {}


def test_a_stored_one_keeps_its_instants_and_is_only_warned_of():
    text, shelf = task("cron: '0 9 * * wed,sat-sun'"), Shelf()
    body = parse(text).tasks[0].SerializeToString(deterministic=True)
    shelf.rows["task", "t"] = Stored("task", "t", "default", 1, "admin", "", False, body)
    shelf.restart()
    assert "runs backward" in "".join(warnings(shelf.apply(text)).values())
    instants = shelf.task("t").triggers[0].timetable.upcoming(NOW, 2)
    assert instants == [micros("2027-01-06 09:00"), micros("2027-01-13 09:00")]
