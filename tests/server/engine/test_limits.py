import pytest

from oncue.server.engine.queues import pausing, usage
from oncue.server.engine.runs import commands
from oncue.server.engine.statuses import FAILED, OPEN, PAUSED
from oncue.server.errors import Invalid
from oncue.server.times import SECOND
from tests.server.engine.test_gates import moves, request_all  # noqa: F401
from tests.support.rig import HOUR, MINUTE, Rig, at

TWO = """
    queues: {q: {concurrency: unlimited}}
    limits: {a: {concurrency: 1}, b: {concurrency: 1}}
    defaults: {run: x, overlap: allow}
    tasks: {a: {uses: a}, b: {uses: b}, both: {uses: [a, b], queue: q, retries: 1}}
"""
TENANTS = """
    limits: {db: {concurrency: 3}, tenant: {concurrency: 1, per: CUSTOMER}}
    tasks: {sync: {run: x, params: {CUSTOMER: ""}, uses: [db, tenant], overlap: allow}}
"""


def customers(rig):
    return [run.params["CUSTOMER"] for run in rig.running]


def test_a_limit_holds_across_tasks_and_queues_and_a_restart():
    rig = Rig(TWO)
    first, second = rig.request("a"), rig.request("both")
    rig.restart()
    assert rig.reason(second) == f"waiting for room in limit a, which runs 1 at a time: now run {first.id}"
    rig.finish("a")
    assert rig.running_tasks == ["both"]


@pytest.mark.parametrize(("first", "second"), ["ab", "ba"])
def test_room_is_kept_for_a_run_that_uses_two_busy_limits(first, second):
    rig = Rig(TWO)
    *_, both, later = [rig.request(name) for name in ("a", "b", "both", first)]
    rig.finish(first)
    assert rig.running_tasks == [second]
    assert f"kept for run {both.id}" in rig.reason(later)
    rig.finish(second)
    assert rig.running == [both]


@pytest.mark.parametrize("step", ["pause", "hold", "cancel"])
def test_no_room_is_kept_for_a_run_that_something_else_holds_back(step):
    rig = Rig(TWO)
    _, both, later = [rig.request(name) for name in ("b", "both", "a")]
    assert later not in rig.running
    if step == "pause":
        pausing.set_state(rig.state, rig.state.queues["q"], PAUSED)
    else:
        commands.take_step(rig.state, step, [both], "someone")
    rig.commit()
    assert later in rig.running


def test_a_run_holds_nothing_between_attempts():
    rig = Rig(TWO)
    rig.request("both"), rig.request("a")
    rig.finish("both", FAILED)
    assert rig.running_tasks == ["a"]


def test_the_run_of_an_absent_agent_keeps_its_room_until_its_lease_ends():
    rig = Rig(TWO)
    rig.request("both")
    rig.vanish("agent")
    rig.connect("other")
    rig.request("a")
    rig.wait(9 * MINUTE)
    assert rig.running_tasks == ["both"]
    rig.wait(2 * MINUTE)
    assert rig.running_tasks == ["a"]


def test_one_values_backlog_holds_up_no_other():
    rig = Rig(TENANTS)
    runs = [rig.request("sync", params={"CUSTOMER": name}) for name in "xxxxyyyz"]
    assert customers(rig) == ["x", "y", "z"]
    assert rig.reason(runs[1]).startswith("waiting for room in limit tenant for CUSTOMER=x, which runs 1 at a time")
    of_x = usage.by_value(rig.state.limits["tenant"])["x"]
    assert (of_x.holders, of_x.waiting, of_x.first_waiters(2)) == ({1}, 3, [2, 3])


def test_the_work_of_a_start_does_not_grow_with_the_values_that_wait(moves):  # noqa: F811
    rig = Rig(TENANTS)
    runs = request_all(rig, [("sync", {"params": {"CUSTOMER": str(number // 2)}}) for number in range(400)])
    moves.clear()
    while rig.running:
        rig.finish(rig.running[0])
    assert not rig.state.runs and not usage.by_value(rig.state.limits["tenant"])
    assert len(moves) < 10 * len(runs)


def test_a_changed_limit_counts_the_runs_that_are_running():
    rig = Rig("tasks: {job: {run: x, overlap: allow}}")
    rig.request("job")
    limited = "limits: {db: {concurrency: %d}}\ntasks: {job: {run: x, overlap: allow, uses: db}}"
    rig.apply(limited % 1)
    rig.request("job")
    assert len(rig.running) == 1
    rig.apply(limited % 2)
    assert len(rig.running) == 2


RATED = "limits: {api: {rate: 2/m}}\ntasks: {job: {run: x, overlap: allow, uses: api, retries: 1, retry_delay: 1s}}"


def test_a_rate_holds_in_any_span_across_a_restart_and_leaves_no_rows():
    rig = Rig(RATED, now="09:00:00")
    rig.request("job")
    rig.wait(40 * SECOND)
    runs = [rig.request("job") for _ in range(4)]
    rig.restart()
    assert rig.reason(runs[1]).startswith("waiting for limit api, which allows 2 starts in 1 min: the next at")
    rig.wait(HOUR, finishing=True)
    assert [(run.started_at - at("09:00:00")) // SECOND for run in rig.runs()] == [0, 40, 60, 100, 120]
    assert not rig.tables["limit_starts"]


def test_every_attempt_counts_as_a_start():
    rig = Rig(RATED)
    rig.play("job", FAILED)
    rig.wait(SECOND)
    assert rig.request("job") not in rig.running


def test_a_clock_that_goes_back_neither_breaks_a_rate_nor_stalls_it():
    rig = Rig(RATED, now="09:00:00")
    runs = [rig.request("job") for _ in range(3)]
    rig.jump("03:00:00")
    assert rig.running == runs[:2]
    rig.wait(MINUTE)
    assert rig.running == runs


def test_closed_hours_stop_only_starts():
    text = """
        timezone: Europe/Berlin
        limits: {office: {closed: [{weekdays: mon-fri, between: 08:00-18:00}, {between: 17:00-19:00}]}}
        tasks: {job: {run: x, overlap: allow, uses: office}}
    """
    rig = Rig(text, now="06:59:59")
    early = rig.request("job")
    rig.wait(SECOND)
    late = rig.request("job")
    assert rig.running == [early]
    assert rig.reason(late).startswith("waiting for limit office to open at 2027-01-04 19:00")
    rig.wait("23:00:00")
    assert late.started_at == at("18:00:00")


@pytest.mark.parametrize(
    ("hours", "asked", "opens"),
    [
        ("{weekdays: fri, between: 22:00-06:00}", "2027-01-09 03:00", "2027-01-09 05:00"),
        ("{weekdays: [sat, sun]}", "2027-03-27 12:00", "2027-03-28 22:00"),
        ("{between: 01:00-02:30}", "2027-03-28 00:30", "2027-03-28 01:00"),
    ],
)
def test_closed_hours_follow_the_wall_clock(hours, asked, opens):
    rig = Rig(f"limits: {{x: {{timezone: Europe/Berlin, closed: [{hours}]}}}}", now=asked)
    assert usage.opens_at(rig.state, rig.state.limits["x"]) == at(opens)


@pytest.mark.parametrize(
    ("rule", "statuses"),
    [
        ("wait", ["running", "running", "ready"]),
        ("skip", ["running", "running"]),
        ("replace", ["running", "running", "ready"]),
    ],
)
def test_overlap_by_applies_the_rule_to_each_value_apart(rule, statuses):
    rig = Rig(f"tasks: {{sync: {{run: x, params: {{CUSTOMER: x}}, overlap: {rule}, overlap_by: CUSTOMER}}}}")
    rig.request("sync"), rig.request("sync", params={"CUSTOMER": "y"}), rig.request("sync", params={"CUSTOMER": "x"})
    assert [run.status for run in rig.runs()] == statuses
    assert ["aborting" in run.details for run in rig.running] == [rule == "replace", False]
    rig.finish(rig.running[1])
    assert rig.request("sync", params={"CUSTOMER": "y"}) in rig.running


def test_a_pause_ends_by_itself_also_after_a_restart_unless_it_is_replaced():
    rig = Rig("tasks: {job: {run: x}}", now="09:00:00")
    pausing.set_state(rig.state, rig.state.queues["default"], PAUSED, at("10:00:00"))
    run = rig.request("job")
    rig.restart()
    assert rig.reason(run).startswith("waiting for queue default, which is paused until 2027-01-04 10:00")
    rig.wait(HOUR)
    rig.restart()
    queue = rig.state.queues["default"]
    assert (queue.state, rig.running_tasks) == (OPEN, ["job"])
    pausing.set_state(rig.state, queue, PAUSED, at("11:00:00"))
    pausing.set_state(rig.state, queue, PAUSED)
    rig.wait(2 * HOUR)
    assert queue.state == PAUSED


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("limits: {x: {}}", "a limit needs `concurrency`, `rate` or `closed`"),
        ("limits: {x: {concurrency: 0}}", "`concurrency` is at least 1"),
        ("limits: {x: {rate: 0/s}}", "`rate` is from 1 to 100,000"),
        ("limits: {x: {closed: [{between: 08:00-08:00}]}}", "ends as it begins"),
        ("limits: {x: {per: A, closed: [{weekdays: mon}]}}", "`per` goes only with"),
        ("limits: {x: {concurrency: 1}}\ntasks: {t: {run: x, uses: y}}", "there is no limit"),
        ("limits: {x: {concurrency: 1, per: A}}\ntasks: {t: {run: x, uses: x}}", "not among the `params`"),
        ("tasks: {t: {run: x, overlap_by: A}}", "`overlap_by` names a parameter"),
    ],
)
def test_a_limit_that_could_not_work_is_refused(text, error):
    with pytest.raises(Invalid, match=error):
        Rig(text)


def test_projects_have_limits_of_their_own():
    rig = Rig()
    for project in ("web", "hr"):
        rig.apply(f"project: {project}\nlimits: {{db: {{concurrency: 1}}}}\ntasks: {{job: {{run: x, uses: db}}}}")
        rig.request(f"{project}/job")
    assert len(rig.running) == 2
