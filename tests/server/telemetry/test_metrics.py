import json
import re
import subprocess
import urllib.parse
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from oncue.server.telemetry.metrics import BulkHistogram
from tests.support.stores import on_postgres
from tests.support.waiting import free_port, program, wait_until

TASKS = """
queues: {idle: {}}
tasks:
  good: {run: "true", expect: {success_within: 1h}}
  bad: {run: "false"}
  gated: {run: "true", needs: [bad], triggers: [{event: {name: go}}]}
  stuck: {run: "true", queue: idle}
  seeing: {run: "true", triggers: [{name: number, watch: {program: echo 1, every: 1s}}]}
  blind: {run: "true", triggers: [{name: number, watch: {program: "false", every: 1s}}]}
"""
REMOTE = {"X-Forwarded-For": "192.0.2.1"}


def scrape(server, headers=None):
    status, text = server.get("/metrics", headers)
    assert status == 200
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(sample.name.removeprefix("oncue_"), *sample.labels.values()): sample.value for sample in samples}


def bearer(token):
    return REMOTE | {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def busy(module_cluster):
    module_cluster.apply(TASKS)
    module_cluster.apply(
        "{project: other, queues: {theirs: {}}, tasks: {own: {run: x, queue: theirs, expect: {success_within: 1s}}}}"
    )
    for task in ("good", "good", "bad"):
        module_cluster.run(task)
    module_cluster.client.fire("go")
    module_cluster.client.run("stuck")
    wait_until(lambda: scrape(module_cluster.server)["watch_failing", "default", "blind/number"])
    wait_until(
        lambda: ("watch_last_read_timestamp_seconds", "default", "seeing/number") in scrape(module_cluster.server)
    )
    return module_cluster


def test_metrics_tell_what_happened(busy):
    wait_until(lambda: scrape(busy.server)["queue_oldest_wait_seconds", "idle"] > 0)
    found = scrape(busy.server)
    expected = {
        ("leader",): 1,
        ("accepting",): 1,
        ("firings_total", "run"): 4,
        ("firings_total", "needs"): 1,
        ("runs_finished_total", "default", "completed"): 2,
        ("runs_finished_total", "default", "failed"): 1,
        ("run_lateness_seconds_count",): 3,
        ("run_lateness_seconds_bucket", "60.0"): 3,
        ("run_duration_seconds_count",): 3,
        ("queue_runs", "idle", "ready"): 1,
        ("queue_runs", "default", "ready"): 0,
        ("queue_agents", "idle"): 0,
        ("queue_agents", "default"): 1,
        ("agents", "online"): 1,
        ("agent_slots",): 32,
        ("task_failing", "default", "bad"): 1,
        ("task_late", "default", "good"): 0,
        ("watch_failing", "default", "seeing/number"): 0,
        ("watch_assigned", "default", "seeing/number"): 1,
    }
    assert {key: found.get(key) for key in expected} == expected
    last = busy.client.get_task("good").last_success_at.timestamp()
    assert found["task_last_success_timestamp_seconds", "default", "good"] == pytest.approx(last, abs=0.001)
    assert found["commit_duration_seconds_count",] > 4


def test_a_task_that_is_late_shows(busy):
    wait_until(lambda: scrape(busy.server)["task_late", "other", "own"] == 1)


def test_series_do_not_grow_with_runs(cluster):
    cluster.apply("tasks: {good: {run: 'true', overlap: allow}}")
    cluster.run("good")
    before = scrape(cluster.server)
    cluster.client.run_many("good", [None] * 50)
    for number in range(5):
        cluster.client.submit(f"echo {number}")
    wait_until(lambda: scrape(cluster.server)["runs_finished_total", "default", "completed"] == 56)
    assert scrape(cluster.server).keys() == before.keys()


def test_beyond_loopback_a_viewers_token_is_needed_and_shows_its_projects(busy):
    busy.client.set_user("visitor", roles={"other": "viewer"})
    viewer = busy.client.create_token(user="visitor").text
    agent = busy.client.create_token(queues=["theirs"]).text
    refused = [REMOTE, {"Host": "elsewhere.example"}, bearer("oncue_no_such"), bearer(agent)]
    assert [busy.server.get("/metrics", headers)[0] for headers in refused] == [401, 401, 401, 403]
    labels = {label for key in scrape(busy.server, bearer(viewer)) for label in key[1:]}
    assert {"own", "theirs"} <= labels
    assert not {"good", "bad", "idle", "seeing/number"} & labels


def test_a_projects_viewer_gets_no_count_of_another_projects_runs(busy):
    busy.apply("{project: hr, queues: {shared: {projects: [sales]}}, tasks: {pay: {run: x, queue: shared}}}")
    busy.apply("{project: sales, tasks: {sell: {run: x, queue: shared}}}")
    for task in ("pay", "pay", "sell"):
        busy.client.run(task)
        busy.client.cancel(busy.client.run(task).id)
    busy.client.set_user("seller", roles={"sales": "viewer"})
    theirs, whole = scrape(busy.server, bearer(busy.client.create_token(user="seller").text)), scrape(busy.server)
    for key in [("queue_runs", "shared", "ready"), ("runs_finished_total", "shared", "cancelled")]:
        assert (theirs[key], whole[key]) == (1, 3)
    assert not {"firings_total", "run_duration_seconds_count", "agents"} & {name for name, *_ in theirs}


@on_postgres
def test_a_standby_can_be_scraped_with_a_token(empty_cluster):
    empty_cluster.add_server()
    standby = empty_cluster.add_server()
    assert standby.get("/metrics", REMOTE)[0] == 401
    assert scrape(standby, bearer(empty_cluster.token))["leader",] == 0


def test_the_page_passes_promtool_and_is_all_in_the_manual(busy):
    text = busy.server.get("/metrics")[1]
    checked = subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True)
    assert checked.returncode == 0, checked.stderr
    manual = (Path(__file__).parents[3] / "docs/metrics.md").read_text()
    names = [name for name in re.findall(r"^# TYPE (\S+)", text, re.M) if not name.startswith("oncue_process_")]
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_prometheus_scrapes_the_server(busy, tmp_path):
    job = {
        "job_name": "oncue",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [f"127.0.0.1:{busy.server.http_port}"]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    query = urllib.parse.urlencode({"query": 'oncue_runs_finished_total{queue="default",status="completed"}'})
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def result():
        with suppress(OSError), opener.open(f"http://{address}/api/v1/query?{query}") as answer:
            return json.load(answer)["data"]["result"]

    with subprocess.Popen([program("prometheus"), *flags], cwd=tmp_path) as prometheus:
        try:
            assert wait_until(result)[0]["value"][1] == "2"
        finally:
            prometheus.kill()


def test_a_histogram_counts_in_bulk_as_it_would_one_by_one():
    spans = BulkHistogram("x", "", [1, 2])
    for _ in range(3):
        spans.add([-5, 1_000_000, 1_000_001, 9_000_000] * 700)
    samples = {(sample.name, *sample.labels.values()): sample.value for sample in spans.family().samples}
    assert samples == {
        ("x_bucket", "1.0"): 4200,
        ("x_bucket", "2.0"): 6300,
        ("x_bucket", "+Inf"): 8400,
        ("x_count",): 8400,
        ("x_sum",): pytest.approx(2100 * 11.000001),
    }
