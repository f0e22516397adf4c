import textwrap
from datetime import UTC, datetime, timedelta

import pytest

from oncue import taskfile
from oncue.server.errors import Invalid
from oncue.server.explain.simulate import simulate
from tests.support.rig import DAY, HOUR, MINUTE, at
from tests.support.waiting import wait_until


def play(text, start=None, length=DAY, takes=None, fails=(), events=()):
    file = taskfile.parse(textwrap.dedent(text).encode(), "tasks.yaml").definitions
    options = {"length": length, "takes": takes or {}, "fails": fails, "events": events, "timezone": "UTC"}
    return list(simulate(file, start=start or at("00:00"), **options))


def test_it_shows_waits_skips_retries_and_chains():
    entries = play(
        """
        queues: {q: {}}
        tasks:
          slow: {run: x, queue: q, triggers: [{schedule: {every: 1h}}]}
          hook: {run: x, queue: q, retries: 1, trigger_path: flag, triggers: [{event: {}}]}
          rescue: {run: x, triggers: [{after_failure: hook}]}
        """,
        length=2 * HOUR,
        takes={"slow": 90 * MINUTE},
        fails={"hook"},
        events=[("hook", at("00:10"))],
    )
    assert [(entry.at, entry.task, entry.what) for entry in entries] == [
        (at("00:00"), "slow", "started"),
        (at("00:10"), "hook", "waiting"),
        (at("01:00"), "slow", "skipped"),
        (at("01:30"), "slow", "completed"),
        (at("01:30"), "hook", "started"),
        (at("01:30:01"), "hook", "waiting"),
        (at("01:30:11"), "hook", "started"),
        (at("01:30:12"), "hook", "failed"),
        (at("01:30:12"), "rescue", "started"),
        (at("01:30:13"), "rescue", "completed"),
    ]
    assert entries[1].text == "waiting for room in queue q, which runs 1 at a time"


def test_an_all_says_once_a_moment_what_it_still_needs():
    text = """
        tasks:
          a: {run: x, triggers: [{schedule: {at: "01:00"}}]}
          b: {run: x, triggers: [{schedule: {at: "01:00"}}]}
          pair: {run: x, triggers: [{all: [{after: a}, {after: b}]}]}
          trio: {run: x, triggers: [{all: [{after: a}, {after: b}, {event: go}]}]}
    """
    pending = [(entry.task, entry.text) for entry in play(text) if entry.what == "pending"]
    assert pending == [("trio", "still needs the event go")]


def test_it_refuses_a_name_that_the_file_lacks():
    with pytest.raises(Invalid, match='no task "b"'):
        play("tasks: {a: {run: x}}", fails={"b"})


def test_it_agrees_with_a_real_run_of_the_same_file(cluster):
    cluster.add_agent(queues=["q"])
    start = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=3)
    # Nothing here depends on how long a real run takes, or on how late a busy machine notices an instant.
    text = f"""
        queues: {{q: {{}}}}
        tasks:
          a: {{run: "true", triggers: [{{schedule: {{every: 1s, start: {start.isoformat()}, max_runs: 3, missed: all}}}}], overlap: wait}}
          b: {{run: "false", queue: q, triggers: [{{after: a}}]}}
          c: {{run: "true", queue: q, triggers: [{{after_failure: b}}]}}
          d: {{run: "true", triggers: [{{after: b}}]}}
          e: {{run: "true", needs: [d], triggers: [{{after: c}}]}}
    """  # noqa: E501
    cluster.apply(text)
    applied = cluster.client.audit()[0].at  # On a busy machine that is after `start`.
    entries = play(text, start=round(applied.timestamp() * 1e6), length=MINUTE, fails={"b"})
    wait_until(lambda: sum(decision.count for decision in cluster.client.decisions("e")) == 3)
    real = [(run.task, run.status) for run in cluster.client.runs()] + [("e", "skipped")] * 3
    assert sorted(real) == sorted((e.task, e.what) for e in entries if e.what not in ("started", "waiting"))
    dues = [run.due_at.timestamp() * 1e6 for run in reversed(cluster.client.runs(task="a"))]
    assert dues == [entry.at for entry in entries if (entry.task, entry.what) == ("a", "started")]


def test_it_plays_parts_inputs_and_approvals():
    entries = play(
        """
        defaults: {run: x}
        tasks:
          discover: {triggers: [{schedule: {at: "01:00"}}]}
          extract: {each: {from: discover.tables, at_once: 2}, triggers: [{after: discover}]}
          load: {inputs: {N: extract.0.rows, DAY: discover.day}, approval: {by: [ana]}, triggers: [{after: extract}]}
        """
    )
    started = [((entry.at - at("01:00")) // 10**6, entry.task) for entry in entries if entry.what == "started"]
    assert started == [(0, "discover"), *[(1, "extract")] * 3, (2, "extract"), (3, "load")]
    assert [entry.text for entry in entries if entry.what == "waiting"] == [
        "held until ana approves it; taken as given"
    ]
    assert (entries[-1].task, entries[-1].what) == ("load", "completed")
