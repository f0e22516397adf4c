"""Many tasks with one address, over virtual time."""

import json
from collections import Counter, defaultdict

from oncue.server.engine.alerts import notices
from oncue.server.engine.statuses import COMPLETED, FAILED
from oncue.server.explain import notifications
from oncue.server.notify import messages
from oncue.server.notify.digests import DigestPlanner
from oncue.server.times import SECOND
from tests.support.rig import HOUR, MINUTE, Rig


class Address:
    """Does the notifier's part, for tasks named t0, t1 and so on."""

    def __init__(self, tasks, on="failed, recovered"):
        task = {"run": "a", "notify": [{"on": on.split(", "), "to": "json://127.0.0.1"}]}
        self.rig = Rig(json.dumps({"tasks": {f"t{number}": task for number in range(tasks)}}))
        self.planner, self.sent, self.counts = DigestPlanner(), [], Counter()
        self.accepts = lambda wording: True

    def play(self, numbers, status=FAILED):
        for number in numbers:
            self.rig.play(f"t{number}", status)

    def restart(self):
        self.rig.restart()
        self.planner = DigestPlanner()
        self.rig.state.posted.update(dict.fromkeys(self.rig.state.outboxes.values()))

    def deliver(self):
        state = self.rig.state
        for outbox in state.posted:
            self.planner.add(outbox)
        state.posted.clear()
        while message := self.planner.take(state):
            wording = messages.compose(state, message, defaultdict(str), "")
            if done := self.accepts(wording):
                self.sent.append(wording)
                for outbox, its in message.items():
                    notices.settle(state, outbox, its)
                    for notice in its:
                        self.counts.update(notice.counts)
            self.planner.tried(state, message, done)
        self.rig.commit()

    def wait(self, span, step=10 * SECOND):
        self.deliver()
        for _ in range(span // step):
            self.rig.wait(step)
            self.deliver()

    @property
    def titles(self):
        return [wording.title for wording in self.sent]


def test_a_thousand_tasks_that_fail_within_a_minute_send_a_few_messages_that_count_them_all():
    address = Address(1000)
    for number in range(1000):
        address.play([number])
        address.wait(SECOND // 20, SECOND // 20)
    address.wait(MINUTE)
    assert address.titles == [*(f"t{number} failed" for number in range(5)), "199 tasks failed", "796 tasks failed"]
    digest = address.sent[5]
    assert "199 tasks failed: t5 (run 6), t6 (run 7), " in digest.text and "t104 (run 105), and 99 more." in digest.text
    assert digest.tail.startswith("--- t5 failed\nRun 6 failed on agent") and digest.tail.count("--- ") == 10
    assert not address.rig.tables["notices"]


def test_an_hours_outage_sends_a_message_every_few_minutes_and_its_end_is_told():
    address = Address(60)
    for _ in range(60):
        for first in range(0, 60, 10):
            address.play(range(first, first + 10))
            address.wait(10 * SECOND)
    assert len(address.sent) <= 14
    address.play(range(60), COMPLETED)
    address.wait(5 * MINUTE)
    assert address.counts == {"failed": 3600, "recovered": 60}
    assert (address.sent[-1].word, address.titles[-1]) == ("recovered", "60 tasks recovered")


def test_a_digest_lists_each_task_under_its_last_state_and_counts_the_rest():
    address = Address(7)
    address.play([*range(7), 0])
    address.play([6], COMPLETED)
    address.deliver()
    (digest,) = address.sent
    assert (digest.word, digest.title) == ("failed", "6 tasks failed, 1 task recovered")
    assert "tasks failed 8 times, recovered once." in digest.text
    assert (
        "failed: t0 (run 8, and 1 earlier), t1 (run 2)" in digest.text and ": t6 (run 9, and 1 earlier)." in digest.text
    )


def test_what_waits_for_a_digest_survives_a_restart_and_goes_as_one():
    address = Address(100)
    for first in (0, 50):
        address.play(range(first, first + 50))
        address.deliver()
    assert address.titles == ["50 tasks failed"]
    assert "waits its turn" in notifications.standing(address.rig.state, address.rig.state.tasks["t99"])[0]
    address.restart()
    address.deliver()
    assert address.titles == ["50 tasks failed"] * 2 and address.counts == {"failed": 100}


def test_after_a_quiet_time_tasks_get_their_own_messages_at_once_again():
    address = Address(20)
    address.play(range(10))
    address.wait(HOUR)
    address.play([10, 11])
    address.deliver()
    assert address.titles == ["10 tasks failed", "t10 failed", "t11 failed"]


def test_a_crowd_of_routine_messages_does_not_hold_back_a_failure():
    address = Address(100, "failed, completed")
    for number in range(99):
        address.play([number], COMPLETED)
        address.deliver()
    address.play([99])
    address.deliver()
    assert address.titles[19:] == ["t19 completed", "t99 failed"]


def test_a_message_that_is_never_accepted_holds_up_no_other_task():
    address = Address(2)
    address.accepts = lambda wording: wording.title != "t0 failed"
    address.play([0])
    address.wait(HOUR)
    address.play([1])
    address.deliver()
    assert address.titles == ["t1 failed"]


def test_a_dead_address_is_tried_seldom_and_gets_one_message_when_it_is_back():
    address, tries = Address(100), []
    address.accepts = tries.append
    address.play(range(100))
    address.wait(HOUR)
    assert len(tries) <= 14
    address.accepts = lambda wording: True
    address.wait(10 * MINUTE)
    assert address.titles == ["100 tasks failed"]
