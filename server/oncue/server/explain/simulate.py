"""Plays the real engine over virtual time. Only the world around it is made up: the clock, agents, and callers."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from random import Random
from typing import NamedTuple

from oncue.server import definitions
from oncue.server.definitions.model import Catalog
from oncue.server.engine import apply, loop, timers
from oncue.server.engine.chains import matching
from oncue.server.engine.dispatch import agents
from oncue.server.engine.dispatch.waiting import waiting_for
from oncue.server.engine.persistence import restore, saving
from oncue.server.engine.queues import trigger_paths
from oncue.server.engine.runs import approvals, leases
from oncue.server.engine.state import Agent, Run, State
from oncue.server.engine.statuses import COMPLETED, FAILED, HELD, READY, WORDS
from oncue.server.engine.triggers import events, scheduled
from oncue.server.errors import Invalid
from oncue.server.explain import made_up
from oncue.server.times import SECOND
from oncue.v1 import agent_service_pb2 as pb
from oncue.v1 import definitions_pb2

USUALLY_TAKES = SECOND
SLOTS = 1_000_000


class Entry(NamedTuple):
    at: int
    task: str
    run_id: int  # 0 for a firing that made no run
    what: str  # started, waiting, skipped, pending (an `all`), late, or a final status
    text: str


def simulate(
    file: definitions_pb2.Definitions,
    *,
    start: int,
    length: int,
    takes: Mapping[str, int],
    fails: Collection[str],
    events: Iterable[tuple[str, int]],
    timezone: str,
) -> Iterator[Entry]:
    """Every trigger path exists, every `if` holds and no watch sees a change. Approvals are given at once, and a
    list that only a run could know has three items. Raises Invalid before the first entry.
    """
    plan = definitions.check(file, timezone=timezone, now=start)
    plan.raise_errors()
    # Starting a moment early lets an instant at `start` itself fire.
    state = restore.restore(Catalog(timezone), start - 1, dict.fromkeys(restore.TABLES, ()), ())
    state.random = Random(0)
    apply.install(state, plan.revision)
    span = range(start, start + length)
    return World(state, takes, fails, list(events), span).play(span.start, span.stop)


class World:
    def __init__(
        self, state: State, takes: Mapping[str, int], fails: Collection[str], fired: list[tuple[str, int]], span: range
    ) -> None:
        if unknown := [name for name in chain(takes, fails) if name not in state.tasks]:
            raise Invalid(f'the file has no task "{unknown[0]}"')
        for name, at in fired:
            if name not in state.listeners:
                raise Invalid(f'the file has no event "{name}"')
            if at < span.start:
                raise Invalid(f'the event "{name}" comes before the simulation begins')
            if at >= span.stop:
                raise Invalid(f'the event "{name}" comes after the simulation ends; give a longer --for')
            timers.set_alarm(state, at, _fire, name)
        self.state, self.takes, self.fails = state, takes, fails
        self._history, self._results = made_up.History(), made_up.results(state)
        self.told = Counter[int]()  # how many firings of each decision have been shown
        tasks = [task.definition for task in state.tasks.values()]
        apps, users = {task.app for task in tasks}, {task.user for task in tasks}
        capabilities = {name for task in tasks for name in task.requires}
        # One agent does everything, and tasks that choose by labels each get one that has them.
        for number, selector in enumerate(dict.fromkeys([(), *(task.agents for task in tasks)])):
            labels = {label: values[0] for label, values in selector}
            name = labels.pop("name", f"simulated-{number}" if number else "simulated")
            hello = pb.Hello(id=str(number), life="1", name=name, slots=SLOTS, labels=labels)
            hello.apps.extend(apps)
            hello.users.extend(users)
            hello.capabilities.extend(capabilities)
            agents.connect(state, hello, None)

    def play(self, start: int, end: int) -> Iterator[Entry]:
        state, at = self.state, start
        while at < end:
            loop.advance(state, max(at, state.now), 0)
            timers.ring(state, SLOTS)
            self._answer()
            batch = saving.cut(state)
            yield from self._tell(batch)
            self._history.take(batch)
            for query, then in batch.lookups:
                then(query(self._history))
            at = at if state.has_follow_up or state.dirty_gates else timers.next_alarm(state) or end

    def _answer(self) -> None:
        state = self.state
        loop.settle(state)
        while state.checks or self._asked_paths():
            while state.checks:
                scheduled.answered(state, state.checks.pop(), pb.Answer(rows=b"{}\n" * made_up.ITEMS))
            for agent, path in self._asked_paths():
                trigger_paths.seen(state, agent, path, True)
            loop.settle(state)

    def _asked_paths(self) -> list[tuple[Agent, str]]:
        everyone = self.state.agents.values() if self.state.path_lanes else ()
        return [(agent, path) for agent in everyone for path, exists in agent.paths.items() if exists is None]

    def _tell(self, batch: saving.Batch) -> Iterator[Entry]:
        state, now = self.state, self.state.now
        for run in batch.finished:
            yield Entry(now, run.task.definition.name, run.id, WORDS[run.status], run.reason)
        partly_met: dict[tuple[str, str], None] = {}
        for row in batch.changes.rows.get("decisions", {}).values():
            assert row
            decision_id, task, trigger, kind, reason, count = row[:6]
            if kind == "partial":
                partly_met[task, trigger.partition("/")[0]] = None
            else:
                what, text = ("late", state.tasks[task].late) if kind == "late" else ("skipped", reason)
                yield from [Entry(now, task, 0, what, text)] * (count - self.told[decision_id])
                self.told[decision_id] = count
        for task, trigger in partly_met:
            join = next(one for one in state.tasks[task].triggers if one.definition.name == trigger)
            # One that was filled at this same moment has used its members up, and has a run to show.
            held = join.join.held.values() if join.join else ()
            for found in (each for each in held if any(arrival.outcome.happened for arrival in each.values())):
                assert join.join
                yield Entry(now, task, 0, "pending", f"still needs {matching.lacks(join.join, found, now)}")
        for run in batch.started:
            if not run.finished_at:
                name = run.task.definition.name
                text = f"attempt {run.attempt}" if run.attempt > 1 else f'by the trigger "{run.trigger}"'
                yield Entry(
                    now, name, run.id, "started", f"part {run.title} of run {run.part_of}" if run.whole else text
                )
                if not run.parts:
                    self._schedule_end(run)
        for run_id, token in (abort for outbound in batch.outbound.values() for abort in outbound.aborts):
            timers.set_alarm(state, now, self._end, pb.Report(run_id=run_id, token=token, status=FAILED))
        for run in batch.runs:
            if run.status == READY and not run.awaits:
                yield Entry(now, run.task.definition.name, run.id, "waiting", waiting_for(state, run))
            elif run.status == HELD and run.awaits_approval:
                yield Entry(
                    now, run.task.definition.name, run.id, "waiting", f"{waiting_for(state, run)}; taken as given"
                )
                approver = (
                    next(iter(run.task.definition.approval.by), "someone") if run.task.definition.approval else ""
                )
                approvals.review(state, [run], approver, "", approve=True)

    def _schedule_end(self, run: Run) -> None:
        definition = run.task.definition
        report = pb.Report(run_id=run.id, token=run.token, status=COMPLETED)
        if result := self._results.get(definition.name):
            report.outcome.result = result
        takes = self.takes.get(definition.name, USUALLY_TAKES)
        timeout = definition.message().timeout.ToMicroseconds() if definition.name in self.takes else 0
        if 0 < timeout < takes:
            takes, report.status, report.outcome.reason = timeout, FAILED, "timed out"
        elif definition.name in self.fails:
            report.status, report.outcome.reason = FAILED, "--fails names it"
        # Of what falls on one moment, ends come first.
        timers.set_alarm(self.state, self.state.now + takes, self._end, report, -1)

    def _end(self, state: State, report: pb.Report, at: int) -> None:
        if (run := state.runs.get(report.run_id)) and run.agent_id:
            leases.take_reports(state, state.agents[run.agent_id], [report])


def _fire(state: State, name: str, at: int) -> None:
    events.fire(state, list(state.listeners[name]), {}, b"", None)
