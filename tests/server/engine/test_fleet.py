import pytest

from oncue.server import views
from oncue.server.engine.dispatch import agents
from oncue.server.engine.statuses import FAILED
from oncue.server.errors import Invalid
from oncue.server.runtime import job_specs
from oncue.server.times import SECOND
from oncue.v1.job_pb2 import Job
from tests.support.rig import DAY, HOUR, MINUTE, Rig


def test_a_run_goes_to_an_agent_with_all_its_labels():
    rig = Rig("tasks: {job: {run: x, agents: {role: web, dc: [fra, ams]}}, named: {run: x, agents: {name: db}}}")
    rig.connect("far", labels={"role": "web", "dc": "sfo"})
    rig.connect("db", labels={"role": "db", "dc": "fra"})
    run = rig.request("job")
    assert rig.reason(run) == "waiting for an agent of queue default that has dc=ams,fra and role=web"
    rig.connect("near", labels={"role": "web", "dc": "ams"})
    assert (run.agent, rig.request("named").agent) == ("near", "db")


def test_labels_grant_no_queue():
    rig = Rig("queues: {prod: {}}\ntasks: {job: {run: x, queue: prod, agents: {role: web}}}", slots=0)
    rig.connect("stranger", queues=["default"], labels={"role": "web"})
    assert rig.reason(rig.request("job")) == "waiting for an agent: none serves queue prod"


def test_a_tasks_own_watch_is_read_by_an_agent_that_runs_it():
    rig = Rig("tasks: {job: {run: x, agents: {role: db}, triggers: [{watch: {folder: /in}}]}}")
    (watch,) = rig.state.watches.values()
    assert watch.agent is None
    rig.connect("db", labels={"role": "db"})
    assert watch.agent.name == "db"


@pytest.mark.parametrize(
    ("agents", "error"),
    [("{role: []}", "has no value"), ("{'a b': x}", "not a label's name"), ("{dc: 'fra,ams'}", "has a comma")],
)
def test_labels_that_no_agent_could_have_are_refused(agents, error):
    with pytest.raises(Invalid, match=error):
        Rig(f"tasks: {{job: {{run: x, agents: {agents}}}}}")


def test_an_agent_stays_on_the_list_with_its_labels():
    rig = Rig(slots=0)
    rig.connect("web", labels={"role": "web"})
    left = rig.state.now
    rig.vanish("web")
    rig.restart()
    rig.wait(30 * DAY)
    agent = rig.state.agents["web"]
    assert (views.agent_status(agent), agent.labels["role"], agent.heard_at) == ("out of contact", "web", left)


def test_an_ephemeral_agent_leaves_when_it_stops_or_is_silent_with_no_run():
    rig = Rig("tasks: {job: {run: x, agents: {name: busy}}}", slots=0)
    for name in ("stopped", "idle", "busy"):
        rig.connect(name, ephemeral=True)
    rig.request("job")
    agents.drain(rig.state, rig.state.agents["stopped"])
    for name in ("stopped", "idle", "busy"):
        rig.vanish(name)
    assert list(rig.state.agents) == ["idle", "busy"]
    rig.restart()
    rig.wait(MINUTE)
    assert list(rig.state.agents) == ["busy"]
    rig.wait(10 * MINUTE)
    assert (rig.tables["agents"], rig.runs()[0].status) == ({}, "lost")


def test_a_drained_agent_gets_no_work_until_it_is_resumed_whoever_restarts():
    rig = Rig("tasks: {job: {run: x, overlap: allow}}")
    rig.request("job")
    agents.set_drained(rig.state, rig.state.agents["agent"], True)
    assert views.agent_status(rig.state.agents["agent"]) == "draining"
    rig.finish("job")
    rig.restart()
    rig.connect("agent", life="2")
    run = rig.request("job")
    assert views.agent_status(rig.state.agents["agent"]) == "drained"
    assert rig.reason(run) == "waiting for agent agent to be resumed: it is drained"
    agents.set_drained(rig.state, rig.state.agents["agent"], False)
    rig.commit()
    assert rig.running == [run]


@pytest.mark.parametrize(
    ("keys", "earlier_run", "length"),
    [
        ("", 0, DAY),
        ("", SECOND, 10 * MINUTE),
        ("", 2 * HOUR, 6 * HOUR),
        ("timeout: 5h", SECOND, 5 * HOUR + MINUTE),
        ("timeout: 1m", 0, 10 * MINUTE),
        ("retries: 1", 2 * HOUR, 10 * MINUTE),
        ("lease: 1m", 0, MINUTE),
        ("queue: leased", 0, 2 * MINUTE),
    ],
)
def test_the_default_lease_does_not_cut_a_healthy_job_short(keys, earlier_run, length):
    rig = Rig(f"queues: {{leased: {{lease: 2m}}}}\ntasks: {{job: {{run: x, {keys}}}}}")
    for span in (earlier_run, SECOND) if earlier_run else ():
        rig.request("job")
        rig.wait(span)
        rig.finish("job")
    rig.request("job")
    rig.vanish("agent")
    rig.restart()
    rig.wait(length)
    assert rig.running
    rig.wait(SECOND)
    assert not rig.running


def test_the_last_attempt_gets_the_long_lease():
    rig = Rig("tasks: {job: {run: x, retries: 1}}")
    run = rig.play("job", FAILED)
    rig.wait(MINUTE)
    job = Job.FromString(job_specs.job_bytes(rig.state, None, run))
    assert (run.attempt, job.lease_micros) == (2, DAY)


@pytest.mark.parametrize("change", ["first completion", "timeout", "retries", "ephemeral"])
def test_nothing_shortens_a_lease_that_was_given(change):
    rig = Rig("tasks: {job: {run: x, overlap: allow}}")
    rig.request("job")
    if change == "first completion":
        rig.play("job")
    elif change == "ephemeral":
        rig.connect("agent", ephemeral=True)
    else:
        rig.apply(
            f"tasks: {{job: {{run: x, overlap: allow, {'timeout: 1m' if change == 'timeout' else 'retries: 1'}}}}}"
        )
    rig.vanish("agent")
    rig.restart()
    rig.wait(23 * HOUR)
    assert rig.runs()[0].status == "running"


def test_failed_receivers_are_told_once_of_an_agent_that_is_out_of_contact():
    rig = Rig("tasks: {job: {run: x, notify: [{to: 'json://example.com'}]}}", now="09:00:00")
    run = rig.request("job")
    rig.vanish("agent")
    rig.wait(10 * MINUTE)
    assert "which is out of contact; its lease ends at 2027-01-05 09:00" in rig.reason(run)
    assert not rig.state.outboxes
    rig.wait(SECOND)
    rig.restart()
    rig.wait(HOUR)
    ((notice,),) = (outbox.waiting for outbox in rig.state.outboxes.values())
    assert notice.text.startswith("Run 1 is on agent agent, which has been out of contact for 10 min; its lease ends")
