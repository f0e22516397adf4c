"""Explains a task or a run as it stands, following what it waits for upstream to the cause."""

from functools import partial
from itertools import islice

from oncue.server import views
from oncue.server.engine.alerts import notices
from oncue.server.engine.chains import backfills, matching
from oncue.server.engine.details import from_json
from oncue.server.engine.queues import gates, requirements
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import Task, Trigger
from oncue.server.engine.statuses import ABORTED, COMPLETED, FAILED, LOST, OPEN, PAUSED, how_it_ended
from oncue.server.explain import notifications, sentences, triggers
from oncue.server.explain.records import Records
from oncue.server.explain.sentences import capital, indented
from oncue.server.names import bare_name
from oncue.server.schedules import show_time
from oncue.server.store import chains, history
from oncue.v1 import run_pb2
from oncue.v1.chain_service_pb2 import Chain

MAX_RUNS = 3
MAX_DECISIONS = 5
MAX_DAYS = 10
MAX_VISITED = 30  # tasks upstream


async def explain_run(records: Records, run: run_pb2.Run) -> list[str]:
    task = records.state.tasks.get(views.task_of(run))
    timezone = task.definition.timezone if task else records.state.catalog.timezone
    said = await outcome(records, run, timezone)
    for attempt in await records.read(partial(history.attempts_of, run_id=run.id)):
        if attempt.number < run.attempt:
            ending = how_it_ended(attempt.status)
            said.append(f"Attempt {attempt.number} on agent {attempt.agent} {ending}: {attempt.reason}.")
        if attempt.late_report:
            said.append(f"Attempt {attempt.number} was later reported as {attempt.late_report}, which changed nothing.")
    live = records.state.runs.get(run.id)
    if live and not live.attempt and (needed := gates.unmet_need(records.state, live)):
        said += await _upstream(records, needed, {live.task})
    return said + ([] if run.part_of else await _its_chain(records, run))


async def _its_chain(records: Records, run: run_pb2.Run) -> list[str]:
    chain = await records.chain(run.chain_id)
    message = chain.message(with_runs=True) if chain.rows else None
    if message is None or (len(chain.rows) == 1 and not message.not_started):
        return []
    said = [
        f"{each.task} {'has not started yet' if each.kind == each.KIND_PENDING else 'did not start'}: {each.reason}."
        for each in message.not_started
        if run.id in each.upstream_ids
    ]
    word = Chain.Status.Name(message.status).removeprefix("STATUS_").lower()
    standing = (
        f"{'has' if word in ('failed', 'completed') else 'is'} {word}{': ' * bool(message.reason)}{message.reason}"
    )
    mend = f" `oncue retry --chain {message.id}` runs again only what did not complete." if word == "failed" else ""
    return [*said[:MAX_DECISIONS], f"Its chain, {message.id}, {standing}.{mend}"]


async def _failed_parts(records: Records, run: run_pb2.Run, timezone: str) -> list[str]:
    query = partial(chains.parts, whole=run.id, earlier=(), statuses=(FAILED, LOST), after=0, limit=MAX_RUNS)
    said = []
    for part in map(records.run_of, await records.read(query)):
        said += [sentences.standing(part, timezone), *indented(await _output(records, part))]
    return said


async def _output(records: Records, run: run_pb2.Run) -> list[str]:
    """The heading tells readers, the console among them, that what follows is the job's text and not the server's."""
    lines = await records.last_lines(run)
    return ["Its output ended:", *indented(lines)] if lines else []


async def _failed_days(records: Records, task: Task) -> list[str]:
    failed = await records.read(partial(chains.failed_backfill_days, projects=[task.definition.project]))
    days = list(failed.get(task.definition.name, {}).items())
    said = [
        f"The backfill's day {show_time(due, task.definition.timezone)} failed; `oncue retry --chain {chain}` mends it."
        for due, chain in days[:MAX_DAYS]
    ]
    return said + [f"{len(days) - MAX_DAYS:,} more of its days failed."] * (len(days) > MAX_DAYS)


async def outcome(records: Records, run: run_pb2.Run, timezone: str) -> list[str]:
    said = [sentences.standing(run, timezone), *indented([sentences.origin(run, timezone)])]
    if run.parts.failed:
        said += indented(await _failed_parts(records, run, timezone))
    if run.retried_by:
        said += indented([f"It has been retried, as run {run.retried_by}."])
    elif run.status in (FAILED, LOST, ABORTED):
        said += indented(await _output(records, run))
        said += indented([await _remedy(records, run)])
    return said


async def _remedy(records: Records, run: run_pb2.Run) -> str:
    """A retry keeps its upstream runs, so it cannot mend a run that failed to read their results."""
    task = records.state.tasks.get(views.task_of(run))
    each = task.definition.each if task else None
    paths = [*task.definition.inputs.values(), each.source if each else None] if task else []
    unread = next((path for path in paths if path and f" cannot be taken from {path.text}: " in run.reason), None)
    if unread is None:
        return f"`oncue retry {run.part_of or run.id}` runs it again for the same due time."
    source = await _led_to(records, run, unread.task)
    if source is None or source.status != COMPLETED or source.retried_by:
        return f"A retry would fail in the same way: it takes a new run of {unread.written} to lead to this task."
    return (
        f"`oncue retry {source.id}` runs {unread.written} again, and then what follows it. "
        f"A retry of run {run.id} would read the same result."
    )


async def _led_to(records: Records, run: run_pb2.Run, task: str) -> run_pb2.Run | None:
    """The nearest run of a task among those that led to this one."""
    ids = list(run.upstream_ids)
    for run_id in islice(ids, MAX_VISITED):
        if earlier := await records.run(run_id):
            if views.task_of(earlier) == task:
                return earlier
            ids += [each for each in earlier.upstream_ids if each not in ids]
    return None


async def explain_deleted(records: Records, last: run_pb2.Run) -> list[str]:
    timezone = records.state.catalog.timezone
    query = partial(history.newest_decisions, task=views.task_of(last), project=last.project, limit=MAX_DECISIONS)
    later = [row for row in await records.read(query) if row.last_at > last.created_at.ToMicroseconds()]
    said = [f"{views.task_of(last)} has been deleted, so it fires no more.", sentences.standing(last, timezone)]
    return said + [sentences.decision(row, timezone) for row in reversed(later)]


async def explain_task(records: Records, task: Task) -> list[str]:
    state, name, seen = records.state, task.definition.name, {task}
    said, _ = await _present(records, task)
    if not task.triggers:
        said.append("It has no triggers, so it runs only when asked.")
        if task.definition.needs:
            said.append("`needs` is only a condition, and starts nothing; an `after` trigger does.")
    for trigger in task.triggers:
        behind = await _behind(records, trigger, seen) or _chain_start(records, trigger)
        said += [triggers.describe(state, trigger), *indented(behind)]
    for needed in (state.tasks[other] for other in task.definition.needs):
        if needed.begun:
            said.append(f"It needs {needed.definition.name}, which is running; no run of {name} starts meanwhile.")
        elif needed.last.status != COMPLETED:
            said.append(f"{capital(gates.how_need_fails(needed))}, so no firing makes a run.")
            said += indented(await _upstream(records, needed, seen))
    queue = state.queues[task.definition.queue]
    if queue.state != OPEN:
        effect = "paused, so no run starts" if queue.state == PAUSED else "disabled, so no run is made or started"
        said.append(f"Its queue, {queue.definition.name}, is {effect}.")
    elif task.definition.action != "notify" and not any(agent.available for agent in queue.agents):
        said.append(f"No agent serves its queue, {queue.definition.name}, so no run starts.")
    elif (labels := task.definition.agents) and not any(requirements.has_labels(one, labels) for one in queue.agents):
        said.append(f"No connected agent of its queue has {requirements.show_labels(labels)}, so no run starts.")
    for limit in (state.limits[key].definition for key in task.definition.uses if key in state.limits):
        said.append(f"It uses the limit {bare_name(limit.name)}: {limit.summary}.")
    return said + notifications.standing(state, task)


async def _present(records: Records, task: Task) -> tuple[list[str], bool]:
    """Whether it is on, its latest runs, and the firings since then that made none; and whether all is well."""
    name, timezone, said = task.definition.name, task.definition.timezone, []
    if not task.active:
        off = "suspended, because its file no longer has it" if task.definition.suspended else "disabled"
        said.append(f"Since {show_time(task.since, timezone)} {name} has been {off}, so no trigger fires.")
    if task.late:
        said.append(f"{name} is late: {task.late}.")
    for live in islice(task.runs.values(), MAX_RUNS):
        said.append(sentences.standing(views.live_run(records.state, live), timezone))
    if len(task.runs) > MAX_RUNS:
        said.append(f"{len(task.runs) - MAX_RUNS:,} more of its runs are unfinished.")
    if left := backfills.remaining(task):
        said.append(f"The backfill of {name} has {len(left):,} left to run, from {show_time(left[0], timezone)}.")
    said += await _failed_days(records, task)
    rows = await records.read(partial(history.newest_runs, task=name, projects=[task.definition.project], limit=1))
    # A run for an earlier date does not stand for the task.
    is_past = rows and rows[0].due_at < task.latest_due and lineage.is_rerun(from_json(rows[0].details))
    newest = records.run_of(rows[0]) if rows and not is_past else None
    last = newest if newest and newest.HasField("finished_at") else await records.run(task.last.id)
    well = not said and (last.status if last else task.last.status) == COMPLETED
    if last:
        said += await outcome(records, last, timezone)
    elif task.last.status:
        ending, when = how_it_ended(task.last.status), show_time(task.last.finished_at, timezone)
        said.append(f"Run {task.last.id} of {name} {ending} at {when}, and has been purged.")
    elif not task.runs:
        said.append(f"{name} has never run.")
    # A task that overruns nearly always has a new run, which must not hide the skips before it.
    since = last.created_at.ToMicroseconds() if last else task.last.finished_at
    rows = await records.read(
        partial(history.newest_decisions, task=name, project=task.definition.project, limit=4 * MAX_DECISIONS)
    )
    # What an `all` waits for, why the task is late and why a notification fails are told as they stand now.
    failing = any(outbox and outbox.problem for outbox in notices.outboxes_of(records.state, task))
    told = {"partial": True, "late": task.late, "undelivered": failing}
    recent = [row for row in rows if row.last_at > since and not told.get(row.kind)]
    recent = sorted(recent, key=lambda row: row.last_at)[-MAX_DECISIONS:]
    return said + [sentences.decision(row, timezone) for row in recent], well and not recent


async def _behind(records: Records, trigger: Trigger, seen: set[Task]) -> list[str]:
    """Why the tasks that a trigger follows have not fired it; nothing if their time has simply not come again."""
    if not trigger.active:
        return []
    if trigger.members:
        return await _members(records, trigger, seen)
    upstream, is_after = records.state.tasks.get(trigger.definition.upstream), trigger.definition.kind == "after"
    if not upstream or not (said := await _upstream(records, upstream, seen, follow=is_after)):
        return []
    if is_after and not trigger.parent and upstream.last.status not in (0, COMPLETED):
        return [f"It did not fire, because the last run of {upstream.definition.name} did not complete.", *said]
    if not is_after and upstream.last.status == ABORTED:
        return [f"It did not fire, because an aborted run of {upstream.definition.name} is no failure.", *said]
    return said


async def _members(records: Records, join: Trigger, seen: set[Task]) -> list[str]:
    said, absent, telling = [], set(triggers.missing(join, records.state.now)), False
    for member in join.members:
        behind = await _behind(records, member, seen) if member in absent else []
        said += [triggers.describe_member(records.state, member), *indented(behind)]
        telling = telling or bool(behind or matching.latest(member)) or triggers.is_stuck(member)
    return said if telling else []


async def _upstream(records: Records, task: Task, seen: set[Task], *, follow: bool = True) -> list[str]:
    """What is amiss or under way in a task, or further up its chain."""
    if task in seen or len(seen) > MAX_VISITED or not records.may_see(task.definition.project):
        return []
    seen.add(task)
    said, well = await _present(records, task)
    further = []
    if follow and not task.runs and task.last.status in (0, COMPLETED):
        for trigger in task.triggers:
            behind = await _behind(records, trigger, seen)
            if behind or not well or triggers.is_stuck(trigger):
                further += [triggers.describe(records.state, trigger), *indented(behind)]
    return said + indented(further) if further or not well else []


def _chain_start(records: Records, trigger: Trigger) -> list[str]:
    """The next scheduled firing among the tasks whose completion leads to a trigger."""
    found: dict[Task, None] = {}
    pending = [trigger]
    while pending and len(found) <= MAX_VISITED:
        if (one := pending.pop()).active:
            pending += one.members
            task = records.state.tasks.get(one.definition.upstream) if one.definition.kind == "after" else None
            if task and task not in found and records.may_see(task.definition.project):
                found[task] = None
                pending += task.triggers
    starts = [(one.next_at, task.definition.name) for task in found for one in task.triggers if one.next_at]
    if not starts:
        return []
    at, name = min(starts)
    return [f"Its chain starts next with {name}, at {show_time(at, trigger.task.definition.timezone)}."]
