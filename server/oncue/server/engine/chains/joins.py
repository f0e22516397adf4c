"""`all`: fires for each round that has every member, or else when the latest outcomes of the members are all in.

docs/chains.md has the rules, with examples.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

from oncue.server.engine.chains import arrivals, matching
from oncue.server.engine.decisions import decide, note, note_follower
from oncue.server.engine.details import Details
from oncue.server.engine.memory import Outcome
from oncue.server.engine.runs import firing, lineage
from oncue.server.engine.state import Arrival, Join, Run, State, Trigger

MAX_APART = 1000  # for each member
LOOP = "its `all` waits only for what the task itself leads to, so it would start itself without end"


class Result(NamedTuple):
    run: Run | None = None
    reason: str = ""
    refused: bool = False


def signal(state: State, trigger: Trigger, due_at: int, details: Details, payload: bytes = b"") -> Result:
    """Fires an event or a watch. As a member of an `all` it counts at once."""
    if trigger.parent is None:
        return _start(state, trigger, due_at, details, payload)
    if refusal := firing.refuse_inactive(state, trigger, due_at):
        return Result(None, refusal, True)
    join, value = arrivals.join_of(trigger.parent), value_of(trigger.parent, details.get("params", {}))
    outcome = Outcome(trigger.definition.identity, True, state.now, state.now, due_at, details, value, payload=payload)
    arrival = arrivals.add(state, join, outcome)
    if found := matching.whole_held(join, value, arrival):
        result = _fire(state, join, found)
        if result.refused:
            # The caller is told of the refusal and a watch tries again, so neither may also be kept.
            arrivals.remove(state, join, arrival)
        return result
    _hold(state, join, arrival)
    return _fire_apart(state, join, matching.anchors_for(join, outcome)) or _wait(state, join, value)


def value_of(join: Trigger, params: dict[str, str]) -> str:
    by = join.definition.by
    return params.get(by, join.task.definition.params.get(by, "")) if by else ""


def report(state: State, join: Join, key: int) -> None:
    """Takes the outcomes of a round that has no more on the way."""
    join.unreported.discard(key)
    found = matching.whole_round(join, key)
    if found and _fire(state, join, found).run:
        return
    # An outcome that several rounds share waits for the last of them, which may yet have every member.
    offered = [
        arrival
        for arrival in join.rounds.get(key, {}).values()
        if arrival.outcome.place in ("new", "dropped") and join.unreported.isdisjoint(reversed(arrival.outcome.rounds))
    ]
    apart = [arrival for arrival in offered if lineage.is_apart(arrival.outcome.details)]
    ordinary = [arrival for arrival in offered if arrival not in apart]
    for arrival in apart:
        _keep_apart(state, join, arrival)
    _drop_failed_chains(state, join, ordinary)
    for arrival in ordinary:
        _hold(state, join, arrival)
    if found:
        return  # it was refused just now, and stays for the next member to fire
    if _happened(apart) and not _fire_apart(state, join, _happened(apart)):
        lacking = matching.lacks(join, join.rounds.get(key, {}), 0)
        decide(state, join.trigger, "partial", f"its `all` still waited for {lacking} at that time in the past")
    for value in dict.fromkeys(arrival.outcome.value for arrival in _happened(ordinary)):
        new = [arrival for arrival in _happened(ordinary) if arrival.outcome.value == value]
        if found := matching.whole_held(join, value):
            _fire(state, join, found)
        elif not _fire_apart(state, join, matching.anchors_for(join, new[-1].outcome) if new else ()):
            _wait(state, join, value)


def offer_again(state: State, join: Join, rounds: Sequence[int]) -> None:
    """After a refusal: fires with a round's own outcomes, or with the held ones if it is among them."""
    for key in rounds:
        for arrival in list(join.rounds.get(key, {}).values()):
            if arrival.outcome.place in arrivals.KEPT:
                arrivals.move(state, join, arrival, "new")
    arrivals.expect_report(state, join, rounds)


def _happened(some: Iterable[Arrival]) -> list[Arrival]:
    return [arrival for arrival in some if arrival.outcome.happened and arrival.outcome.place in arrivals.KEPT]


def _wait(state: State, join: Join, value: str) -> Result:
    lacking = matching.lacks(join, join.held.get(value, {}), state.now)
    return Result(None, decide(state, join.trigger, "partial", f"its `all` still waited for {lacking}"))


def _hold(state: State, join: Join, new: Arrival) -> None:
    """Keeps whichever of a member's outcomes was due last."""
    other = join.held.get(new.outcome.value, {}).get(new.outcome.member)
    # One that is due in the future was made while the clock was ahead.
    if other and new.outcome.due_at < other.outcome.due_at <= state.now:
        return _displace(state, join, new, other.outcome)
    if other:
        _displace(state, join, other, new.outcome)
    return arrivals.move(state, join, new, "held")


def _keep_apart(state: State, join: Join, new: Arrival) -> None:
    outcome = new.outcome
    kept = list(join.apart.get(outcome.member, ()))
    same_day = [each for each in kept if (each.outcome.due_at, each.outcome.value) == (outcome.due_at, outcome.value)]
    for other in same_day or kept[: max(0, len(kept) + 1 - MAX_APART)]:
        _displace(state, join, other, outcome)
    arrivals.move(state, join, new, "apart")


def _drop_failed_chains(state: State, join: Join, reported: Sequence[Arrival]) -> None:
    """Or what a failed night did complete would be paired with a member of the next."""
    if not join.held_noes:
        return
    latest = {(each.outcome.details.get("first"), each.outcome.value): each.outcome for each in reported}
    for no in [arrival.outcome for arrival in join.held_noes]:
        new = latest.get((no.details.get("first"), no.value))
        if new and new.chains[0] != no.chains[0] and new.due_at >= no.due_at:
            for arrival, holder in list(state.kept.get(no.chains[0], {}).items()):
                if holder is join:
                    _displace(state, join, arrival, new)


def _displace(state: State, join: Join, arrival: Arrival, by: Outcome) -> None:
    outcome = arrival.outcome
    arrivals.move(state, join, arrival, "dropped")
    if outcome.happened and outcome.run_id:
        reason = f"run {outcome.run_id} no longer counts towards its `all`, since a later chain has reported"
        note_follower(state, join.trigger, outcome.chains, outcome.run_id, reason)
        if not by.happened or by.made_at < outcome.made_at:
            note(state, join.trigger, "partial", reason)


def _fire_apart(state: State, join: Join, anchors: Iterable[Arrival]) -> Result | None:
    for anchor in anchors:
        if anchor.outcome.happened and (found := matching.whole_apart(state, join, anchor)):
            result = _fire(state, join, found)
            return result._replace(refused=False)  # whatever came last has been kept
    return None


def _fire(state: State, join: Join, found: list[Arrival]) -> Result:
    trigger, loops = join.trigger, matching.loops(state, join)
    used = sorted((arrival.outcome for arrival in found), key=lambda outcome: outcome.made_at)
    outside = [outcome for outcome in used if outcome.member not in loops]
    if not outside:
        return Result(None, decide(state, trigger, "error", LOOP), True)
    # The latest due leads, and a run before any event.
    lead = max(reversed(outside), key=lambda outcome: (bool(outcome.run_id), outcome.due_at))
    details = _inputs(used) | _lineage(lead, [outcome for outcome in outside if outcome.run_id], used)
    payload = next((outcome.payload for outcome in reversed(used) if outcome.payload), b"")
    result = _start(state, trigger, lead.due_at, details, payload, lead.chains[0] if lead.run_id else 0)
    if result.run:
        for arrival in found:
            arrivals.remove(state, join, arrival)
        if not any(lineage.is_apart(outcome.details) for outcome in used):
            _drop_older(state, join, lead, used)
    return result


def _drop_older(state: State, join: Join, lead: Outcome, used: Sequence[Outcome]) -> None:
    """Those of disabled members go too, or they would count towards the next firing."""
    due = {outcome.member: outcome.due_at for outcome in used}
    for identity, arrival in list(join.held.get(lead.value, {}).items()):
        if arrival.outcome.due_at <= due.get(identity, state.now):
            _displace(state, join, arrival, lead)


def _inputs(used: Sequence[Outcome]) -> Details:
    """Every member's parameters, and the latest value."""
    details: Details = {}
    for outcome in used:
        own = outcome.details
        if "params" in own:
            details.setdefault("params", {}).update(own["params"])
        if "watches" in own:
            details.setdefault("watches", []).extend(own["watches"])
        if "starters" in own:
            details["starters"] = sorted({*details.get("starters", ()), *own["starters"]})
        if "value" in own:
            details["value"] = own["value"]
        if outcome.payload or "headers" in own:
            details.pop("headers", None)
        if "headers" in own:
            details["headers"] = own["headers"]
    if password := used[-1].details.get("password"):
        details["password"] = password
    return details


def _lineage(lead: Outcome, joined: Sequence[Outcome], used: Sequence[Outcome]) -> Details:
    details: Details = {}
    if lead.run_id:
        inherited = {key: value for key, value in lead.details.items() if key in ("first", "backfill", "dated")}
        details = cast(Details, inherited) | {"parent": lead.run_id}
        details["rounds"] = list(dict.fromkeys(key for outcome in (lead, *joined) for key in outcome.rounds))
        if others := sorted({chain for outcome in joined for chain in outcome.chains} - {lead.chains[0]}):
            details["joined"] = others
        if "as_of" in used[-1].details:
            details["as_of"] = max(outcome.at for outcome in used)
    if upstream := [outcome.run_id for outcome in used if outcome.run_id]:
        details["upstream"] = upstream
    return details


def _start(state: State, trigger: Trigger, due_at: int, details: Details, payload: bytes, chain: int = 0) -> Result:
    made = firing.fire(
        state, trigger, due_at, details | {"attachments": ["payload"]} if payload else details, chain=chain
    )
    if isinstance(made, str):
        return Result(None, made, True)
    if payload:
        state.changes.put("attachments", (made.id, "payload"), payload)
    return Result(made)
