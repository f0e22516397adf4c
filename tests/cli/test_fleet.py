"""Limits and agents, through real processes and the command line."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from oncue import taskfile
from oncue.client import InvalidError
from oncue.taskfile.values import format_rate, parse_rate
from oncue.taskfile.values.labels import parse_labels, parse_selector
from tests.support.waiting import wait_until

TASKS = """
limits:
  db: {concurrency: 1, per: WHO}
  api: {rate: 1/h}
  freeze: {closed: [{months: jan-dec}]}
tasks:
  hold:
    run: until [ -e "$WHO" ]; do sleep 0.1; done
    params: {WHO: x}
    uses: db
    overlap: allow
    agents: {role: web}
  call: {run: "true", uses: api}
  change: {run: "true", uses: freeze}
"""


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.add_agent("--label", "role=web", name="web")
    module_cluster.apply(TASKS)
    return module_cluster


def agent_named(cluster, name):
    return next((agent for agent in cluster.client.agents() if agent.name == name), None)


def test_limits_show_who_holds_them_and_who_waits(cluster):
    first, second = (cluster.client.run("hold", params={"WHO": "ana"}) for _ in range(2))
    cluster.client.run("change")
    shown = " ".join(cluster.cli("limits", check=True).stdout.split())
    assert f"1 at a time for each WHO WHO=ana 1 (run {first.id}) 1 (run {second.id})" in shown
    freeze = next(limit for limit in cluster.client.limits() if limit.name == "freeze")
    assert (freeze.closed, freeze.opens_at, freeze.waiting) == (True, None, 1)
    assert "It uses the limit db: 1 at a time for each WHO." in cluster.client.why("hold")
    (cluster.work / "ana").touch()
    assert cluster.client.wait(second.id).agent == "web"


def test_a_drained_agent_keeps_its_job_through_a_restart_and_takes_no_other(cluster):
    running = cluster.client.run("hold", params={"WHO": "bo"})
    assert "It has 1 run" in cluster.cli("agents", "--drain", "web", check=True).stdout
    waiting = cluster.client.run("hold", params={"WHO": "cy"})
    assert waiting.reason == "waiting for agent web to be resumed: it is drained"
    back = json.loads(cluster.cli("agents", "--restart", "web", "--json", check=True).stdout)
    assert (back["status"], back["running"]) == ("draining", 1)
    assert back["labels"] == {"name": "web", "os": "linux", "role": "web"}
    cluster.client.resume_agent("web")
    for name, run in (("bo", running), ("cy", waiting)):
        (cluster.work / name).touch()
        ended = cluster.client.wait(run.id)
        assert (ended.status, ended.attempt) == ("completed", 1)


def test_every_agent_that_is_named_is_steered(cluster):
    other = cluster.add_agent("--ephemeral", name="other")
    cluster.cli("agents", "--drain", "web", "--drain", "other", check=True)
    assert [agent_named(cluster, name).status for name in ("web", "other")] == ["drained"] * 2
    cluster.cli("agents", "--resume", "web", "other", check=True)
    assert [agent_named(cluster, name).status for name in ("web", "other")] == ["online"] * 2
    other.stop()


def test_an_ephemeral_agent_leaves_the_list_when_it_stops(cluster):
    cluster.add_agent("--ephemeral", name="pod").stop()
    wait_until(lambda: not agent_named(cluster, "pod"))


def test_why_does_not_deny_an_agent_that_is_listed_but_away(cluster):
    cluster.apply("tasks: {pinned: {run: 'true', agents: {name: away}}}")
    cluster.add_agent(name="away").stop()
    wait_until(lambda: "No connected agent of its queue has name=away" in " ".join(cluster.client.why("pinned")))
    cluster.cli("agents", "--forget", "away", check=True)


def test_a_pause_may_have_an_end(cluster):
    paused = json.loads(cluster.cli("queue", "pause", "default", "--until", "2h", "--json", check=True).stdout)
    assert (
        abs(datetime.fromisoformat(paused["paused_until"]) - datetime.now(UTC) - timedelta(hours=2)).total_seconds()
        < 120
    )
    with pytest.raises(InvalidError, match="must be in the future"):
        cluster.client.set_queue_state("default", "paused", until=datetime(2020, 1, 1, tzinfo=UTC))
    assert cluster.client.set_queue_state("default", "open").paused_until is None


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_a_rate_and_a_drain_outlast_the_server(cluster_with_tasks):
    cluster = cluster_with_tasks
    assert cluster.run("call").status == "completed"
    cluster.client.drain_agent("agent-1")
    cluster.server.kill()
    cluster.server.start()
    assert "which allows 1 start in 1 h" in cluster.client.run("call").reason
    assert agent_named(cluster, "agent-1").drained
    assert taskfile.parse(cluster.cli("export", check=True).stdout.encode(), "x").definitions.limits[0].rate.starts == 1


@pytest.fixture
def cluster_with_tasks(empty_cluster):
    empty_cluster.add_server()
    empty_cluster.add_agent()
    empty_cluster.apply(TASKS)
    return empty_cluster


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("10/s", "10/s"),
        ("10 / Second", "10/s"),
        ("5 per minute", "5/m"),
        ("100/15m", "100/15m"),
        ("1/1h30m", "1/1h30m"),
    ],
)
def test_rates_are_read_as_people_write_them(text, written):
    assert format_rate(parse_rate(text)) == written


@pytest.mark.parametrize("text", ["10", "0.5/s", "10/M", "10/mo", "fast"])
def test_a_rate_that_is_unclear_is_refused(text):
    with pytest.raises(ValueError, match="'"):
        parse_rate(text)


def test_labels_are_read_from_the_command_line():
    assert parse_selector(["role=web, dc=fra,ams", "dc=sfo"]) == {"role": ["web"], "dc": ["fra", "ams", "sfo"]}
    for text, error in {
        "web": "is not NAME=VALUE",
        "name=x": "use --name",
        "a=1,2": "several",
        "a=": "no value",
    }.items():
        with pytest.raises(ValueError, match=error):
            parse_labels([text])
