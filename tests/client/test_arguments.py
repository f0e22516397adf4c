"""Python values where the API takes text."""

from decimal import Decimal
from pathlib import Path

import pytest

from oncue.client import InvalidError


@pytest.fixture(scope="module")
def client(module_cluster):
    module_cluster.apply("{queues: {parked: {state: paused}}, tasks: {t: {run: x, queue: parked, params: {a: ''}}}}")
    return module_cluster.client


def test_numbers_and_paths_are_sent_as_text(client):
    run = client.run("t", params={"a": 1})
    assert run.params == {"a": "1"}
    assert client.edit(run.id, params={"a": Decimal("1.50")})[0].params == {"a": "1.50"}
    assert client.get_run(client.run_many("t", [{"a": 2.5}]).ids[0]).params == {"a": "2.5"}
    run = client.submit([Path("/bin/sleep"), 5], params={"b": 7}, queue="parked")
    assert (run.command, run.params) == ("/bin/sleep 5", {"b": "7"})


@pytest.mark.parametrize("value", [None, True, [1], {"x": 1}, b"x"])
def test_other_types_are_refused_by_name(client, value):
    with pytest.raises(InvalidError, match=f"parameter a must be text or a number, not {type(value).__name__}"):
        client.run("t", params={"a": value})


def test_text_in_place_of_a_time_or_an_id_is_refused(client):
    for call in (lambda: client.run("t", due="today"), lambda: client.submit("x", at="8:00"), lambda: client.hold("1")):
        with pytest.raises(InvalidError):
            call()
