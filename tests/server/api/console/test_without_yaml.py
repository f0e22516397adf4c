"""Tasks, triggers and runs are made with forms alone, and `why` leads to its remedy. In Chromium."""

import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from oncue import taskfile
from oncue.server.api.console.forms.trigger import SOURCES
from tests.support.console import defined, field, fill, follow, press, save, words


def written(cluster, task):
    return taskfile.to_data(cluster.client.export(tasks=[task]))["tasks"][task]


def test_a_task_is_made_with_a_form(page, module_cluster):
    follow(page, "New task")
    page.get_by_text("More options").click()
    fill(page, {"Name": "formed", "Command": "echo $WHO", "Timeout": "soon", "Environment": "WHO=a=b\n"})
    press(page, "Check with a dry run")
    expect(page.get_by_label("Timeout")).to_be_focused()
    fill(page, {"Timeout": "5m"})
    save(page)
    assert written(module_cluster, "formed") == {"run": "echo $WHO", "timeout": "5m", "env": {"WHO": "a=b"}}


def test_the_form_leaves_alone_what_it_does_not_show(page, module_cluster):
    module_cluster.apply("""
        tasks:
          rich: {run: [echo, 'a, b'], env: {TEXT: "two\\nlines"}, retries: 2, triggers: [{event: rich}]}
    """)
    before = written(module_cluster, "rich")
    page.goto("/tasks/rich/edit")
    fill(page, {"Retries": "3"})
    save(page)
    assert written(module_cluster, "rich") == before | {"retries": 3}


WATCHES = {
    "file": {"path": "in.csv", "settle": "5s"},
    "folder": {"path": "inbox", "recursive": True},
    "program": "cat version",
    "sql": {"connection": "db", "query": "SELECT max(id) FROM t"},
    "http": {"connection": "site", "header": "ETag"},
    "json": {"connection": "site", "path": "$.at"},
    "xml": {"connection": "site", "path": "//at"},
    "feed": {"connection": "site", "url": "atom.xml"},
    "odata": {"connection": "site", "entity": "Orders", "field": "Changed"},
    "dynamics": {"connection": "site", "entity": "accounts"},
    "sharepoint": {"connection": "site", "list": "Prices"},
    "mailbox": {"connection": "mail", "folder": "bills"},
    "ftp": {"connection": "ftp", "path": "out"},
    "sftp": {"connection": "sftp", "path": "out"},
    "bucket": {"url": "s3://reports/daily", "connection": "site", "region": "eu-west-1"},
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_watch_of_each_source_is_made_with_the_form_and_opens_in_it_again(admin, module_cluster, source):
    # No agent serves the queue, so nothing is read.
    module_cluster.apply(f"""
        queues: {{unread: {{}}}}
        connections:
          db: {{url: 'sqlite:///orders.db'}}
          site: {{url: 'https://site.invalid/'}}
          mail: {{url: 'imaps://mail.invalid', user: u, password: long-enough}}
          ftp: {{url: 'ftps://files.invalid'}}
          sftp: {{url: 'sftp://files.invalid', user: u}}
        tasks: {{{source}: {{run: 'true', queue: unread}}}}
    """)
    path, own = f"/tasks/{source}/trigger", WATCHES[source]
    typed = {f"watch.{source}.{key}": own[key] for key in own} if source != "program" else {"watch.program": own}
    form = admin.get(path)
    assert all(f'name="{name}"' in form.text for name in typed)
    answer = admin.save(path, kind="watch", source=source, version=field(form, "version"), **typed)
    assert answer.status_code == 303, words(answer)
    assert written(module_cluster, source)["triggers"] == [{"watch": {source: own}}]
    assert f'value="{source}" selected' in admin.get(f"{path}?place=0").text


def test_a_database_is_connected_watched_and_read_with_forms_alone(page, module_cluster, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("CREATE TABLE orders (id INTEGER); INSERT INTO orders VALUES (41)")
    module_cluster.apply("tasks: {ordered: {run: 'true'}}")
    page.goto("/tasks/ordered/trigger")
    fill(page, {"Starts": "When a source changes", "Source": "A database", "Table": "orders", "Column": "id"})
    expect(page.get_by_role("region", name="Next firings")).to_be_hidden()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="New connection").click()
    opened.value.wait_for_load_state()
    fill(opened.value, {"Name": "shop", "URL": f"sqlite:///{tmp_path}/shop.db"})
    save(opened.value)
    opened.value.close()
    fill(page, {"Connection": "shop"})
    save(page)
    press(page, "Read now")
    expect(page.get_by_text("read 41")).to_be_visible()


def test_notifications_are_added_and_removed_with_the_form(page, module_cluster):
    module_cluster.apply("tasks: {told: {run: 'true', notify: [{to: 'json://one.invalid'}]}}")
    page.goto("/tasks/told/edit")
    page.get_by_label("Tell").nth(1).fill("json://two.invalid")
    page.get_by_label("When", exact=True).nth(1).fill("never")
    press(page, "Check with a dry run")
    expect(page.get_by_label("When", exact=True).nth(1)).to_be_focused()
    page.get_by_label("When", exact=True).nth(1).fill("late, recovered")
    save(page)
    first, second = written(module_cluster, "told")["notify"]
    assert (second["on"], list(second["to"])) == (["late", "recovered"], ["secret"])
    page.goto("/tasks/told/edit")
    assert "two.invalid" not in page.content()
    page.get_by_label("Tell").first.fill("")
    save(page)
    assert written(module_cluster, "told")["notify"] == [second] != [first]


def test_an_all_is_made_with_a_form(page, module_cluster):
    module_cluster.apply("tasks: {head: {run: 'true'}, joining: {run: 'true'}}")
    page.goto("/tasks/joining/trigger")
    fill(page, {"Starts": "all", "Name or path 1": "head", "Member 2": "event", "Name or path 2": "rates"})
    boxes = [page.get_by_label(label, exact=True).bounding_box() for label in ("Member 1", "Name or path 1")]
    assert boxes[0]["y"] == boxes[1]["y"]
    save(page)
    assert [member.kind for member in module_cluster.client.get_task("joining").triggers[0].members] == [
        "after",
        "event",
    ]


def test_typed_parameters_make_a_form(page, module_cluster):
    module_cluster.apply("""
        tasks:
          typed:
            run: echo $REGION $DAYS $FULL $DAY
            params:
              REGION: {choices: [eu, us], required: true}
              DAYS: {type: integer, default: 7, description: How far back}
              FULL: {type: boolean, default: no}
              DAY: {type: date}
    """)
    page.goto("/tasks/typed")
    press(page, "Run now")
    expect(page.get_by_role("alert")).to_contain_text("REGION")
    expect(page.get_by_label("DAYS")).to_have_accessible_description("How far back")
    fill(page, {"REGION (required)": "us", "DAYS": "many", "DAY": "2027-01-04"})
    press(page, "Run")
    expect(page.get_by_label("DAYS")).to_be_focused()
    fill(page, {"DAYS": "3"})
    press(page, "Run")
    expect(page.get_by_role("log")).to_have_text("us 3 false 2027-01-04")


def test_why_links_what_it_names_and_offers_its_remedy_but_never_one_that_a_job_printed(page, module_cluster):
    module_cluster.apply("""
        tasks:
          supply: {run: "echo '`oncue retry 999` for run 999'; exit 1"}
          demand: {run: 'true', needs: [supply]}
    """)
    run = module_cluster.run("supply")
    page.goto("/tasks/demand")
    why = page.get_by_role("region", name="As it stands")
    expect(why.get_by_role("link", name="supply").first).to_have_attribute("href", "/tasks/supply")
    expect(why.get_by_role("link", name=f"Run {run.id}").first).to_have_attribute("href", f"/runs/{run.id}")
    expect(why.get_by_role("link", name="999")).to_have_count(0)
    expect(why.get_by_role("button")).to_have_text([f"Retry run {run.id}"])
    press(why, f"Retry run {run.id}")
    assert len(module_cluster.client.runs(task="supply")) == 2


def test_a_run_leads_to_the_revision_that_it_executed_which_can_be_restored(page, module_cluster):
    module_cluster.apply("tasks: {revised: {run: echo one}}")
    run = module_cluster.run("revised")
    module_cluster.apply("tasks: {revised: {run: echo two}}")
    page.goto("/tasks/revised/history")
    expect(page.get_by_role("region", name="Revision 2").locator(".removed")).to_contain_text("echo one")
    page.goto(f"/runs/{run.id}")
    follow(page, "revision 1")
    follow(page, "View or restore")
    save(page)
    assert written(module_cluster, "revised") == {"run": "echo one"}


def test_parts_approval_and_labels_are_set_and_cleared_with_the_form(page, module_cluster):
    module_cluster.apply("tasks: {grouped: {run: 'true', approval: true, agents: {role: web}}}")
    page.goto("/tasks/grouped/edit")
    page.get_by_text("One part for each item", exact=True).click()
    fill(page, {"Items": "a, b", "At once": "1", "Needs approval": "", "Agents": "role=web\ndc=fra, ams"})
    save(page)
    task = module_cluster.client.export(tasks=["grouped"]).tasks[0]
    assert (list(task.each.listed), task.each.at_once, task.HasField("approval")) == (["a", "b"], "1", False)
    assert {name: list(values.items) for name, values in task.agents.items()} == {"role": ["web"], "dc": ["fra", "ams"]}


def test_a_connection_keeps_its_password_as_a_secret_through_edits(page, module_cluster):
    page.goto("/tasks")
    follow(page, "Connections")
    follow(page, "New connection")
    fill(page, {"Name": "post", "URL": "imaps://post.invalid", "User": "ann", "Password": "first password"})
    save(page)
    stored = defined(module_cluster, "connections", "post")
    assert list(stored["password"]) == ["secret"]
    follow(page, "Edit post")
    assert "first password" not in page.content()
    fill(page, {"User": "bob"})
    save(page)
    assert defined(module_cluster, "connections", "post") == stored | {"user": "bob"}
    follow(page, "Edit post")
    fill(page, {"Password": "second password"})
    expect(page.get_by_label("Password", exact=True)).to_have_attribute("type", "password")
    press(page, "Check with a dry run")
    expect(page.get_by_role("region", name="Dry run")).not_to_contain_text("second password")
    press(page, "Save")
    follow(page, "Edit post")
    press(page, "Delete this connection")
    assert defined(module_cluster, "connections", "post") is None


def test_a_limit_is_made_with_a_form_which_never_overwrites_unseen(admin, module_cluster):
    typed = {"name": "api", "rate": "10/s", "closed.0.weekdays": "sat, sun", "closed.0.between": "08:00-18:00"}
    typed["digest"] = field(admin.get("/new/limit"), "digest")
    assert admin.save("/new/limit", **typed).status_code == 303
    limit = defined(module_cluster, "limits", "api")
    assert limit == {"rate": "10/s", "closed": [{"weekdays": ["sat", "sun"], "between": "08:00-18:00"}]}
    assert "There is a limit api already" in words(admin.send_form("/new/limit", step="check", **typed))

    form = admin.get("/edit/limit?name=api")
    assert field(form, "closed.0.weekdays") == "sat, sun"
    module_cluster.apply("limits: {api: {rate: 5/s}}")
    for path in ("/edit/limit?name=api", "/delete/limit?name=api"):
        answer = admin.send_form(path, step="check", digest=field(form, "digest"), concurrency="2")
        assert "was changed meanwhile" in words(answer)
    assert defined(module_cluster, "limits", "api") == {"rate": "5/s"}


def test_a_queue_stays_paused_through_an_edit_of_its_settings(admin, module_cluster):
    module_cluster.apply("queues: {resting: {}}")
    assert admin.send_form("/queues/resting/state", state="paused").status_code == 303
    for name in ("resting", "default"):
        path = f"/edit/queue?name={name}"
        assert admin.save(path, digest=field(admin.get(path), "digest"), concurrency="9").status_code == 303
        assert defined(module_cluster, "queues", name)["concurrency"] == 9
    assert "resting paused" in words(admin.get("/queues/resting"))
