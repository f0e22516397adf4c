"""What the server says of chains, through its operations on real processes."""

import datetime

import pytest

from oncue.client import AccessError, NotFoundError
from tests.support.waiting import program, wait_until

TASKS = """
    tasks:
      days:
        run: case "$ONCUE_DUE_AT" in 2020-01-0[37]*) exit 1;; esac
        triggers: [{schedule: {at: "02:00"}, enabled: false}]
      split:
        run: echo "working on $ITEM"; [ "$ITEM" != bad ]
        each: {in: [good, bad]}
      after-split: {run: "true", triggers: [{after: split}]}
      start:
        run: python3 -c "print([0] * $SIZE)" > "$ONCUE_RESULT"
        params: {SIZE: 1}
      tell: {run: cat "$ONCUE_UPSTREAM" > "$ONCUE_RESULT", each: {in: [a, b]}, triggers: [{after: start}]}
      night: {run: "true"}
      backup: {run: "test -e disk", triggers: [{after: night}]}
      load: {run: "true", needs: [backup], triggers: [{after: night}]}
      hosts: {run: echo $TENANT, each: {of: agents}, params: {TENANT: a}, overlap: wait, overlap_by: TENANT}
      echo:
        run: curl -s --noproxy '*' -u :secret -d '' %s/events/echo
        triggers: [{event: {password: secret}}]
"""


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.apply(TASKS % module_cluster.server.http_url)
    return module_cluster


def test_tasks_and_why_show_each_failed_day_of_a_backfill(cluster):
    client = cluster.client
    client.backfill("days", datetime.date(2020, 1, 1), datetime.date(2020, 1, 10))
    wait_until(lambda: len(client.runs(task="days", status=["completed", "failed"])) == 10)
    days = client.get_task("days").message.failed_backfill_days
    assert [day.ToDatetime().day for day in days] == [3, 7]
    assert sum("backfill's day" in line for line in client.why("days")) == 2
    client.dismiss(task="days")
    assert not client.get_task("days").message.failed_backfill_days


def test_why_names_the_failed_part_and_the_follower_that_did_not_start(cluster):
    run = cluster.run("split")
    said = "\n".join(cluster.client.why(run.id))
    assert 'the part for "bad", failed' in said and "working on bad" in said
    assert f"after-split did not start: run {run.id} of split failed" in said and f"retry --chain {run.id}" in said
    assert cluster.client.output(run.id) == b"[good] working on good\n[bad] working on bad\n"
    assert [each.id for each in cluster.client.runs(task="split")] == [run.id]
    assert cluster.client.purge(run.id) == 1
    with pytest.raises(NotFoundError):
        cluster.client.get_run(run.id + 1)


@pytest.mark.parametrize(("size", "said"), [(1, {"result": [0]}), (5000, {"result": None, "result_omitted": True})])
def test_each_part_knows_the_runs_upstream_but_not_their_large_results(cluster, size, said):
    start, tell = cluster.client.wait_chain(cluster.client.run("start", params={"SIZE": size}).id, timeout=60).runs
    assert tell.result == [{"start": {"id": start.id, "status": "completed", "reason": ""} | said}] * 2


def test_a_part_for_a_host_keeps_its_item_under_overlap_by(cluster):
    run = cluster.run("hosts")
    assert [part.item for part in cluster.client.runs(parts_of=run.id)] == ["agent-1"]
    assert cluster.client.output(run.id) == b"[agent-1] a\n"


def test_a_chain_has_failed_when_all_that_is_left_needs_its_failed_run(cluster):
    chain = cluster.client.wait_chain(cluster.client.run("night").id, timeout=60)
    assert (chain.status, [run.status for run in chain.runs]) == ("failed", ["completed", "failed", "ready"])
    (cluster.work / "disk").touch()
    assert cluster.client.wait_chain(cluster.client.retry_chain(chain.id).id, timeout=60).ok


def test_a_chain_that_lacks_what_it_needs_is_listed_as_failed_after_the_failure_is_purged(cluster):
    cluster.apply("""
        tasks:
          dusk: {run: "true"}
          dump: {run: "false", triggers: [{after: dusk}]}
          upload: {run: "true", needs: [dump], triggers: [{after: dusk}]}
    """)
    client = cluster.client
    chain = client.wait_chain(client.run("dusk").id, timeout=60)
    assert client.purge(task="dump") == 1
    assert client.chain(chain.id).status == "failed"
    assert chain.id in [each.id for each in client.chains(status="failed")]
    assert [each.id for each in client.chains(task="upload", status="failed")] == [chain.id]


def test_repeating_the_step_that_gave_a_wrong_result_mends_the_chain(cluster):
    text = """
        tasks:
          count: {run: 'echo %s=1 > "$ONCUE_RESULT"'}
          between: {run: "true", triggers: [{after: count}]}
          use: {run: "true", inputs: {N: count.rows}, triggers: [{after: between}]}
    """
    client = cluster.client
    cluster.apply(text % "rosw")
    first = client.run("count").id
    assert client.wait_chain(first, timeout=60).status == "failed"
    assert client.wait_chain(client.retry(first)[0].id, timeout=60).reason.count("of use failed") == 1
    cluster.apply(text % "rows")
    assert client.wait_chain(client.retry(first, force=True)[0].id, timeout=60).ok


def test_whoever_repeats_or_alters_anothers_run_may_not_approve_it(cluster):
    cluster.apply("tasks: {pay: {run: 'test $SUM = 1', params: {SUM: 1}, approval: {not_by_starter: true}}}")
    cluster.client.set_user("ana", roles={"default": "editor"})
    starter, ana = cluster.client, cluster.connect(cluster.client.create_token(user="ana").text)
    paid, failed = (ana.wait(ana.approve(starter.run("pay", params={"SUM": n}).id)[0].id, timeout=60) for n in (1, 2))
    ana.approve(ana.retry(failed.id)[0].id)  # mending is no new work
    for run in (*ana.retry(paid.id), *ana.edit(starter.run("pay").id, params={"SUM": 1000})):
        for user in (ana, starter):
            with pytest.raises(AccessError, match="someone else must"):
                user.approve(run.id)


CHANGING = """
    tasks:
      %(first)s: {run: 'echo n=7 > "$ONCUE_RESULT"', %(more)s}
      slow:
        run: 'echo "$N $%(item)s"; while test -e wait; do sleep 0.05; done'
        each: {in: [a, b], at_once: 1, as: %(item)s}
        inputs: {N: %(first)s.n, %(input)s}
        triggers: [{after: %(first)s}]
      last: {run: echo "$N", inputs: {N: %(first)s.n}, triggers: [{after: slow}]}
"""


def change_under_way(cluster, first, /, **changes):
    """Applies the changes between the two parts of `slow`, and gives the chain once it has ended."""
    keys = {"first": first, "more": "", "item": "ITEM", "input": ""}
    cluster.apply(CHANGING % keys)
    (cluster.work / "wait").touch()
    chain = cluster.client.run(first).id
    wait_until(lambda: any(cluster.client.output(run.id) for run in cluster.client.runs(task="slow", status="running")))
    cluster.apply(CHANGING % (keys | changes))
    (cluster.work / "wait").unlink()
    return cluster.client.wait_chain(chain, timeout=60)


def test_a_chain_under_way_keeps_its_inputs_and_items_under_their_new_names(cluster):
    _, slow, last = change_under_way(cluster, "old", first="new", more="renamed_from: old", item="TABLE").runs
    assert (cluster.client.output(slow.id), cluster.client.output(last.id)) == (b"[a] 7 a\n[b] 7 b\n", b"7\n")


def test_no_job_starts_without_an_input_that_was_added_after_its_run_began(cluster):
    chain = change_under_way(cluster, "source", input="ALL: source")
    assert "got the input ALL after" in cluster.client.runs(parts_of=chain.runs[1].id)[1].reason
    assert cluster.client.wait_chain(cluster.client.retry_chain(chain.id).id, timeout=60).ok


def test_a_metric_points_to_a_job_that_fires_its_own_event(cluster):
    def metrics():
        return cluster.server.get("/metrics", {"Authorization": f"Bearer {cluster.token}"})[1]

    program("curl")
    cluster.client.fire("echo", password="secret")
    try:
        wait_until(lambda: 'oncue_task_fires_itself{project="default",task="echo"} 1' in metrics(), timeout=150)
    finally:
        cluster.client.set_enabled("echo", False)
