import logging
from dataclasses import replace

import pytest

from oncue.server.definitions import Catalog, next_firings, one_off
from oncue.server.errors import Invalid
from oncue.v1.task_pb2 import Task
from tests.support.catalogs import FULL, NOW, Shelf, actions, micros


def applied(text):
    shelf = Shelf()
    shelf.apply(text)
    return shelf


def test_a_bare_task_and_queue_get_the_documented_defaults():
    shelf = applied("queues: {q: {}}\ntasks: {t: {run: date}}")
    task, queues = shelf.task("t"), shelf.catalog.queues
    assert (task.title, task.queue, task.priority, task.timezone, task.run_as) == ("t", "default", 5, "UTC", "admin")
    assert (task.retries, task.retry_delay, task.lease, task.enabled) == (0, 10_000_000, None, True)
    assert (queues["q"].concurrency, queues["q"].lease, queues["default"].concurrency) == (1, None, 0)


def test_a_tasks_own_keys_win_over_defaults_and_its_maps_merge():
    shelf = applied("""
        defaults: {script: s, args: x, retries: 3, timeout: 1m, env: {A: a, B: b}, params: {P: p}, needs: [backup]}
        tasks:
          backup: {}
          own: {run: date, retries: 0, timeout: 500ms, env: {B: {secret: task/hook/event}}, params: {Q: q}}
          hook: {triggers: [{event: {password: word}}]}
    """)
    own = shelf.task("own").message()
    assert (own.run.line, own.HasField("args"), own.retries, own.timeout.ToMilliseconds()) == ("date", False, 0, 500)
    assert (own.env["A"].text, own.env["B"].secret, dict(own.params)) == ("a", "task/hook/event", {"P": "p", "Q": "q"})
    assert (shelf.task("own").needs, shelf.task("backup").needs) == (("backup",), ())
    assert shelf.task("backup").message().args.line == "x"


def test_only_a_file_that_names_no_zone_follows_the_servers():
    shelf = applied("tasks: {floats: {run: a, triggers: [{schedule: {at: '09:00'}}]}}")
    shelf.apply("timezone: UTC\ntasks: {fixed: {run: a, triggers: [{schedule: {at: '09:00'}}]}}")
    shelf.restart("Asia/Tokyo")
    assert next_firings(shelf.task("floats"), NOW, 1) == [micros("2027-01-05 00:00")]
    assert next_firings(shelf.task("fixed"), NOW, 1) == [micros("2027-01-05 09:00")]


def test_triggers_have_names_and_summaries():
    shelf = applied(FULL)
    said = {
        each.name: each.summary
        for name in ("extract", "load", "report")
        for each in shelf.task(f"sales/{name}").triggers
    }
    assert said.pop("schedule").endswith(", if stale gives a row")
    assert said.pop("all").startswith("when, within 6 h, load completes, the event fx is fired with its password and ")
    assert said == {
        "event": "when the event extract is fired with its password",
        "orders": "when the table orders on shop changes (read every 30 s)",
        "deploy": "when the event deploy is fired with its password",
        "after": "after extract completes",
        "watch": "when $.version rises in https://feed.invalid/v (read every 30 s)",
    }
    assert [member.name for member in shelf.task("sales/report").triggers[0].members] == [
        "all/after",
        "all/event",
        "all/orders",
    ]


def test_a_second_trigger_of_a_kind_is_numbered_around_given_names():
    shelf = applied("tasks: {t: {run: a, triggers: [{event: {}}, {event: {}}, {name: event-2, schedule: {}}]}}")
    assert [trigger.name for trigger in shelf.task("t").triggers] == ["event", "event-3", "event-2"]


def test_a_shared_watch_is_one_watch_and_a_reference_may_narrow_it():
    shelf = applied("""
        timezone: Asia/Tokyo
        queues: {q: {}}
        triggers: {drop: {watch: {file: a}, only: {weekdays: mon-fri}}}
        tasks:
          a: {run: a, queue: q, triggers: [drop, {watch: {file: b}}]}
          b: {run: a, triggers: [{shared: drop, name: mine, enabled: false, only: {weekdays: [fri, sat]}}]}
    """)
    (shared, own), (narrowed,) = shelf.task("a").triggers, shelf.task("b").triggers
    assert shared.watch is narrowed.watch
    assert (shared.watch.shared, shared.watch.queue, own.watch.shared, own.watch.queue) == ("drop", "default", "", "q")
    assert (shared.watch.message.timezone, shared.watch.message.every.seconds) == ("Asia/Tokyo", 1)
    assert (shared.enabled, narrowed.enabled, narrowed.name) == (True, False, "mine")
    days = [micros(f"2027-01-{day:02} 03:00") for day in (7, 8, 9)]
    assert [shared.only(day) for day in days] == [True, True, False]
    assert [narrowed.only(day) for day in days] == [False, True, False]


@pytest.mark.parametrize(
    ("before", "after", "kept"),
    [
        ("schedule: {at: '9:00'}", "schedule: {at: '9:00', missed: all}, name: n", True),
        ("schedule: {at: '9:00'}", "schedule: {at: '9:01'}", False),
        ("watch: {file: a}", "watch: {file: {path: a, settle: 9s}, every: 5s}", True),
        ("watch: {file: a}", "watch: {file: b}", False),
        ("watch: {feed: 'https://u:one@h/a'}", "watch: {feed: 'https://u:two@h/a'}", True),
        ("watch: {feed: 'https://u:one@h/a'}", "watch: {feed: 'https://u:one@h/b'}", False),
        ("event: {}", "event: {password: word}", True),
        ("all: [{event: {name: a}}, {after: x}]", "all: [{after: x}, {event: {name: a}}], within: 1h", True),
        ("all: [{event: {name: a}}, {after: x}]", "all: [{event: {name: b}}, {after: x}]", False),
    ],
)
def test_identity_changes_only_with_instants_source_or_members(before, after, kept):
    shelf, identities = Shelf(), set()
    for trigger in (before, after):
        plan = shelf.apply(f"tasks: {{x: {{run: a}}, t: {{run: a, triggers: [{{{trigger}}}]}}}}")
        identities.add(shelf.task("t").triggers[0].identity)
    assert (len(identities) == 1) == kept
    assert any("starts afresh" in note for change in plan.changes for note in change.notes) != kept


def test_next_firings_merges_the_schedules_that_are_on():
    task = applied("""
        tasks:
          t:
            run: a
            triggers:
              - schedule: {every: 2h}
              - schedule: {every: 3h, max_runs: 2}
              - {schedule: {every: 1m}, enabled: false}
    """).task("t")
    assert next_firings(task, NOW, 6) == [micros(f"2027-01-04 {hour}:00") for hour in (14, 15, 16, 18, 20, 22)]
    assert next_firings(replace(task, enabled=False), NOW, 6) == []


def test_a_restart_loads_what_was_applied():
    shelf = applied(FULL)
    before = shelf.catalog
    shelf.restart()
    after = shelf.catalog
    assert (after.stored, after.queues, after.trigger_count) == (before.stored, before.queues, 10)
    for name, task in before.tasks.items():
        assert replace(after.tasks[name], triggers=()) == replace(task, triggers=())
        assert [each.identity for each in after.tasks[name].triggers] == [each.identity for each in task.triggers]


def test_stored_faults_cost_only_the_faulty_part_and_applying_mends_them(caplog):
    shelf = applied(FULL)
    calendar, task = shelf.rows["calendar", "sales/office"], shelf.rows["task", "sales/report"]
    calendar.body, task.body = calendar.body.replace(b"DE", b"XX"), b"\xff\xff"
    with caplog.at_level(logging.ERROR):
        shelf.restart()
    assert [trigger.name for trigger in shelf.task("sales/extract").triggers] == ["event", "orders", "deploy"]
    assert all(name in caplog.text for name in ("calendar sales/office", "task sales/extract", "task sales/report"))
    assert actions(shelf.apply(FULL)) == {
        "calendar office": "changed",
        "task extract": "changed",
        "task report": "resumed",
    }
    assert len(shelf.task("sales/extract").triggers) == 4


@pytest.mark.parametrize(
    ("task", "title"),
    [
        (Task(script="load.sh"), "Run of load.sh"),
        (Task(run={"items": ["/bin/echo", "hi"]}), "Run of echo"),
        (Task(run={"line": "KEY='a b' '/opt/my tool' x"}), "Run of my tool"),
        (Task(call="jobs:work"), "Run of jobs:work"),
        (Task(script="load.sh", title="Mine", queue="not-checked-here"), "Mine"),
    ],
)
def test_a_one_off_is_titled_after_its_file(task, title):
    catalog = Catalog("UTC")
    resolved = one_off(catalog, task, project="p", run_as="ann")
    assert (resolved.name, resolved.title, resolved.project, resolved.run_as) == ("", title, "p", "ann")
    assert one_off(catalog, task, project="p", run_as="ann") is resolved
    assert one_off(catalog, task, project="p", run_as="bob").run_as == "bob"


@pytest.mark.parametrize(
    "task", [Task(), Task(script="../x"), Task(run={"line": "a\0"}), Task(script="s", run_as="admin")]
)
def test_a_bad_one_off_is_refused(task):
    with pytest.raises(Invalid):
        one_off(Catalog("UTC"), task, project="default", run_as="ann")
