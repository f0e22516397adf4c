"""`each`."""

import json
from random import Random

import pytest

from oncue.server.engine.runs import commands
from oncue.server.engine.statuses import ABORTED, COMPLETED, FAILED
from oncue.server.engine.triggers import scheduled
from oncue.server.times import SECOND
from oncue.v1.agent_service_pb2 import Answer
from tests.support.rig import MINUTE, Rig

FILE = """
    defaults: {run: x}
    queues: {one: {concurrency: 1}}
    tasks:
      discover: {}
      extract: {each: {as: TABLE, from: discover.tables, %s}, %s triggers: [{after: discover}]}
      transform: {triggers: [{after: extract}]}
"""


def started(tables, each="", more="", **options):
    rig = Rig(FILE % (each, more), **options)
    rig.finish(rig.request("discover"), result={"tables": tables})
    return rig


def items(rig):
    return [run.params["TABLE"] for run in rig.running if run.whole]


def whole(rig):
    return [run for run in rig.runs("extract") if not run.part_of][-1]


def end(rig, item, status=COMPLETED, result=None):
    return rig.finish(rig.running[items(rig).index(item)], status, result)


@pytest.mark.parametrize("at_once", ["2", "34%"])
def test_parts_go_a_few_at_a_time_and_their_results_keep_their_order(at_once):
    rig = started(["a", "b", {"c": 1}], f"at_once: {at_once}")
    assert items(rig) == ["a", "b"] and rig.reason(whole(rig)).endswith("0 of 3 have completed")
    end(rig, "b", result=2)
    rig.restart()
    end(rig, '{"c": 1}')
    assert not rig.runs("transform")
    end(rig, "a", result={"n": 1})
    assert json.loads(whole(rig).result) == [{"n": 1}, 2, None] and rig.running_tasks == ["transform"]
    assert rig.state.tasks["extract"].last.id == whole(rig).id


def test_the_run_takes_no_slot_and_no_room_in_its_queue():
    rig = started(["a", "b"], more="queue: one,", slots=1)
    assert items(rig) == ["a"] and rig.state.queues["one"].ready == 1


def test_overlap_applies_to_the_run_and_retries_to_each_part():
    rig = started(["a"], more="retries: 1,")
    rig.finish(rig.request("discover"), result={"tables": ["b"]})
    end(rig, "a", FAILED)
    rig.wait(MINUTE)
    assert items(rig) == ["a"]
    end(rig, "a")
    assert items(rig) == ["b"]


@pytest.mark.parametrize("restart", [False, True])
def test_start_within_is_met_only_when_a_part_starts(restart):
    rig = Rig("tasks: {job: {run: x, start_within: 5m, each: {in: [a, b], at_once: 1}}}", slots=0)
    late = rig.request("job")
    assert "the next is waiting for an agent" in rig.reason(late)
    rig.wait(4 * MINUTE)
    if restart:
        rig.restart()
    rig.wait(2 * MINUTE)
    assert (rig.runs()[0].status, rig.runs()[0].reason) == ("aborted", "no part of it started within 5 min")
    rig.connect("agent")
    rig.retry(late)
    rig.finish("job")
    rig.wait(6 * MINUTE)
    rig.finish("job")
    assert rig.runs()[3].status == "completed"


def test_an_empty_list_completes():
    rig = started([])
    assert (whole(rig).status, whole(rig).result, rig.running_tasks) == ("completed", "[]", ["transform"])


@pytest.mark.parametrize(
    ("tables", "cause"),
    [("orders", 'not a list, but "orders"'), ([0] * 100_001, "at most 100,000 parts"), (["x" * 70_000], "64 KiB")],
    ids=["text", "many", "large"],
)
def test_bad_items_fail_the_one_run(tables, cause):
    rig = started(tables)
    assert whole(rig).status == "failed" and cause in whole(rig).reason and not rig.state.runs


def test_after_enough_failures_the_rest_are_cancelled_and_a_retry_does_only_those():
    rig = started(list("abcde"), "at_once: 2, stop_after_failures: 1")
    end(rig, "a", result=1)
    end(rig, "b", FAILED)
    end(rig, "c", result=3)
    failed = whole(rig)
    assert failed.reason == "3 of 5 parts did not complete: b, d, e"
    assert [run.status for run in rig.runs() if run.part_of][3:] == ["cancelled"] * 2
    rig.run_rows = {failed.id: rig.run_rows[failed.id]}
    rig.retry(failed.id)
    rig.restart()
    for item in "bde":
        end(rig, item, result=item)
    assert json.loads(whole(rig).result) == [1, "b", 3, "d", "e"]
    rig.finish("transform")
    rig.retry(whole(rig).id)
    assert items(rig) == ["a", "b"]


def test_aborting_the_run_stops_its_parts():
    rig = started(list("abc"), "at_once: 2")
    commands.take_step(rig.state, "abort", [rig.state.runs[whole(rig).id]], "ana")
    rig.commit()
    rig.restart()
    end(rig, "a", ABORTED)
    assert whole(rig).status == "running"
    end(rig, "b", ABORTED)
    assert [run.status for run in rig.runs("extract")] == ["aborted"] * 3 + ["cancelled"]


def test_parts_are_made_as_they_are_needed():
    rig = started(list(range(100_000)), slots=4)
    rig.wait(SECOND)
    assert len(rig.running) == 4 and len(rig.runs()) < 300


def test_results_past_their_limit_fail_the_run():
    rig = started(list(range(17)))
    while items(rig):
        rig.finish(rig.running[0], result="x" * 1_000_000)
    assert "16 MiB" in whole(rig).reason


@pytest.mark.parametrize(("rows", "expected"), [(b'{"id":1}\n{"id":2}\n', 2), (b'{"id":1,"_cut":true}\n', 0)])
def test_a_part_for_each_row_unless_rows_were_left_out(rows, expected):
    rig = Rig("""
        connections: {db: {url: "sqlite:///x"}}
        datasets: {d: {connection: db, table: t}}
        tasks: {job: {run: x, each: {of: rows}, triggers: [{schedule: {every: 1m}, if: [{dataset: d}]}]}}
    """)
    rig.wait(MINUTE)
    scheduled.answered(rig.state, rig.checks.pop(), Answer(rows=rows))
    rig.commit()
    assert [json.loads(run.params["ITEM"]) for run in rig.running] == [{"id": 1}, {"id": 2}][:expected]
    assert rig.runs()[0].status == ("running" if expected else "failed")


def test_a_file_whose_part_completed_is_not_offered_again():
    rig = Rig("tasks: {job: {run: x, each: {of: files, as: TABLE}, triggers: [{watch: {folder: /in}}]}}")
    rig.read("job", files={})
    rig.read("job", files={"/in/a": "1", "/in/b": "1", "/in/c": "1"})
    end(rig, "/in/a")
    end(rig, "/in/b", FAILED)
    end(rig, "/in/c", FAILED)
    rig.restart()
    rig.read("job", files={"/in/a": "1", "/in/b": "1", "/in/c": "1", "/in/d": "1"})
    assert items(rig) == ["/in/b", "/in/c", "/in/d"]
    for item, status in [("/in/b", COMPLETED), ("/in/c", FAILED), ("/in/d", COMPLETED)]:
        end(rig, item, status)
    rig.retry(1)
    assert items(rig) == ["/in/c"]


@pytest.mark.parametrize("seed", range(30))
def test_each_item_completes_exactly_once_through_failures_retries_and_restarts(seed):
    random = Random(seed)
    names, at_once = [f"t{number}" for number in range(random.randint(1, 25))], random.randint(1, 6)
    rig = started(names, f"at_once: {at_once}, stop_after_failures: {random.randint(1, 4)}", slots=random.randint(1, 8))
    done = []
    while not rig.runs("transform"):
        assert len(items(rig)) <= at_once
        if not items(rig):
            rig.retry(whole(rig).id)
        elif random.random() < 0.15:
            rig.restart()
        elif random.random() < 0.25:
            end(rig, random.choice(items(rig)), FAILED)
        else:
            done.append(item := random.choice(items(rig)))
            end(rig, item, result=item)
    assert sorted(done) == sorted(names) and json.loads(whole(rig).result) == names
