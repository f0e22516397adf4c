import pytest

from tests.support.catalogs import Shelf, editor, errors

HR = """
project: hr
queues: {private: {}, open: {projects: [sales]}}
connections: {staff: {url: "sqlite:///staff.db"}}
datasets: {pay: {connection: staff, table: pay}}
triggers: {hired: {event: {}}}
tasks: {payroll: {run: a, queue: private}}
"""
CLEANUP = """
connections: {db: {url: "sqlite:///a.db"}}
datasets: {stale: {connection: db, table: %s}}
tasks: {t: {update: {dataset: stale, set: {state: closed}}%s}}
"""
ANN = editor("ann", "sales")


@pytest.fixture
def shelf():
    shelf = Shelf()
    shelf.apply(HR)
    return shelf


def sales(keys):
    return f"project: sales\ndefaults: {{queue: open, run: a}}\ntasks: {{t: {{{keys}}}}}"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("queue: private", "does not admit the project 'sales'"),
        ("queue: default", "does not admit the project 'sales'"),
        ("triggers: [{watch: {program: id, queue: private}}]", "does not admit the project 'sales'"),
        ("triggers: [{watch: {sql: {connection: staff, query: q}}}]", "there is no connection 'staff'"),
        ("update: {dataset: pay, set: {a: b}}", "there is no dataset 'pay'"),
        ("triggers: [hired]", "there is no shared trigger 'hired'"),
        ("triggers: [{after: payroll}]", "there is no task 'payroll'"),
        ("needs: payrol", "there is no task 'payrol'"),
    ],
)
def test_another_projects_things_are_out_of_reach_and_never_suggested(shelf, keys, words):
    (message,) = errors(shelf.plan(sales(keys), author=ANN)).values()
    assert words in message
    assert "did you mean" not in message


def test_not_even_an_admin_lends_a_dataset_or_queue_to_another_project(shelf):
    assert "belongs to the project 'hr'" in str(errors(shelf.plan(sales("update: {dataset: pay, set: {a: b}}"))))
    assert shelf.plan(sales("queue: private")).failed
    assert not shelf.plan(sales("queue: default")).failed


def test_a_viewer_of_another_project_may_follow_its_tasks(shelf):
    shelf.apply(sales("needs: payroll, triggers: [{after: payroll}]"), author=editor("ann", "sales", views=["hr"]))
    plan = shelf.plan_deletion("task", "payroll", author=editor("bob", "hr"))
    assert errors(plan) == {"": "the task 'payroll' cannot be deleted: a task of another project refers to it"}


def test_a_name_cannot_be_taken_from_another_project(shelf):
    shelf.apply(HR, owner="up")
    file = "project: sales\ntasks: {payroll: {run: a, queue: open}}"
    assert "belongs to another project" in errors(shelf.plan(file, author=ANN, owner="up"))["tasks.payroll"]
    assert "belongs to the project 'hr'" in errors(shelf.plan(file))["tasks.payroll"]
    assert shelf.plan("project: sales", author=ANN, owner="up").changes == []


def test_the_default_queue_cannot_be_opened_from_another_project(shelf):
    assert "queues.default" in errors(shelf.plan("project: sales\nqueues: {default: {projects: sales}}", author=ANN))


def test_a_queue_cannot_shut_out_a_project_whose_tasks_use_it(shelf):
    shelf.apply(sales(""), author=ANN)
    assert "would break the task 't'" in errors(shelf.plan(HR.replace("projects: [sales]", "")))["queues.open"]


def test_only_an_admin_names_another_user_or_edits_a_task_that_does(shelf):
    assert "only an admin" in errors(shelf.plan(sales("run_as: janitor"), author=ANN))["tasks.t.run_as"]
    assert "write `user`" in errors(shelf.plan(sales("run_as: postgres")))["tasks.t.run_as"]
    shelf.apply(sales("run_as: ann"), author=ANN)
    shelf.apply(sales("run_as: janitor"), author=editor("boss", "sales", administers=["sales"]))
    assert shelf.plan(sales("run_as: janitor"), author=ANN).problems == []
    assert shelf.plan(sales("run_as: janitor, run: other"), author=ANN).failed


def test_a_task_runs_as_whoever_last_changed_it(shelf):
    shelf.apply(sales(""))
    shelf.apply(sales(""), author=ANN)
    assert shelf.task("t").run_as == "admin"
    assert "now runs as ann, not admin" in shelf.apply(sales("run: b"), author=ANN).changes[0].notes


def test_an_editor_cannot_steer_another_users_update_through_its_dataset(shelf):
    shelf.apply(CLEANUP % ("tickets", ", run_as: janitor"))
    plan = shelf.plan(CLEANUP % ("salaries", ", run_as: janitor"), author=editor("ann", "default"))
    assert "only an admin may change this" in errors(plan)["datasets.stale"]


def test_changing_a_dataset_makes_the_tasks_that_use_it_the_editors_own(shelf):
    shelf.apply(CLEANUP % ("tickets", ""))
    shelf.apply(CLEANUP % ("salaries", ""), author=editor("ann", "default"))
    assert shelf.task("t").run_as == "ann"
    shelf.restart()
    assert shelf.task("t").run_as == "ann"


def test_an_editor_cannot_add_a_condition_to_another_users_shared_trigger(shelf):
    shelf.apply(CLEANUP % ("tickets", ""))
    shelf.apply("triggers: {s: {schedule: {}}}\ntasks: {x: {run: a, run_as: janitor, triggers: [s]}}")
    plan = shelf.plan("triggers: {s: {schedule: {}, if: [{dataset: stale}]}}", author=editor("ann", "default"))
    assert "only an admin may change this" in errors(plan)["triggers.s"]
