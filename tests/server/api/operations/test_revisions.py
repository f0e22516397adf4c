"""The history of a task's definition, going back in it, and dry runs."""

import pytest

from oncue.client import AccessError, NotFoundError
from tests.support.catalogs import Shelf, parse


def changes(item):
    return {each.key: (each.old, each.new) for each in item.differences}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_a_failed_run_is_traced_to_its_revision_and_the_task_is_rolled_back(cluster):
    cluster.apply("project: sales\ntasks: {t: {run: exit 0, retries: 0}}", label="good")
    cluster.apply("project: sales\ntasks: {t: {run: exit 0, retries: 0}}", label="changes nothing")
    good = cluster.run("t")
    cluster.apply("project: sales\ntasks: {t: {run: exit 3, env: {A: b}}}", label="bad")
    bad = cluster.run("t")
    cluster.server.restart()
    client = cluster.client
    assert [client.get_run(run.id).revision for run in (good, bad)] == [1, 2]
    second, first = client.revisions("t")
    assert [(each.number, each.label, each.action, each.user) for each in (first, second)] == [
        (1, "good", "added", "admin"),
        (2, "bad", "changed", "admin"),
    ]
    assert changes(second) == {"run": ("exit 0", "exit 3"), "retries": ("0", None), "env.A": (None, "b")}
    client.apply(client.export(tasks="t", revision=1))
    again = cluster.run("t")
    assert (again.status, again.revision) == ("completed", 3)


def test_history_outlives_a_task_and_goes_on_when_it_is_made_again(module_cluster):
    client = module_cluster.client
    for number in range(20):
        module_cluster.apply(f"tasks: {{old: {{run: echo {number}}}}}")
    client.delete("task", "old")
    assert client.revisions("old")[0].action == "deleted"
    with pytest.raises(NotFoundError, match="was deleted in revision 21"):
        client.export(tasks="old", revision=21)
    client.apply(client.export(tasks="old", revision=7))
    history = client.revisions("old", limit=None)
    assert [each.number for each in history] == list(range(22, 0, -1))
    assert [changes(each)["run"][1] for each in history[2:-1]] == [f"echo {number}" for number in range(19, 0, -1)]
    assert client.get_task("old").message.definition.run.line == "echo 6"


FILE = """
project: shop
queues: {shop: {}}
tasks:
  load: {run: "%s", queue: shop, run_as: admin, env: {DB_PASSWORD: %s}, triggers: {schedule: {at: "0%d:00"}}}
"""


def test_a_viewer_s_dry_run_shows_values_and_compares_no_credential(module_cluster):
    admin = module_cluster.client
    module_cluster.apply(FILE % ("a", "first-password", 1))
    admin.set_user("ci", roles={"shop": "viewer"})
    viewer = module_cluster.connect(admin.create_token(user="ci").text)
    right, wrong = (viewer.apply(parse(FILE % ("a", each, 1)), dry_run=True) for each in ("first-password", "a-guess"))
    assert right == wrong
    assert not right.changes
    assert "were not compared" in right.warnings[0]
    for client in (viewer, admin):
        result = client.apply(parse(FILE % ("b", "second-password", 2)), dry_run=True)
        assert changes(result.changes[-1]) == {"run": ("a", "b"), "triggers.0.schedule.at": ('["01:00"]', '["02:00"]')}
        assert "-password" not in str(result.message)
    with pytest.raises(AccessError):
        viewer.apply(parse(FILE % ("b", "x", 1)))
    assert len(admin.revisions("load")) == 1


def test_the_command_line_reports_drift_and_history(module_cluster):
    def apply(command, *options):
        return module_cluster.cli("apply", "-", *options, input=f"tasks: {{drift: {{run: {command}}}}}")

    apply("one", "--label", "abc123")
    assert apply("one", "--dry-run", "--exit-code").returncode == 0
    drifted = apply("two", "--dry-run", "--exit-code")
    assert (drifted.returncode, "run: one -> two" in drifted.stdout) == (1, True)
    assert "Revision 1, added by admin at" in module_cluster.cli("task", "history", "drift", check=True).stdout


def test_a_change_at_the_end_of_a_long_text_is_shown():
    shelf, lines = Shelf(), "echo same\\n" * 500
    shelf.apply(f'tasks: {{t: {{run: "{lines}old"}}}}')
    (change,) = shelf.plan(f'tasks: {{t: {{run: "{lines}new"}}}}', differences=True).changes
    assert changes(change) == {"run": ("...old", "...new")}


def test_the_history_says_when_only_a_credential_changed(module_cluster):
    for value in ("first-value", "second-value"):
        module_cluster.apply(f"tasks: {{signed: {{run: x, env: {{API_TOKEN: {value}}}}}}}")
    said = module_cluster.cli("task", "history", "signed").stdout
    assert "only a credential in its file" in said and "-value" not in said
