"""Random graphs, interleavings, failures, retries and restarts, judged from the task file and the stored runs alone.

Every task hangs, through `after` and `all`, on first tasks that share one schedule. Each instant is then a night that
must come out as if it were the only one, which the judge works out with plain sets.
"""

import json
from collections import Counter
from random import Random

import pytest

from oncue.server.engine.chains import joins, matching
from oncue.server.engine.statuses import ABORTED, COMPLETED, FAILED
from tests.support.rig import MINUTE, Rig

NIGHTS = 5


def random_graph(random):
    """Each task with those that it follows."""
    graph = {f"first{number}": [] for number in range(random.randint(1, 2))}
    for number in range(random.randint(3, 9)):
        graph[f"t{number}"] = random.sample(list(graph), min(len(graph), random.choice([1, 1, 2, 2, 3])))
    return graph


def task_file(graph):
    def trigger(upstream):
        members = [{"after": name} for name in upstream]
        return {"all": members} if len(members) > 1 else members[0] if members else {"schedule": {"every": "1m"}}

    return json.dumps(
        {"tasks": {n: {"run": "x", "overlap": "allow", "triggers": [trigger(u)]} for n, u in graph.items()}}
    )


def judge(graph, runs, *, at_rest):
    by_id = {run.id: run for run in runs}
    for night in {run.due_at for run in runs}:
        own = [run for run in runs if run.due_at == night]
        fired = Counter(run.task for run in own if run.trigger != "retry")
        completed = {run.task for run in own if run.status == "completed"}
        assert max(fired.values()) == 1, "fired twice"
        for run in (run for run in own if run.trigger != "retry" and graph[run.task]):
            upstream = [by_id[run_id] for run_id in run.details.get("upstream", [run.details["parent"]])]
            assert sorted(each.task for each in upstream) == sorted(graph[run.task]), "fired early"
            assert all(each.status == "completed" for each in upstream), "fired early"
            assert all(each.due_at == night for each in upstream), "nights were mixed"
        if at_rest:
            assert fired.keys() == {task for task, upstream in graph.items() if completed.issuperset(upstream)}, (
                "missed"
            )


def play(seed, failing):
    random = Random(seed)
    graph = random_graph(random)
    rig, nights, unmended = Rig(task_file(graph), slots=1000), 0, []
    while nights < NIGHTS or rig.running or unmended:
        chance = random.random()
        if chance < 0.12 and nights < NIGHTS:
            nights += 1
            rig.wait(MINUTE)
        elif chance < 0.2:
            rig.restart()
        elif chance < 0.26 and unmended:
            rig.retry(unmended.pop(random.randrange(len(unmended))))
        elif rig.running:
            status = random.choice([FAILED, FAILED, ABORTED]) if random.random() < failing else COMPLETED
            run = rig.finish(random.choice(rig.running), status)
            unmended += [run.id] * (status != COMPLETED)
        if rig.run_rows:
            judge(graph, rig.runs(), at_rest=not rig.running)
    return rig, graph


@pytest.mark.parametrize("seed", range(60))
def test_every_night_joins_its_own_runs_once(seed):
    rig, graph = play(seed, failing=0.2)
    assert Counter(run.task for run in rig.runs() if run.status == "completed") == dict.fromkeys(graph, NIGHTS)
    assert not (rig.tables["arrivals"] or rig.state.rounds or rig.state.kept)


def test_the_judge_notices_an_all_that_pairs_whatever_came_last(monkeypatch):
    monkeypatch.setattr(matching, "whole_round", lambda join, key: [])
    monkeypatch.setattr(joins, "_drop_failed_chains", lambda *_: None)
    with pytest.raises(AssertionError, match=r"mixed|missed"):
        for seed in range(60):
            play(seed, failing=0.2)


@pytest.mark.parametrize("seed", range(30))
def test_healthy_nights_give_the_runs_that_a_sliding_window_gives(seed):
    """That was the whole rule in release 0.1.0. Here the first tasks have times of their own."""
    random = Random(seed)
    graph = random_graph(random)
    file = json.loads(task_file(graph))
    starts = {name: random.randint(1, 5) for name, upstream in graph.items() if not upstream}
    for name, hour in starts.items():
        file["tasks"][name]["triggers"] = [{"schedule": {"at": f"0{hour}:00"}}]
    rig = Rig(json.dumps(file))
    for _ in range(3 * 24):
        rig.wait(60 * MINUTE)
        while rig.running:
            rig.finish(random.choice(rig.running))
    for name, upstream in graph.items():
        starts.setdefault(name, max((starts[each] for each in upstream), default=0))
        assert rig.dues(name) == [f"0{starts[name]}:00:00"] * 3
