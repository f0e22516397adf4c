"""Calendars, datasets, shared triggers and parameters are made with forms alone, and then work. In Chromium."""

import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from tests.support.console import defined, field, fill, follow, press, save, words
from tests.support.waiting import wait_until


def test_a_calendar_is_made_with_a_form_and_an_edit_moves_the_firings_that_use_it(page, module_cluster):
    page.goto("/tasks")
    follow(page, "Calendars")
    follow(page, "New calendar")
    fill(page, {"Name": "works", "Country": "DE", "Weekend": "[]", "Closed days": "2090-01-02, someday"})
    press(page, "Check with a dry run")
    expect(page.get_by_label("Closed days")).to_be_focused()
    fill(page, {"Closed days": "2090-01-02"})
    save(page)
    assert defined(module_cluster, "calendars", "works") == {"country": "DE", "weekend": [], "closed": ["2090-01-02"]}
    expect(page.get_by_role("row", name="works")).to_contain_text("The holidays of DE · 1 listed day")

    module_cluster.apply("""
        tasks: {shift: {run: 'true', triggers: [{schedule: {at: '08:00', start: 2090-01-01, calendar: works}}]}}
    """)
    assert module_cluster.client.get_task("shift").next_at.day == 3
    follow(page, "Edit works")
    fill(page, {"Closed days": "2090-01-02, 2090-01-03"})
    save(page)
    assert module_cluster.client.get_task("shift").next_at.day == 4
    follow(page, "Edit works")
    press(page, "Delete this calendar")
    expect(page.get_by_role("alert")).to_contain_text("shift")


def test_a_dataset_made_with_a_form_starts_a_task_that_changes_its_rows(page, module_cluster, tmp_path):
    with closing(sqlite3.connect(tmp_path / "desk.db")) as database:
        database.executescript("""
            CREATE TABLE tickets (id INTEGER PRIMARY KEY, owner TEXT, age INTEGER, state TEXT);
            INSERT INTO tickets
            VALUES (1, 'Ann Lee', 9, 'new'), (2, NULL, 9, 'new'), (3, 'Bo', 9, 'new'), (4, NULL, 1, 'new')
        """)
    module_cluster.apply(f"connections: {{desk: {{url: 'sqlite:///{tmp_path}/desk.db'}}}}")
    page.goto("/datasets")
    follow(page, "New dataset")
    fill(page, {"Name": "tickets", "Connection": "desk", "Table": "tickets", "Filters": "owner is Ann Lee"})
    press(page, "Check with a dry run")
    expect(page.get_by_label("Filters")).to_be_focused()
    fill(page, {"Filters": 'owner is "Ann Lee" or owner empty true\nstate is new'})
    save(page)

    page.goto("/new-task/form")
    fill(page, {"Name": "escalate", "What it runs": "update", "Dataset": "tickets", "Filters": "age above 5"})
    fill(page, {"New values": "state=late"})
    save(page)
    follow(page, "Add trigger")
    page.get_by_text("Only if a dataset has rows").click()
    fill(page, {"Repeats": "At an interval", "Interval": "1s", "Dataset": "tickets", "Filters": "age above 5"})
    save(page)
    wait_until(lambda: module_cluster.client.runs(task="escalate", status="completed"))
    with closing(sqlite3.connect(tmp_path / "desk.db")) as database:
        assert database.execute("SELECT id FROM tickets WHERE state = 'late'").fetchall() == [(1,), (2,)]
    follow(page, "Edit")
    expect(page.get_by_label("Filters")).to_have_value("age above 5")

    page.goto("/tasks/escalate/edit")
    expect(page.get_by_label("New values")).to_have_value("state=late")
    fill(page, {"What it runs": "run", "Command": "true"})
    save(page)
    assert defined(module_cluster, "tasks", "escalate").keys() == {"run", "triggers"}


def test_what_a_form_cannot_hold_is_named_and_kept(admin, module_cluster):
    module_cluster.apply("""
        connections: {deep: {url: 'sqlite:///deep.db'}}
        datasets:
          deep: {connection: deep, table: a, key: [x, y], where: [{column: c, any: [{is: 1}, {all: [{above: 5}]}]}]}
        tasks: {nulling: {update: {dataset: deep, set: {a: null, b: 1}}}}
    """)
    before, path = defined(module_cluster, "datasets", "deep"), "/edit/dataset?name=deep"
    form = admin.get(path)
    assert "cannot hold its where exactly" in words(form) and field(form, "key") == "x, y"
    assert admin.save(path, digest=field(form, "digest"), table="b").status_code == 303
    assert defined(module_cluster, "datasets", "deep") == before | {"table": "b"}
    assert "This form cannot hold that exactly" in words(admin.get("/tasks/nulling/edit"))


def test_a_shared_trigger_is_made_from_a_tasks_form_and_starts_that_task(page, module_cluster):
    module_cluster.apply("{project: sharing, calendars: {own: {}}, tasks: {listener: {run: 'true'}}}")
    page.goto("/tasks/sharing:listener/trigger")
    fill(page, {"Starts": "By a shared trigger"})
    with page.expect_popup() as opened:
        page.get_by_role("link", name="New shared trigger").click()
    tab = opened.value
    tab.wait_for_load_state()
    tab.get_by_text("More options").click()
    fill(tab, {"Name": "bell", "Times of day": "06:30", "Calendar": "own"})
    expect(tab.get_by_role("region", name="Next firings")).to_contain_text("06:30")
    save(tab)
    expect(tab.get_by_role("row", name="sharing/bell")).to_contain_text("06:30")
    fill(page, {"Shared trigger": "bell"})
    save(page)
    assert module_cluster.client.get_task("sharing/listener").next_at.minute == 30

    follow(tab, "Edit sharing/bell")
    expect(tab.get_by_role("region", name="Next firings")).to_contain_text("06:30")
    fill(tab, {"Starts": "On an event", "Or a new password": "ring the bell"})
    press(tab, "Check with a dry run")
    expect(tab.get_by_role("region", name="Dry run")).not_to_contain_text("ring the bell")
    press(tab, "Save")
    assert list(defined(module_cluster, "triggers", "bell", "sharing")["event"]["password"]) == ["secret"]
    module_cluster.client.fire("sharing/bell", password="ring the bell")
    wait_until(lambda: module_cluster.client.runs(task="sharing/listener"))


def test_parameters_get_rules_in_rows_that_grow_and_outlast_going_back(page, module_cluster):
    module_cluster.apply("tasks: {ruled: {run: 'true', params: {PLAIN: one}}}")
    page.goto("/tasks/ruled/edit")
    rows = page.locator("[data-row^=params]")
    fill(rows.nth(1), {"Parameter": "REGION", "Choices": "eu, us", "Required": "true"})
    fill(rows.nth(2), {"Parameter": "REGION", "Type": "integer", "Default": "7"})
    page.goto("/tasks")
    page.go_back()
    expect(rows).to_have_count(4)
    press(page, "Check with a dry run")
    expect(rows.nth(2).get_by_label("Parameter")).to_be_focused()
    fill(rows.nth(2), {"Parameter": "DAYS"})
    save(page)
    assert defined(module_cluster, "tasks", "ruled")["params"] == {
        "DAYS": {"type": "integer", "default": "7"},
        "PLAIN": "one",
        "REGION": {"choices": ["eu", "us"], "required": True},
    }
    page.goto("/tasks/ruled/edit")
    fill(rows.nth(0), {"Type": ""})
    fill(rows.nth(1), {"Parameter": "", "Default": ""})
    save(page)
    assert defined(module_cluster, "tasks", "ruled")["params"] == {
        "DAYS": "7",
        "REGION": {"choices": ["eu", "us"], "required": True},
    }


def test_a_task_that_only_notifies_is_made_with_the_form(admin, module_cluster):
    typed = {"name": "herald", "action": "notify", "run": "left over", "notify.0.to": "json://herald.invalid"}
    assert admin.save("/new-task/form", **typed).status_code == 303
    assert defined(module_cluster, "tasks", "herald").keys() == {"notify"}
    assert 'value="notify" selected' in admin.get("/tasks/herald/edit").text
