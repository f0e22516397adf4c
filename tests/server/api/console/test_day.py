"""An operator's day, in Chromium."""

import re

from playwright.sync_api import expect

from tests.support.console import follow, press, token_of

HOSTILE = '<img src=x onerror="alert(1)"></pre></title><script>alert(2)</script>{{7-7}}'


def test_a_token_signs_in_and_leads_to_the_page_that_was_asked_for(page, module_cluster):
    page.locator(".menu summary").click()
    press(page, "Sign out")
    expect(page.get_by_text("You are signed out")).to_be_visible()
    page.goto("/agents")
    page.get_by_label("Token").fill("oncue_not_this")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("The token is not valid")
    page.get_by_label("Token").fill(module_cluster.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name="agent-1")).to_contain_text("online")


def test_a_held_script_is_added_edited_released_and_watched(page, module_cluster):
    script = module_cluster.work / "jobs" / "load.sh"
    script.parent.mkdir()
    script.write_text('#!/bin/sh\necho "loading $2"\nuntil [ -e go ]; do sleep 0.05; done\necho all done\n')
    script.chmod(0o755)
    module_cluster.apply("queues: {default: {folder: jobs}}")
    page.get_by_role("link", name="Queues").click()
    follow(page, "Add a run")
    page.get_by_label("Script", exact=True).select_option("load.sh")
    page.get_by_label("Arguments").fill('--label "month end"')
    page.get_by_label("Not before").fill("teatime")
    page.get_by_label("Hold it").check()
    press(page, "Add the run")

    expect(page.get_by_role("alert")).to_contain_text("Not before: 'teatime'")
    expect(page.get_by_label("Not before")).to_be_focused()
    expect(page.get_by_label("Script", exact=True)).to_have_value("load.sh")
    expect(page.get_by_label("Arguments")).to_have_value('--label "month end"')
    expect(page.get_by_label("Hold it")).to_be_checked()
    page.get_by_label("Not before").clear()
    press(page, "Add the run")

    row = page.get_by_role("row", name="Run of load.sh")
    expect(row).to_contain_text("Held until it is released")
    row.get_by_role("link", name="Edit").click()
    page.get_by_label("Priority").select_option("2")
    press(page, "Save")
    expect(row.locator("[data-label=Priority]")).to_have_text("2")
    row.get_by_role("button", name="Release").click()
    row.get_by_role("link", name="Run of load.sh").click()

    expect(page.get_by_role("log")).to_have_text("loading month end")
    expect(page.locator("h1")).to_contain_text("running")
    (module_cluster.work / "go").touch()
    expect(page.get_by_role("log")).to_have_text("loading month end all done")
    expect(page.locator("h1")).to_contain_text("completed")
    first = page.url
    page.get_by_role("button", name="Retry").click()
    expect(page).not_to_have_url(first)
    page.get_by_role("button", name="Purge").click()
    expect(page.get_by_text(re.compile(r"Purged run \d+"))).to_be_visible()


def test_a_monthly_trigger_is_built_previewed_switched_off_and_deleted(page, module_cluster):
    module_cluster.apply("tasks: {closing: {run: 'true', timezone: Europe/Berlin}}")
    page.goto("/tasks/closing")
    follow(page, "Add trigger")
    page.get_by_label("Repeats", exact=True).select_option("Monthly")
    page.get_by_label("Weekdays", exact=True).fill("last fry")
    expect(page.locator("#preview")).to_contain_text(re.compile("Weekdays: .*fry"))
    page.get_by_label("Weekdays", exact=True).fill("last fri")
    page.get_by_label("Times of day").fill("18:30")
    expect(page.locator("#preview li")).to_have_text([re.compile(r"Fri \d+-\d+-[23]\d 18:30:00 CES?T")] * 6)
    press(page, "Check with a dry run")
    expect(page.locator("#review")).to_contain_text("After saving")
    assert not module_cluster.client.get_task("closing").triggers
    press(page, "Save")

    triggers = page.get_by_role("region", name="Triggers")
    expect(triggers).to_contain_text(re.compile("last Friday.*18:30"))
    press(triggers, "Switch off")
    expect(triggers.get_by_role("button", name="Switch on")).to_be_visible()
    follow(triggers, "Edit")
    expect(page.get_by_label("Repeats", exact=True)).to_have_value("mo")
    page.get_by_label("Times of day").fill("19:00")
    press(page, "Check with a dry run")
    press(page, "Save")
    expect(triggers).to_contain_text("19:00")
    triggers.get_by_role("link", name="Delete").click()
    press(page, "Delete the trigger")
    expect(triggers).to_contain_text("No triggers")


def test_the_overview_leads_to_why_a_task_did_not_run(page, module_cluster):
    module_cluster.apply("""
        tasks:
          backup: {run: echo disk full; exit 3}
          report: {run: 'true', needs: [backup], triggers: [{event: report}], expect: {success_within: 1s}}
    """)
    module_cluster.run("backup")
    module_cluster.client.fire("report")
    attention = page.locator("section", has_text="Needs attention")
    expect(attention.get_by_role("listitem").filter(has_text="backup")).to_contain_text("failed")
    expect(attention.get_by_role("listitem").filter(has_text="report")).to_contain_text("late")
    expect(page.locator(".timeline [aria-label^='backup:'] .mark.failed")).to_have_count(1)
    attention.get_by_role("link", name="report").click()
    expect(page.get_by_role("region", name="Decisions")).to_contain_text("It needs backup")
    expect(page.get_by_role("region", name="As it stands")).to_contain_text("disk full")
    expect(page.locator(".graph .edge.needs")).to_have_count(1)
    page.get_by_role("link", name="Ask about a past moment").click()
    page.get_by_label("Why did it run").fill("now")
    press(page, "Explain")
    expect(page.get_by_role("region", name="Explanation")).to_contain_text("At that moment")


def test_a_viewer_looks_and_is_refused_until_revocation_ends_the_session(open_page, module_cluster):
    module_cluster.apply("tasks: {guarded: {run: 'true'}}")
    page = open_page(module_cluster, token_of(module_cluster, "vera", "viewer"))
    for button in ("Run now", "Disable"):
        page.goto("/tasks/guarded")
        press(page, button)
        expect(page.get_by_role("alert")).to_contain_text("needs the operator role")
    assert not module_cluster.client.runs(task="guarded")
    assert module_cluster.client.get_task("guarded").enabled
    page.goto("/tasks")
    expect(page.locator("#link-state")).to_have_text("Live")
    module_cluster.client.delete_user("vera")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_hostile_titles_output_and_errors_stay_text(page, module_cluster):
    module_cluster.apply(f"""
        tasks:
          hostile:
            title: '{HOSTILE}'
            description: '{HOSTILE}'
            params: {{TEXT: '{HOSTILE}'}}
            run: printf '%s\\n`%s`\\377' "$TEXT" "$TEXT"; exit 1
            triggers: [{{watch: {{file: '{HOSTILE}'}}}}]
    """)
    run = module_cluster.run("hostile", params={"TEXT": HOSTILE + "!"})
    tasks = ["/tasks", "/tasks/hostile", "/tasks/hostile/why", "/tasks/hostile/yaml", "/tasks/hostile/run"]
    for path in [
        "/",
        *tasks,
        "/runs",
        f"/runs?task={HOSTILE}",
        "/queues/default",
        f"/chains/{run.id}",
        f"/runs/{run.id}",
    ]:
        page.goto(path)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        expect(page.locator("main img, main script")).to_have_count(0)
    expect(page.get_by_role("log")).to_have_text(f"{HOSTILE}! `{HOSTILE}!`\ufffd")
    expect(page.locator("main img, main script")).to_have_count(0)


def test_live_updates_keep_ticks_and_focus_and_ticked_runs_are_steered_together(page, module_cluster):
    client = module_cluster.client
    ids = [client.submit("true", hold=True).id for _ in range(3)]
    page.goto("/runs?status=held")
    for run_id in ids[:2]:
        page.get_by_label(f"Tick run {run_id}").check()
    newcomer = client.submit("true", hold=True, title="newcomer").id
    expect(page.get_by_role("link", name="newcomer")).to_be_visible()
    expect(page.get_by_label(f"Tick run {ids[1]}")).to_be_focused()
    page.keyboard.press("Enter")
    press(page.locator(".bulk"), "Cancel")
    expect(page.get_by_text("Cancelled 2 runs")).to_be_visible()
    assert [client.get_run(each).status for each in [*ids, newcomer]] == ["cancelled", "cancelled", "held", "held"]


def test_long_output_shows_its_end_and_a_running_run_is_aborted(page, module_cluster):
    run = module_cluster.client.submit("seq 200000; sleep 600")
    page.goto(f"/runs/{run.id}")
    page.wait_for_function("() => document.querySelector('#output').textContent.endsWith('199999\\n200000\\n')")
    expect(page.get_by_text("Only the end is shown")).to_be_visible()
    press(page, f"Abort run {run.id}")
    expect(page.get_by_role("heading", level=1)).to_contain_text("aborted", ignore_case=True)
    assert module_cluster.client.get_run(run.id).status == "aborted"


def test_output_is_readable_with_progress_bars_and_with_codes_that_come_in_two_pieces(page, module_cluster):
    script = r"printf '1\r2\r\nred\033[3'; until test -e rest; do sleep 0.05; done; printf '1m!\r\n'"
    page.goto(f"/runs/{module_cluster.client.submit(script).id}")
    expect(page.get_by_role("log")).to_contain_text("red")
    (module_cluster.work / "rest").touch()
    expect(page.get_by_role("log")).to_contain_text("!")
    assert page.get_by_role("log").text_content() == "2\nred!\n"
    expect(page.get_by_role("log").get_by_text("!", exact=True)).to_have_css("color", "rgb(255, 123, 134)")


def test_bars_on_several_lines_are_redrawn_and_the_whole_output_is_searched(page, module_cluster):
    script = r"printf 'The \033[1mNeedle\033[0m\n'; seq 200000; printf 'a 10\nb 10\n\033[2Aa 9\033[K\nb 2\n'"
    page.goto(f"/runs/{module_cluster.client.submit(script).id}")
    page.wait_for_function("() => document.querySelector('#output').textContent.endsWith('200000\\na 9\\nb 20\\n')")
    page.get_by_label("Search the output").fill("the needle")
    expect(page.locator("#matches li")).to_have_text(["1The Needle"])
    page.get_by_label("Search the output").fill("199999")
    expect(page.locator("#matches li span")).to_have_text(["200000"])


def test_keys_move_between_pages_and_search_as_they_are_typed(page, module_cluster):
    module_cluster.apply("tasks: {needle: {run: 'true'}, hay: {run: 'true'}}")
    page.keyboard.type("gt")
    page.wait_for_url("**/tasks")
    page.keyboard.type("/needl")
    expect(page.locator("tbody .name a")).to_have_text(["needle"])


def tab_to(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("it => it === document.activeElement"):
            return expect(target).not_to_have_css("outline-style", "none")
    raise AssertionError(f"Tab does not reach {target}")


def test_a_task_is_made_run_and_approved_with_the_keyboard_alone(page, module_cluster):
    def enter(name):
        tab_to(page, page.get_by_role("button", name=name).first)
        page.keyboard.press("Enter")

    page.goto("/new-task/form")
    for label, text in (("Name", "keyed"), ("Command", "echo keyed"), ("Queue", "nowhere")):
        tab_to(page, page.get_by_label(label, exact=True))
        page.keyboard.type(text)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_be_focused()
    tab_to(page, page.get_by_label("Queue", exact=True))
    page.keyboard.press("Backspace")
    tab_to(page, page.get_by_text("Approval", exact=True))
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_label("Needs approval"))
    page.keyboard.type("t")
    enter("Check with a dry run")
    enter("Save")
    page.wait_for_url("**/tasks/keyed")
    enter("Run now")
    page.wait_for_url("**/runs/*")
    enter("Approve")
    expect(page.get_by_role("log")).to_have_text("keyed")


def test_pages_fit_a_phone_and_follow_the_theme(open_page, module_cluster):
    module_cluster.apply(f"tasks: {{{'long' * 30}: {{run: 'true', triggers: [{{schedule: {{at: '3:00'}}}}]}}}}")
    run = module_cluster.run("long" * 30)
    page = open_page(module_cluster, viewport={"width": 360, "height": 700}, color_scheme="dark")
    task = f"/tasks/{run.task}"
    for path in [
        "/",
        "/tasks",
        task,
        f"{task}/trigger",
        "/queues/default",
        f"/runs/{run.id}",
        "/agents",
        "/audit",
        "/chains",
        f"/chains/{run.id}",
        f"{task}/edit",
        "/queues",
        "/connections",
        "/new/limit",
        "/new/trigger",
        "/new/dataset",
    ]:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 16, 22)")
    page.locator(".menu summary").click()
    page.get_by_label("Theme").select_option("Light")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 249)")
