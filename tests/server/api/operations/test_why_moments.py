"""`why --at` for a whole day, and for a task further down a chain."""

from datetime import UTC, datetime

import pytest

from tests.support.waiting import wait_until

FRIDAY, SATURDAY, SUNDAY = (datetime(2025, 1, day, 7, 30, tzinfo=UTC) for day in (3, 4, 5))


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.apply("""
        timezone: America/New_York
        tasks:
          extract: {run: "echo no disk; exit $CODE", params: {CODE: 0}}
          load: {run: "true", triggers: [{after: extract, only: {weekdays: mon-fri}}]}
          report: {run: "true", triggers: [{after: load}]}
          often: {run: "exit $CODE", params: {CODE: 0}}
          "20250103": {run: "true"}
          nap: {run: sleep 600}
          page: {run: "true", triggers: [{after_failure: nap}]}
    """)
    module_cluster.run("extract", due=FRIDAY)
    module_cluster.run("extract", due=SATURDAY)
    module_cluster.run("extract", due=SUNDAY, params={"CODE": "1"})
    wait_until(lambda: module_cluster.client.runs(task="report", status="completed"))
    return module_cluster


def why(cluster, *arguments):
    return cluster.cli("why", *arguments, check=True).stdout


def test_a_date_alone_stands_for_its_whole_day_in_the_tasks_zone(cluster):
    text = why(cluster, "report", "--at", "2025-01-03")
    assert "of report completed" in text and "for the due time 2025-01-03 02:30:00 EST" in text
    assert why(cluster, "report", "--at", "2025-01-03 00:00").startswith("No run of report was made")
    assert "did not exist" in why(cluster, "report", "--at", "2025-01-02")


def test_a_busy_day_shows_its_failure_and_counts_the_rest(cluster):
    for hour in range(8, 14):
        cluster.run("often", due=FRIDAY.replace(hour=hour))
    failed = cluster.run("often", due=FRIDAY.replace(hour=14), params={"CODE": "1"})
    text = why(cluster, "often", "--at", "2025-01-03")
    assert f"Run {failed.id} of often failed" in text and text.endswith("Not shown: 2 completed.\n")


def test_it_finds_the_refusal_that_came_when_the_task_before_ended(cluster):
    text = why(cluster, "report", "--at", "2025-01-04 02:30")
    assert "No run of load was made for 2025-01-04 02:30:00 EST." in text
    assert "its due time is not on a day that `only` allows" in text


def test_it_follows_the_chain_up_to_that_days_failure(cluster):
    text = why(cluster, "report", "--at", "2025-01-05")
    assert text.startswith("No run of report was made for 2025-01-05 00:00:00 EST to 2025-01-05 23:59:59 EST.\n")
    assert "of extract failed" in text and "no disk" in text and "`only`" not in text


def test_a_number_is_a_tasks_name_if_no_run_has_it(cluster):
    assert why(cluster, "20250103").startswith("20250103 has never run.")
    assert "there is no run 20250104" in cluster.cli("why", "20250104").stderr


def test_it_says_that_an_abort_is_no_failure(cluster):
    run = cluster.client.run("nap")
    wait_until(lambda: cluster.client.get_run(run.id).status == "running")
    cluster.client.abort([run.id])
    cluster.client.wait(run.id, timeout=60)
    assert "an aborted run of nap is no failure" in why(cluster, "page")


def test_it_says_why_a_continuous_task_pauses(cluster):
    cluster.apply("tasks: {spin: {run: exit 1, triggers: {schedule: {continuously: true}}}}")
    wait_until(lambda: "having slowed down because it fails" in " ".join(cluster.client.why("spin")))
    cluster.client.set_enabled("spin", False)
