"""The examples do what their comments say."""

from tests.support.examples import copy_example
from tests.support.waiting import wait_until


def install(cluster, name):
    cluster.apply(copy_example(cluster, name).replace("every: 10s", "every: 1s"))


def test_stale_tickets_of_the_janitor_s_projects_are_closed(module_cluster):
    cluster = module_cluster
    cluster.client.set_user("janitor", sees={"project": ["web", "api"]})
    install(cluster, "stale-tickets")
    cluster.client.set_enabled("close-stale", False, trigger="schedule")
    cluster.run("set-up")
    assert "would change 2 of 2" in cluster.cli("run", "close-stale", "--dry-run", "--wait", check=True).stdout
    assert cluster.run("close-stale").result["changed"] == 2
    lines = cluster.client.output(cluster.run("list").id).decode().splitlines()
    assert [line[0] for line in lines if "closed" in line and "janitor" in line] == ["1", "3"]
    assert lines[0].endswith(r"see C:\reports\new")


def test_overheat_pages_only_once_the_press_is_hot(module_cluster):
    cluster, client = module_cluster, module_cluster.client
    install(cluster, "overheat")
    wait_until(lambda: any(decision.kind == "no_rows" for decision in client.decisions("overheat")))
    assert not client.runs(task="overheat")
    cluster.run("sense", params={"TEMP": "97"})
    run, *_ = wait_until(lambda: client.runs(task="overheat", status="completed"))
    [line] = client.output(run.id).decode().splitlines()
    assert line.startswith("press-1 was at 97 degrees")
