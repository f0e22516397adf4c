"""What someone whose roles are in one project is told."""

import pytest

from oncue.client import Client, OncueError


@pytest.fixture(scope="module")
def as_user(module_cluster):
    module_cluster.apply("{project: sales, queues: {sales: {}}, tasks: {report: {run: date, queue: sales}}}")

    def connect(role):
        module_cluster.client.set_user(f"sales-{role}", roles={"sales": role})
        return Client(
            module_cluster.server.address, token=module_cluster.client.create_token(user=f"sales-{role}").text
        )

    return connect


def test_a_viewer_is_told_in_which_project_the_role_is_missing(as_user):
    with as_user("viewer") as client, pytest.raises(OncueError, match='operator role in project "sales"'):
        client.run("report")


def test_the_default_queue_says_that_it_does_not_admit_the_project(as_user):
    with as_user("editor") as client, pytest.raises(OncueError, match="queue default does not admit your projects"):
        client.submit("date")


def test_a_purge_stands_in_the_audit_trail_of_its_project(as_user, module_cluster):
    module_cluster.client.purge(task="report")
    with as_user("admin") as client:
        client.purge(all=True)
        purges = [entry.subject for entry in client.audit() if entry.action == "purge"]
    assert sorted(purges) == ["all finished runs", "all finished runs of task report"]


def test_the_export_of_a_mistyped_project_is_refused(as_user, module_cluster):
    refused = module_cluster.cli("export", "--project", "sale")
    assert refused.returncode == 1 and "sales" in refused.stderr and not refused.stdout


def test_an_empty_list_names_the_project_that_narrowed_it(module_cluster):
    assert module_cluster.cli("runs", "--project", "sale").stderr == 'No runs in the project "sale".\n'


def test_a_project_lists_the_chains_that_another_began_and_its_own_task_followed(as_user, module_cluster):
    module_cluster.apply("tasks: {extract: {run: 'true'}}")
    module_cluster.apply("{project: sales, tasks: {sum: {run: x, queue: sales, triggers: [{after: default/extract}]}}}")
    began = module_cluster.run("extract").id
    with as_user("viewer") as client:
        assert [(chain.id, chain.task) for chain in client.chains()] == [(began, "sum")]
