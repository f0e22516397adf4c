"""Unfinished runs, while the definitions and the agents around them change."""

import pytest

from oncue.server.engine.dispatch import agents
from oncue.server.engine.runs import commands, leases, lifecycle
from oncue.server.engine.statuses import COMPLETED, FAILED
from oncue.server.engine.triggers import index
from oncue.server.errors import WrongState
from oncue.server.times import SECOND
from oncue.v1.agent_service_pb2 import Report
from tests.support.rig import HOUR, MINUTE, Rig

MOVING = "queues: {%s: {}}\ntasks: {job: {run: x, queue: %s, retries: 1, overlap: allow}}"
FOLDER = "tasks: {job: {run: x, retries: 1, triggers: [{watch: {folder: /in}}]}}"


def pass_seconds(rig, seconds):
    rig.jump(rig.state.now + seconds * SECOND, seconds * SECOND)


def test_waiting_runs_follow_their_task_to_another_queue():
    rig = Rig(MOVING % ("old", "old"), slots=0)
    rig.connect("agent", queues=["new"])
    ready, held = rig.request("job"), rig.request("job")
    lifecycle.hold(rig.state, held)
    rig.apply(MOVING % ("new", "new"), prune=True)
    assert rig.running == [ready] and rig.state.queues["new"].held == 1
    rig.restart()
    assert [(run.queue, run.status) for run in rig.runs()] == [("new", "running"), ("new", "held")]


def test_a_running_run_follows_its_task_for_its_retry():
    rig = Rig(MOVING % ("old", "old"))
    run = rig.request("job")
    with pytest.raises(WrongState, match="cannot delete queue old"):
        rig.apply(MOVING % ("new", "new"), prune=True)
    rig.apply(MOVING % ("new", "new"))
    assert rig.runs()[0].queue == "old"
    rig.finish(run, FAILED)
    rig.wait(MINUTE)
    assert (rig.runs()[0].queue, run.attempt, rig.state.queues["old"].running) == ("new", 2, 0)


def test_a_project_that_a_queue_has_dropped_runs_nothing_there():
    rig = Rig("queues: {q: {projects: [guest]}}", slots=0)
    rig.apply("project: guest\ntasks: {job: {run: x, queue: q}}", owner="file")
    run = rig.request("guest/job")
    rig.apply("project: guest\ntasks: {}", owner="file")
    with pytest.raises(WrongState, match="must admit project guest until its run 1"):
        rig.apply("queues: {q: {}}")
    lifecycle.cancel(rig.state, run, "")
    rig.apply("queues: {q: {}}")
    assert "suspended" in rig.request("guest/job", force=True)


def test_a_dry_run_replaces_nothing():
    rig = Rig("tasks: {job: {run: x, overlap: replace}}")
    real = rig.request("job")
    rig.request("job", dry_run=True)
    assert "aborting" not in real.details


def test_a_run_that_is_brought_forward_has_its_whole_time_to_start():
    rig = Rig("tasks: {job: {run: x, start_within: 5m}}", slots=0)
    run = rig.request("job")
    commands.edit(rig.state, [run], None, 0, rig.state.now + 2 * HOUR, {})
    rig.wait(HOUR)
    commands.edit(rig.state, [run], None, 0, 0, {})
    rig.wait(4 * MINUTE)
    assert rig.runs()[0].status == "ready"
    rig.wait(2 * MINUTE)
    assert rig.runs()[0].status == "cancelled"


@pytest.mark.parametrize("other_reads", [True, False])
def test_the_retry_of_a_file_run_does_not_wait_for_an_agent_that_is_gone(other_reads):
    rig = Rig(FOLDER)
    rig.read("job", files={})
    rig.read("job", files={"/in/a": "1"})
    (run,) = rig.running
    rig.connect("other")
    rig.vanish("agent")
    pass_seconds(rig, 20)
    if other_reads:
        rig.read("job", files={"/in/a": "1"})
        pass_seconds(rig, 600)
    else:
        agents.forget(rig.state, rig.state.agents["agent"], "forgotten")
    rig.wait(MINUTE)
    assert (run.attempt, run.agent) == (2, "other")


def test_a_folder_goes_back_to_the_agent_that_can_read_it():
    rig = Rig(FOLDER)
    rig.read("job", files={})
    rig.connect("other")
    rig.vanish("agent")
    pass_seconds(rig, 20)
    rig.read("job", error="the folder /in does not exist")
    assert rig.trigger("job").watch.agent.name == "other"
    rig.connect("agent")
    rig.read("job", error="the folder /in does not exist")
    assert rig.trigger("job").watch.agent.name == "agent"


def test_a_run_from_before_a_reset_settles_no_later_change():
    rig = Rig(FOLDER)
    rig.read("job", files={})
    rig.read("job", files={"/in/a": "1"})
    index.reset(rig.state, rig.trigger("job"), "ann")
    rig.tick()
    rig.read("job", files={"/in/a": "1"})
    rig.read("job", files={"/in/a": "1", "/in/b": "1"})
    rig.finish("job")
    assert rig.attachment(rig.running[0], "files") == b"/in/b\n"


def test_an_agent_cannot_report_a_result_of_any_size():
    rig = Rig("tasks: {job: {run: x}}")
    run = rig.request("job")
    report = Report(run_id=run.id, token=run.token, status=COMPLETED, outcome={"result": "1" * (1 << 20)})
    leases.take_reports(rig.state, rig.state.agents["agent"], [report])
    assert (run.status, run.result) == (FAILED, "")


def test_the_runs_of_a_suspended_task_wait_until_it_is_back():
    file = "tasks: {job: {run: x, overlap: allow}}"
    rig = Rig(slots=0)
    rig.apply(file, owner="file")
    runs = [rig.request("job"), rig.request("job")]
    rig.apply("tasks: {other: {run: x}}", owner="file")
    rig.connect("agent")
    assert not rig.running and "suspended" in rig.reason(runs[0])
    rig.apply(file, owner="file")
    assert rig.running == runs
