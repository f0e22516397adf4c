"""Drives the engine through random commands, clock steps, restarts and lost agents, against a literal judge."""

import contextlib
from collections import Counter
from random import Random

import pytest

from oncue.server.engine import apply
from oncue.server.engine.dispatch import dispatcher
from oncue.server.engine.persistence import saving
from oncue.server.engine.queues import gates, pausing
from oncue.server.engine.runs import commands, lifecycle
from oncue.server.engine.statuses import ABORTED, COMPLETED, DISABLED, FAILED, OPEN, PAUSED, READY, RUNNING, WORDS
from oncue.server.engine.triggers import index, scheduled
from oncue.server.errors import WrongState
from oncue.server.times import SECOND
from tests.support.rig import HOUR, MINUTE, Rig

QUEUES = {"default": 0, "serial": 1, "pair": 2}
FILES = ["flag-1", "flag-2"]
FINAL = {"completed", "failed", "aborted", "lost", "cancelled"}


def task_file(random):
    lines = ["queues: {serial: {lease: 30s}, pair: {concurrency: 2}}", "tasks:"]
    for number in range(7):
        keys = [f"queue: {random.choice(list(QUEUES))}", f"priority: {random.choice([1, 5, 5, 9])}"]
        options = [
            f"overlap: {random.choice(['skip', 'wait', 'allow', 'allow', 'replace'])}",
            f"trigger_path: {random.choice(FILES)}",
            "retries: 1",
            "start_within: 10m",
            *[f"needs: [t{random.randrange(number)}]" for _ in range(min(number, 1))],
        ]
        keys += [option for option in options if random.random() < 0.3]
        missed = random.choice(["skip", "latest", "latest", "all"])
        triggers = ["{event: {}}", f"{{name: clock, schedule: {{every: {number % 3 + 2}m, missed: {missed}}}}}"]
        if number and random.random() < 0.5:
            triggers.append(f"{{{random.choice(['after', 'after_failure'])}: t{random.randrange(number)}}}")
        lines.append(f"  t{number}: {{run: x, {', '.join(keys)}, triggers: [{', '.join(triggers)}]}}")
    return "\n".join(lines)


def name_of(run):
    return run.task if isinstance(run.task, str) else run.task.definition.name


class Judge:
    def __init__(self, rig):
        self.rig = rig
        self.finals = {}
        self.acknowledged = {}

    def gates_open(self, run):
        """Worked out from the runs alone, not from the engine's counters and lanes."""
        state, task = self.rig.state, run.task.definition
        running = [other for other in state.runs.values() if other.status == RUNNING]
        limit = QUEUES[run.queue.definition.name]
        begun = {other.task.definition.name for other in state.runs.values() if other.attempt}
        needs = set(() if "force" in run.details else task.needs)
        if run.chain_id and needs:
            # Its own chain's run of a needed task speaks first, and running that task by hand mends the chain.
            stored = [(each, each.chain_id or each.id) for each in self.rig.runs() if each.task in needs]
            stored += [(each, each.chain) for each in state.finished if each.task.definition.name in needs]
            own = [each for each, chain in stored if chain == run.chain or each.trigger == "manual"]
            for name in needs.intersection(run.details.get("met", ())):
                assert any(name_of(each) == name and each.status in ("completed", COMPLETED) for each in own), (
                    "closed gate"
                )
                needs.remove(name)
            waited_for = [each for each in state.runs.values() if each.chain == run.chain and name_of(each) in needs]
            assert not run.awaits or waited_for or any(each.status not in ("completed", COMPLETED) for each in own), (
                "left waiting"
            )
        return (
            run.status == READY
            and not run.awaits
            and run.not_before <= state.now
            and run.queue.state == OPEN
            and not (limit and sum(other.queue is run.queue for other in running) >= limit)
            and (task.overlap == "allow" or all(other.task is not run.task for other in running))
            and all(name not in begun and state.tasks[name].last.status == COMPLETED for name in needs)
        )

    def fits(self, run, agent):
        hello, served = self.rig.hellos.get(agent.id, (None, None))
        path = run.details.get("trigger_path", run.task.definition.trigger_path)
        return (
            hello is not None
            and len(agent.runs) < hello.slots
            and run.queue.definition.name in served
            and (not path or agent.paths.get(path))
        )

    def starting(self, run, agent):
        limit = QUEUES[run.queue.definition.name]
        assert not limit or sum(other.status == RUNNING for other in run.queue.runs.values()) < limit, "over its limit"
        assert self.gates_open(run) and self.fits(run, agent), "closed gate"
        rivals = [
            other for other in self.rig.state.runs.values() if (other.priority, other.id) < (run.priority, run.id)
        ]
        # A queue that is waiting to hear whether a trigger path exists sits out, so another may go before it.
        asking = any(None in each.paths.values() for each in self.rig.state.agents.values())
        rivals = [other for other in rivals if not asking or other.queue is run.queue]
        assert not any(self.gates_open(other) and self.fits(other, agent) for other in rivals), "priority order"

    def check(self):
        state, stored = self.rig.state, {run.id: run for run in self.rig.runs()}
        instants = Counter((run.task, run.due_at) for run in stored.values() if run.trigger == "clock")
        assert max(instants.values(), default=1) == 1, "an instant fired twice"
        for run_id, task in self.acknowledged.items():
            run = stored.get(run_id)
            assert run and run.task == task and (run.status in FINAL or run_id in state.runs), "event lost"
        for run in stored.values():
            if run.status in FINAL or run.id in self.finals:
                assert self.finals.setdefault(run.id, run.status) == run.status, "final state changed"
        assert {run.id: run.status for run in stored.values() if run.status not in FINAL} == {
            run.id: WORDS[run.status] for run in state.runs.values()
        }, "event lost: the store and the engine differ"
        for run in state.runs.values():
            assert not (self.gates_open(run) and any(self.fits(run, a) for a in state.agents.values())), "left waiting"


def step(rig, judge, random):
    state, chance = rig.state, random.random()
    task = random.choice(list(state.tasks))
    waiting = list(state.runs.values())
    if chance < 0.30 and (reachable := [run for run in rig.running if run.agent_id in rig.hellos]):
        rig.finish(random.choice(reachable), random.choice([COMPLETED] * 5 + [FAILED, FAILED, ABORTED]))
    elif chance < 0.45:
        if run := rig.fire(task).run:
            judge.acknowledged[run.id] = task
    elif chance < 0.50:
        rig.request(task, **random.choice([{}, {"force": True}]))
    elif chance < 0.62 and waiting:
        run, word = random.choice(waiting), random.choice(["hold", "release", "release", "cancel", "abort", "edit"])
        with contextlib.suppress(WrongState):
            if word == "edit":
                at = random.choice([None, 0, state.now + MINUTE])
                more = random.choice([{}, {"trigger_path": random.choice(["", *FILES])}])
                commands.edit(state, [run], None, random.randint(1, 9), at, more)
            else:
                commands.take_step(state, word, [run], "someone")
    elif chance < 0.76:
        rig.wait(random.choice([SECOND, 20 * SECOND, 2 * MINUTE]))
    elif chance < 0.80:
        rig.jump(state.now + random.choice([-HOUR // 6, -3 * MINUTE, -5 * SECOND, 3 * MINUTE, HOUR // 6]))
    elif chance < 0.85:
        rig.restart(random.choice([0, 0, 5 * MINUTE, -3 * MINUTE]))
    elif chance < 0.90:
        rig.files ^= {random.choice(FILES)}
    elif chance < 0.95:
        name = random.choice("abc")
        if name in rig.hellos and random.random() < 0.4:
            rig.vanish(name)
        else:
            served = random.sample(list(QUEUES), random.randint(2, 3))
            rig.connect(name, life=random.choice("12"), queues=served, slots=random.randint(1, 3))
    elif chance < 0.97:
        queue = state.queues[random.choice(list(QUEUES))]
        pausing.set_state(state, queue, random.choice([OPEN, OPEN, OPEN, PAUSED, DISABLED]))
    elif chance < 0.99:
        index.switch(state, state.tasks[task], random.random() < 0.7, "someone")
    else:
        rig.apply(task_file(random))
    rig.commit()


def play(seed, monkeypatch, steps=250):
    random = Random(seed)
    rig = Rig(task_file(random), slots=0)
    judge, start = Judge(rig), lifecycle.start

    def judged_start(state, run, agent, token):
        judge.starting(run, agent)
        start(state, run, agent, token)

    with monkeypatch.context() as patch:
        patch.setattr(lifecycle, "start", judged_start)
        rig.connect("a", queues=list(QUEUES), slots=2)
        for _ in range(steps):
            step(rig, judge, random)
            judge.check()
    return rig


@pytest.mark.parametrize("seed", range(25))
def test_the_rules_hold_whatever_happens(seed, monkeypatch):
    assert len(play(seed, monkeypatch).runs()) > 10


def forget_fired_instants(patch):
    patch.setattr(scheduled, "_end_streak", lambda state, trigger: None)


def skip_writing_some_runs(patch):
    cut = saving.cut

    def lossy(state):
        state.dirty_runs = [run for run in state.dirty_runs if run.trigger != "event" or run.id % 7]
        return cut(state)

    patch.setattr(saving, "cut", lossy)


def ignore_limits(patch):
    install = apply._install_queue

    def widen(state, definition):
        definition.concurrency = 0
        install(state, definition)

    patch.setattr(apply, "_install_queue", widen)


def ignore_other_lanes(patch):
    start_runs = dispatcher._Pass._start_runs
    patch.setattr(dispatcher._Pass, "_start_runs", lambda self, pool, lane, _: start_runs(self, pool, lane, 1 << 64))


def ignore_needs(patch):
    patch.setattr(gates.Needs, "is_shut", lambda self, rank: False)


def revive_finished_runs(patch):
    restart = Rig.restart

    def reviving(rig, after=0):
        for run_id, row in rig.run_rows.items():
            if row[1] == FAILED:
                rig.run_rows[run_id] = (run_id, READY, *row[2:7], 0, *row[8:])
        restart(rig, after)

    patch.setattr(Rig, "restart", reviving)


@pytest.mark.parametrize(
    ("sabotage", "complaint"),
    [
        (forget_fired_instants, "an instant fired twice"),
        (skip_writing_some_runs, "event lost"),
        (ignore_limits, "over its limit"),
        (ignore_other_lanes, "priority order"),
        (ignore_needs, "closed gate"),
        (revive_finished_runs, "final state changed"),
    ],
)
def test_the_judge_notices_a_broken_rule(sabotage, complaint, monkeypatch):
    sabotage(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(25):
            play(seed, monkeypatch)
