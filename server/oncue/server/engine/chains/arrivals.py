"""Where an `all` keeps the outcomes of its members until a firing uses them up. Every change here is stored.

An outcome is always filed under its rounds. Besides, it may be *held*, as its member's latest, or kept *apart*, if
it is for another date. One that is neither stays in memory while its round is under way, and then only in the store,
from which a retry recalls it.
"""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from msgspec import json
from msgspec.structs import replace

from oncue.server.engine.changes import Row
from oncue.server.engine.details import to_json
from oncue.server.engine.memory import Outcome, Place
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import Arrival, Join, State, Trigger

Key = TypeVar("Key")
Inner = TypeVar("Inner")
Value = TypeVar("Value")

# Events and changes have no round, so their rows are numbered from here, above any run's id.
FIRST_ROUNDLESS_ROW = 1 << 62
KEPT = ("held", "apart")


def join_of(trigger: Trigger) -> Join:
    if trigger.join is None:
        trigger.join = Join(trigger, (trigger.task.definition.name, trigger.definition.name))
        count_members(trigger)
    return trigger.join


def count_members(trigger: Trigger) -> None:
    """Call it after any change of an `all`, or of the tasks that it follows."""
    if join := trigger.join:
        join.members = {member.definition.identity: member for member in trigger.members if member.enabled}
        join.upstream = [name for member in join.members.values() if (name := member.definition.upstream)]
        join.loops = None


def add(state: State, join: Join, outcome: Outcome) -> Arrival:
    """Files an outcome, in place of the one that its round had for the same member."""
    row = outcome.rounds[0] if outcome.rounds else FIRST_ROUNDLESS_ROW + state.next_id("arrivals")
    if (earlier := join.rounds.get(row, {}).get(outcome.member)) and earlier.row == row:
        remove(state, join, earlier)
    arrival = Arrival(row, outcome)
    _file(state, join, arrival)
    _save(state, join, arrival)
    return arrival


def move(state: State, join: Join, arrival: Arrival, place: Place) -> None:
    _unplace(state, join, arrival)
    arrival.outcome = replace(arrival.outcome, place=place)
    _place(state, join, arrival)
    if place in KEPT or _is_in_play(state, arrival):
        _save(state, join, arrival)
    elif arrival.outcome.rounds:
        archive(state, join, arrival)
    else:
        remove(state, join, arrival)


def remove(state: State, join: Join, arrival: Arrival) -> None:
    _unplace(state, join, arrival)
    _unfile(join, arrival)
    state.changes.delete("arrivals", _key(join, arrival))


def rewrite(state: State, join: Join, arrival: Arrival, outcome: Outcome) -> None:
    """Files it anew, as when the task that it names is renamed."""
    remove(state, join, arrival)
    arrival.outcome = outcome
    _file(state, join, arrival)
    _place(state, join, arrival)
    _save(state, join, arrival)


def archive(state: State, join: Join, arrival: Arrival) -> None:
    """Leaves an outcome to the store, unless it is still kept or one of its rounds is under way."""
    if arrival.outcome.place not in KEPT and not _is_in_play(state, arrival):
        _unfile(join, arrival)
        _save(state, join, arrival, live=False)


def every(join: Join) -> list[Arrival]:
    filed = (arrival for each in (*join.rounds.values(), *join.held.values()) for arrival in each.values())
    return list(dict.fromkeys(filed))


def held_by(member: Trigger) -> Iterator[Arrival]:
    """What a member's `all` holds for it: one outcome, or with `by` one for each value."""
    if join := member.parent and member.parent.join:
        yield from filter(None, (held.get(member.definition.identity) for held in join.held.values()))


def drop_kept(state: State, join: Join, member: str = "") -> None:
    for arrival in every(join):
        if arrival.outcome.place in KEPT and member in ("", arrival.outcome.member):
            move(state, join, arrival, "dropped")


def hand_over(state: State, join: Join, trigger: Trigger | None) -> None:
    """After a change of its task, gives a join to the trigger that stands for it now. None deletes it."""
    if trigger is None:
        for arrival in every(join):
            remove(state, join, arrival)
        join.members, join.upstream = {}, []
        return
    if trigger is not join.trigger:
        drop_kept(state, join)  # its members have changed
    trigger.join, join.trigger = join, trigger
    count_members(trigger)
    if join.key != (key := (trigger.task.definition.name, trigger.definition.name)):
        for arrival in every(join):
            state.changes.delete("arrivals", _key(join, arrival))
        join.key = key
    for arrival in every(join):
        _save(state, join, arrival)


def load(state: State, rows: Iterable[Row], *, recalled: bool = False) -> None:
    """Takes in stored outcomes: the live ones at a start, or those that a retry has `recalled`."""
    found = [(row, json.decode(row[-1], type=Outcome)) for row in rows]
    for (key, task, name, *_), outcome in sorted(found, key=lambda pair: pair[1].made_at):
        join = _find(state, task, name)
        if join is None:
            state.changes.delete("arrivals", (key, task, name, outcome.member))
        elif outcome.member not in join.rounds.get(key, ()):
            arrival = Arrival(key, outcome)
            _file(state, join, arrival)
            _place(state, join, arrival)
            if recalled:
                _save(state, join, arrival)
            elif outcome.place == "new":
                expect_report(state, join, outcome.rounds)
            else:
                archive(state, join, arrival)


def expect_report(state: State, join: Join, rounds: Iterable[int]) -> None:
    for key in rounds:
        each = lineage.open_round(state, key)
        each.joins[join] = None
        if key not in join.unreported:
            join.unreported.add(key)
            each.ready[join] = None
            state.dirty_rounds[each] = None


def _find(state: State, task: str, name: str) -> Join | None:
    if not task:
        return state.needed_runs
    triggers = state.tasks[task].triggers if task in state.tasks else ()
    return next((join_of(each) for each in triggers if each.members and each.definition.name == name), None)


def _is_in_play(state: State, arrival: Arrival) -> bool:
    return any(key in state.rounds for key in reversed(arrival.outcome.rounds))


def _file(state: State, join: Join, arrival: Arrival) -> None:
    for key in arrival.outcome.rounds:
        join.rounds.setdefault(key, {})[arrival.outcome.member] = arrival
    _note_rounds(state, join, arrival)


def _note_rounds(state: State, join: Join, arrival: Arrival) -> None:
    """A round that is under way archives its outcomes when it ends."""
    for key in arrival.outcome.rounds:
        if each := state.rounds.get(key):
            each.joins[join] = None


def _unfile(join: Join, arrival: Arrival) -> None:
    member = arrival.outcome.member
    for key in arrival.outcome.rounds:
        if (filed := join.rounds.get(key)) and filed.get(member) is arrival:
            del filed[member]
            if not filed:
                del join.rounds[key]


def _place(state: State, join: Join, arrival: Arrival) -> None:
    outcome = arrival.outcome
    if outcome.place == "held":
        join.held.setdefault(outcome.value, {})[outcome.member] = arrival
        if not outcome.happened:
            join.held_noes[arrival] = None
    elif outcome.place == "apart":
        join.apart.setdefault(outcome.member, {})[arrival] = None
    else:
        return _note_rounds(state, join, arrival)
    for chain in outcome.chains:
        state.kept.setdefault(chain, {})[arrival] = join
    return None


def _unplace(state: State, join: Join, arrival: Arrival) -> None:
    outcome = arrival.outcome
    if outcome.place == "held":
        _discard(join.held, outcome.value, outcome.member)
        join.held_noes.pop(arrival, None)
    elif outcome.place == "apart":
        _discard(join.apart, outcome.member, arrival)
    else:
        return
    for chain in outcome.chains:
        _discard(state.kept, chain, arrival)


def _discard(index: dict[Key, dict[Inner, Value]], key: Key, inner: Inner) -> None:
    del index[key][inner]
    if not index[key]:
        del index[key]


def _key(join: Join, arrival: Arrival) -> Row:
    return (arrival.row, *join.key, arrival.outcome.member)


def _save(state: State, join: Join, arrival: Arrival, *, live: bool = True) -> None:
    state.changes.put("arrivals", _key(join, arrival), +live, state.next_run_id, to_json(arrival.outcome))
