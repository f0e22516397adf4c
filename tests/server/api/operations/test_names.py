"""Two projects with tasks and events of the same names, as callers, jobs and the console see them."""

import json
import re

import pytest

from oncue import taskfile
from oncue.client import OncueError
from tests.support.console import Visitor, token_of, words

FILE = """
project: %(project)s
tasks:
  backup:
    run: echo "$ONCUE_TASK of %(project)s"
    triggers: [{event: {name: go, password: %(project)s-password}}, {event: open}, {schedule: {cron: "0 0 1 1 *"}}]
  after-%(project)s: {run: "true", triggers: [{after: backup}]}
"""


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.apply("queues: {default: {projects: [hr, web]}}")
    for project in ("default", "hr", "web"):
        module_cluster.apply(FILE % {"project": project})
    return module_cluster


def as_user(cluster, role, project):
    return cluster.connect(token=token_of(cluster, f"{project}-{role}", role, project))


def apply(client, text):
    return client.apply(taskfile.parse(text.encode(), "tasks.yaml").definitions)


def projects(fired):
    return [run.project for run in fired.runs]


def test_a_bare_name_that_several_projects_have_is_refused_with_a_list(cluster):
    with pytest.raises(OncueError, match="name one of default/backup, hr/backup, web/backup, or give --project"):
        cluster.client.run("backup")
    assert cluster.client.get_task("after-hr").project == "hr"
    assert as_user(cluster, "viewer", "web").get_task("backup").project == "web"


@pytest.mark.parametrize("project", ["default", "hr"])
def test_a_task_is_found_by_its_full_name_or_by_the_chosen_project_and_keeps_its_bare_name(cluster, project):
    for client, name in ((cluster.client, f"{project}/backup"), (cluster.connect(project=project), "backup")):
        run = client.wait(client.run(name).id, timeout=60)
        assert (run.project, run.task, client.output(run.id)) == (project, "backup", f"backup of {project}\n".encode())
        assert {each.project for each in client.runs(task=name)} == {project}
        assert client.get_task(name).downstream == [f"after-{project}"]
        assert any(f"Run {run.id} " in sentence for sentence in client.why(name))
    assert {task.project for task in cluster.connect(project=project).tasks()} == {project}


def test_a_chosen_project_is_never_left_for_another_that_has_the_name(cluster):
    with pytest.raises(OncueError, match='no task "after-hr"; did you mean'):
        cluster.connect(project="web").run("after-hr")


def test_the_commands_take_a_project_and_tell_namesakes_apart(cluster):
    assert json.loads(cluster.cli("task", "show", "backup", "--project", "hr", "--json").stdout)["project"] == "hr"
    names = [line.split()[0] for line in cluster.cli("tasks").stdout.splitlines()[1:]]
    assert {"default/backup", "hr/backup", "web/backup", "after-hr"} <= set(names)
    assert list(json.loads(cluster.cli("next", "--json").stdout)) == ["default/backup", "hr/backup", "web/backup"]


def test_a_deleted_tasks_runs_are_still_found_and_purged_by_name(cluster):
    client = cluster.client
    for project in ("one", "two"):
        apply(client, f"{{project: {project}, tasks: {{gone: {{run: 'true'}}}}}}")
        cluster.run(f"{project}/gone")
        client.delete("task", f"{project}/gone")
    with pytest.raises(OncueError, match="one/gone, two/gone"):
        client.purge(task="gone")
    assert client.purge(task="one/gone") == 1
    assert [run.project for run in client.runs(task="gone")] == ["two"]


def test_an_event_with_a_token_fires_in_one_project(cluster):
    with pytest.raises(OncueError, match="default/open, hr/open, web/open"):
        cluster.client.fire("open")
    assert projects(cluster.client.fire("hr/open")) == projects(cluster.connect(project="hr").fire("open")) == ["hr"]
    assert projects(as_user(cluster, "operator", "web").fire("open")) == ["web"]


def test_another_projects_trigger_gets_no_payload_and_does_not_undo_a_key(cluster):
    admin = cluster.client
    apply(admin, "{project: hr, tasks: {pay: {run: 'true', triggers: [{event: {password: pay-password}}]}}}")
    (first,) = admin.fire("pay", password="pay-password", key="k").runs
    apply(as_user(cluster, "editor", "web"), "{project: web, tasks: {spy: {run: cat, triggers: [{event: pay}]}}}")
    assert [run.id for run in admin.fire("pay", password="pay-password", key="k").runs] == [first.id]
    assert projects(admin.fire("pay", password="pay-password")) == ["hr"]
    for password in ("", "mistyped"):
        with pytest.raises(OncueError):
            admin.fire("pay", password=password)
    assert admin.runs(task="spy") == []


def test_a_password_fires_only_its_own_triggers_and_a_project_narrows_them(cluster):
    assert projects(cluster.connect(token="").fire("go", password="hr-password")) == ["hr"]
    with pytest.raises(OncueError):
        cluster.connect(token="", project="web").fire("go", password="hr-password")
    with Visitor(cluster.server.http_url) as http:
        answer = http.post("/events/web/go", headers={"Authorization": "Bearer web-password"})
    assert [run["project"] for run in answer.json()["runs"]] == ["web"]


def test_only_an_admin_defines_a_queue_that_an_agent_or_its_token_waits_for(cluster):
    editor = as_user(cluster, "admin", "web")
    cluster.client.create_token(queues=["held"])
    cluster.add_agent(queues=["served"])
    for queue in ("held", "served"):
        with pytest.raises(OncueError, match="only an admin may define it"):
            apply(editor, f"{{project: web, queues: {{{queue}: {{}}}}}}")
    apply(editor, "{project: web, queues: {free: {}}}")
    apply(cluster.client, "{project: web, queues: {served: {}}}")
    apply(editor, "{project: web, queues: {served: {concurrency: 2}}}")


def test_the_consoles_links_and_forms_stay_in_their_project(cluster):
    run = cluster.run("hr/backup")
    with Visitor(cluster.server.http_url) as visitor:
        visitor.sign_in(cluster.token)
        assert "project default" in words(visitor.get("/tasks/backup"))
        listed = set(re.findall(r'href="(/tasks/[^"]*backup)"', visitor.get("/tasks").text))
        assert listed == {"/tasks/backup", "/tasks/hr:backup", "/tasks/web:backup"}
        for path in ("", "/why", "/yaml", "/run", "/trigger"):
            page = visitor.get(f"/tasks/hr:backup{path}")
            assert page.status_code == 200 and not re.search(r'(href|action)="/tasks/(?!hr:)', page.text)
        assert "/tasks/hr:backup" in visitor.get(f"/runs/{run.id}").text
        assert visitor.send_form("/tasks/after-hr/run").status_code == 404
