"""No definition, clock or stored row makes the engine hang, grow or refuse to start."""

import json

from oncue.server.engine import loop
from oncue.server.engine.runs import commands, firing
from oncue.server.engine.state import MAX_COMPLETED_IN_PLACE
from oncue.server.engine.statuses import FAILED
from oncue.server.engine.triggers import events, index, scheduled
from oncue.server.explain.triggers import describe
from oncue.server.times import SECOND
from tests.support.rig import DAY, HOUR, MINUTE, Rig, at

NOTIFY = [{"to": "json://127.0.0.1"}]
NIGHTLY = 'tasks: {job: {run: x, triggers: [{schedule: {at: "02:00", missed: all}}]}}'


def test_one_step_ends_however_many_runs_a_graph_makes():
    layers = {"a0": {"notify": NOTIFY}, "b0": {"notify": NOTIFY}}
    for depth in range(1, 40):  # each layer doubles the runs
        triggers = [{"after": f"{side}{depth - 1}"} for side in "ab"]
        layers |= {f"{side}{depth}": {"notify": NOTIFY, "triggers": triggers} for side in "ab"}
    state = Rig(json.dumps({"tasks": layers})).state
    firing.request(state, state.tasks["a0"], "manual", state.now, {})
    loop.settle(state)
    assert state.runs and len(state.finished) <= 4 * MAX_COMPLETED_IN_PLACE


def test_finished_runs_leave_no_timers():
    rig = Rig("tasks: {job: {run: x, start_within: 4h, overlap: allow}}", slots=0)
    runs = [rig.request("job") for _ in range(200)]
    commands.edit(rig.state, runs[:50], None, 0, rig.state.now + HOUR, {})
    commands.take_step(rig.state, "cancel", runs[:50], "someone")
    rig.connect("agent")
    rig.wait(SECOND, finishing=True)
    assert not rig.state.runs and not rig.state.timers


def test_edits_of_a_schedule_leave_no_timers():
    rig = Rig()
    for minute in range(60):
        rig.apply(f'tasks: {{job: {{run: x, triggers: [{{schedule: {{at: "23:{minute:02}"}}}}]}}}}')
    assert len(rig.state.timers) <= 2


def test_runs_wait_for_a_definition_that_cannot_be_read_and_the_rest_is_served():
    file = "queues: {q: {}}\ntasks: {broken: {run: x, queue: q}, sound: {run: x}, next: {run: x, needs: [broken]}}"
    rig = Rig(file, slots=0)
    waiting = rig.request("broken")
    for key in [("task", "broken"), ("queue", "q")]:
        rig.tables["definitions"][key] = tuple(
            b"\xff\xff" if isinstance(v, bytes) else v for v in rig.tables["definitions"][key]
        )
    rig.restart()
    rig.connect("agent")
    assert rig.play("sound").finished_at and "needs broken" in rig.request("next") and not rig.running
    rig.apply(file)
    assert [run.id for run in rig.running] == [waiting.id]


def test_a_task_that_only_notifies_from_its_second_attempt_lets_others_go_on():
    file = "tasks: {a: {%s, retries: 1}, b: {run: x, needs: [a]}}"
    rig = Rig(file % "run: x")
    rig.play("a", FAILED)
    rig.request("b")
    rig.apply(file % f"notify: {json.dumps(NOTIFY)}")
    rig.wait(MINUTE)
    assert rig.running_tasks == ["b"]


def test_one_start_with_the_clock_far_back_makes_nothing_up():
    rig = Rig(NIGHTLY)
    rig.restart(after=-400 * DAY)
    rig.restart(after=400 * DAY + 3 * HOUR)
    assert [run.due_at for run in rig.runs()] == [at("02:00")]


def test_after_a_start_with_the_clock_ahead_next_and_why_tell_the_truth_and_the_remedy():
    rig = Rig(NIGHTLY)
    rig.restart(after=60 * DAY)
    rig.wait(SECOND, finishing=True)
    rig.restart(after=-60 * DAY)
    trigger = rig.trigger("job")
    assert scheduled.upcoming(trigger, rig.state.now, 1) == [at("02:00") + 60 * DAY]
    assert "fired while the clock was ahead" in describe(rig.state, trigger)
    assert "`oncue trigger reset job schedule`" in describe(rig.state, trigger)
    index.reset(rig.state, trigger, "someone")
    assert scheduled.upcoming(trigger, rig.state.now, 1) == [at("02:00")]
    rig.wait("03:00")
    assert [run.due_at for run in rig.running] == [at("02:00")]


def test_why_points_to_a_task_that_fires_its_own_event():
    rig = Rig("tasks: {job: {run: x, triggers: [{event: {}}]}}")
    for _ in range(events.MIN_ECHOES + 5):
        rig.finish(rig.fire("job").run)
    assert "itself" not in describe(rig.state, rig.trigger("job"))
    rig.fire("job")
    for _ in range(events.MIN_ECHOES):
        rig.fire("job")
        rig.finish("job")
    assert "It seems to fire itself" in describe(rig.state, rig.trigger("job"))
    rig.finish("job")
    assert not events.fires_itself(rig.state, rig.trigger("job"))
