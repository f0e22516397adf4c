"""Making and steering runs through a real server and agent."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from oncue.client import OncueError
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.apply("""
        queues: {unserved: {}, other: {}}
        tasks:
          echo: {run: 'echo "$WORD"', params: {WORD: hello}, overlap: allow}
          fail: {run: 'cat "$ONCUE_PAYLOAD"; echo " $WORD"; exit 3', params: {WORD: x}, triggers: [{event: {}}]}
          hook: {run: 'echo 7 > "$ONCUE_RESULT"', triggers: [{event: {password: open-sesame}}]}
          idle: {script: s.sh, args: one, queue: unserved, params: {A: "1"}}
          needy: {run: "true", needs: [idle], triggers: [{event: {}}]}
          nightly: {run: 'echo "$ONCUE_DUE_AT" >> nights', triggers: [{schedule: {at: "02:00"}, enabled: false}]}
          twice: {run: 'echo "try $ONCUE_ATTEMPT"; test "$ONCUE_ATTEMPT" = 2', retries: 1, retry_delay: 1s}
    """)
    return module_cluster


@pytest.fixture
def client(cluster):
    return cluster.client


def refused(pattern):
    return pytest.raises(OncueError, match=re.escape(pattern))


def test_a_key_gives_the_same_runs_even_after_a_restart(cluster, client):
    def calls():
        return (
            client.run("echo", key="k").id,
            client.submit(["true"], key="k").id,
            client.fire("fail", key="k").runs[0].id,
            list(client.run_many("echo", [None] * 3, key="k").ids),
        )

    first = calls()
    assert calls() == first
    cluster.server.restart(kill=True)
    assert calls() == first


def test_a_refused_firing_does_not_use_up_its_key(cluster, client):
    client.set_enabled("fail", False)
    assert client.fire("fail", key="later").no_runs[0].reason == "the task is disabled"
    client.set_enabled("fail", True)
    assert client.fire("fail", key="later").runs


def test_a_password_fires_and_waits_with_no_token_and_a_wrong_one_tells_nothing(cluster):
    stranger = cluster.connect(token="")
    run = stranger.wait(stranger.fire("hook", password="open-sesame").runs[0].id, timeout=60)
    assert (run.status, run.result) == ("completed", 7)
    messages = set()
    for name, password in [("hook", "guess"), ("nothing", "guess"), ("fail", "")]:
        with pytest.raises(OncueError) as error:
            stranger.fire(name, password=password)
        messages.add((type(error.value), str(error.value)))
    assert len(messages) == 1
    with refused("not the password"):
        stranger.wait(cluster.run("echo").id, password="open-sesame")


def test_a_retry_has_the_old_parameters_due_time_and_payload(client):
    old = client.fire("fail", params={"WORD": "again"}, payload=b"body", wait=60).runs[0]
    new = client.wait(client.retry(old.id)[0].id, timeout=60)
    assert (new.due_at, new.parent_id, new.exit_code) == (old.due_at, old.id, 3)
    assert client.output(new.id) == b"body again\n"


def test_equal_one_off_commands_run_side_by_side(client):
    ids = [client.submit(["sleep", "600"]).id for _ in range(2)]
    wait_until(lambda: {run.id for run in client.runs(status="running")} >= set(ids))
    client.abort(ids)
    assert [client.wait(run_id, timeout=60).reason for run_id in ids] == ["aborted by admin"] * 2


def test_a_run_can_be_edited_until_it_starts(cluster, client):
    run = client.submit(
        "echo $A", hold=True, params={"A": "old"}, trigger_path="never", at=datetime.now(UTC) + timedelta(1)
    )
    assert (run.status, run.title) == ("held", "Run of echo")
    client.edit(
        run.id, title="Mine", params={"A": "new"}, trigger_path="", at=datetime(2020, 1, 1, tzinfo=UTC), version=0
    )
    with refused("changed by someone else"):
        client.edit(run.id, priority=1, version=0)
    cluster.server.restart()
    client.release(run.id)
    assert (client.wait(run.id, timeout=60).title, client.output(run.id)) == ("Mine", b"new\n")
    assert client.get_run(run.id).due_at <= datetime.now(UTC)
    with refused(f"cannot edit run {run.id}: it is completed"):
        client.edit(run.id, priority=1)


def test_a_cancelled_run_stays_cancelled(client):
    run = client.run("idle")
    assert run.reason == "waiting for an agent: none serves queue unserved"
    with refused("has not finished"):
        client.retry(run.id)
    with refused("cannot purge"):
        client.purge(run.id)
    client.cancel(run.id)
    with refused(f"cannot release run {run.id}: it is cancelled"):
        client.release(run.id)


def test_a_queue_lists_its_runs_in_the_order_in_which_they_will_start(client):
    later = datetime.now(UTC) + timedelta(hours=1)
    options = [{"hold": True, "priority": 1}, {"at": later, "priority": 1}, {"priority": 9}, {"priority": 2}]
    ids = [client.submit(["true"], queue="other", **each).id for each in options]
    assert [run.id for run in client.runs(queue="other", in_start_order=True)] == ids[::-1]
    assert [run.id for run in client.runs(queue="other", status="ready")] == ids[:0:-1]
    client.set_queue_state("other", "disabled")
    with refused("queue other is disabled"):
        client.submit(["true"], queue="other")


def test_lists_page_through_every_run_once(client):
    ids = list(client.run_many("echo", [{"WORD": "a"}] * 3).ids) + list(client.run_many("idle", [None] * 2500).ids)
    assert [run.id for run in client.runs(limit=len(ids))] == ids[::-1]
    assert [run.id for run in client.runs(task="idle", status=["ready", "held"], limit=None)] == ids[:2:-1]
    client.cancel(ids[3:])
    assert client.purge(task="idle", status="cancelled") >= 2500


def test_attempts_and_their_output_are_kept(cluster, client):
    run = client.get_run(cluster.run("twice").id)
    assert (run.status, run.attempt, [attempt.status for attempt in run.attempts]) == ("completed", 2, ["failed"])
    assert (client.output(run.id), client.output(run.id, attempt=2)) == (b"try 1\ntry 2\n", b"try 2\n")


def test_a_backfill_runs_each_past_instant_in_order(cluster, client):
    assert len(client.backfill("nightly", datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 3, 4, tzinfo=UTC))) == 3
    wait_until(lambda: len(client.runs(task="nightly", status="completed")) == 3)
    assert [line[:13] for line in (cluster.work / "nights").read_text().split()] == [f"2026-03-0{d}T02" for d in "123"]


def test_a_repeating_submit_makes_a_task_that_is_disabled_if_held(cluster, client):
    cluster.cli("submit", "--every", "1h", "--hold", "--title", "Tidy up", "--", "true", check=True)
    task = client.get_task("tidy-up")
    assert (task.title, task.enabled, len(task.triggers)) == ("Tidy up", False, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.run("ecko"), 'there is no task "ecko"; did you mean "echo"?'),
        (lambda c: c.run("echo", params={"PATH": "x"}), 'task echo has no parameter "PATH"; it has: WORD'),
        (lambda c: c.run("echo", params={"WORD": "x" * 70_000}), "limited to 64 KiB"),
        (lambda c: c.run("echo", params={"WORD": "a\0b"}), "NUL"),
        (lambda c: c.run("echo", dry_run=True), "only an `update`"),
        (lambda c: c.run("needy"), "it needs idle, which has never run"),
        (lambda c: c.fire("fail", payload=bytes(2**20 + 1)), "limited to 1 MiB"),
        (lambda c: c.submit(["true"], priority=10), "priority is 1 (first) to 9 (last)"),
        (lambda c: c.submit(["true"], params={"ONCUE_TASK": "x"}), "cannot name a parameter"),
        (lambda c: c.submit(["true"], queue="nowhere"), 'there is no queue "nowhere"'),
        (lambda c: c.get_run(10**9), "there is no run 1000000000"),
        (lambda c: c.purge(), "say which runs"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_makes_no_run(client, call, message):
    before = [run.id for run in client.runs(limit=1)]
    with refused(message):
        call(client)
    assert [run.id for run in client.runs(limit=1)] == before


def test_the_due_time_is_given_in_the_zone_of_the_task(module_cluster):
    module_cluster.apply("""tasks: {berlin: {run: 'echo "$ONCUE_DUE_AT"', timezone: Europe/Berlin}}""")
    done = module_cluster.cli("run", "berlin", "--due", "2026-06-30T23:00:00Z", "--wait", check=True)
    assert done.stdout == "2026-07-01T01:00:00+02:00\n"
