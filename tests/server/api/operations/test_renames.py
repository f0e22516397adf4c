"""`renamed_from`."""

import json
import sqlite3
from contextlib import closing

import pytest

from oncue.client import NotFoundError
from tests.support.catalogs import Shelf, actions, errors, warnings
from tests.support.patched_servers import patched
from tests.support.waiting import free_port, wait_until

FILE = """
project: sales
queues: {sales: {concurrency: 2}}
defaults: {queue: sales}
tasks:
  %(name)s:
    %(former)s
    run: 'echo $ONCUE_TASK; while test -e "$WHILE"; do sleep 0.05; done'
    params: {WHILE: ""}
    triggers: [{name: hook, event: {name: go}}, {name: yearly, schedule: {cron: "0 0 1 1 *"}}]
  follower: {run: "true", needs: %(name)s, triggers: {after: %(name)s}}
"""
BEFORE, AFTER = FILE % {"name": "old", "former": ""}, FILE % {"name": "new", "former": "renamed_from: old"}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_a_renamed_task_keeps_its_history_state_and_runs_through_a_restart(cluster):
    client, blocker = cluster.client, cluster.work / "blocker"
    cluster.apply(BEFORE)
    cluster.add_agent(queues=["sales"])
    done = client.wait(client.fire("go").runs[0].id)
    client.set_enabled("old", False, trigger="yearly")
    blocker.touch()
    running, waiting = client.run("old", params={"WHILE": str(blocker)}), client.run("old")
    wait_until(lambda: client.output(running.id))
    follower = client.run("follower")

    assert [(each.name, each.action) for each in cluster.apply(AFTER, prune=True).changes] == [
        ("new", "renamed"),
        ("follower", "changed"),
    ]
    assert "after an earlier run of sales/new" in client.get_run(waiting.id).reason
    assert not cluster.apply(AFTER, prune=True).changes
    cluster.server.restart()
    client = cluster.client
    assert [run.id for run in client.runs(task="new")] == [waiting.id, running.id, done.id]
    assert [(each.enabled, each.runs) for each in client.get_task("new").triggers] == [(True, 1), (False, 0)]
    assert [each.action for each in client.revisions("new")] == ["renamed", "added"]
    assert client.decisions("new")
    with pytest.raises(NotFoundError):
        client.get_task("old")
    blocker.unlink()
    assert all(client.wait(run.id, timeout=60).ok for run in (running, waiting, follower))
    assert client.output(waiting.id) == b"new\n"


def test_revisions_follow_those_of_a_deleted_task_with_the_new_name(module_cluster):
    cluster, client = module_cluster, module_cluster.client
    cluster.apply("tasks: {a: {run: echo a}, b: {run: echo b}}")
    ran = cluster.run("a")
    client.delete("task", "b")
    cluster.apply("tasks: {b: {run: echo c, renamed_from: a}}")
    assert [each.action for each in client.revisions("b")] == ["renamed", "added", "deleted", "added"]
    assert client.export(tasks="b", revision=client.get_run(ran.id).revision).tasks[0].run.line == "echo a"
    assert cluster.run("b").revision == 4


def test_a_renamed_task_s_watch_offers_no_file_again(module_cluster):
    cluster, folder = module_cluster, module_cluster.work / "in"
    folder.mkdir()
    (folder / "1.csv").touch()
    keys = "run: 'cat $ONCUE_FILES', triggers: {watch: {folder: {path: in, settle: 0s}, every: 1s, initial: fire}}"

    def completed(task, count):
        return wait_until(lambda: len(runs := cluster.client.runs(task=task, status="completed")) == count and runs)

    cluster.apply(f"tasks: {{before: {{{keys}}}}}")
    completed("before", 1)
    cluster.apply(f"tasks: {{after: {{{keys}, renamed_from: before}}}}")
    (folder / "2.csv").touch()
    offered = cluster.client.output(completed("after", 2)[0].id)
    assert b"2.csv" in offered and b"1.csv" not in offered


@pytest.mark.parametrize(
    ("tasks", "cause"),
    [
        ("c: {run: x, renamed_from: a}", 'the task "a" cannot be renamed: the task "b" refers to it'),
        ("c: {run: x, renamed_from: a}, b: {run: x, needs: a}", "is renamed to"),
        ("c: {run: x, renamed_from: b}, b: {run: x}", "still defines"),
        ("c: {run: x, renamed_from: b}, d: {run: x, renamed_from: b}", "too"),
        ("a: {run: x, renamed_from: b}", "both"),
        ("a: {run: x, renamed_from: a}", "itself"),
        ("c: {run: x, renamed_from: hr/a}", "name"),
    ],
)
def test_a_rename_that_would_lose_or_mix_something_is_refused(tasks, cause):
    shelf = Shelf()
    shelf.apply("tasks: {a: {run: x}, b: {run: x, needs: a}}")
    assert cause.replace('"', "'") in " ".join(errors(shelf.plan(f"tasks: {{{tasks}}}")).values()).replace('"', "'")


def test_with_nothing_to_rename_the_task_is_added_and_a_near_miss_is_pointed_out():
    shelf = Shelf()
    assert actions(shelf.apply("tasks: {report: {run: x, renamed_from: gone}}")) == {"task report": "added"}
    assert "did you mean" in str(warnings(shelf.plan("tasks: {new: {run: x, renamed_from: reprot}}")))


def test_a_server_that_was_stopped_midway_moves_the_rest_of_the_history_at_its_next_start(cluster):
    cluster.apply("tasks: {old: {run: 'true'}}")
    run = cluster.run("old")
    cluster.apply("tasks: {new: {run: 'true', renamed_from: old}}")
    cluster.server.stop()
    with closing(sqlite3.connect(cluster.server.folder / "oncue.db")) as store, store:
        store.execute("UPDATE runs SET task = 'old'")
        store.execute("INSERT INTO settings VALUES ('renaming:1', ?)", [json.dumps(["old", "new", 0, run.id + 1, 9])])
    cluster.server.start()
    wait_until(lambda: cluster.client.get_run(run.id).task == "new")


JOINED = """
tasks:
  start%(n)s: {run: "true" %(start)s}
  fast%(n)s: {run: "true", triggers: {after: start%(n)s} %(fast)s}
  slow: {run: test -e mended, triggers: {after: start%(n)s}}
  join%(n)s: {run: "true", triggers: {all: [{after: fast%(n)s}, {after: slow}]} %(join)s}
  gated: {run: "true", triggers: {all: [{after: fast%(n)s}, {event: approve}], within: 1d}}
"""


@pytest.mark.parametrize("nights", [1, 2], ids=["held", "archived"])
def test_a_partly_met_all_survives_the_renaming_of_its_task_and_its_members(cluster, nights):
    def runs(task, count):
        return wait_until(lambda: len(found := cluster.client.runs(task=task)) == count and found[0].finished and found)

    cluster.apply(JOINED % dict.fromkeys(("n", "start", "fast", "join"), ""))
    for night in range(1, nights + 1):
        cluster.run("start")
        runs("fast", night)
        failed = runs("slow", night)[-1]
    applied = cluster.apply(
        JOINED % ({"n": 2} | {name: f", renamed_from: {name}" for name in ("start", "fast", "join")})
    )
    assert "afresh" not in str(applied)
    cluster.server.restart()
    (cluster.work / "mended").touch()
    assert [run.task for run in cluster.client.fire("approve").runs] == ["gated"]
    cluster.client.retry(failed.id)
    assert runs("join2", 1)[0].ok


def test_a_run_with_parts_goes_on_under_the_new_name(cluster):
    keys = "run: 'until test -e go; do sleep 0.05; done', each: {in: [a, b], at_once: 1}"
    cluster.apply(f"tasks: {{old: {{{keys}}}}}")
    run = cluster.client.run("old")
    wait_until(lambda: cluster.client.get_run(run.id).status == "running")
    cluster.apply(f"tasks: {{new: {{{keys}, renamed_from: old}}}}")
    cluster.server.restart()
    (cluster.work / "go").touch()
    done = cluster.client.wait(run.id, timeout=60)
    assert (done.task, done.status, done.revision) == ("new", "completed", 1)


RUN_WHILE_PLANNING = """
from oncue.server.api.operations.tasks import shipping
from oncue.server.engine import loop
from oncue.server.engine.runs import firing

async def check(core, plan, definitions):
    with core.command() as state:
        if task := state.tasks.get("old"):
            firing.request(state, task, "manual", state.now, {})
            loop.settle(state)
    return {}

shipping.check = check
"""


def test_an_alert_that_arises_during_a_rename_keeps_its_address(empty_cluster):
    server = empty_cluster.add_server(env=patched(empty_cluster, RUN_WHILE_PLANNING))
    notify = f"notify: [{{to: 'json://127.0.0.1:{free_port()}'}}]"
    empty_cluster.apply(f"tasks: {{old: {{{notify}}}}}")
    empty_cluster.apply(f"tasks: {{new: {{renamed_from: old, {notify}}}}}")
    wait_until(lambda: "a notification" in server.log)
    assert "the connection was refused" in server.log
