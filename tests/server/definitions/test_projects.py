import pytest

from tests.support.catalogs import NOW, Shelf, actions, editor, errors, micros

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
    plan = shelf.plan_deletion("task", "hr/payroll", author=editor("bob", "hr"))
    assert errors(plan) == {"": "the task 'payroll' cannot be deleted: a task of another project refers to it"}


def test_two_projects_have_their_own_of_every_name(shelf):
    file = """
        project: %s
        calendars: {office: {weekend: [%s]}}
        connections: {db: {url: "sqlite:///%s.db"}}
        datasets: {due: {connection: db, table: t}}
        triggers: {changed: {watch: {sql: {connection: db, query: q}}}}
        tasks:
          first: {update: {dataset: due, set: {a: b}}, triggers: [{schedule: {at: "09:00", calendar: office}}]}
          second: {run: a, needs: first, triggers: [{after: first}, changed]}
    """
    for project, closed in (("default", "tue"), ("web", "wed")):
        shelf.apply(file % (project, closed, project))
    shelf.restart()
    for prefix, first_firing in (("", "2027-01-06 09:00"), ("web/", "2027-01-05 09:00")):
        first, second = shelf.task(f"{prefix}first"), shelf.task(f"{prefix}second")
        assert first.triggers[0].timetable.next_after(NOW) == micros(first_firing)
        assert (second.needs, second.triggers[0].upstream) == ((first.name,), first.name)
        assert first.connection == second.triggers[1].watch.connection == f"{prefix}db"
    assert set(actions(shelf.apply("project: web", prune=True)).values()) == {"deleted"}
    assert set(shelf.catalog.tasks) == {"first", "second", "hr/payroll"}


def test_a_connection_with_a_slash_in_its_name_is_not_another_projects(shelf):
    shelf.apply('connections: {hr/staff: {url: "sqlite:///mine.db"}}', author=editor("bob", "default"))
    assert shelf.catalog.connections["hr/staff"].url == "sqlite:///staff.db"
    stolen = "project: sales\ndatasets: {pay: {connection: hr/staff, table: pay}}"
    assert "not to this one" in errors(shelf.plan(stolen))["datasets.pay.connection"]


def test_a_stored_reference_never_moves_to_a_newcomer(shelf):
    file = sales("needs: payroll, triggers: [{all: [{after: payroll}]}]")
    shelf.apply(file)
    assert shelf.export("sales").count("hr/payroll") == 2
    shelf.apply("project: web\ntasks: {payroll: {run: a}}")
    assert shelf.apply(file).changes == []
    shelf.apply("project: sales\ntasks: {payroll: {run: a}}")
    shelf.restart()
    task = shelf.task("sales/t")
    assert (task.needs, task.triggers[0].members[0].upstream) == (("hr/payroll",), "hr/payroll")
    # In a file, a bare name is the project's own as soon as it has one.
    assert actions(shelf.apply(file))["task t"] == "changed"
    assert shelf.task("sales/t").needs == ("sales/payroll",)


def test_a_bare_name_that_several_projects_have_is_refused_with_those_that_the_author_sees(shelf):
    shelf.apply("tasks: {payroll: {run: a}}")
    shelf.apply("project: web\ntasks: {payroll: {run: a}}")
    plan = shelf.plan(sales("needs: payroll"), author=editor("ann", "sales", views=["hr", "default"]))
    assert errors(plan) == {"tasks.t.needs.0": "several projects have a task 'payroll': default/payroll, hr/payroll"}
    shelf.apply(sales("needs: [default/payroll, web/payroll]"))
    assert shelf.task("sales/t").needs == ("payroll", "web/payroll")


def test_a_full_name_does_not_tell_whether_a_hidden_task_exists(shelf):
    real, made_up = (errors(shelf.plan(sales(f"needs: hr/{name}"), author=ANN)) for name in ("payroll", "nothing"))
    assert str(real) == str(made_up).replace("nothing", "payroll")


def test_a_queues_name_cannot_be_taken_from_another_project(shelf):
    shelf.apply(HR, owner="up")
    file = "project: sales\nqueues: {private: {}}"
    assert "belongs to another project" in errors(shelf.plan(file, author=ANN, owner="up"))["queues.private"]
    assert "belongs to the project 'hr'" in errors(shelf.plan(file))["queues.private"]
    assert shelf.plan("project: sales", author=ANN, owner="up").changes == []


def test_the_default_queue_cannot_be_opened_from_another_project(shelf):
    assert "queues.default" in errors(shelf.plan("project: sales\nqueues: {default: {projects: sales}}", author=ANN))


def test_a_queue_cannot_shut_out_a_project_whose_tasks_use_it(shelf):
    shelf.apply(sales(""), author=ANN)
    assert "would break the task 'sales/t'" in errors(shelf.plan(HR.replace("projects: [sales]", "")))["queues.open"]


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
    assert shelf.task("sales/t").run_as == "admin"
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
