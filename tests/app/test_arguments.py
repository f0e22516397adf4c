"""Arguments and results come back as annotated, and `inline` takes the same way with no server."""

import asyncio
import enum
import pickle
import subprocess
import sys
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal
from uuid import UUID

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from oncue.app import App, ArgumentError, RunFailedError, current_run
from oncue.app.conversion import Converter
from oncue.app.signatures import MAX_ARGUMENT_BYTES
from oncue.client import NotFoundError
from oncue.server.api.operations.inputs import MAX_PARAM_BYTES


class Plan(enum.Enum):
    FREE = "free"
    ONE = "1"


class Level(enum.IntEnum):
    LOW = 1


@dataclass
class Line:
    price: Decimal
    day: date | None
    tags: list[str]


TRICKY = st.sampled_from(["", "null", "7", "true", '"quoted"', "[1]", " 1 ", "no", "é"]) | st.text()
DECIMALS = st.decimals(allow_nan=False, allow_infinity=False)
VALUES = {
    int: st.integers(),
    float: st.floats(allow_nan=False, allow_infinity=False),
    bool: st.booleans(),
    str: TRICKY,
    str | None: TRICKY | st.none(),
    int | str: TRICKY | st.integers(),
    Any: TRICKY | st.integers() | st.none() | st.lists(TRICKY),
    bytes: st.binary(),
    Decimal: DECIMALS,
    UUID: st.uuids(),
    date: st.dates(),
    time: st.times(),
    datetime: st.datetimes(),
    timedelta: st.timedeltas(),
    Path: st.sampled_from([Path("a/b"), Path("7")]),
    Plan: st.sampled_from(Plan),
    Level: st.sampled_from(Level),
    tuple[int, date]: st.tuples(st.integers(), st.dates()),
    dict[int, set[UUID]]: st.dictionaries(st.integers(0, 2**62), st.sets(st.uuids())),
    list[Line]: st.lists(st.builds(Line, DECIMALS, st.dates() | st.none(), st.lists(TRICKY))),
}


@settings(max_examples=600, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(list(VALUES)).flatmap(lambda kind: st.tuples(st.just(kind), VALUES[kind])))
def test_any_value_comes_back_equal_and_of_its_type(case):
    annotation, value = case
    converter = Converter(annotation)
    for back in (converter.from_text(converter.to_text(value)), converter.from_json(converter.to_json(value))):
        assert (back, type(back)) == (value, type(value))


@pytest.mark.parametrize(
    ("annotation", "text", "value"),
    [
        (bool, "False", False),
        (bool, "yes", True),
        (int, " 007", 7),
        (float, ".5", 0.5),
        (int | None, "", None),
        (str, '"as typed"', '"as typed"'),
        (Decimal, "1.10", Decimal("1.10")),
        (date, "2027-01-04", date(2027, 1, 4)),
        (Plan, "1", Plan.ONE),
        (list[int], "[1, 2]", [1, 2]),
    ],
)
def test_typed_text_is_read_by_the_annotation(annotation, text, value):
    assert repr(Converter(annotation).from_text(text)) == repr(value)


@pytest.mark.parametrize(
    ("annotation", "text", "message"),
    [
        (timedelta, "5m", "Invalid ISO8601 duration"),
        (datetime, "2027-01-04", "Invalid RFC3339 encoded datetime"),
        (date | None, "2027-13-01", "Invalid RFC3339 encoded date"),
        (list[int], '[1, "2"]', r"Expected `int`, got `str` - at `\$\[1\]`"),
    ],
)
def test_wrong_text_that_begins_with_a_digit_is_not_called_a_number(annotation, text, message):
    with pytest.raises(ValueError, match=message):
        Converter(annotation).from_text(text)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (int, "7"),
        (int, True),
        (int, 1.5),
        (str, date(2027, 1, 4)),
        (date, "2027-01-04"),
        (date, datetime(2027, 1, 4, 8)),
        (float | None, float("nan")),
        (Literal["a"], "b"),
        (Line, Line("free", None, [])),
        (list[int], [1, "2"]),
        (Any, date(2027, 1, 4)),
        (dict, {"a": object()}),
        (str, "a\0b"),
        (str, "\udc80"),
        pytest.param(str, "é" * (MAX_PARAM_BYTES // 2), id="too large"),
    ],
)
def test_a_wrong_argument_is_refused_by_name_before_any_server_is_asked(annotation, value):
    def job(first, second): ...

    job.__annotations__["second"] = annotation
    with pytest.raises(ArgumentError, match='the argument "second" of job is wrong'):
        App(server="127.0.0.1:1").task(job).enqueue(1, value)


app = App()


@app.task
def total(lines: "list[Line]", rounded: bool = False) -> Decimal:
    lines.append(Line(Decimal(1), None, []))
    return sum(line.price for line in lines)


@app.task(retries=3)
async def halve(n: int) -> int:
    assert current_run().task == "halve"
    return n // 2 if n else 1 // n


@app.task
def misleading() -> int:
    return "seven"


def test_missing_unknown_and_surplus_arguments_are_named():
    for call, words in [
        (lambda: total.enqueue(), '"lines" of total is missing'),
        (lambda: total.enqueue([], round=True), 'no argument "round"; it has: lines, rounded'),
        (lambda: total.enqueue([], True, 3), "takes 2 arguments"),
        (lambda: total.enqueue([], lines=[]), '"lines" of total is given twice'),
        (lambda: halve.enqueue_many([{"n": 1}, {"n": "2"}]), 'at index 1: the argument "n"'),
        (lambda: halve.options(at="tomorrow"), "`at` is a datetime"),
        (lambda: halve.options(priority=0), "`priority` is 1"),
        (lambda: halve.options(key=7), "`key` is text"),
        (lambda: halve.handle("7"), "id is an int"),
        (lambda: halve.handle(True), "id is an int"),
        (lambda: halve.handle(2**63), "id is an int"),
    ]:
        with app.inline() as runs, pytest.raises(ArgumentError, match=words):
            call()
        assert not runs


def test_a_handle_reads_only_a_run_of_its_own_task():
    with app.inline():
        run = total.enqueue([])
        assert total.handle(run.id).get() == run.get()
        for handle in (halve.handle(run.id), total.handle(run.id + 1)):
            with pytest.raises(NotFoundError, match=f"task {handle.task} has no run"):
                handle.get()


def test_the_limit_on_arguments_is_the_servers():
    assert MAX_ARGUMENT_BYTES == MAX_PARAM_BYTES


def test_a_task_is_pickled_by_name_as_a_function_is():
    assert pickle.loads(pickle.dumps(total)) is total


def test_inline_runs_at_once_on_copies_of_the_arguments():
    lines = [Line(Decimal("0.10"), None, [])]
    with app.inline() as runs:
        assert total.enqueue(lines).get() == Decimal("1.10")
        assert [handle.get() for handle in halve.enqueue_many([{"n": 8}, {"n": 2}])] == [4, 1]
        once = halve.options(key="k", priority=1)
        assert once.enqueue(4).id == once.enqueue(4).id
    assert len(lines) == 1
    assert [(run.task, run.options.priority) for run in runs] == [("total", None), *[("halve", None)] * 2, ("halve", 1)]
    with pytest.raises(RuntimeError, match="not part of a run"):
        asyncio.run(halve(2))


async def test_inline_works_inside_an_event_loop():
    with app.inline():
        assert await (await halve.enqueue_async(8)).get_async() == halve.enqueue(8).get() == 4
        assert await (await total.enqueue_async([])).get_async() == 1


def test_an_inline_failure_is_raised_by_get_or_else_at_the_end_of_the_block():
    with app.inline():
        with pytest.raises(RunFailedError, match=r"(?s)failed: ZeroDivisionError.*in halve"):
            halve.enqueue(0).get()
        with pytest.raises(RunFailedError, match="the result of misleading is wrong"):
            misleading.enqueue().get()
    with pytest.raises(RunFailedError) as raised, app.inline():
        halve.enqueue(0)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_enqueueing_imports_neither_the_server_nor_the_agent():
    code = "import sys, oncue.app.remote, oncue.app.inline; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.split(".")[1] for name in modules if name.startswith("oncue.")} == {"app", "client", "v1"}
    assert not {"yaml", "click", "sqlalchemy"} & set(modules)
