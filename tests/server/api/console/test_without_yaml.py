"""Tasks, triggers and runs are made with forms alone, and `why` leads to its remedy. In Chromium."""

import pytest
from playwright.sync_api import expect

from oncue import taskfile
from tests.support.console import follow, press, save


def written(cluster, task):
    return taskfile.to_data(cluster.client.export(tasks=[task]))["tasks"][task]


def fill(page, fields):
    for label, text in fields.items():
        box = page.get_by_label(label, exact=True).filter(visible=True)
        (box.select_option if box.evaluate("box => box.tagName") == "SELECT" else box.fill)(text)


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


@pytest.mark.parametrize(
    ("source", "fields", "expected"),
    [
        ("sql", {"Connection": "db", "Table": "t", "Column": "c"}, {"connection": "db", "table": "t", "column": "c"}),
        ("http", {"Connection": "site", "Header": "ETag"}, {"connection": "site", "header": "ETag"}),
        ("mailbox", {"Connection": "mail", "Folder": "bills"}, {"connection": "mail", "folder": "bills"}),
    ],
)
def test_a_watch_is_made_with_a_form(page, module_cluster, source, fields, expected):
    # The task is off, so nothing is read.
    module_cluster.apply(f"""
        connections:
          db: {{url: 'sqlite:///orders.db'}}
          site: {{url: 'http://site.invalid/'}}
          mail: {{url: 'imaps://mail.invalid', user: u, password: long-enough}}
        tasks: {{{source}: {{run: 'true', enabled: false}}}}
    """)
    page.goto(f"/tasks/{source}/trigger")
    fill(page, {"Starts": "watch", "Source": source} | fields | {"Read every": "5m"})
    save(page)
    assert written(module_cluster, source)["triggers"] == [{"watch": {source: expected, "every": "5m"}}]


def test_an_all_is_made_with_a_form(page, module_cluster):
    module_cluster.apply("tasks: {head: {run: 'true'}, joining: {run: 'true'}}")
    page.goto("/tasks/joining/trigger")
    fill(page, {"Starts": "all", "Name or path 1": "head", "Member 2": "event", "Name or path 2": "rates"})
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
    fill(page, {"Items": "a, b", "At once": "1", "Required": "", "Agents": "role=web\ndc=fra, ams"})
    save(page)
    task = module_cluster.client.export(tasks=["grouped"]).tasks[0]
    assert (list(task.each.listed), task.each.at_once, task.HasField("approval")) == (["a", "b"], "1", False)
    assert {name: list(values.items) for name, values in task.agents.items()} == {"role": ["web"], "dc": ["fra", "ams"]}
