"""Chains, results, approvals and parts on real processes, through the command line and the client."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from oncue.client import AccessError, AsyncClient, RefusedError, WaitTimeoutError
from tests.support.cluster import Cluster
from tests.support.waiting import wait_until

TASKS = """
tasks:
  give:
    run: printf %s "$RESULT" > "$ONCUE_RESULT"
    params: {RESULT: ""}
  take:
    run: printf %s "$VALUE"
    inputs: {VALUE: give.value}
    triggers: [{after: give}]
  spread:
    run: echo "$ITEM"; echo "n=$ITEM" > "$ONCUE_RESULT"
    each: {from: give.list}
    triggers: [{after: give}]

  count:
    run: printf 'rows=  5\\r\\n' > "$ONCUE_RESULT"; exit 24
    ok_exit_codes: [0, 24]
    triggers: [{event: {}}]
  double:
    call: steps:double
    inputs: {rows: count.rows}
    triggers: [{after: count}]

  flood: {call: "steps:flood"}
  drown: {run: "true", each: {from: flood}, triggers: [{after: flood}]}

  flaky: {run: "test -e mended"}
  sequel: {run: "true", triggers: [{after: flaky}]}

  build: {run: "true"}
  deploy: {run: "true", approval: true, overlap: allow, triggers: [{after: build}]}
  audit: {run: "true", approval: {by: [ana]}}

  slow: {run: "sleep 600", each: {in: [a, b, c], at_once: 2}}
  page: {run: "true", triggers: [{after_failure: slow}]}

  daily: {run: "until [ -e go ]; do sleep 0.05; done; exit 1", triggers: [{schedule: {at: "03:00", days: [1]}}]}
"""
STEPS = """
import json
from oncue.app import current_run

def double(rows: int):
    with open(current_run().variables["ONCUE_UPSTREAM"]) as file:
        return {"rows": rows * 2, "upstream": json.load(file)}

def flood():
    return [0] * 100_001
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("chains")) as cluster:
        (cluster.work / "steps.py").write_text(STEPS)
        cluster.add_server()
        cluster.add_agent("--app", "steps", "--slots", 8)
        cluster.apply(TASKS)
        yield cluster


def play(site, task, **params):
    """The runs of the task's chain, by task."""
    chain = site.client.wait_chain(site.client.run(task, params=params).id, timeout=60)
    return {run.task: run for run in chain.runs}


def awaiting(site, first):
    return wait_until(lambda: site.client.runs(chain=first, awaiting_approval=True))[0]


def test_a_result_passes_from_a_command_to_a_function(site):
    (chain,) = json.loads(site.cli("fire", "count", "--wait-chain", "--json", check=True).stdout)["chains"]
    count, double = chain["runs"]
    assert (chain["id"], chain["status"], chain["due_at"]) == (count["id"], "completed", count["due_at"])
    assert (count["exit_code"], double["chain_id"]) == (24, count["id"])
    upstream = {"count": {"id": count["id"], "status": "completed", "reason": "", "result": {"rows": "5"}}}
    assert double["result"] == {"rows": 10, "upstream": upstream}


def test_parts_get_their_items_as_text_and_are_listed_apart(site):
    runs = play(site, "give", RESULT='{"value": {"a": 1.10}, "list": ["$(x) y", 2]}')
    spread = runs["spread"]
    assert site.client.output(runs["take"].id) == b'{"a":1.10}'
    assert (spread.result, spread.parts.completed) == ([{"n": "$(x) y"}, {"n": "2"}], 2)
    assert site.cli("logs", spread.id).stdout == "[$(x) y] $(x) y\n[2] 2\n"
    assert "spread [$(x) y]" in site.cli("runs", "--parts-of", spread.id).stdout
    assert sorted(run.task for run in site.client.runs(chain=spread.id)) == ["give", "spread", "take"]


def test_waiting_for_a_run_says_why_its_parts_failed(site):
    site.apply("tasks: {picky: {run: 'exit $ITEM', each: {in: [0, 3]}}}")
    told = site.cli("run", "picky", "--wait").stderr
    assert "(picky [3]) failed" in told and "exited with code 3" in told and "picky [0]" not in told


@pytest.mark.parametrize(
    ("result", "failed", "words"),
    [
        ('{"valeu": 1, "list": []}', "take", 'has no "value" there; it has valeu, list'),
        ('{"value": 1, "list": "a b"}', "spread", 'it is not a list, but "a b"'),
    ],
)
def test_a_bad_result_fails_the_one_run_that_needs_it(site, result, failed, words):
    runs = play(site, "give", RESULT=result)
    assert [task for task, run in runs.items() if not run.ok] == [failed]
    assert words in runs[failed].reason


def test_too_many_parts_fail_the_run(site):
    runs = play(site, "flood")
    assert runs["flood"].result_omitted and len(site.client.get_run(runs["flood"].id).result) == 100_001
    assert runs["drown"].status == "failed" and "at most 100,000 parts" in runs["drown"].reason


def test_a_failed_chain_is_listed_shown_and_retried_once(site):
    done = site.cli("run", "flaky", "--wait-chain")
    (chain,) = site.client.chains(task="flaky", status="failed")
    assert done.returncode == 1
    assert f"└─ sequel did not start: run {chain.id} of flaky failed" in done.stdout
    assert f"run {chain.id} of flaky failed" in site.cli("chains", "--status", "Failed,waiting", "--since", "1h").stdout

    (site.work / "mended").touch()
    mended = json.loads(site.cli("retry", chain.id, "--wait-chain", "--json", check=True).stdout)
    old, new, sequel = mended["runs"]
    assert (mended["status"], old["retried_by"], sequel["task"]) == ("completed", new["id"], "sequel")
    with pytest.raises(RefusedError, match="has been retried"):
        site.client.retry(chain.id)
    with pytest.raises(RefusedError, match="nothing to retry"):
        site.client.retry_chain(chain.id)
    site.cli("retry", chain.id, "--force", check=True)


def test_a_run_waits_until_it_is_approved_or_rejected(site):
    first, second = site.client.run("build").id, site.client.run("build").id
    one, other = awaiting(site, first), awaiting(site, second)
    with pytest.raises(WaitTimeoutError, match=f"chain {first} is still waiting: run {one.id} of deploy awaits"):
        site.client.wait_chain(first, timeout=0.1)
    site.cli("approve", one.id, "--comment", "fine", check=True)
    site.cli("reject", other.id, check=True)
    assert [site.client.wait_chain(chain).status for chain in (first, second)] == ["completed", "failed"]
    assert "approved by admin" in (shown := site.cli("show", one.id).stdout) and ": fine" in shown
    site.client.retry_chain(second)
    assert awaiting(site, second).id > other.id


def test_only_those_named_may_approve(site):
    site.client.set_user("ana", roles={"default": "operator"})
    run = site.client.run("audit")
    with pytest.raises(AccessError, match="ana"):
        site.client.approve(run.id)

    async def approve():
        async with AsyncClient(site.address, token=site.client.create_token(user="ana").text) as ana:
            with pytest.raises(WaitTimeoutError):
                await ana.wait_chain(run.id, timeout=0.1)
            await ana.approve(run.id)
            return await ana.wait_chain(run.id)

    assert asyncio.run(approve()).runs[0].approval.by == "ana"


def test_aborting_a_chain_stops_its_parts_and_starts_no_follower(site):
    run = site.client.run("slow")
    wait_until(lambda: len(site.client.runs(parts_of=run.id, status="running")) == 2)
    site.cli("abort", "--chain", run.id, check=True)
    assert [(one.task, one.status) for one in site.client.wait_chain(run.id, timeout=60).runs] == [("slow", "aborted")]
    assert site.client.get_run(run.id).parts.completed == 0
    assert site.client.runs(parts_of=run.id, status=["running", "ready"]) == []


def test_a_backfill_shows_its_progress_and_its_failed_days(site):
    site.client.set_enabled("daily", False, trigger="schedule")
    site.client.backfill("daily", datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 3, 2, tzinfo=UTC))
    assert "Backfill of daily: 1 of 3 instants started." in site.cli("chains", "--task", "daily").stdout
    (site.work / "go").touch()
    wait_until(lambda: len(site.client.get_task("daily").failed_backfill_days) == 3)
    assert "3 days failed" in site.cli("tasks", "--search", "daily").stdout


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_parts_and_a_partly_met_all_outlast_a_killed_server(empty_cluster):
    cluster = empty_cluster
    cluster.add_server()
    cluster.add_agent("--slots", 4)
    cluster.apply("""
        tasks:
          list: {run: 'echo [1, 2, 3] > "$ONCUE_RESULT"'}
          copy:
            run: echo $ITEM >> began; until [ $ITEM = 1 -o -e go ]; do sleep 0.05; done; echo $ITEM > "$ONCUE_RESULT"
            each: {from: list, at_once: 1}
            triggers: [{after: list}]
          side: {run: 'echo side=done > "$ONCUE_RESULT"', triggers: [{after: list}]}
          join:
            run: echo "$COPIED $SIDE"
            inputs: {COPIED: copy, SIDE: side.side}
            triggers: [{all: [{after: copy}, {after: side}, {event: {name: rates}}]}]
    """)
    client, began = cluster.client, cluster.work / "began"
    client.fire("rates")
    first = client.run("list").id
    wait_until(lambda: client.runs(task="side", status="completed") and began.exists() and "2" in began.read_text())
    cluster.server.restart(kill=True)
    (cluster.work / "go").touch()
    chain = client.wait_chain(first, timeout=90)
    assert chain.ok and sorted(run.task for run in chain.runs) == ["copy", "join", "list", "side"]
    assert (began.read_text().split(), client.output(chain.runs[-1].id)) == (["1", "2", "3"], b"[1,2,3] done\n")
