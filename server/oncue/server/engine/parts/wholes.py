"""`each`: a run that takes no slot, and has a part for each item.

Parts are made a few at a time, as there is room for them, so a run with 100,000 holds up nothing. They are runs of a
twin of the task that has no triggers, overlap or receivers, because those apply to the whole run.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from msgspec import json

from oncue.server.definitions.model import TaskDef
from oncue.server.engine import timers
from oncue.server.engine.details import Details, PartCounts, from_json, plan_parts
from oncue.server.engine.lookups import History, Lookup
from oncue.server.engine.parts import hosts, items
from oncue.server.engine.queues import requirements
from oncue.server.engine.runs import lifecycle
from oncue.server.engine.state import Parts, Run, State, Task
from oncue.server.engine.statuses import ABORTED, CANCELLED, COMPLETED, FAILED, RUNNING, Status
from oncue.server.engine.watches import run_inputs
from oncue.server.schedules import show_span

MADE_AT_ONCE = 250
MAX_RESULT_BYTES = 16 << 20
MAX_NAMED = 5
MAX_TITLE = 200

Stored = tuple[bytes | None, bytes | None, list[tuple[int, str, str]]]


def twin_definition(definition: TaskDef) -> TaskDef:
    return replace(
        definition,
        overlap=definition.overlap if definition.overlap_by_agent else "allow",
        needs=(),
        triggers=(),
        notify=(),
        trigger_path="",
        start_within=0,
        inputs={},
        approval=None,
        each=None,
    )


def twin_of(state: State, task: Task) -> Task:
    if task.twin is None:
        definition = twin_definition(task.definition)
        task.twin = Task(definition, requirements.of_task(definition), state.dirty, True, state.now)
    return task.twin


def advance(state: State, run: Run) -> None:
    """Takes a run with parts a step further: finds its items, makes parts, stops them, or ends it."""
    parts = run.parts
    if run.finished_at or parts is None:
        return
    if "aborting" in run.details:
        _stop(state, run, parts, run.details["aborting"], running_too=True)
    elif parts.items is None:
        find_items(state, run)
        return
    elif 0 < run.details["parts"]["stop_after"] <= parts.failed:
        _stop(state, run, parts, f"stopped after {_count(parts.failed)} had failed", running_too=False)
    else:
        _make_more(state, run, parts)
    if not (parts.unfinished or parts.todo):
        _end(state, run, parts)


def part_ended(state: State, part: Run) -> None:
    run = part.whole
    assert run and run.parts
    del run.parts.unfinished[part.id]
    run.printed |= part.printed
    _count_in(run.parts, part.details["part"], part.status, part.result)
    if part.status == COMPLETED and _is_of_files(run):
        run_inputs.mark_done(state, run, part.details["params"].values())
    state.dirty_wholes[run] = None


def counts(run: Run) -> PartCounts | None:
    if run.parts is None or "parts" not in run.details:
        return None
    parts = run.parts
    return run.details["parts"] | {"completed": parts.completed, "failed": parts.failed, "cancelled": parts.cancelled}


def find_items(state: State, run: Run) -> None:
    assert run.parts
    if run.parts.loading:
        return
    run.parts.loading = True
    if "parts" in run.details:  # a retry, or a run that was under way when the server stopped
        state.lookups.append(Lookup(partial(_read_stored, run.id), partial(_take_stored, state, run)))
    else:
        items.find(state, run, partial(_take_items, state, run))


def _take_items(state: State, run: Run, found: list[str] | items.Failure) -> None:
    each = run.task.definition.each
    if run.finished_at:
        return None
    if isinstance(found, items.Failure) or each is None:
        reason = found.reason if isinstance(found, items.Failure) else "its task no longer has `each`"
        return lifecycle.end_whole(state, run, FAILED, reason)
    state.amend(run, {"parts": plan_parts(each, len(found))})
    state.changes.put("attachments", (run.id, "items"), json.encode(found))
    return _begin(state, run, found, ())


def _read_stored(run_id: int, history: History) -> Stored:
    return history.attachment(run_id, "items"), history.attachment(run_id, "done"), history.finished_parts(run_id)


def _take_stored(state: State, run: Run, stored: Stored) -> None:
    listed, done, finished = stored
    if run.finished_at:
        return
    results = json.decode(done or b"{}", type=dict[int, str])
    ended: list[tuple[int, int, str]] = [(place, COMPLETED, result) for place, result in results.items()]
    ended += [(from_json(details)["part"], status, result) for status, details, result in finished]
    found: list[str] = json.decode(listed or b"[]")
    if "earlier" in run.details and _is_of_files(run):
        assert run.parts
        # A later run may have dealt with some of the files that this one is to try again.
        owed, known = set(run_inputs.files_of(state, run)), {place for place, _, _ in ended}
        known.update(part.details["part"] for part in run.parts.unfinished.values())
        ended += [(place, COMPLETED, "") for place, path in enumerate(found) if path not in owed and place not in known]
    _begin(state, run, found, ended, kept=len(ended) - len(finished))


def _is_of_files(run: Run) -> bool:
    return run.task.definition.each is not None and run.task.definition.each.of == "files"


def _begin(state: State, run: Run, found: list[str], ended: Sequence[tuple[int, int, str]], kept: int = 0) -> None:
    """`kept` of the `ended` items were completed by earlier runs."""
    parts = run.parts
    assert parts
    parts.items = found
    for place, status, result in ended:
        _count_in(parts, place, status, result)
    made = {place for place, _, _ in ended}.union(part.details["part"] for part in parts.unfinished.values())
    parts.todo = deque(place for place in range(len(found)) if place not in made)
    if "hosts" in run.details:
        hosts.watch_over(state, run)
    elif within := run.task.definition.start_within:
        deadline = max(run.created_at, run.not_before) + within
        parts.review_timer = timers.set_alarm(state, deadline, partial(_check_start, kept, within), run)
    state.dirty_wholes[run] = None


def _check_start(kept: int, within: int, state: State, run: Run, at: int) -> None:
    """The run itself starts with no agent, so `start_within` is met only when a part does."""
    parts = run.parts
    if parts and parts.completed + parts.failed == kept and not any(part.attempt for part in parts.unfinished.values()):
        lifecycle.abort(state, run, f"no part of it started within {show_span(within)}")


def _count_in(parts: Parts, place: int, status: int, result: str) -> None:
    if status == COMPLETED:
        parts.completed += 1
        parts.result_bytes += len(result.encode()) + 1
        if parts.result_bytes <= MAX_RESULT_BYTES or not result:
            parts.results[place] = result
        return
    if status == CANCELLED:
        parts.cancelled += 1
    else:
        parts.failed += 1
    if len(parts.named) < MAX_NAMED:
        parts.named.append(place)


def _make_more(state: State, run: Run, parts: Parts) -> None:
    """Keeps enough parts waiting to fill every slot of the queue."""
    if not parts.todo:
        return
    # A part for one host can use no other slot, so it must not wait for those of other hosts to make room.
    enough = len(run.details.get("hosts", ())) or MADE_AT_ONCE + sum(agent.slots for agent in run.queue.agents)
    limit = run.details["parts"]["at_once"] or enough
    room = min(limit - len(parts.unfinished), len(parts.todo))
    for _ in range(min(room, MADE_AT_ONCE)):
        hosts.apply_overlap(state, run, _make(state, run, parts))
    if room > MADE_AT_ONCE:
        timers.cancel(state, run.start_timer)
        run.start_timer = timers.set_alarm(state, state.now + 1, _go_on, run, run.priority)


def _go_on(state: State, run: Run, at: int) -> None:
    state.dirty_wholes[run] = None


def _make(state: State, run: Run, parts: Parts) -> Run:
    assert parts.items is not None
    place = parts.todo.popleft()
    item = parts.items[place]
    details: Details = {"part": place, "params": {run.details["parts"]["variable"]: item}}
    if "hosts" in run.details:
        details["host"] = run.details["hosts"][place]
        if name := run.task.definition.overlap_by:
            details["params"].setdefault(name, run.params[name])
    elif "pin" in run.details:
        details["pin"] = run.details["pin"]
    twin = twin_of(state, run.task)
    part = lifecycle.create(state, twin, run.trigger, run.due_at, details, run.priority, chain=run.chain, whole=run)
    part.title = " ".join(item[:MAX_TITLE].split()) or part.title
    if run.job:
        part.job = run.job
        state.weigh(part)
    return part


def _stop(state: State, run: Run, parts: Parts, reason: str, *, running_too: bool) -> None:
    """Items that have no part yet get a cancelled one to show for it, or if they are many are only counted."""
    if parts.stopped and not running_too:
        return
    parts.stopped = True
    for _ in range(min(len(parts.todo), 4 * MADE_AT_ONCE)):
        _make(state, run, parts)
    parts.cancelled += len(parts.todo)
    parts.todo.clear()
    for part in parts.unfinished.values():
        if part.status == RUNNING:
            if running_too:
                lifecycle.abort(state, part, reason)
        elif not part.finished_at and (running_too or not part.attempt):
            lifecycle.cancel(state, part, reason)


def _end(state: State, run: Run, parts: Parts) -> None:
    timers.cancel(state, parts.review_timer)
    status, reason = _outcome(run, parts)
    if final := counts(run):
        state.amend(run, {"parts": final})
    if status == COMPLETED:
        run.result = f"[{','.join(parts.results[place] or 'null' for place in range(parts.completed))}]"
    elif parts.items is not None:
        # A retry goes on from this, whatever has become of the parts themselves.
        state.changes.put("attachments", (run.id, "done"), json.encode(parts.results))
    lifecycle.end_whole(state, run, status, reason)


def _outcome(run: Run, parts: Parts) -> tuple[Status, str]:
    if "aborting" in run.details:
        return ABORTED, run.details["aborting"]
    assert parts.items is not None
    if left := len(parts.items) - parts.completed:
        named = [parts.items[place][:60] for place in parts.named]
        more = f" and {left - len(named):,} more" if left > len(named) else ""
        return FAILED, f"{left:,} of {_count(len(parts.items))} did not complete: {', '.join(named)}{more}"
    if len(parts.results) < parts.completed:
        return FAILED, "the results of its parts are together over the limit of 16 MiB"
    return COMPLETED, ""


def _count(parts: int) -> str:
    return "1 part" if parts == 1 else f"{parts:,} parts"
