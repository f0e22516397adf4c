"""Agents, limits and results by host, in Chromium."""

import re

from playwright.sync_api import expect

from tests.support.console import follow, press
from tests.support.waiting import wait_until


def test_an_agent_is_found_by_label_drained_resumed_restarted_and_forgotten_once_its_machine_is_off(
    page, module_cluster
):
    module_cluster.apply("{queues: {web: {}}, tasks: {serve: {run: sleep 600, queue: web}}}")
    agent = module_cluster.add_agent("--label", "role=web", queues=["web"], name="web-1")
    page.goto("/agents")
    follow(page, "role=web")
    rows = page.locator("tbody tr")
    expect(rows).to_have_text([re.compile("web-1")])
    press(rows, "Drain")
    run = module_cluster.client.run("serve")
    expect(rows.locator(".state")).to_have_text("drained")
    press(rows, "Resume")
    wait_until(lambda: module_cluster.client.get_run(run.id).status == "running")
    press(rows, "Restart")
    expect(page.get_by_text("Agent web-1 has restarted")).to_be_visible()
    agent.kill()
    follow(rows, "Forget…")
    press(page, "Forget it")
    expect(page.get_by_role("alert")).to_contain_text("Confirm that its machine is off")
    assert module_cluster.client.get_run(run.id).status == "running"
    page.get_by_label("machine is off").check()
    press(page, "Forget it")
    assert module_cluster.client.get_run(run.id).status == "lost"


def test_a_limit_shows_who_holds_it_and_who_waits(page, module_cluster):
    module_cluster.apply("""
        limits: {tenant: {concurrency: 1, per: WHO}}
        tasks: {sync: {run: sleep 600, params: {WHO: acme}, uses: [tenant], overlap: allow}}
    """)
    holder, waiter = (module_cluster.client.run("sync").id for _ in range(2))
    page.goto("/limits")
    expect(page.get_by_role("row", name="acme").get_by_role("cell")).to_have_text(
        ["acme", f"run {holder}", f"run {waiter}"]
    )
    module_cluster.client.cancel(waiter)
    module_cluster.client.abort(holder)
    expect(page.get_by_text("No run holds it")).to_be_visible()


def test_a_queue_is_paused_until_a_time(page, module_cluster):
    module_cluster.apply("queues: {resting: {}}")
    page.goto("/queues/resting")
    page.get_by_label("Pause until").fill("2099-01-01 06:00")
    press(page, "Pause")
    expect(page.locator(".lead time")).to_have_attribute("datetime", "2099-01-01T06:00:00Z")


def test_a_command_is_run_on_every_chosen_agent_and_its_results_show_by_host(page, module_cluster):
    module_cluster.apply("queues: {hosts: {}}")
    for name, role in [("db-1", "db"), ("db-2", "db"), ("cache-1", "cache")]:
        module_cluster.add_agent("--label", f"role={role}", queues=["hosts"], name=name, env={"HERE": name})
    page.goto("/queues/hosts/add")
    page.get_by_label("Command", exact=True).fill("echo up; test $HERE = db-1")
    page.get_by_label("Where").select_option("1")
    page.get_by_label("Only agents").fill("role=db")
    press(page, "Add the run")
    hosts = page.get_by_role("region", name="By host").locator(".part")
    expect(hosts).to_have_text([re.compile("db-1completed"), re.compile("db-2failed")])
    expect(page.get_by_role("log")).to_have_text(re.compile("db-1.*up.*db-2.*up", re.DOTALL))
