"""Compares what a watch reads with what each of its triggers has stored."""

from typing import Any, NamedTuple

from oncue.server.engine.chains import joins
from oncue.server.engine.decisions import decide
from oncue.server.engine.runs import firing, lifecycle
from oncue.server.engine.state import LONGEST_REASON, RUNNING, Agent, Details, Run, State, Trigger, Watch
from oncue.server.engine.watches import assignment, watermarks
from oncue.v1 import reading_pb2, source_pb2


class Comparison(NamedTuple):
    fires: bool
    memory: dict[str, Any]  # what is stored if the reading is taken in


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
    change = trigger.memory.get("change", start) + 1
    changed, memory = (
        _compare_files(trigger, reading.listing, _counts_removals(message), change)
        if reading.HasField("listing")
        else _compare_values(trigger, level, reading)
    )
    first = "change" not in trigger.memory
    fires = changed and (not first or message.initial == source_pb2.Watch.INITIAL_FIRE)
    if first or fires or reading.recent.total:  # A total means something only beside the one just before it.
        recent = reading.recent
        memory["recent"] = [dict(recent.items), recent.floor, recent.total] if reading.HasField("recent") else None
    if level and (first or fires):
        memory["level"] = level
    if first:
        memory |= {"done_change": start, "done": ""}
    if fires:
        memory["change"] = change
    elif first:
        memory |= {"change": start, "owed": {}, "done": watermarks.as_text(level)}
    return Comparison(fires, memory)


def _compare_values(
    trigger: Trigger, level: watermarks.Level | None, reading: reading_pb2.Reading
) -> tuple[bool, dict[str, Any]]:
    if level is None and not reading.fingerprint:
        return False, {"empty": True}
    changed = (
        trigger.memory.get("empty", False)
        or (level is not None and watermarks.rises(trigger, level))
        or reading.fingerprint != trigger.memory.get("fingerprint", "")
        or _has_arrival(trigger, level, reading.recent)
    )
    return changed, {"empty": False, "fingerprint": reading.fingerprint}


def _has_arrival(trigger: Trigger, level: watermarks.Level | None, recent: reading_pb2.Recent) -> bool:
    if not trigger.memory.get("recent"):
        return False
    before, floor, total = trigger.memory["recent"]
    new = {name for name, rank in recent.items.items() if rank >= floor and name not in before}
    if level != watermarks.stored(trigger):  # It may be a stale copy, with earlier versions of known items.
        new = {name.split()[0] for name in new} - {name.split()[0] for name in before}
    gone = sum(rank >= recent.floor and name not in recent.items for name, rank in before.items())
    return bool(new) or (total > 0 and recent.total > total - gone)


def _compare_files(
    trigger: Trigger, listing: reading_pb2.Listing, removals: bool, change: int
) -> tuple[bool, dict[str, Any]]:
    before: dict[str, str] = trigger.memory.get("files", {})
    files = dict(listing.files) | {path: before[path] for path in listing.unsettled if path in before}
    changed = []
    for path in [path for path, signature in files.items() if before.get(path) != signature]:
        shorter, longer = sorted((before.get(path, ""), files[path]), key=len)
        if longer.startswith(f"{shorter} "):  # One of them only says more.
            files[path] = longer
        else:
            changed.append(path)
    owed = dict(trigger.memory.get("owed", {}))
    for gone in before.keys() - files.keys():
        if removals:
            changed.append(gone)
        else:
            owed.pop(gone, None)
    owed |= dict.fromkeys(changed, change)
    return bool(changed), {"files": files, "owed": owed}


def _counts_removals(message: source_pb2.Watch) -> bool:
    return message.folder.removals or message.ftp.removals or message.sftp.removals


def _offer(state: State, trigger: Trigger, watch: Watch, agent: Agent) -> bool:
    assert watch.reading is not None
    level = watermarks.of(watch.reading.value)
    if problem := watch.error or watermarks.mismatch(trigger, level):
        decide(state, trigger, "error", f"its watch could not be read: {problem[:LONGEST_REASON]}")
        return False
    # Above the numbers that runs from before a reset hold, or their end would settle changes that they never saw.
    fires, memory = compare(trigger, watch.reading, state.next_run_id << 32)
    pin: Details = {"pin": agent.id} if assignment.is_local(watch) else {}
    memory["agent"] = agent.id
    if pin and trigger.memory.get("agent", agent.id) != agent.id:
        _follow(state, trigger, pin)
    if fires:
        value = watermarks.as_text(level)
        details = pin | Details(value=value, watches=[(trigger.definition.name, memory["change"], value)])
        if not _fire(state, trigger, details):
            return False
    elif trigger.last_decision and trigger.last_decision.kind == "error":
        trigger.last_decision = None
    if any(trigger.memory.get(name) != value for name, value in memory.items()):
        trigger.memory |= memory
        state.touched_triggers[trigger] = None
    return True


def _fire(state: State, trigger: Trigger, details: Details) -> bool:
    merges = not trigger.task.definition.overlap and trigger.parent is None
    waiting = next((run for run in _waiting(trigger) if not run.attempt), None) if merges else None
    if waiting is None:
        return not joins.happen(state, trigger, state.now, details).refused
    if firing.shut_out(state, trigger, state.now):
        return False
    _amend(state, waiting, details)
    decide(state, trigger, "merged", f"the change was merged into waiting run {waiting.id}")
    return True


def _follow(state: State, trigger: Trigger, pin: Details) -> None:
    """Pins runs, and retries of running ones, to the agent that reads the files now: the other may be gone."""
    for run in list(trigger.task.runs.values()):
        if "pin" in run.details and any(name == trigger.definition.name for name, _, _ in run.details["watches"]):
            _amend(state, run, pin)
    if mark := trigger.memory.get("mark"):
        mark["details"] = mark["details"] | pin


def _waiting(trigger: Trigger) -> list[Run]:
    name = trigger.definition.name
    return [run for run in trigger.task.runs.values() if run.trigger == name and run.status != RUNNING]


def _amend(state: State, run: Run, details: Details) -> None:
    run.amend(details)
    state.touch(run)
    lifecycle.replace_in_line(state, run)
