import pytest

from oncue.server.definitions import capabilities
from oncue.server.engine.dispatch import agents
from oncue.server.engine.gate import WaitList
from oncue.server.engine.runs import firing
from tests.support.rig import Rig


@pytest.fixture
def moves(monkeypatch):
    """Counts each time that a line is put in a wait list, which is the unit of dispatch's work."""
    counted, add = [], WaitList.add
    monkeypatch.setattr(WaitList, "add", lambda self, line: counted.append(1) or add(self, line))
    return counted


def request_all(rig, requests):
    runs = [firing.request(rig.state, rig.state.tasks[task], "manual", rig.state.now, more) for task, more in requests]
    rig.commit()
    return runs


def test_a_freed_slot_does_not_look_at_every_waiting_queue(moves):
    names = [f"q{number}" for number in range(300)]
    queues = ", ".join(f"{name}: {{}}" for name in names)
    tasks = ", ".join(f"{name}: {{run: x, queue: {name}}}" for name in names)
    rig = Rig(f"queues: {{{queues}}}\ntasks: {{{tasks}}}", slots=1)
    runs = request_all(rig, [(name, {}) for name in names * 2])
    moves.clear()
    assert [rig.finish(rig.running[0]) for _ in runs] == runs
    assert len(moves) < 3 * len(runs)


@pytest.mark.parametrize("slots", [1, 2])
def test_runs_that_take_turns_do_not_look_at_each_others_trigger_paths(moves, slots):
    rig = Rig("tasks: {job: {run: x}, other: {run: x, priority: 1, overlap: allow}}", slots=slots)
    paths = [f"/in/{number}" for number in range(200)]
    rig.files.update(paths)
    runs = request_all(rig, [("job", {"trigger_path": path}) for path in paths])
    moves.clear()
    for run in runs:
        # The task's turn and a free slot are by turns the thing that is lacking.
        other = rig.request("other")
        rig.finish(run)
        rig.finish(other)
    assert not rig.state.runs
    assert len(moves) < 15 * len(runs)


def test_a_job_goes_only_to_an_agent_that_has_its_features(monkeypatch):
    feature = capabilities.Capability(lambda task: task.cwd, "start one with --folders")
    monkeypatch.setitem(capabilities.CAPABILITIES, "folders", feature)
    rig = Rig("tasks: {new: {run: x, cwd: /srv}, old: {run: x}}")
    run = rig.request("new")
    assert rig.reason(run) == (
        "waiting for an agent of queue default that has the feature folders: start one with --folders"
    )
    assert rig.request("old").agent == "agent"
    rig.connect("newer", capabilities=["folders"])
    assert run.agent == "newer"


def test_a_run_for_one_host_never_moves_and_a_pinned_one_does_when_its_agent_is_forgotten():
    rig = Rig("tasks: {job: {run: x, overlap: allow}}")
    rig.connect("far")
    rig.vanish("far")
    for_host, pinned = rig.request("job", host="far"), rig.request("job", pin="far")
    assert rig.reason(for_host) == "waiting for agent far to come back"
    agents.forget(rig.state, rig.state.agents["far"], "")
    rig.commit()
    assert rig.running == [pinned]
    assert rig.reason(for_host) == "waiting for its agent, which has been forgotten"


def test_a_run_that_started_side_by_side_counts_when_its_task_begins_to_take_turns():
    rig = Rig("tasks: {job: {run: x, overlap: allow}}")
    first = rig.request("job")
    rig.apply("tasks: {job: {run: x, overlap: wait}}")
    second = rig.request("job")
    assert rig.reason(second) == "waiting for its turn after an earlier run of job"
    rig.finish(first)
    assert rig.running == [second]
