"""A chain's page, the grids and approvals, in Chromium."""

import re

from playwright.sync_api import expect

from oncue.server.api.console.drawings import time_bars
from oncue.server.times import SECOND
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.run_pb2 import Run
from tests.support.console import follow, press

NIGHT = """
    tasks:
      find: {run: 'echo ''{"tables": ["orders", "stock"]}'' > "$ONCUE_RESULT"'}
      pull:
        run: echo pulling $ITEM; test $ITEM = orders || test -e mended
        each: {from: find.tables}
        triggers: [{after: find}]
      quick: {run: 'true', triggers: [{after: find}]}
      build: {run: 'true', triggers: [{all: [{after: pull}, {after: quick}]}]}
      ship: {run: 'true', approval: {by: [admin]}, triggers: [{after: build}]}
"""


def node(page, name):
    return page.locator(f".node[data-id='{name}']")


def test_a_failed_night_is_found_mended_approved_and_followed_live(page, module_cluster):
    module_cluster.apply(NIGHT)
    first = module_cluster.run("find")
    page.goto("/tasks/find")
    page.locator(".chain-grid .cell.failed").click()
    expect(page.locator(".part")).to_have_text([re.compile("orders.*completed"), re.compile("stock.*failed")])
    page.locator(".part.failed").click()
    expect(page.get_by_role("log")).to_have_text("pulling stock")

    page.goto("/chains?status=failed")
    follow(page, "find")
    expect(node(page, "pull")).to_have_class(re.compile("failed"))
    expect(node(page, "ship")).to_have_class(re.compile("unstarted"))
    expect(page.locator(".last-words")).to_have_text("pulling stock")
    (module_cluster.work / "mended").touch()
    press(page, "Retry what failed")
    expect(node(page, "ship")).to_have_class(re.compile("awaits-approval"))
    expect(node(page, "pull")).to_contain_text("2 of 2 parts")
    expect(page.locator(".lane-name.longest")).to_have_text(["find", "pull", "build", "ship"])
    expect(page.locator(".edge.longest")).to_have_count(3)

    (waiting,) = module_cluster.client.runs(task="ship")
    page.goto("/")
    expect(page.get_by_role("region", name="Needs attention").get_by_role("listitem")).to_have_text(
        [re.compile("ship")]
    )
    follow(page, "its chain")
    page.get_by_label("Comment").fill("counts look right")
    press(page, f"Approve run {waiting.id}")
    expect(page.locator("h1")).to_have_text("find completed")
    assert page.url.endswith(f"/chains/{first.id}")
    node(page, "ship").click()
    expect(page.locator("#run-facts")).to_contain_text(re.compile("by admin.*counts look right"))


def test_a_chain_is_aborted_from_its_page(page, module_cluster):
    module_cluster.apply("tasks: {long: {run: sleep 600}, next: {run: 'true', triggers: [{after: long}]}}")
    page.goto(f"/chains/{module_cluster.client.run('long').id}")
    expect(node(page, "long")).to_have_class(re.compile("running"))
    press(page, "Abort the chain")
    expect(node(page, "long")).to_have_class(re.compile("aborted"))
    assert not module_cluster.client.runs(task="next")


def test_what_has_not_started_is_drawn_to_its_end_in_any_project(admin, module_cluster):
    module_cluster.apply("""
        project: other
        tasks:
          one: {run: 'false'}
          two: {run: 'true', triggers: [{after: one}]}
          three: {run: 'true', triggers: [{after: two}]}
          four: {run: 'true', triggers: [{after: three}]}
    """)
    text = admin.get(f"/chains/{module_cluster.run('other/one').id}").text
    assert re.findall(r'href="/tasks/([^"]+)" transform', text) == ["other:two", "other:three", "other:four"]


def test_the_pages_of_100000_parts_stay_small(admin, module_cluster):
    module_cluster.apply("queues: {unserved: {}}")
    task = {"name": "many", "run": {"line": "true"}, "queue": "unserved", "each": {"listed": map(str, range(100_000))}}
    module_cluster.client.apply(Definitions(tasks=[task]))
    whole = module_cluster.client.run("many")
    for path in (f"/chains/{whole.id}", f"/runs/{whole.id}"):
        text = admin.get(path).text
        assert "100,000 pending" in text and len(text) < 300_000
    module_cluster.client.abort(whole.id)


def test_the_time_axis_has_round_times_and_none_inside_a_shortened_pause():
    def run(number, start, end):
        times = {"created_at": start, "started_at": start, "finished_at": end}
        return Run(id=number, **{name: {"seconds": 60 * minute} for name, minute in times.items()})

    bars = time_bars.draw([run(1, 63, 93), run(2, 600, 630)], 700 * 60 * SECOND)
    assert [moment // (60 * SECOND) for _, moment in bars.ticks] == [80, 90, 600, 610, 620]
    assert [place for place, moment in bars.ticks if moment == 600 * 60 * SECOND] == [bars.bars[1].start]
