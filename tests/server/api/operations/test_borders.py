"""What stays behind when definitions change hands, and input at the edge of its range."""

from datetime import datetime, timedelta

import pytest

from oncue import taskfile
from oncue.client import OncueError
from tests.support.services.web import Web


@pytest.fixture
def client(module_cluster):
    return module_cluster.client


def apply(client, text):
    client.apply(taskfile.parse(text.encode(), "tasks.yaml").definitions)


def test_a_command_is_not_retried_on_a_queue_that_has_dropped_its_project(client):
    apply(client, "queues: {lent: {projects: [guest]}}")
    run = client.submit("true", queue="lent", project="guest")
    with pytest.raises(OncueError, match="must admit project guest"):
        apply(client, "queues: {lent: {}}")
    client.cancel(run.id)
    apply(client, "queues: {lent: {}}")
    with pytest.raises(OncueError, match="no longer admits"):
        client.retry(run.id)


def test_a_deleted_task_leaves_nothing_to_the_project_that_takes_its_name(client):
    apply(client, "project: one\ntasks: {name: {run: 'true', env: {API_TOKEN: hush-hush}}}")
    old = client.wait(client.run("name", key="k").id, timeout=60)
    client.set_enabled("name", False)
    assert client.decisions("name") and client.secrets(project="one")
    client.delete("task", "name")
    assert "has been deleted" in client.why("name")[0] and "was disabled" in client.why("name")[-1]
    apply(client, "project: two\ntasks: {name: {run: 'true'}}")
    assert not client.decisions("name") and not client.secrets(project="one")
    assert client.run("name", key="k").id != old.id


def test_a_moved_run_is_stored_in_its_new_queue(client):
    apply(client, "queues: {nobodys: {}}\ntasks: {mover: {run: 'true', queue: nobodys}}")
    run = client.run("mover")
    apply(client, "tasks: {mover: {run: 'true'}}")
    assert client.wait(run.id, timeout=60).ok
    assert client.get_run(run.id).queue == "default"


def test_an_agents_whole_id_is_shown_to_nobody(client):
    assert [len(agent.id) for agent in client.agents()] == [8]


def test_far_times_and_vast_edits_harm_nothing(client):
    apply(client, "queues: {far: {}}")
    run = client.submit("true", queue="far", at=datetime.fromisoformat("9999-12-31T23:59:59-11:00"))
    assert client.get_run(run.id).to_dict()["due_at"].startswith("9000-")
    for age in (timedelta(days=-1), timedelta(days=365 * 200)):
        with pytest.raises(OncueError):
            client.purge(older_than=age)
    apply(client, "tasks: {many: {run: x, queue: far, params: {A: ''}}}")
    ids = client.run_many("many", [{}] * 600).ids
    with pytest.raises(OncueError, match="32 MiB"):
        client.edit(ids, params={"A": "a" * 60_000})


def test_a_key_in_a_watchs_url_reaches_its_source_and_no_export(client):
    with Web() as web:
        web.routes["/v"] = lambda request: (200, "7") if request.path == "/v?a=1&api_key=hush%2B1" else (403, "")
        apply(client, "tasks: {keyed: {run: x, triggers: [{watch: {http: '" + web.url + "/v?api_key=hush%2B1&a=1'}}]}}")
        assert client.probe("keyed").value == "7"
    assert "hush" not in str(client.export(project="default"))
