"""Explains what a task did, or did not do, at a past moment."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from oncue.server.engine.chains.followers import FIRES
from oncue.server.engine.changes import RunRow
from oncue.server.engine.state import Task, Trigger
from oncue.server.engine.statuses import COMPLETED, WORDS
from oncue.server.engine.triggers import scheduled
from oncue.server.explain import sentences, tasks
from oncue.server.explain.records import Records
from oncue.server.explain.sentences import indented, quoted
from oncue.server.schedules import show_time
from oncue.server.store import history
from oncue.server.times import MINUTE, SECOND

# A run that was made up, or made further down a chain, is looked for among this many later ones.
RUNS_SEARCHED = 1100
MAX_SHOWN = 5
# Records that do not yet say why there was no run.
INCONCLUSIVE = ("partial", *sentences.CHANGES)


async def explain_moment(records: Records, task: Task, at: int, until: int = 0) -> list[str]:
    """With no `until`, a moment with no seconds stands for its whole minute."""
    at -= at % SECOND
    until = until if until > at else at + (SECOND if at % MINUTE else MINUTE)
    if at > records.state.now:
        return [f"{show_time(at, task.definition.timezone)} has not come yet.", *_instants(task, at, until, "is")]
    first_id = await records.read(partial(history.first_id_since, moment=at))
    return await _Inquiry(records, at, until, first_id).explain(task)


@dataclass(slots=True)
class _Inquiry:
    records: Records
    at: int
    until: int
    first_id: int  # of the runs made from `at` on
    seen: dict[Task, list[RunRow]] = field(default_factory=dict)  # with its runs for this time

    async def explain(self, task: Task) -> list[str]:
        timezone, later, said = task.definition.timezone, await self._later_runs(task), []
        is_subject = not self.seen
        # Further up a chain, a run matters only if its followers would inherit this due time.
        rows = [row for row in later if self._holds(row.due_at) or (is_subject and self._holds(row.created_at))]
        self.seen[task] = rows
        # Of many runs, those that did not complete are the ones asked about.
        ranked = sorted(rows, key=lambda row: row.status == COMPLETED)
        for run in map(self.records.run_of, sorted(ranked[:MAX_SHOWN])):
            said += await tasks.outcome(self.records, run, timezone)
        if rest := Counter(WORDS[row.status] for row in ranked[MAX_SHOWN:]):
            counts = ", ".join(f"{count:,} {status}" for status, count in rest.items())
            said.append(f"Not shown: {counts}.")
        # A decision that covers many firings says nothing about a moment between two of them.
        idle = {trigger for trigger, due in _due(task, self.at, self.until).items() if not due}
        decisions = await self._decisions(task, self.at, self.until, MAX_SHOWN)
        # Of the steps by which an `all` filled, the last tells most.
        latest = {
            (row.trigger, 0 if row.kind == "partial" else row.id): row for row in decisions if row.trigger not in idle
        }
        said += [sentences.decision(row, timezone) for row in latest.values()]
        if rows or any(row.kind not in INCONCLUSIVE for row in latest.values()):
            return said
        said = await self._nothing(task, said)
        if is_subject:
            said += await self._neighbours(task, [row for row in later if row.due_at >= self.until][:1])
        return said

    def _holds(self, time: int) -> bool:
        return self.at <= time < self.until

    async def _later_runs(self, task: Task) -> list[RunRow]:
        query = partial(history.runs_from, task=task.definition.name, first_id=self.first_id, limit=RUNS_SEARCHED)
        return [row for row in await self.records.read(query) if self.records.may_see(row.project)]

    async def _decisions(self, task: Task, since: int, until: int, limit: int) -> list[Any]:
        query = partial(history.newest_decisions, task=task.definition.name, project=task.definition.project)
        return list(reversed(await self.records.read(partial(query, between=(since, until), limit=limit))))

    async def _nothing(self, task: Task, meanwhile: list[str]) -> list[str]:
        records, at, until = self.records, self.at, self.until
        name, timezone = task.definition.name, task.definition.timezone
        when = show_time(at, timezone) + (f" to {show_time(until, timezone)}" if until - at > MINUTE else "")
        said = [f"No run of {name} was made for {when}."]
        switches_until = partial(history.switches_until, task=name, project=task.definition.project)
        switches = await records.read(partial(switches_until, moment=at))
        task_was_switched = "" in switches  # the other keys are triggers
        off = [row for row in switches.values() if row.kind == "off"]
        said += dict.fromkeys([sentences.decision(row, timezone) for row in off] + meanwhile)
        followed = {trigger: await self._followed(trigger) for trigger in task.triggers}
        # `since` is when the task was made, unless it has been switched after that.
        made_later = task.since >= until and not await records.read(partial(switches_until, moment=records.state.now))
        # A backfill of the task that it follows may have come later still.
        if made_later and not any(self.seen.values()):
            return [*said, f"The task did not exist until {show_time(task.since, timezone)}."]
        if not task_was_switched and not task.active and task.since <= at:
            said.append(f"The task has been disabled since it was made, at {show_time(task.since, timezone)}.")
        elif not off and not meanwhile and any(_due(task, at, min(until, records.state.now)).values()):
            said.append("Either its run has been purged, or the task did not yet have this schedule.")
        said += _instants(task, at, until, "was")
        for trigger, behind in followed.items():
            if not trigger.definition.timetable:
                said += [f"{_head(trigger)} made no run.", *indented(behind)]
        return said

    async def _neighbours(self, task: Task, following: list[RunRow]) -> list[str]:
        name, project, timezone, said = task.definition.name, task.definition.project, task.definition.timezone, []
        query = partial(history.newest_runs, task=name, projects=[project], before=self.first_id, limit=1)
        for head, rows in (("The last run before", await self.records.read(query)), ("The first run after", following)):
            for run in map(self.records.run_of, rows):
                said += [f"{head} then:", *indented([sentences.standing(run, timezone)])]
        return said

    async def _followed(self, trigger: Trigger) -> list[str]:
        """What the tasks that a trigger follows did for this time, and what the trigger made of their ending."""
        said, ends = [], []
        for part in (trigger, *trigger.members):
            upstream = self.records.state.tasks.get(part.definition.upstream)
            if not upstream or upstream in self.seen or len(self.seen) > tasks.MAX_VISITED:
                continue
            if self.records.may_see(upstream.definition.project):
                said += await self.explain(upstream)
                ends += [
                    row.finished_at for row in self.seen[upstream] if FIRES.get(row.status) == part.definition.kind
                ]
        return said + await self._answer(trigger, max(ends)) if ends and max(ends) >= self.until else said

    async def _answer(self, trigger: Trigger, ended: int) -> list[str]:
        """A trigger's first decision after a run's end, of which the server hears a little later."""
        rows = await self._decisions(trigger.task, ended, ended + MINUTE, RUNS_SEARCHED)
        own = [row for row in rows if row.trigger.partition("/")[0] == trigger.definition.name]
        return [sentences.decision(row, trigger.task.definition.timezone) for row in own[:1]]


def _due(task: Task, at: int, until: int) -> dict[str, bool]:
    """Whether each schedule with fixed instants has one in the time asked about."""
    tables = {trigger.definition.name: trigger.definition.fixed_timetable for trigger in task.triggers}
    return {name: (table.next_after(at - 1) or until) < until for name, table in tables.items() if table}


def _head(trigger: Trigger) -> str:
    return f"Trigger {quoted(trigger.definition.name)} ({trigger.definition.summary})"


def _instants(task: Task, at: int, until: int, verb: str) -> list[str]:
    said, timezone = [], task.definition.timezone
    for trigger in task.triggers:
        if not (table := trigger.definition.fixed_timetable):
            continue
        head = _head(trigger)
        following = table.next_after(at - 1)
        if following is None:
            said.append(f"{head} has no instant from then on: it has expired, or no day matches.")
        elif following >= until:
            said.append(f"{head} {verb} not due then; its next instant {verb} {show_time(following, timezone)}.")
        elif scheduled.is_spent(trigger):
            said.append(f"{head} {verb} due then, but has made all the runs that `max_runs` allows.")
        else:
            said.append(f"{head} {verb} due at {show_time(following, timezone)}.")
    return said
