from oncue.server.engine import one_offs
from oncue.server.engine.dispatch import agents
from oncue.server.engine.dispatch.waiting import waiting_for
from oncue.server.engine.queues import pausing
from oncue.server.engine.runs import lifecycle
from oncue.server.engine.statuses import FAILED, PAUSED
from oncue.server.times import SECOND
from oncue.v1.task_pb2 import Task
from tests.support.rig import HOUR, MINUTE, Rig

HOSTS = [f"web-{number}" for number in range(1, 9)]


def fleet(keys, hosts=HOSTS, each=""):
    rig = Rig(f"tasks: {{job: {{run: x, agents: {{role: web}}, each: {{of: agents, {each}}}, {keys}}}}}")
    for name in reversed(hosts):
        rig.connect(name, labels={"role": "web"})
    return rig


def busy(rig):
    return sorted(run.agent for run in rig.running)


def on(rig, host):
    (run,) = rig.state.agents[host].runs.values()
    return run


def parts(rig, whole):
    return {run.details["params"]["ITEM"]: run for run in rig.runs() if run.part_of == whole.id}


def stored(rig, run):
    return next(row for row in rig.runs() if row.id == run.id)


def test_a_rolling_run_takes_hosts_in_turn_and_stops_at_the_first_failure():
    rig = fleet("", each="at_once: 25%, stop_after_failures: 1")
    whole = rig.request("job")
    assert busy(rig) == ["web-1", "web-2"]
    rig.finish(on(rig, "web-2"))
    rig.restart()
    assert busy(rig) == ["web-1", "web-3"]
    rig.finish(on(rig, "web-3"), FAILED)
    rig.finish(on(rig, "web-1"))
    statuses = [part.status for _, part in sorted(parts(rig, whole).items())]
    assert statuses == ["completed", "completed", "failed"] + ["cancelled"] * 5
    assert stored(rig, whole).status == "failed"


def test_no_matching_agent_fails_the_run():
    rig = fleet("", hosts=[])
    whole = stored(rig, rig.request("job"))
    assert (whole.status, whole.reason) == ("failed", "no agent of queue default has role=web")


def test_an_absent_or_drained_host_is_waited_for_from_its_turn_and_then_counts_as_failed():
    rig = fleet("", hosts=HOSTS[:4], each="at_once: 1")
    rig.vanish("web-2")
    rig.vanish("web-3")
    agents.set_drained(rig.state, rig.state.agents["web-4"], True)
    whole = rig.request("job")
    rig.wait(HOUR)
    rig.finish(on(rig, "web-1"))
    rig.wait(9 * MINUTE)
    rig.connect("web-2", labels={"role": "web"})
    rig.finish(on(rig, "web-2"))
    rig.restart()
    rig.wait(20 * MINUTE)
    assert {host: part.reason for host, part in parts(rig, whole).items()} == {
        "web-1": "",
        "web-2": "",
        "web-3": "it waited 10 min for agent web-3, which is out of contact",
        "web-4": "it waited 10 min for agent web-4, which is drained",
    }
    assert stored(rig, whole).reason == "2 of 4 parts did not complete: web-3, web-4"


def test_a_host_that_is_only_busy_is_waited_for_however_long():
    rig = fleet("start_within: 1m", hosts=[])
    rig.connect("web-1", labels={"role": "web"}, slots=1)
    rig.apply("tasks: {other: {run: x, agents: {role: web}}}")
    other, whole = rig.request("other"), rig.request("job")
    rig.wait(5 * MINUTE)
    rig.finish(other)
    rig.finish(on(rig, "web-1"))
    assert stored(rig, whole).status == "completed"


def test_a_servers_outage_does_not_fail_a_host_that_connects_again_soon():
    rig = fleet("", hosts=HOSTS[:1])
    rig.vanish("web-1")
    rig.request("job")
    rig.restart(HOUR)
    rig.wait(3 * SECOND)
    rig.connect("web-1", labels={"role": "web"})
    assert busy(rig) == ["web-1"]


def test_the_retry_of_a_lost_part_stays_with_its_host():
    rig = fleet("retries: 1", hosts=HOSTS[:2])
    whole = rig.request("job")
    rig.finish(on(rig, "web-1"))
    rig.vanish("web-2")
    rig.wait(11 * MINUTE)
    assert not rig.running
    rig.wait(11 * MINUTE)
    assert stored(rig, whole).reason == "1 of 2 parts did not complete: web-2"


def test_a_hung_or_absent_host_costs_the_others_no_firing():
    rig = fleet("triggers: [{schedule: {every: 1m}}]", hosts=HOSTS[:3])
    rig.vanish("web-3")
    for _ in range(4):
        rig.wait(MINUTE)
        assert busy(rig) == ["web-1", "web-2"]
        rig.finish(on(rig, "web-1"))
        rig.restart()
    hung = [run for run in rig.runs() if run.details.get("host") == "web-2"]
    assert [run.status for run in hung] == ["running"] + ["cancelled"] * 3
    assert hung[1].reason == f"skipped, since run {hung[0].id} had not finished on this agent"


def test_on_each_host_runs_take_turns_or_replace_each_other_as_overlap_says():
    rig = fleet("overlap: wait", hosts=HOSTS[:2])
    rig.request("job"), rig.request("job")
    first = rig.finish(on(rig, "web-1"))
    assert busy(rig) == ["web-1", "web-2"] and on(rig, "web-1").id > on(rig, "web-2").id > first.id

    rig = fleet("overlap: replace", hosts=HOSTS[:2])
    rig.request("job")
    rig.finish(on(rig, "web-1"))
    rig.request("job")
    assert ["aborting" in on(rig, host).details for host in HOSTS[:2]] == [False, True]


def test_a_rolling_run_overlaps_as_a_whole():
    rig = fleet("overlap: skip", each="at_once: 100%")
    whole = rig.request("job")
    assert rig.request("job") == f"run {whole.id} had not finished"


def test_a_limit_counts_the_parts_and_not_the_whole():
    rig = fleet("")
    rig.apply("limits: {mirror: {concurrency: 3}}\ntasks: {job: {run: x, uses: mirror, each: {of: agents}}}")
    rig.request("job")
    assert len(rig.running) == 3


def on_a_named_queue(keys):
    return f"""
        queues: {{web: {{{keys}}}}}
        tasks:
          job: {{run: x, queue: web, agents: {{role: web}}, each: {{of: agents}}}}
          plain: {{run: x, queue: web, agents: {{name: agent}}, overlap: allow}}
    """


def test_a_queues_default_of_one_at_a_time_does_not_count_hosts():
    rig = fleet("", hosts=HOSTS[:3])
    rig.apply(on_a_named_queue(""))
    plain = [rig.request("plain") for _ in range(3)]
    whole = rig.request("job")
    for _ in range(2):
        assert [run.id for run in rig.running if not run.part_of] == [plain[0].id]
        assert len(rig.running) == rig.state.queues["web"].running == 4
        rig.restart()
    rig.finish(rig.state.runs[plain[0].id])
    assert [run.id for run in rig.running if run.part_of != whole.id] == [plain[1].id]


def test_hosts_wait_while_their_queue_is_paused():
    rig = fleet("", hosts=HOSTS[:3])
    rig.apply(on_a_named_queue(""))
    rig.request("plain")
    pausing.set_state(rig.state, rig.state.queues["web"], PAUSED, rig.state.now + MINUTE)
    assert waiting_for(rig.state, rig.request("job")).startswith("waiting for queue web, which is paused")
    assert len(rig.running) == 1
    rig.wait(MINUTE)
    assert len(rig.running) == 4


def test_a_stated_concurrency_counts_hosts_from_when_it_is_applied():
    rig = fleet("", hosts=HOSTS[:3])
    rig.apply(on_a_named_queue("concurrency: 1"))
    rig.request("job")
    assert busy(rig) == ["web-1"]
    rig.apply(on_a_named_queue(""))
    assert busy(rig) == HOSTS[:3]
    rig.apply(on_a_named_queue("concurrency: 1"))
    plain = rig.request("plain")
    for host in HOSTS[:3]:
        assert plain not in rig.running
        rig.finish(on(rig, host))
    assert rig.running == [plain]


def test_a_limit_may_count_for_each_item_or_for_a_parameter_of_the_whole():
    rig = Rig("""
        limits: {item: {concurrency: 1, per: ITEM}, site: {concurrency: 2, per: SITE}}
        tasks: {job: {run: x, params: {SITE: a}, uses: [item, site], overlap: allow, each: {in: [x, y, z]}}}
    """)
    rig.request("job"), rig.request("job", params={"SITE": "b"})
    assert [(run.params["SITE"], run.params["ITEM"]) for run in rig.running] == [("a", "x"), ("a", "y"), ("b", "z")]


def test_a_one_off_on_every_host_keeps_its_command_and_labels_through_a_restart():
    rig = fleet("", hosts=HOSTS[:3])
    message = Task(
        run={"line": "uptime"}, agents={"role": {"items": ["web"]}}, each={"of": "OF_AGENTS", "at_once": "1"}
    )
    job = one_offs.written(message)
    whole = lifecycle.create(
        rig.state, one_offs.task_of(rig.state, job, "default", "admin"), "submit", rig.state.now, {}
    )
    whole.job = job
    rig.commit()
    for host in HOSTS[:3]:
        rig.restart()
        assert rig.finish(on(rig, host)).job == job
    assert stored(rig, whole).status == "completed"
