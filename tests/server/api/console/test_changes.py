"""No change is lost or made twice, whatever Back, a double click or a second person does. In Chromium."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.support.console import follow, press, save, token_of


def definition(cluster, task):
    return cluster.client.export(tasks=[task]).tasks[0]


def switches(cluster, task):
    return {trigger.name: trigger.enabled for trigger in cluster.client.get_task(task).triggers}


def retype(page, old, new):
    box = page.get_by_label("Task file")
    box.fill(box.input_value().replace(old, new))


def test_back_brings_the_typed_text_with_its_own_version(page, module_cluster):
    module_cluster.apply("tasks: {back: {run: one}}")
    page.goto("/tasks/back/yaml")
    retype(page, "one", "mine")
    follow(page, "Queues")
    module_cluster.apply("tasks: {back: {run: theirs}}")
    page.go_back()
    expect(page.get_by_text("This is what you typed earlier")).to_be_visible()
    press(page, "Check with a dry run")
    expect(page.get_by_role("alert")).to_contain_text("was changed meanwhile")
    press(page, "Check with a dry run")
    expect(page.locator("#review .removed")).to_contain_text("theirs")
    assert definition(module_cluster, "back").run.line == "theirs"
    press(page, "Save")
    page.wait_for_url("**/tasks/back")
    page.go_back()
    expect(page.get_by_label("Task file")).to_have_value(re.compile("mine"))
    expect(page.get_by_text("This is what you typed earlier")).to_have_count(0)


def test_a_task_that_was_made_anew_is_not_overwritten_and_a_deleted_one_keeps_the_text(page, module_cluster):
    module_cluster.apply("tasks: {reborn: {run: one}}")
    page.goto("/tasks/reborn/yaml")
    retype(page, "one", "mine")
    module_cluster.client.delete("task", "reborn")
    module_cluster.apply("tasks: {reborn: {run: theirs}}")
    press(page, "Check with a dry run")
    expect(page.get_by_role("alert")).to_contain_text("was changed meanwhile")
    module_cluster.client.delete("task", "reborn")
    press(page, "Check with a dry run")
    expect(page.get_by_role("alert")).to_contain_text("was deleted meanwhile")
    save(page)
    assert definition(module_cluster, "reborn").run.line == "mine"


def test_an_edit_follows_its_trigger_when_others_move_or_asks_where_it_goes(page, module_cluster):
    def apply(*times):
        triggers = ", ".join(f"{{schedule: {{at: '{time}'}}}}" for time in times)
        module_cluster.apply(f"tasks: {{moved: {{run: 'true', triggers: [{triggers}]}}}}")

    apply("01:00", "02:00")
    page.goto("/tasks/moved")
    follow(page.get_by_role("listitem").filter(has_text="02:00"), "Edit")
    page.get_by_label("Times of day").fill("02:30")
    apply("02:00", "03:00")
    press(page, "Check with a dry run")
    expect(page.get_by_role("alert")).to_contain_text("was changed meanwhile")
    press(page, "Check with a dry run")
    expect(page.locator("#review")).to_contain_text("02:30")
    apply("02:10", "03:00")
    press(page, "Save")
    page.get_by_label("Save it").select_option(index=1)
    save(page)
    schedules = [trigger.schedule for trigger in definition(module_cluster, "moved").triggers]
    assert [(each.at[0].hour, each.at[0].minute) for each in schedules] == [(2, 30), (3, 0)]


def test_a_button_acts_on_the_trigger_that_it_was_drawn_for(page, module_cluster):
    module_cluster.apply("tasks: {renumbered: {run: 'true', triggers: [{event: first}, {event: second}]}}")
    page.route("**/changes", lambda route: None)
    page.goto("/tasks/renumbered")
    module_cluster.apply("tasks: {renumbered: {run: 'true', triggers: [{event: second}]}}")
    press(page.get_by_role("listitem").filter(has_text="event first"), "Switch off")
    expect(page.get_by_role("alert")).to_contain_text("changed or deleted meanwhile")
    assert switches(module_cluster, "renumbered") == {"event": True}


def test_a_switched_off_trigger_stays_off_through_an_edit_of_its_kind_and_name(page, module_cluster):
    module_cluster.apply("tasks: {dark: {run: 'true', triggers: [{event: dark}]}}")
    module_cluster.client.set_enabled("dark", False, trigger="event")
    page.goto("/tasks/dark/trigger?place=0")
    page.get_by_label("Starts").select_option("schedule")
    page.get_by_label("Times of day").fill("04:00")
    page.get_by_text("More options").click()
    page.get_by_label("Name", exact=True).fill("nightly")
    press(page, "Check with a dry run")
    expect(page.locator("#review")).to_contain_text("the trigger nightly stays switched off")
    expect(page.locator("#review")).not_to_contain_text("04:00:00")
    press(page, "Save")
    expect(page.locator(".graph .edge.off")).to_have_count(1)
    assert switches(module_cluster, "dark") == {"nightly": False}
    assert definition(module_cluster, "dark").triggers[0].HasField("enabled")
    follow(page, "YAML")
    expect(page.get_by_label("Task file")).to_have_value(re.compile("# The trigger nightly is switched off"))


def test_an_unchanged_schedule_form_changes_nothing(page, module_cluster):
    module_cluster.apply("tasks: {same: {run: 'true', triggers: [{schedule: {at: '08:00', weekdays: mon}}]}}")
    page.goto("/tasks/same/trigger?place=0")
    press(page, "Check with a dry run")
    expect(page.locator("#review")).to_contain_text("This changes nothing")
    page.get_by_label("Times of day").fill("09:00")
    save(page)
    assert not definition(module_cluster, "same").triggers[0].schedule.HasField("every")


def test_renaming_in_the_yaml_never_leaves_two_tasks(page, module_cluster):
    module_cluster.apply("tasks: {old-name: {run: 'true'}}")
    page.goto("/tasks/old-name/yaml")
    retype(page, "old-name", "new-name")
    save(page)
    assert [task.name for task in module_cluster.client.tasks(search="-name")] == ["new-name"]
    module_cluster.apply("tasks: {new-name: {run: 'true'}}", source="tasks.yaml")
    page.goto("/tasks/new-name/yaml")
    retype(page, "new-name", "third-name")
    press(page, "Check with a dry run")
    expect(page.get_by_role("alert")).to_contain_text("Rename it in tasks.yaml")


@pytest.mark.parametrize("button", ["Retry", "Release"])
def test_a_press_whose_answer_was_lost_can_be_repeated_and_acts_once(page, module_cluster, button):
    client, task = module_cluster.client, f"slow-{button}"
    module_cluster.apply(f"tasks: {{{task}: {{run: 'false'}}}}")
    run = module_cluster.run(task) if button == "Retry" else client.submit("true", hold=True)
    page.route("**/changes", lambda route: None)
    page.goto(f"/runs/{run.id}")
    page.route("**/steer", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_label(button).click()
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    page.get_by_label(button).dblclick()
    expect(page.locator(".note.good")).to_contain_text(f"run {run.id}")
    assert len(client.runs(task=task)) == (2 if button == "Retry" else 0)


def test_a_live_refresh_keeps_the_forms_key(page, module_cluster):
    module_cluster.apply("tasks: {keyed: {run: 'true'}}")
    page.goto("/tasks/keyed")
    before = page.locator("#task-heading [name=key]").last.input_value()
    module_cluster.run("keyed")
    expect(page.locator("h1")).to_contain_text("completed")
    assert {key.input_value() for key in page.locator("[name=key]").all()} == {before}


def test_two_people_edit_one_run_and_both_changes_stay(page, module_cluster):
    run = module_cluster.client.submit("true", hold=True, title="Before")
    page.goto(f"/runs/{run.id}/edit")
    expect(page.get_by_label("Arguments")).to_have_count(0)
    page.get_by_label("Title").clear()
    module_cluster.client.edit(run.id, priority=2)
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text('priority is now "2"')
    press(page, "Save")
    expect(page.locator("h1")).to_contain_text("Run of true")
    assert module_cluster.client.get_run(run.id).priority == 2


def test_what_was_typed_outlasts_the_end_of_the_session(open_page, module_cluster):
    token = token_of(module_cluster, "eddie", "editor")
    page = open_page(module_cluster, token)
    page.goto("/new-task")
    retype(page, "hello", "patient")
    page.context.clear_cookies()
    press(page, "Check with a dry run")
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")
    expect(page.get_by_text("This is what you typed earlier")).to_be_visible()
    save(page)
    assert module_cluster.client.get_task("patient").version == 1


def test_ticked_runs_are_retried_oldest_first_and_then_show_it(page, module_cluster):
    module_cluster.apply("tasks: {dated: {run: 'false'}}")
    days = [datetime(2026, 1, day, tzinfo=UTC) for day in (1, 2, 3)]
    old = [module_cluster.run("dated", due=day) for day in days]
    page.goto("/runs?task=dated")
    page.get_by_label("Tick all").check()
    press(page.locator(".bulk"), "Retry")
    assert [run.due_at for run in module_cluster.client.runs(task="dated")[:3]] == days[::-1]
    for run in old:
        row = page.locator(f"tr[data-id='{run.id}']")
        expect(row).to_contain_text("Retried as")
        expect(row.get_by_role("button")).to_have_count(0)
