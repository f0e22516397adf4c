"""Compares what a watch reads with what each of its triggers has stored."""

from typing import NamedTuple

from msgspec.structs import replace

from oncue.server.engine.chains import joins
from oncue.server.engine.decisions import decide
from oncue.server.engine.details import Details
from oncue.server.engine.memory import Level, Recent, Seen
from oncue.server.engine.runs import firing, lifecycle
from oncue.server.engine.state import MAX_REASON, RUNNING, Agent, Run, State, Trigger, Watch
from oncue.server.engine.watches import assignment, watermarks
from oncue.v1 import reading_pb2, source_pb2


class Comparison(NamedTuple):
    fires: bool
    seen: Seen  # what is stored if the reading is taken in


def take(state: State, agent: Agent, watch_id: str, reading: reading_pb2.Reading | None) -> None:
    """Takes a reading, or None for the same one as before."""
    watch = state.watches.get(watch_id)
    if watch is None or watch.agent is not agent:
        return
    if reading is not None:
        watch.reading, watch.behind = reading, dict(watch.triggers)
    if watch.reading is None:
        return
    watch.read_at = state.now
    watch.error = watch.reading.error or watermarks.implausible(state, watermarks.of(watch.reading.value))
    # A trigger stays behind while a gate refuses it, and so is offered the change again.
    watch.behind = {trigger: None for trigger in watch.behind if not _offer(state, trigger, watch, agent)}
    if watch.error and assignment.is_local(watch):
        assignment.hand_back(state, watch)


def compare(trigger: Trigger, reading: reading_pb2.Reading, start: int = 0) -> Comparison:
    """A first reading numbers the changes from `start`."""
    assert trigger.definition.watch
    message = trigger.definition.watch.message
    level = watermarks.of(reading.value)
    before = trigger.seen
    first = before.change is None
    change = (start if before.change is None else before.change) + 1
    changed, seen = (
        _compare_files(before, reading.listing, _counts_removals(message), change)
        if reading.HasField("listing")
        else _compare_values(trigger, level, reading)
    )
    fires = changed and (not first or message.initial == source_pb2.Watch.INITIAL_FIRE)
    if first or fires or reading.recent.total:  # A total means something only beside the one just before it.
        recent = Recent(dict(reading.recent.items), reading.recent.floor, reading.recent.total)
        seen = replace(seen, recent=recent if reading.HasField("recent") else None)
    if level and (first or fires):
        seen = replace(seen, level=level)
    if first:
        seen = replace(seen, done_change=start, done="")
    if fires:
        seen = replace(seen, change=change)
    elif first:
        seen = replace(seen, change=start, owed={}, done=watermarks.as_text(level))
    return Comparison(fires, seen)


def _compare_values(trigger: Trigger, level: Level | None, reading: reading_pb2.Reading) -> tuple[bool, Seen]:
    seen = trigger.seen
    if level is None and not reading.fingerprint:
        return False, replace(seen, empty=True)
    changed = (
        seen.empty
        or (level is not None and watermarks.rises(trigger, level))
        or reading.fingerprint != seen.fingerprint
        or _has_arrival(seen, level, reading.recent)
    )
    return changed, replace(seen, empty=False, fingerprint=reading.fingerprint)


def _has_arrival(seen: Seen, level: Level | None, recent: reading_pb2.Recent) -> bool:
    if seen.recent is None or seen.recent.items is None:
        return False
    before, floor, total = seen.recent.items, seen.recent.floor, seen.recent.total
    new = {name for name, rank in recent.items.items() if rank >= floor and name not in before}
    if level != seen.level:  # It may be a stale copy, with earlier versions of known items.
        new = {name.split()[0] for name in new} - {name.split()[0] for name in before}
    gone = sum(rank >= recent.floor and name not in recent.items for name, rank in before.items())
    return bool(new) or (total > 0 and recent.total > total - gone)


def _compare_files(seen: Seen, listing: reading_pb2.Listing, removals: bool, change: int) -> tuple[bool, Seen]:
    before = seen.files or {}
    files = dict(listing.files) | {path: before[path] for path in listing.unsettled if path in before}
    changed = []
    for path in [path for path, signature in files.items() if before.get(path) != signature]:
        shorter, longer = sorted((before.get(path, ""), files[path]), key=len)
        if longer.startswith(f"{shorter} "):  # One of them only says more.
            files[path] = longer
        else:
            changed.append(path)
    owed = dict(seen.owed)
    for gone in before.keys() - files.keys():
        if removals:
            changed.append(gone)
        else:
            owed.pop(gone, None)
    owed |= dict.fromkeys(changed, change)
    return bool(changed), replace(seen, files=files, owed=owed)


def _counts_removals(message: source_pb2.Watch) -> bool:
    return message.folder.removals or message.ftp.removals or message.sftp.removals


def _offer(state: State, trigger: Trigger, watch: Watch, agent: Agent) -> bool:
    assert watch.reading is not None
    level = watermarks.of(watch.reading.value)
    if problem := watch.error or watermarks.mismatch(trigger, level):
        decide(state, trigger, "error", f"its watch could not be read: {problem[:MAX_REASON]}")
        return False
    # Above the numbers that runs from before a reset hold, or their end would settle changes that they never saw.
    fires, seen = compare(trigger, watch.reading, state.next_run_id << 32)
    pin: Details = {"pin": agent.id} if assignment.is_local(watch) else {}
    seen = replace(seen, agent=agent.id)
    if pin and trigger.seen.agent not in ("", agent.id):
        _follow(state, trigger, pin)
    if fires:
        value = watermarks.as_text(level)
        details = pin | Details(value=value, watches=[(trigger.definition.name, seen.change or 0, value)])
        if not _fire(state, trigger, details):
            return False
    elif trigger.last_decision and trigger.last_decision.kind == "error":
        trigger.last_decision = None
    if seen != trigger.seen:
        trigger.seen = seen
    return True


def _fire(state: State, trigger: Trigger, details: Details) -> bool:
    merges = not trigger.task.definition.overlap and trigger.parent is None
    waiting = next((run for run in _waiting(trigger) if not run.attempt), None) if merges else None
    if waiting is None:
        return not joins.signal(state, trigger, state.now, details).refused
    if firing.refuse_inactive(state, trigger, state.now):
        return False
    _amend(state, waiting, details)
    decide(state, trigger, "merged", f"the change was merged into waiting run {waiting.id}")
    return True


def _follow(state: State, trigger: Trigger, pin: Details) -> None:
    """Pins runs, and retries of running ones, to the agent that reads the files now: the other may be gone."""
    for run in list(trigger.task.runs.values()):
        if "pin" in run.details and any(name == trigger.definition.name for name, _, _ in run.details["watches"]):
            _amend(state, run, pin)
    if mark := trigger.marks.mark:
        trigger.marks = replace(trigger.marks, mark=replace(mark, details=mark.details | pin))


def _waiting(trigger: Trigger) -> list[Run]:
    name = trigger.definition.name
    return [run for run in trigger.task.runs.values() if run.trigger == name and run.status != RUNNING]


def _amend(state: State, run: Run, details: Details) -> None:
    state.amend(run, details)
    lifecycle.requeue(state, run)
