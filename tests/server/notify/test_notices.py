from collections import Counter
from itertools import cycle

import pytest

from oncue.server.engine.alerts import notices
from oncue.server.engine.runs import leases
from oncue.server.engine.statuses import ABORTED, COMPLETED, FAILED, LOST
from oncue.server.times import SECOND
from tests.support.rig import DAY, HOUR, MINUTE, Rig


def rig_for(on, more=""):
    return Rig(f"tasks: {{t: {{run: a, notify: [{{on: [{on}], to: 'json://127.0.0.1'}}], {more}}}}}")


def collect(rig):
    """Does the notifier's part: takes the notices that are due."""
    sent = []
    for outbox in rig.state.outboxes.values():
        while outbox.waiting and not notices.is_held(rig.state, outbox.waiting[0]):
            sent.append(outbox.waiting[0])
            notices.settle(rig.state, outbox, outbox.waiting[:1])
    rig.commit()
    return sent


def words(rig):
    return [notice.word for notice in collect(rig)]


def play(rig, statuses, every, count):
    sent = []
    for _, status in zip(range(count), cycle(statuses)):
        rig.play("t", status)
        sent += collect(rig)
        rig.wait(every)
    return sent


def total(sent):
    return sum((Counter(notice.counts) for notice in sent), Counter())


def test_a_notice_is_in_the_commit_of_its_cause_and_survives_a_restart():
    rig = rig_for("failed")
    run = rig.request("t")
    leases.lose(rig.state, run, rig.state.agents["agent"], "the agent went away")
    batch = rig.commit()
    assert batch.finished == [run] and len(batch.changes.rows["notices"]) == 1
    rig.restart()
    assert [notice.text for notice in collect(rig)] == ["Run 1 was lost on agent agent: the agent went away"]
    rig.restart()
    assert not collect(rig)


@pytest.mark.parametrize(
    ("on", "told"),
    [
        ("failed", ["failed", "failed"]),
        ("recovered", ["recovered"]),
        ("completed", ["completed"] * 3),
        ("failed, recovered, completed", ["completed", "failed", "failed", "recovered", "completed"]),
        ("output", []),
    ],
)
def test_a_receiver_gets_one_message_for_each_run_that_it_asked_about(on, told):
    rig = rig_for(on)
    for status in (COMPLETED, FAILED, LOST, ABORTED, COMPLETED, COMPLETED):
        rig.play("t", status)
        rig.restart()
    assert words(rig) == told


def test_neither_an_attempt_that_is_retried_nor_a_dry_run_is_told():
    rig = rig_for("failed", "retries: 1")
    rig.play("t", FAILED)
    rig.wait(MINUTE)
    assert not words(rig)
    rig.finish("t", FAILED)
    assert words(rig) == ["failed"]
    rig = rig_for("completed")
    rig.play("t", dry_run=True)
    assert not words(rig)


def test_lateness_is_told_once_and_its_end_as_a_recovery():
    rig = rig_for("late, recovered", "expect: {success_within: 1h}")
    rig.wait(2 * HOUR)
    rig.restart(after=DAY)
    rig.play("t")
    assert words(rig) == ["late", "recovered"]


def test_a_task_that_only_notifies_tells_why_it_ran():
    rig = Rig("""
        tasks:
          t: {run: a, params: {REGION: eu}}
          page: {params: {REGION: ""}, triggers: [{after_failure: t, name: broke}], notify: [{to: 'json://127.0.0.1'}]}
    """)
    rig.play("t", FAILED)
    assert [n.text for n in collect(rig)] == ['Run 2 was made by the trigger "broke" when run 1 ended, with REGION=eu']


def test_each_missed_deadline_is_told():
    rig = rig_for("late", "expect: {done_by: '07:00'}")
    rig.wait(3 * DAY)
    assert words(rig) == ["late"] * 3


def test_output_of_a_run_that_is_lost_after_a_restart_is_told():
    rig = rig_for("output")
    leases.keep_output(rig.state, rig.request("t"), 0, b"hello")
    rig.commit()
    rig.restart()
    rig.finish("t", LOST)
    assert words(rig) == ["output"]


def test_failing_every_second_gives_a_few_messages_that_count_every_failure_and_the_recovery_at_once():
    rig = rig_for("failed, recovered")
    sent = play(rig, [FAILED], SECOND, 3600)
    assert len(sent) == 8
    sent += play(rig, [COMPLETED], SECOND, 1)
    assert total(sent) == {"failed": 3600, "recovered": 1}
    assert (sent[-1].word, sent[-1].last_trouble) == ("recovered", "Run 3600 failed on agent agent")


@pytest.mark.parametrize(("count", "last"), [(1800, "recovered"), (1801, "failed")])
def test_flapping_gives_a_few_messages_and_the_last_state_in_the_end(count, last):
    rig = rig_for("failed, recovered")
    sent = play(rig, [FAILED, COMPLETED], SECOND, count)
    rig.restart(after=notices.MAX_HOLD)
    sent += collect(rig)
    assert len(sent) == 9 and sent[-1].word == last and total(sent).total() == count


def test_restarts_do_not_reopen_a_flood():
    rig = rig_for("failed")
    play(rig, [FAILED], SECOND, 100)
    for _ in range(5):
        rig.restart()
        assert not play(rig, [FAILED], SECOND, 5)


@pytest.mark.parametrize(
    ("statuses", "every"), [([COMPLETED], 5 * MINUTE), ([FAILED], HOUR), ([FAILED, COMPLETED], HOUR)]
)
def test_every_message_of_an_ordinary_task_goes_out_at_once(statuses, every):
    assert len(play(rig_for("failed, completed, recovered"), statuses, every, 100)) == 100


def test_routine_messages_do_not_hold_back_a_failure():
    rig = rig_for("failed, completed")
    play(rig, [COMPLETED], SECOND, 100)
    assert [notice.word for notice in play(rig, [FAILED], SECOND, 1)] == ["failed"]


def test_a_clock_that_goes_back_holds_nothing_for_long():
    rig = rig_for("failed")
    sent = play(rig, [FAILED], SECOND, 100)
    rig.jump(rig.state.now - DAY)
    assert total(sent + play(rig, [FAILED], SECOND, 1)) == {"failed": 101}


def test_a_dead_receiver_cannot_fill_the_store():
    rig = rig_for("completed")
    for _ in range(300):
        rig.play("t")
        rig.wait(HOUR)
    assert len(rig.tables["notices"]) == notices.MAX_WAITING
    sent = collect(rig)
    assert total(sent) == {"completed": 300} and sent[-1].run_id == 300 and not rig.tables["notices"]


def test_a_task_without_alerts_stores_nothing_for_them():
    rig = Rig("tasks: {t: {run: a}}")
    rig.play("t", FAILED)
    state = rig.state
    assert not (state.outboxes or state.timers or state.tasks["t"].memory.trouble or rig.tables["notices"])
