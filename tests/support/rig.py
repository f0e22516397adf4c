"""The engine with no server: a clock to set, agents that do as told, and the committed rows to restart from."""

import json
import textwrap
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice
from random import Random
from types import SimpleNamespace

from oncue import taskfile
from oncue.server import definitions
from oncue.server.engine import apply, loop, timers
from oncue.server.engine.chains import mending, rounds
from oncue.server.engine.changes import RunRow
from oncue.server.engine.details import from_json
from oncue.server.engine.dispatch import agents
from oncue.server.engine.dispatch.waiting import waiting_for
from oncue.server.engine.persistence import restore, saving
from oncue.server.engine.queues import trigger_paths
from oncue.server.engine.runs import firing, leases
from oncue.server.engine.statuses import COMPLETED, WORDS
from oncue.server.engine.triggers import events
from oncue.server.engine.watches import readings
from oncue.server.store import tables
from oncue.server.times import SECOND
from oncue.v1 import agent_service_pb2 as pb
from oncue.v1 import reading_pb2

MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND


def at(text):
    """A moment in UTC. A bare time is on Monday, 4 January 2027."""
    text = text if "-" in text else f"2027-01-04 {text}"
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()) * SECOND


class History:
    def __init__(self, rig):
        self.rig = rig

    def runs(self, ids):
        return {run_id: RunRow._make(self.rig.run_rows[run_id]) for run_id in ids if run_id in self.rig.run_rows}

    def finished_parts(self, run_id):
        rows = map(RunRow._make, self.rig.run_rows.values())
        return [(row.status, row.details, row.result) for row in rows if row.part_of == run_id and row.finished_at]

    def attachment(self, run_id, name):
        return self.rig.tables["attachments"].get((run_id, name), (None,) * 3)[2]


class Rig:
    def __init__(self, text="", now="00:00:30", slots=32):
        self.tables = defaultdict(dict)
        self.run_rows = {}
        self.hellos = {}
        self.files = set()
        self.checks = []
        self.state = SimpleNamespace(now=at(now))
        self.restart()
        if text:
            self.apply(text)
        if slots:
            self.connect("agent", slots=slots)

    def commit(self):
        """Settles, answers about trigger paths, and stores what has changed."""
        state = self.state
        loop.settle(state)
        while stale := [
            (a, p) for a in state.agents.values() for p, s in a.paths.items() if s is not (p in self.files)
        ]:
            for agent, path in stale:
                trigger_paths.seen(state, agent, path, path in self.files)
            loop.settle(state)
        batch = saving.cut(state)
        for row in batch.changes.new_runs:
            assert row[0] not in self.run_rows
            self.run_rows[row[0]] = row
        for row in batch.changes.changed_runs:
            self.run_rows[row[0]] = row + self.run_rows[row[0]][len(row) :]
        for run_id, queue in batch.changes.moved_runs.items():
            self.run_rows[run_id] = tuple(
                (dict(zip(tables.runs.c.keys(), self.run_rows[run_id], strict=True)) | {"queue": queue}).values()
            )
        for run_id, retry in batch.changes.retried_runs.items():
            self.run_rows[run_id] = tuple(RunRow._make(self.run_rows[run_id])._replace(retried_by=retry))
        for table, rows in batch.changes.rows.items():
            for key, row in rows.items():
                assert row is None or len(row) == len(tables.metadata.tables[table].c)
                self.tables[table].pop(key, None) if row is None else self.tables[table].update({key: row})
        for run in islice(state.runs.values(), 50):
            assert self.run_rows.get(run.id) == saving.run_row(run), "event lost: a run was changed and not saved"
        self.checks += batch.checks
        for query, then in batch.lookups:
            then(query(History(self)))
        if batch.lookups:
            self.commit()
        return batch

    def retry(self, old):
        """Retries a finished run, given as itself or by its id."""
        row = RunRow._make(self.run_rows[getattr(old, "id", old)])
        with self.recalled([row]):
            run = mending.retry(self.state, self.state.tasks[row.task], row)
        for name in mending.attachments_to_copy(run):
            if stored := self.tables["attachments"].get((row.id, name)):
                self.state.changes.put("attachments", (run.id, name), stored[2])
        self.commit()
        return run

    @contextmanager
    def recalled(self, rows):
        keys = {key for row in rows for key in mending.rounds_of(self.state, row)}
        with rounds.pinned(self.state, keys):
            rounds.recall(
                self.state, keys, [row for row in self.tables["arrivals"].values() if row[0] in keys and not row[4]]
            )
            yield

    def restart(self, after=0):
        """Starts from the committed rows. The agents were not restarted, and come back."""
        stored = [definitions.Stored(*row) for row in self.tables["definitions"].values()]
        rows = {name: list(self.tables[name].values()) for name in restore.TABLES}
        rows["arrivals"] = [row for row in rows["arrivals"] if row[4]]
        unfinished = [row for _, row in sorted(self.run_rows.items()) if not row[7]]
        self.state = restore.restore(definitions.load("UTC", stored), self.state.now + after, rows, unfinished)
        restore.read_back(self.state, History(self))
        self.state.random = Random(len(self.run_rows))
        self.checks = []
        for name in self.hellos:
            self._hello(name)
        self.tick()

    def apply(self, text, **options):
        file = taskfile.parse(textwrap.dedent(text).encode(), "tasks.yaml").definitions
        state = self.state
        plan = definitions.finish(definitions.plan(state.catalog, file, definitions.Options(state.now, **options)))
        plan.raise_errors()
        apply.check_removal(state, plan.revision)
        for row in plan.deletes:
            state.changes.delete("definitions", (row.kind, row.name))
        for row in plan.writes:
            state.changes.put("definitions", (row.kind, row.name), *row.row())
        new = [task for task in plan.revision.tasks if task.name not in state.tasks]
        apply.install(state, plan.revision, {task.name: apply.with_triggers(state, task) for task in new})
        self.tick()

    def connect(self, name, life="1", queues=None, **more):
        self.hellos[name] = pb.Hello(id=name, name=name, life=life, **({"slots": 32} | more)), queues
        self._hello(name)
        self.commit()

    def _hello(self, name):
        hello, queues = self.hellos[name]
        known = self.state.agents.get(name)
        del hello.holding[:]
        for run in known.runs.values() if known and known.incarnation == hello.life else ():
            hello.holding.add(run_id=run.id, token=run.token)
        agents.connect(self.state, hello, queues and frozenset(queues))

    def vanish(self, name):
        del self.hellos[name]
        agents.disconnect(self.state, self.state.agents[name])
        self.commit()

    def tick(self):
        for name in self.hellos:
            agents.hear(self.state, self.state.agents[name])
        agents.sweep(self.state)
        while (timers.next_alarm(self.state) or float("inf")) <= self.state.now:
            loop.tick(self.state)
        self.commit()

    def jump(self, moment, served=0):
        """Sets the wall clock, with nothing happening in between."""
        loop.advance(self.state, at(moment) if isinstance(moment, str) else moment, served)
        self.tick()

    def wait(self, span, finishing=False):
        """Lets time pass, from alarm to alarm. With `finishing`, each run completes at once."""
        end = at(span) if isinstance(span, str) else self.state.now + span
        while True:
            while finishing and self.running:
                self.finish(self.running[0])
            if self.state.now >= end:
                return
            moment = max(self.state.now, min(timers.next_alarm(self.state) or end, end))
            self.jump(moment, moment - self.state.now)

    def request(self, task, **details):
        made = firing.request(self.state, self.state.tasks[task], "manual", self.state.now, details)
        self.commit()
        return made

    def fire(self, name, params=None, payload=b"", level=None):
        outcomes = events.fire(self.state, list(self.state.listeners[name]), params or {}, payload, level)
        self.commit()
        return outcomes[0][1]

    def read(self, task, number=None, files=None, unsettled=(), **fields):
        """Reports a reading of a task's first watch."""
        reading = reading_pb2.Reading(**fields)
        if number is not None:
            reading.value.number = number
        if files is not None:
            reading.listing.CopyFrom(reading_pb2.Listing(files=files, unsettled=unsettled))
        self.report(task, reading)

    def watch(self, task):
        return next(trigger.watch for trigger in self.state.tasks[task].every_trigger() if trigger.watch)

    def report(self, task, reading):
        watch = self.watch(task)
        readings.take(self.state, watch.agent, watch.id, reading)
        self.commit()

    @property
    def running(self):
        return [run for agent in self.state.agents.values() for run in agent.runs.values()]

    @property
    def running_tasks(self):
        return [run.task.definition.name for run in self.running]

    def finish(self, run, status=COMPLETED, result=None):
        """Ends a run, or the running one of a task."""
        if isinstance(run, str):
            run = self.running[self.running_tasks.index(run)]
        report = pb.Report(run_id=run.id, token=run.token, status=status)
        if result is not None:
            report.outcome.result = json.dumps(result)
        assert not leases.take_reports(self.state, self.state.agents[run.agent_id], [report])
        self.commit()
        return run

    def play(self, task, status=COMPLETED, **details):
        return self.finish(self.request(task, **details), status)

    def reason(self, run):
        return waiting_for(self.state, self.state.runs[run.id])

    def trigger(self, task, place=0):
        return self.state.tasks[task].triggers[place]

    def runs(self, task=None):
        """As committed."""
        found = [SimpleNamespace(**dict(zip(tables.runs.c.keys(), row, strict=True))) for row in self.run_rows.values()]
        for run in found:
            run.status, run.details = WORDS[run.status], from_json(run.details)
        return [run for run in found if task in (None, run.task)]

    def dues(self, task):
        return [datetime.fromtimestamp(run.due_at / SECOND, UTC).strftime("%H:%M:%S") for run in self.runs(task)]

    def decisions(self, task):
        return [(row[3], row[5]) for row in self.tables["decisions"].values() if row[1] == task]

    def attachment(self, run, name):
        return self.tables["attachments"][run.id, name][2]
