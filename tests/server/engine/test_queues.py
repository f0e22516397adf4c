import pytest

from oncue.server import views
from oncue.server.engine import loop
from oncue.server.engine.changes import RunRow
from oncue.server.engine.dispatch import agents, dispatcher
from oncue.server.engine.queues import pausing
from oncue.server.engine.runs import commands, firing, leases, lifecycle
from oncue.server.engine.statuses import COMPLETED, DISABLED, FAILED, LOST, OPEN, PAUSED, READY
from oncue.server.errors import Stale, WrongState
from oncue.server.store import tables
from oncue.server.times import SECOND
from oncue.v1.agent_service_pb2 import Report
from tests.support.rig import HOUR, MINUTE, Rig

SERIAL = """
    queues: {q: {lease: 1m}}
    defaults: {queue: q}
    tasks:
      first: {run: x}
      urgent: {run: x, priority: 1}
      gated: {run: x, priority: 1, trigger_path: flag}
      late: {run: x, priority: 9, retries: 1}
      follower: {run: x, priority: 1, trigger_path: flag, triggers: [{after: maker}]}
      maker: {run: x}
      impatient: {run: x, start_within: 5m}
"""


def drain(rig):
    order = []
    while rig.running:
        (run,) = rig.running
        order.append(rig.finish(run).task.definition.name)
    return order


def test_a_serial_queue_goes_by_priority_and_a_gated_run_holds_up_no_other():
    rig = Rig(SERIAL)
    runs = [rig.request(name) for name in ("first", "late", "gated", "first", "urgent")]
    assert rig.reason(runs[2]) == "waiting for the file flag"
    assert drain(rig) == ["first", "urgent", "first", "late"]
    rig.files.add("flag")
    rig.commit()
    assert drain(rig) == ["gated"]


def test_a_file_made_by_one_run_counts_before_the_next_is_chosen():
    rig = Rig(SERIAL)
    rig.request("maker")
    rig.request("late")
    rig.files.add("flag")
    assert drain(rig) == ["maker", "follower", "late"]


def test_priority_holds_across_the_queues_of_one_agent():
    rig = Rig(
        "queues: {a: {}, b: {}}\ntasks: {low: {run: x, queue: a}, high: {run: x, queue: b, priority: 1}}", slots=0
    )
    runs = [rig.request(name) for name in ("low", "high")]
    assert rig.reason(runs[0]) == "waiting for an agent: none serves queue a"
    rig.connect("agent", slots=1)
    assert drain(rig) == ["high", "low"]


def test_a_run_goes_only_to_an_agent_that_can_do_it():
    rig = Rig("tasks: {call: {call: 'app:f'}, user: {run: x, user: bob}, script: {script: s}}", slots=0)
    rig.connect("strict", only_scripts=True)
    runs = [rig.request(name) for name in ("call", "user", "script")]
    assert rig.reason(runs[0]) == "waiting for an agent of queue default that was started with --app app"
    rig.connect("python", apps=["app"])
    rig.connect("root", users=["bob"])
    assert [run.agent for run in rig.runs()] == ["python", "root", "strict"]


def test_a_paused_queue_takes_runs_and_a_disabled_one_refuses_them():
    rig = Rig(SERIAL)
    queue = rig.state.queues["q"]
    pausing.set_state(rig.state, queue, PAUSED)
    assert rig.reason(rig.request("first")) == "waiting for queue q to be opened: it is paused"
    pausing.set_state(rig.state, queue, DISABLED)
    assert rig.request("urgent") == "queue q is disabled"
    pausing.set_state(rig.state, queue, OPEN)
    rig.commit()
    assert drain(rig) == ["first"]


def test_start_within_cancels_a_run_that_waits_too_long():
    rig = Rig(SERIAL)
    rig.request("first")
    rig.request("impatient")
    rig.restart(4 * MINUTE)
    rig.wait(MINUTE)
    assert [(run.status, run.reason) for run in rig.runs("impatient")] == [
        ("cancelled", "it did not start within 5 min")
    ]


def test_an_illegal_step_on_one_run_changes_none():
    rig = Rig(SERIAL)
    running, waiting = rig.request("first"), rig.request("late")
    with pytest.raises(WrongState, match="cannot cancel run 1: it is running; abort it instead"):
        commands.take_step(rig.state, "cancel", [waiting, running], "someone")
    with pytest.raises(WrongState, match="cannot edit run 1"):
        commands.edit(rig.state, [waiting, running], None, 1, None, {})
    with pytest.raises(Stale):
        commands.edit(rig.state, [waiting], 3, 1, None, {})
    assert not rig.commit().changes


def test_an_edit_moves_a_run_in_line_and_in_time():
    rig = Rig(SERIAL)
    runs = [rig.request(name) for name in ("first", "urgent", "late", "gated")]
    commands.edit(rig.state, [runs[1]], 0, 0, rig.state.now + HOUR, {})
    commands.edit(rig.state, [runs[3]], 0, 9, None, {"trigger_path": ""})
    rig.commit()
    rig.restart()
    assert drain(rig) == ["first", "late", "gated"]
    rig.wait(HOUR)
    assert drain(rig) == ["urgent"]


def test_a_lease_lapses_only_in_serving_time_and_a_late_report_changes_nothing():
    rig = Rig(SERIAL)
    token = rig.request("late").token
    rig.vanish("agent")
    rig.restart(HOUR)
    rig.wait(59 * SECOND)
    assert rig.runs()[0].status == "running"
    rig.wait(2 * SECOND)
    rig.connect("agent")
    rig.wait(10 * SECOND)
    assert (rig.runs()[0].status, rig.runs()[0].attempt) == ("running", 2)
    assert leases.take_reports(rig.state, rig.state.agents["agent"], [Report(run_id=1, token=token, status=FAILED)])
    assert not rig.commit().changes


def test_shortening_a_lease_does_not_cut_one_that_was_given():
    rig = Rig(SERIAL)
    rig.request("first")
    rig.vanish("agent")
    rig.apply(SERIAL.replace("1m", "5s"))
    rig.restart()
    rig.wait(50 * SECOND)
    assert rig.runs()[0].status == "running"


def test_an_agent_that_restarts_loses_what_it_does_not_hold():
    rig = Rig(SERIAL)
    rig.request("first")
    rig.connect("agent", life="2")
    assert [(run.status, run.reason) for run in rig.runs()] == [("lost", "agent agent restarted without it")]


def test_a_lease_that_never_arrived_is_sent_again():
    rig = Rig(SERIAL)
    run, agent = rig.request("first"), rig.state.agents["agent"]
    leases.reconcile(rig.state, agent, set(), same_incarnation=True)
    assert (rig.commit().outbound[agent].leases, run.attempt) == ([run], 1)


def test_a_lease_that_is_handed_back_costs_no_attempt():
    rig = Rig(SERIAL)
    rig.play("first", READY)
    rig.wait(SECOND)
    assert [(run.status, run.attempt) for run in rig.runs()] == [("running", 1)]


def test_updates_on_one_connection_advancee_at_a_time_and_a_lost_one_is_not_retried():
    rig = Rig("""
        connections: {db: {url: "sqlite:///x.db"}}
        datasets: {rows: {connection: db, table: t, key: id}}
        defaults: {retries: 3}
        tasks: {a: {update: {dataset: rows, set: {x: "1"}}}, b: {update: {dataset: rows, set: {x: "2"}}}}
    """)
    rig.request("a")
    assert rig.reason(rig.request("b")) == "waiting for run 1 to finish its update on connection db"
    rig.finish("a", LOST)
    assert [run.status for run in rig.runs()] == ["lost", "running"]


def test_waiting_runs_are_limited(monkeypatch):
    monkeypatch.setattr(firing, "MAX_RUNS_PER_TASK", 2)
    monkeypatch.setattr(firing, "MAX_RUNS", 3)
    rig = Rig(SERIAL, slots=0)
    made = [rig.request(name) for name in ("first", "first", "first", "late", "late")]
    assert made[2] == "the task has its limit of 2 waiting runs"
    assert made[4] == "the server holds its limit of 3 unfinished runs"
    assert firing.lack_of_room(rig.state, [made[3].task]) == "the server holds at most 3 unfinished runs"


def test_attempts_that_start_together_have_different_tokens():
    rig = Rig("tasks: {job: {run: x, overlap: allow}}", slots=0)
    runs = [rig.request("job") for _ in range(5)]
    rig.connect("agent")
    assert len({run.token for run in runs}) == 5


def test_rows_are_read_in_the_order_of_the_table():
    assert list(RunRow._fields) == tables.runs.c.keys()


def test_an_agent_that_stopped_cleanly_is_still_known_to_have_after_a_restart():
    rig = Rig(SERIAL)
    agents.drain(rig.state, rig.state.agents["agent"])
    rig.vanish("agent")
    rig.restart()
    assert views.agent_status(rig.state.agents["agent"]) == "stopped"


def test_the_work_of_starting_a_run_does_not_grow_with_the_trigger_paths_that_wait(monkeypatch):
    rig, looks, start_runs = Rig("tasks: {job: {run: x, overlap: allow}}", slots=1), [], dispatcher._Pass._start_runs
    monkeypatch.setattr(dispatcher._Pass, "_start_runs", lambda *given: looks.append(1) or start_runs(*given))
    wanted = [f"/in/{number}" for number in range(200)]
    for path in wanted:
        firing.request(rig.state, rig.state.tasks["job"], "manual", rig.state.now, {"trigger_path": path})
        loop.settle(rig.state)
    rig.files.update(wanted)
    rig.commit()
    assert [rig.finish("job").details["trigger_path"] for _ in wanted] == wanted
    assert len(looks) == len(wanted)


def test_a_trigger_path_starts_the_tasks_that_still_wait_for_it_and_leaves_nothing_behind():
    task = "{run: x, trigger_path: /in/flag, start_within: 1h}"
    rig = Rig("tasks: {" + ", ".join(f"{name}: {task}" for name in "abcde") + "}")
    state, runs = rig.state, {name: rig.request(name) for name in "abcde"}
    for name in "aec":
        lifecycle.cancel(state, runs[name], "no longer wanted")
    rig.files.add("/in/flag")
    rig.commit()
    assert [name for name, run in runs.items() if run.attempt] == ["b", "d"]
    assert not (state.path_lanes or state.queues["default"].path_lanes or state.deadlines)


def test_runs_that_come_and_go_in_a_queue_that_starts_none_leave_nothing_behind():
    rig = Rig("tasks: {job: {run: x, overlap: replace}}", slots=0)
    for _ in range(200):
        last = rig.request("job")
    assert (
        len(rig.state.entrance.parked) + sum(len(pool.children) for pool in rig.state.queues["default"].pools.values())
        < 20
    )
    rig.connect("agent")
    assert rig.running == [last]


def test_runs_are_spread_over_the_agents_with_most_room():
    rig = Rig("tasks: {job: {run: x, overlap: allow}}", slots=0)
    for name, slots in {"small": 2, "large": 6, "middling": 4}.items():
        rig.connect(name, slots=slots)
    for _ in range(9):
        firing.request(rig.state, rig.state.tasks["job"], "manual", rig.state.now, {})
    rig.commit()
    assert [agent.free for agent in rig.state.agents.values()] == [1, 1, 1]


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ("{", "is not JSON"),
        ("[" * 100_000, "is nested more than 100 levels deep"),
        ("1" * 2_200_000, "is over the limit of 1 MiB"),
    ],
    ids=["broken", "deep", "long"],
)
def test_a_result_that_no_client_could_read_fails_its_run(result, reason):
    rig = Rig("tasks: {job: {run: x}}")
    run = rig.request("job")
    report = Report(run_id=run.id, token=run.token, status=COMPLETED, outcome={"result": result})
    leases.take_reports(rig.state, rig.state.agents["agent"], [report])
    assert (run.status, run.reason, run.result) == (FAILED, f"its result {reason}", "")
