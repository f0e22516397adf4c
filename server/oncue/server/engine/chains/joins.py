"""`all`: members leave marks, and a full set of marks inside the window fires."""

from typing import NamedTuple

from msgspec.structs import replace

from oncue.server.definitions.summaries import awaited, listed
from oncue.server.engine.chains import arrivals
from oncue.server.engine.decisions import decide, note
from oncue.server.engine.details import Details
from oncue.server.engine.memory import Mark
from oncue.server.engine.runs import firing
from oncue.server.engine.state import Run, State, Trigger

MAX_NAMED = 10


class Outcome(NamedTuple):
    run: Run | None = None
    reason: str = ""
    refused: bool = False


def signal(state: State, trigger: Trigger, due_at: int, details: Details, payload: bytes = b"") -> Outcome:
    """Fires a trigger that may be a member of an `all`."""
    if trigger.parent is None:
        return _fire(state, trigger, due_at, details, payload)
    if refusal := firing.refuse_inactive(state, trigger, due_at):
        return Outcome(None, refusal, True)
    join, earlier = trigger.parent, arrivals.displaced(trigger, due_at, details)
    if arrivals.is_outdated(trigger, due_at, details):
        reason = f"run {details['parent']} was due before the run that its `all` counts now"
        return Outcome(None, decide(state, join, "partial", reason))
    mark = Mark(details.get("as_of", state.now), state.now, due_at, details, payload)
    arrivals.put(trigger, mark)
    found = arrivals.partners(join, mark)
    if absent := [member for member, partner in found.items() if not partner]:
        when = " at that time in the past" if arrivals.is_past(details) else ""
        return Outcome(None, decide(state, join, "partial", f"its `all` still waited for {awaited_of(absent)}{when}"))
    outcome = _fire_join(state, join, {member: partner for member, partner in found.items() if partner}, mark)
    if outcome.refused and trigger.definition.kind in ("event", "watch"):
        # The caller is told of the refusal and a watch tries again, so neither may also leave a mark.
        trigger.marks = replace(trigger.marks, mark=earlier)
    return outcome


def withdraw(state: State, member: Trigger, run: Run, reason: str) -> None:
    if member.parent and (mark := arrivals.displaced(member, run.due_at, run.details)):
        arrivals.remove(member, mark)
        note(state, member.parent, "partial", reason)


def missing(join: Trigger, at: int) -> list[Trigger]:
    return [member for member in join.members if member.enabled and not arrivals.has_happened(member, at)]


def awaited_of(members: list[Trigger]) -> str:
    """Each member that happens leaves a decision, so in a wide `all` naming all the others would swell the store."""
    named = [awaited(member.definition) for member in members[:MAX_NAMED]]
    return listed([*named, f"{len(members) - MAX_NAMED:,} more"] if len(members) > MAX_NAMED else named)


def _fire_join(state: State, join: Trigger, found: dict[Trigger, Mark], last: Mark) -> Outcome:
    used = sorted(found.values(), key=lambda mark: (mark is last, mark.made_at))
    details: Details = last.details.copy()
    details.pop("pin", None)
    if params := {name: text for mark in used for name, text in mark.details.get("params", {}).items()}:
        details["params"] = params
    if watches := [watch for mark in used for watch in mark.details.get("watches", ())]:
        details["watches"] = watches
    for mark in used:
        if "value" in mark.details:
            details["value"] = mark.details["value"]
        if mark.details.get("pin") in state.agents:
            details["pin"] = mark.details["pin"]
    due_at = max(mark.due_at for mark in used) if arrivals.is_past(details) else last.due_at
    payloads = [mark.payload for mark in used if mark.payload]
    outcome = _fire(state, join, due_at, details, payloads[-1] if payloads else b"")
    if outcome.run:
        for member in join.members:
            # A disabled member's mark is used up too, or it would count towards the next firing.
            if spent := found.get(member, None if arrivals.is_past(details) else member.marks.mark):
                arrivals.remove(member, spent)
    return outcome


def _fire(state: State, trigger: Trigger, due_at: int, details: Details, payload: bytes) -> Outcome:
    made = firing.fire(state, trigger, due_at, details | {"attachments": ["payload"]} if payload else details)
    if isinstance(made, str):
        return Outcome(None, made, True)
    if payload:
        state.changes.put("attachments", (made.id, "payload"), payload)
    return Outcome(made)
