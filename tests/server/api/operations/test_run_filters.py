"""Listing runs by time, agent and parameter, and searching their output."""

import json
import random
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest

from oncue.client import InvalidError, NotFoundError
from oncue.server.store.search import MAX_LINE_BYTES, LineFinder
from tests.support.console import Visitor, words
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def ran(module_cluster):
    module_cluster.apply("""
        tasks:
          say: {run: 'echo first; echo "says $WORD"; printf last', params: {WORD: nothing, N: ""}}
          stuck: {run: x, trigger_path: never, params: {WORD: ""}}
          long: {run: sleep 600}
    """)
    return [module_cluster.run("say", params={"WORD": word, "N": "1"}).id for word in ("50%", "Zoë", "50x")]


def ids(cluster, **filters):
    return [run.id for run in cluster.client.runs(**filters)]


def test_runs_are_listed_by_parameter_whether_they_wait_or_have_ended(module_cluster, ran):
    waiting = module_cluster.client.run("stuck", params={"WORD": "50%"}).id
    assert ids(module_cluster, params={"WORD": "50%"}) == [waiting, ran[0]]
    assert ids(module_cluster, params={"WORD": "50%"}, status="ready") == [waiting]
    assert ids(module_cluster, params={"WORD": "Zoë", "N": 1}) == [ran[1]]
    assert ids(module_cluster, params={"WORD": "50X"}) == ids(module_cluster, params={"N": "2"}, status="ready") == []


def test_runs_are_listed_by_agent_whether_they_run_or_have_ended(module_cluster, ran):
    running = module_cluster.client.run("long").id
    wait_until(lambda: ids(module_cluster, agent="agent-1") == [running, *ran[::-1]])
    assert ids(module_cluster, agent="agent-1", status="completed") == ran[::-1]
    assert ids(module_cluster, agent="other") == []


def test_runs_are_listed_by_when_they_were_made(module_cluster, ran):
    made = module_cluster.client.get_run(ran[-1]).created_at
    assert ids(module_cluster, task="say", since=made - timedelta(hours=1), until=made.date()) == ran[::-1]
    assert ids(module_cluster, since=datetime.now(UTC) + timedelta(hours=1)) == []
    assert ids(module_cluster, until=date(2020, 1, 1), status=["ready", "completed"]) == []
    with pytest.raises(InvalidError, match="after `until`"):
        ids(module_cluster, since=date(2021, 1, 1), until=date(2020, 1, 1))


def test_the_filters_narrow_a_chain_and_a_runs_parts_too(module_cluster, ran):
    assert ids(module_cluster, chain=ran[0], params={"WORD": "50%"}, agent="agent-1", queue="default") == [ran[0]]
    assert ids(module_cluster, chain=ran[0], params={"WORD": "50x"}) == []
    assert ids(module_cluster, chain=ran[0], until=date(2020, 1, 1)) == []
    module_cluster.apply("{queues: {idle: {}}, tasks: {many: {run: x, queue: idle, each: {in: %s}}}}" % [*range(200)])
    whole = module_cluster.client.run("many").id
    assert ids(module_cluster, parts_of=whole, params={"ITEM": 199}) == [whole + 200]
    assert ids(module_cluster, parts_of=whole, agent="agent-1") == []
    assert len(ids(module_cluster, parts_of=whole, limit=None)) == 200


def test_the_commands_filter_and_search(module_cluster, ran):
    options = ["--since", "2h", "--until", "2100-01-01", "--agent", "agent-1", "-p", "WORD=Zoë", "--project", "default"]
    assert [run["id"] for run in json.loads(module_cluster.cli("runs", *options, "--json").stdout)] == [ran[1]]
    found = module_cluster.cli("logs", "--task", "say", "--grep", "says 50", check=True)
    assert found.stdout == f"{ran[2]}: says 50x\n{ran[0]}: says 50%\n"


def test_the_console_has_the_same_filters(module_cluster, ran):
    with Visitor(module_cluster.server.http_url) as visitor:
        visitor.sign_in(module_cluster.token)
        page = visitor.get("/runs", params={"param": "WORD=Zoë", "agent": "agent-1", "since": "2020-01-01"}).text
        assert [run for run in ran if f'href="/runs/{run}"' in page] == [ran[1]] and "/purge" not in page
        assert "NAME=VALUE" in words(visitor.get("/runs", params={"param": "WORD"}))


def test_a_search_has_a_limit_and_needs_a_task_and_one_line(module_cluster, ran):
    client = module_cluster.client
    found = client.search_output("say", "st", limit=3)
    assert [(line.run_id, line.text) for line in found] == [(ran[2], "first"), (ran[2], "last"), (ran[1], "first")]
    assert client.search_output("stuck", "x") == []
    with pytest.raises(NotFoundError, match='did you mean "say"'):
        client.search_output("sayy", "x")
    with pytest.raises(InvalidError, match="one line"):
        client.search_output("say", "a\nb")


def test_pages_of_large_runs_leave_none_out(module_cluster):
    module_cluster.apply("tasks: {bulky: {run: x, trigger_path: never, params: {DATA: ''}}}")
    made = module_cluster.client.run_many("bulky", [{"DATA": "\x01" * 60_000}] * 30).ids
    assert ids(module_cluster, task="bulky") == made[::-1]


def test_lines_are_found_however_the_output_was_cut_and_repeated():
    chance = random.Random(1)
    for _ in range(300):
        words = [b"ab", b"a", b"b", b"\n", b"\n", b"x" * chance.choice([1, 1, 3000])]
        data = b"".join(chance.choices(words, k=30))
        cuts = sorted({0, len(data), *(chance.randrange(len(data)) for _ in range(6))})
        pieces = [(start, data[start : end + chance.choice([0, 3])]) for start, end in pairwise(cuts)]
        found, wanted = (
            list(LineFinder(b"ab").lines(iter(pieces))),
            [line for line in data.split(b"\n") if b"ab" in line],
        )
        assert len(found) == len(wanted)
        for part, line in zip(found, wanted, strict=True):
            assert part == line if len(line) <= MAX_LINE_BYTES else b"ab" in part and len(part) <= MAX_LINE_BYTES
