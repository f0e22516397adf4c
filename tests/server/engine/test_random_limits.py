"""Drives limits through random runs, restarts and changes, against a judge that knows nothing of gates."""

import contextlib
from random import Random

import pytest

from oncue.server.engine.queues import limits, pausing
from oncue.server.engine.runs import commands, lifecycle
from oncue.server.engine.statuses import COMPLETED, FAILED, OPEN, PAUSED, READY, RUNNING
from oncue.server.errors import WrongState
from oncue.server.times import SECOND
from tests.support.rig import MINUTE, Rig

SLOTS = 4
ROOM = {"a": 1, "b": 2, "tenant": 1, "api": 3}  # in the order in which a run claims room
LIMITS = """
queues: {q: {concurrency: 3}}
limits:
  a: {concurrency: 1}
  b: {concurrency: 2}
  tenant: {concurrency: 1, per: WHO}
  api: {rate: 3/m}
  night: {closed: [{between: 00:03-00:05}]}
tasks:
"""
# A run keeps room in a limit only while it has room in these.
AFTER = {"a": ("api", "tenant"), "b": ("api", "tenant"), "api": ("tenant",), "tenant": ()}


def task_file(random):
    lines = [LIMITS]
    for number in range(5):
        uses = ", ".join(name for name in [*ROOM, "night"] if random.random() < 0.45)
        overlap = random.choice(["overlap: allow", "overlap: allow", "overlap: wait", "overlap_by: WHO"])
        keys = f"queue: {random.choice(['q', 'default'])}, priority: {random.choice([3, 5, 5])}, {overlap}"
        lines.append(f"  t{number}: {{run: x, params: {{WHO: x}}, retries: 1, uses: [{uses}], {keys}}}")
    return "\n".join(lines)


class Judge:
    def __init__(self, rig):
        self.rig = rig
        self.starts = []

    def running(self):
        return [run for run in self.rig.state.runs.values() if run.status == RUNNING]

    def shares(self, name, run, other):
        return name in other.task.definition.uses and (name != "tenant" or run.params == other.params)

    def room(self, name, run):
        if name == "api":
            return ROOM[name] - sum(at > self.rig.state.now - MINUTE for at in self.starts)
        return ROOM[name] - sum(self.shares(name, run, other) for other in self.running())

    def only_limits_hold(self, run):
        state, task, running = self.rig.state, run.task.definition, self.running()
        rivals = [other for other in running if other.task is run.task]
        return (
            run.status == READY
            and run.not_before <= state.now
            and len(running) < SLOTS
            and run.queue.state == OPEN
            and (task.queue != "q" or sum(other.queue is run.queue for other in running) < 3)
            and (task.overlap == "allow" or all(task.overlap_by and other.params != run.params for other in rivals))
            and not ("night" in task.uses and 3 <= state.now // MINUTE % (24 * 60) < 5)
        )

    def has_room(self, name, run):
        room = self.room(name, run)
        return room > 1 or (room == 1 and not any(self.claims(name, other, run) for other in self.before(run)))

    def before(self, run):
        return [other for other in self.rig.state.runs.values() if (other.priority, other.id) < (run.priority, run.id)]

    def claims(self, name, run, rival):
        later = [other for other in AFTER[name] if other in run.task.definition.uses]
        return (
            self.shares(name, rival, run) and self.only_limits_hold(run) and all(self.has_room(n, run) for n in later)
        )

    def may_start(self, run):
        names = [name for name in run.task.definition.uses if name in ROOM]
        return self.only_limits_hold(run) and all(self.has_room(name, run) for name in names)

    def starting(self, run):
        assert all(self.room(name, run) > 0 for name in run.task.definition.uses if name in ROOM), "over a limit"
        assert self.only_limits_hold(run), "closed gate"
        assert self.may_start(run), "took room that was kept"
        if "api" in run.task.definition.uses:
            self.starts.append(self.rig.state.now)


def step(rig, random):
    state, chance = rig.state, random.random()
    if chance < 0.35:
        if len(state.runs) < 15:
            rig.request(random.choice(list(state.tasks)), **random.choice([{}, {"params": {"WHO": "y"}}]))
    elif chance < 0.65 and rig.running:
        rig.finish(random.choice(rig.running), random.choice([COMPLETED] * 4 + [FAILED]))
    elif chance < 0.75 and state.runs:
        run, word = random.choice(list(state.runs.values())), random.choice(["hold", "release", "cancel", "edit"])
        with contextlib.suppress(WrongState):
            if word == "edit":
                commands.edit(state, [run], None, random.randint(1, 9), None, {"params": {"WHO": random.choice("xy")}})
            else:
                commands.take_step(state, word, [run], "someone")
    elif chance < 0.92:
        rig.wait(random.choice([SECOND, 25 * SECOND]))
    elif chance < 0.96:
        pausing.set_state(state, state.queues["q"], random.choice([OPEN, OPEN, PAUSED]))
    else:
        rig.restart(random.choice([0, 10 * SECOND]))
    rig.commit()


def play(seed, monkeypatch):
    random = Random(seed)
    rig = Rig(task_file(random), slots=SLOTS)
    judge, start = Judge(rig), lifecycle.start
    with monkeypatch.context() as patch:
        patch.setattr(lifecycle, "start", lambda state, run, *more: judge.starting(run) or start(state, run, *more))
        for _ in range(200):
            step(rig, random)
            assert not any(map(judge.may_start, rig.state.runs.values())), "left waiting"
    return rig


@pytest.mark.parametrize("seed", range(20))
def test_limits_hold_and_hold_up_nothing_needlessly(seed, monkeypatch):
    assert sum(run.status == "completed" for run in play(seed, monkeypatch).runs()) > 3


@pytest.mark.parametrize(
    ("subject", "name", "broken", "complaint"),
    [
        (limits, "restore", lambda state, rows: limits.install(state), "over a limit"),
        (limits, "_contenders", lambda lane: (), "took room that was kept"),
        (limits, "recheck_claims", lambda state: None, "left waiting"),
    ],
)
def test_the_judge_notices_a_broken_rule(subject, name, broken, complaint, monkeypatch):
    monkeypatch.setattr(subject, name, broken)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(20):
            play(seed, monkeypatch)
