import copy

import pytest

from oncue.server import definitions
from oncue.server.definitions.planning import planner
from oncue.server.errors import Stale
from oncue.v1.definitions_pb2 import Definitions
from tests.support.catalogs import FULL, Shelf, actions, editor, errors, micros, parse

TWO = "tasks: {a: {run: a, triggers: [{schedule: {}}]}, b: {run: b}}"


@pytest.fixture
def shelf():
    return Shelf()


def test_applying_again_or_applying_an_export_changes_nothing(shelf):
    shelf.apply(FULL)
    for file in (FULL, shelf.export("sales")):
        plan = shelf.plan(file, prune=True, author=editor("ann", "sales"))
        assert (plan.problems, plan.changes, plan.writes, plan.secrets, plan.revision.tasks) == ([], [], [], {}, [])
        assert plan.unchanged == 12


def test_planning_leaves_the_catalog_and_the_file_alone(shelf):
    shelf.apply(FULL)
    rows, tasks, file = copy.deepcopy(shelf.catalog.stored), shelf.catalog.tasks.copy(), parse(FULL.replace("DE", "FR"))
    given = copy.deepcopy(file)
    assert shelf.plan(file).changes
    assert shelf.plan("project: sales", prune=True).changes
    assert (shelf.catalog.stored, shelf.catalog.tasks, file) == (rows, tasks, given)


def test_a_change_names_its_keys_and_how_the_firings_move(shelf):
    shelf.apply("tasks: {t: {run: a, retries: 1, triggers: [{schedule: {at: '13:00'}}]}}")
    (change,) = shelf.apply("tasks: {t: {run: a, priority: 1, triggers: [{schedule: {at: '11:00'}}]}}").changes
    assert change.notes == ["priority", "triggers", "retries", "the trigger schedule starts afresh"]
    assert change.next_before[0].ToMicroseconds() == micros("2027-01-04 13:00")
    assert change.next_after[0].ToMicroseconds() == micros("2027-01-05 11:00")


def test_changing_a_calendar_moves_tasks_that_are_not_in_the_file(shelf):
    shelf.apply("calendars: {c: {}}\ntasks: {t: {run: a, triggers: [{schedule: {calendar: c}}]}, other: {run: a}}")
    plan = shelf.apply("calendars: {c: {closed: [2027-01-05]}}", partial=True)
    assert [task.name for task in plan.revision.tasks] == ["t"]
    assert plan.changes[1].next_after[0].ToMicroseconds() == micros("2027-01-06 00:00")


def test_a_change_that_would_break_a_stored_task_is_refused(shelf):
    shelf.apply(FULL)
    plan = shelf.plan("project: sales\ndatasets: {stale: {connection: shop, query: select 1}}")
    assert errors(plan)["datasets.stale"].startswith("this would break the task 'report': ")


def test_a_loop_through_stored_tasks_or_a_shared_trigger_is_refused(shelf):
    shelf.apply("triggers: {s: {event: {}}}\ntasks: {a: {run: a, triggers: [s]}, b: {run: a, triggers: [{after: a}]}}")
    assert "a -> b -> a" in errors(shelf.plan("tasks: {a: {run: a, triggers: [{after: b}]}}"))["tasks.a.triggers"]
    assert "a -> b -> a" in errors(shelf.plan("triggers: {s: {after: b}}"))[""]


def test_what_is_missing_is_listed_and_pruned_only_within_the_project(shelf):
    shelf.apply(TWO)
    shelf.apply("project: other\ntasks: {c: {run: c}}")
    assert actions(shelf.apply("tasks: {b: {run: b}}")) == {"task a": "missing"}
    plan = shelf.apply("tasks: {b: {run: b}}", prune=True)
    assert (actions(plan), plan.revision.deleted_tasks) == ({"task a": "deleted"}, ["a"])
    assert (set(shelf.catalog.tasks), shelf.catalog.trigger_count) == ({"b", "other/c"}, 0)


def test_pruning_what_the_file_still_uses_is_refused_at_the_reference(shelf):
    shelf.apply("queues: {q: {}}\ntasks: {a: {run: a}, b: {run: b, queue: q, needs: a}}")
    found = errors(shelf.plan("tasks: {b: {run: b, queue: q, needs: a}}", prune=True))
    assert set(found) == {"tasks.b.queue", "tasks.b.needs.0"}
    assert all("pruning would delete it" in message for message in found.values())


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("task", "load"),
        ("queue", "warehouse"),
        ("trigger", "deploy"),
        ("connection", "shop"),
        ("dataset", "stale"),
        ("calendar", "office"),
    ],
)
def test_nothing_can_be_deleted_while_something_refers_to_it(shelf, kind, name):
    shelf.apply(FULL)
    assert errors(shelf.plan_deletion(kind, name if kind == "queue" else f"sales/{name}"))[""].startswith(
        f"the {kind} '{name}' cannot be deleted: the "
    )


def test_tasks_that_refer_to_each_other_can_be_deleted_together(shelf):
    shelf.apply(FULL)
    shelf.delete("task", "sales/extract", "sales/load", "sales/report")
    assert shelf.catalog.tasks == {}


def test_deleting_the_default_queue_only_resets_it(shelf):
    shelf.apply("queues: {default: {concurrency: 2}}\n" + TWO)
    revision = shelf.delete("queue", "default").revision
    assert ([queue.concurrency for queue in revision.queues], revision.deleted_queues) == ([0], [])


def test_an_owners_absent_tasks_are_suspended_and_resumed(shelf):
    shelf.apply(TWO, owner="up")
    shelf.apply("tasks: {mine: {run: c}}")
    plan = shelf.apply("tasks: {b: {run: b}}", owner="up")
    assert actions(plan) == {"task a": "suspended", "task mine": "missing"}
    assert [(task.name, task.suspended) for task in plan.revision.tasks] == [("a", True)]
    shelf.restart()
    assert shelf.task("a").suspended
    assert shelf.plan(shelf.export()).changes == []
    assert actions(shelf.apply(TWO, owner="up"))["task a"] == "resumed"
    assert not shelf.task("a").suspended


def test_an_owners_file_may_change_its_project(shelf):
    shelf.apply(TWO, owner="up")
    plan = shelf.apply("project: new\ntasks: {b: {run: b}}", owner="up")
    assert actions(plan) == {"task default/a": "suspended", "task default/b": "suspended", "task b": "added"}
    assert shelf.task("new/b").project == "new"


def test_versions_guard_an_edit(shelf):
    shelf.apply("tasks: {t: {run: a}}", task_versions={"t": 0})
    shelf.apply("tasks: {t: {run: b}}", task_versions={"t": 1})
    for version in (0, 1):
        with pytest.raises(Stale):
            shelf.plan("tasks: {t: {run: c}}", task_versions={"t": version})


def test_the_limit_on_triggers_is_exact_and_counts_members_that_other_files_use(shelf, monkeypatch):
    monkeypatch.setattr(planner, "MAX_TRIGGERS", 4)
    shelf.apply("triggers: {s: {all: [{event: a}]}}\ndefaults: {triggers: [s]}\ntasks: {a: {run: x}, b: {run: x}}")
    assert "limit of 4" in errors(shelf.plan("triggers: {s: {all: [{event: a}, {event: b}]}}"))["tasks"]
    moved = "tasks: {c: {run: x, triggers: [s]}, a: {run: x}, b: {run: x, triggers: [s]}}"
    assert errors(shelf.plan(moved)) == {}


def test_the_limit_on_triggers_counts_the_whole_server(shelf, monkeypatch):
    monkeypatch.setattr(planner, "MAX_TRIGGERS", 1)
    shelf.apply(TWO)
    assert "limit of 1 triggers" in errors(shelf.plan("tasks: {c: {run: c, triggers: [{event: {}}]}}"))["tasks"]


def test_a_large_plan_pauses_often_and_a_small_one_touches_only_its_task(shelf):
    tasks = [{"name": f"t{n}", "script": "s", "triggers": [{"schedule": {}}]} for n in range(3000)]
    assert sum(1 for _ in definitions.plan(shelf.catalog, Definitions(tasks=tasks), shelf.options())) > 20
    plan = shelf.apply(Definitions(tasks=tasks))
    assert sum(bool(change.next_after) for change in plan.changes) == 200
    plan = shelf.apply("tasks: {t7: {run: other}}")
    assert (len(plan.writes), len(plan.revision.tasks), len(plan.changes), plan.unlisted) == (1, 1, 1001, 1999)


@pytest.mark.parametrize(("more", "notes"), [("", ["the trigger schedule fires at once"]), (", start: 2099-01-01", [])])
def test_a_schedule_from_completion_that_fires_at_once_says_so(shelf, more, notes):
    plan = shelf.plan(f"tasks: {{a: {{run: a, triggers: [{{schedule: {{every: 1h, from: completion{more}}}}}]}}}}")
    assert list(plan.changes[0].notes) == notes
