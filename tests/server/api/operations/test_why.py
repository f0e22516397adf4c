from datetime import UTC, datetime, timedelta

import pytest

from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.apply("""
        queues: {unserved: {}}
        tasks:
          stuck: {run: "true", queue: unserved, triggers: [{schedule: {every: 1s}}]}
          tick: {run: "true", overlap: allow, triggers: [{schedule: {every: 1s}}]}
          twice: {run: "true", triggers: [{schedule: {every: 1s, max_runs: 1}}]}
          old: {run: "true", triggers: [{schedule: {every: 1h, expire: 2020-01-01}}]}
          yearly: {run: "true", triggers: [{schedule: {cron: "0 0 29 2 *"}}]}
          broken: {run: 'printf "disk \\033[31mfull\\n"; exit 2'}
          needy: {run: "true", needs: [broken], triggers: [{event: {}}]}
    """)
    return module_cluster


def why(cluster, subject, **options):
    return "\n".join(cluster.client.why(subject, **options))


def test_it_tells_of_overlap_and_of_a_queue_with_no_agent(cluster):
    decisions = cluster.client.decisions  # A busy server also records instants that it has missed.
    decision, *_ = wait_until(lambda: [d for d in decisions("stuck") if d.kind == "overlap" and d.count > 1])
    text = why(cluster, "stuck")
    assert "is waiting for an agent: none serves queue unserved" in text
    assert "times: run " in text and "had not finished" in text and "It fires next at" in text
    assert "had not finished" in why(cluster, "stuck", at=decision.first_at)


def test_it_follows_needs_to_the_output_of_the_failure(cluster):
    failed = cluster.run("broken")
    cluster.client.fire("needy")
    text = why(cluster, "needy")
    assert f"made no run: it needs broken, whose last run, {failed.id}, failed." in text
    assert "exited with code 2" in text and "full" in text and f"oncue retry {failed.id}" in text
    assert "\033" not in text


def test_it_explains_moments_with_a_run_disabled_and_missed(cluster):
    client = cluster.client
    (run,) = wait_until(lambda: client.runs(task="tick", status="completed", limit=1))
    assert f"Run {run.id} of tick completed" in why(cluster, "tick", at=run.due_at)
    client.set_enabled("tick", False)
    off = datetime.now(UTC) + timedelta(seconds=1)
    off += timedelta(seconds=not off.second)  # a whole minute would stand for all its seconds
    wait_until(lambda: datetime.now(UTC) > off + timedelta(seconds=1))
    client.set_enabled("tick", True)
    assert "the task was disabled by admin" in why(cluster, "tick", at=off)
    cluster.server.kill()
    down = datetime.now(UTC)
    wait_until(lambda: datetime.now(UTC) > down + timedelta(seconds=2))
    cluster.server.start()
    missed = wait_until(lambda: [d for d in client.decisions("tick") if d.kind == "missed"])[0]
    assert "was missed" in why(cluster, "tick", at=missed.first_at)


def test_it_explains_schedules_that_have_ended_or_were_not_due(cluster):
    wait_until(lambda: cluster.client.runs(task="twice"))
    assert "`max_runs` allows" in why(cluster, "twice")
    assert "it has expired" in why(cluster, "old")
    assert "was not due then" in why(cluster, "yearly", at=datetime.now(UTC))
    assert "did not exist until" in why(cluster, "yearly", at=datetime(2024, 2, 29, tzinfo=UTC))


def test_it_follows_a_chain_only_as_far_as_something_is_amiss(cluster):
    cluster.apply("""
        tasks:
          root: {run: "exit $CODE", params: {CODE: 0}, triggers: [{schedule: {cron: "0 0 29 2 *"}}]}
          left: {run: "true", triggers: [{after: root}]}
          right: {run: "true", triggers: [{after: root}]}
          both: {run: "true", triggers: [{all: [{after: left}, {after: right}]}]}
    """)
    cluster.run("root")
    wait_until(lambda: cluster.client.runs(task="both", status="completed"))
    text = why(cluster, "both")
    assert "It is waiting for all of them.\n  Its chain starts next with root, at " in text
    assert "Still missing" not in text

    failed = cluster.run("root", params={"CODE": "1"})
    text = why(cluster, "both")
    assert "Still missing: a completed run of left." in text and f"oncue retry {failed.id}" in text
    assert "It did not fire, because the last run of root did not complete." in why(cluster, "left")


def test_it_says_who_cancelled_a_run(cluster):
    run = cluster.client.submit("true", hold=True)
    cluster.client.cancel([run.id])
    assert why(cluster, run.id).startswith(f"Run {run.id} was cancelled by admin at ")


def test_a_new_run_does_not_hide_the_skips_since_the_last_finished_one(cluster):
    cluster.apply("tasks: {busy: {run: x, queue: unserved, triggers: [{event: {}}], overlap: skip}}")
    client = cluster.client
    first = client.fire("busy").runs[0]
    client.fire("busy")
    client.cancel([first.id])
    client.fire("busy")
    assert f"made no run: run {first.id} had not finished" in why(cluster, "busy")


def test_it_gives_the_error_of_a_watch(cluster):
    cluster.apply("tasks: {blind: {run: x, triggers: [{watch: {folder: nowhere}}]}}")
    wait_until(lambda: "Agent agent-1 could not read it at " in why(cluster, "blind"))
    assert "nowhere does not exist" in why(cluster, "blind")


def test_it_says_that_needs_alone_starts_nothing(cluster):
    cluster.apply("tasks: {dump: {run: 'true'}, upload: {run: 'true', needs: dump}}")
    cluster.run("dump")
    assert cluster.client.why("upload") == [
        "upload has never run.",
        "It has no triggers, so it runs only when asked.",
        "`needs` is only a condition, and starts nothing; an `after` trigger does.",
    ]


@pytest.mark.parametrize(("name", "reads"), [("inputs", "{ROWS: %s.rows}"), ("each", "{from: %s.rows}")])
def test_a_result_that_cannot_be_read_is_mended_by_retrying_the_run_that_gave_it(cluster, tmp_path, name, reads):
    client, result = cluster.client, tmp_path / "result"
    first, middle, last = (f"{name}-{step}" for step in ("first", "middle", "last"))
    cluster.apply(f"""
        tasks:
          {first}: {{run: 'cp {result} "$ONCUE_RESULT"'}}
          {middle}: {{run: "true", triggers: [{{after: {first}}}]}}
          {last}: {{run: "true", {name}: {reads % first}, triggers: [{{after: {middle}}}]}}
    """)
    result.write_text('{"row": [1]}')
    source = cluster.run(first)
    (failed,) = wait_until(lambda: client.runs(task=last, status="failed"))
    assert f"`oncue retry {source.id}` runs {first} again" in why(cluster, last)
    assert f"`oncue retry {failed.id}`" not in why(cluster, last)

    result.write_text('{"rows": [1]}')
    client.retry(source.id)
    wait_until(lambda: client.runs(task=last, status="completed"))

    by_hand = cluster.run(last)
    assert f"A retry would fail in the same way: it takes a new run of {first}" in why(cluster, by_hand.id)


def test_a_run_is_worth_retrying_once_its_input_has_been_corrected(cluster):
    tasks = """
        tasks:
          count: {run: 'echo rows=3 > "$ONCUE_RESULT"'}
          show: {run: "true", inputs: {ROWS: count.%s}, triggers: [{after: count}]}
    """
    cluster.apply(tasks % "rwos")
    cluster.run("count")
    (failed,) = wait_until(lambda: cluster.client.runs(task="show", status="failed"))
    cluster.apply(tasks % "rows")
    assert f"`oncue retry {failed.id}` runs it again" in why(cluster, "show")
