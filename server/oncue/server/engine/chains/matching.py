"""Which outcomes of an `all` go together. Nothing here changes the state."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

from oncue.server.definitions.summaries import awaited, listed
from oncue.server.engine.chains import arrivals
from oncue.server.engine.memory import Outcome
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import Arrival, Join, State, Trigger

MAX_NAMED = 10
MAX_SEARCHED = 100  # members, for those to name; a wide `all` words a reason at each arrival


def whole_round(join: Join, key: int) -> list[Arrival]:
    """A round's outcomes, if it has every member. Inside one chain the default `within` does not apply."""
    found = _every_member(join, join.rounds.get(key, {}))
    outcomes = [arrival.outcome for arrival in found]
    if len({outcome.value for outcome in outcomes}) != 1 or any(outcome.place == "halted" for outcome in outcomes):
        return []
    in_one_chain = set(outcomes[0].chains).intersection(*(outcome.chains for outcome in outcomes))
    unlimited = in_one_chain and not join.trigger.definition.within_is_given
    return found if unlimited or _is_inside_window(join, found) else []


def whole_held(join: Join, value: str, new: Arrival | None = None) -> list[Arrival]:
    """The held outcomes, with a new one in its member's place, if they are every member inside `within`."""
    held = join.held.get(value, {})
    if len(held) + bool(new) < len(join.members):
        return []
    found = _every_member(join, held | {new.outcome.member: new} if new else held)
    return found if found and _is_inside_window(join, found) else []


def whole_apart(state: State, join: Join, anchor: Arrival) -> list[Arrival]:
    """The outcomes that go with one that is for another date, if there is one for every member."""
    outcome, found = anchor.outcome, {}
    own, held = join.rounds.get(anchor.row, {}), join.held.get(outcome.value, {})
    for identity, member in join.members.items():
        if not member.definition.upstream:
            partner = held.get(identity)
            if not (partner and _may_take(state, join, outcome, partner.outcome)):
                return []
        elif (partner := own.get(identity)) is None:
            others = [*join.apart.get(identity, ()), *filter(None, [held.get(identity)])]
            partner = _nearest(join, others, outcome)
        if not (partner and partner.outcome.happened):
            return []
        found[identity] = partner
    return list(found.values()) if anchor in found.values() else []


def anchors_for(join: Join, new: Outcome) -> list[Arrival]:
    """The outcomes for other dates that a new held one might complete, the likeliest first."""
    kept = (each for apart in join.apart.values() for each in apart if each.outcome.value == new.value)
    if not new.run_id:
        return [each for each in kept if "dated" in each.outcome.details]
    near = [each for each in kept if abs(each.outcome.due_at - new.due_at) <= join.trigger.definition.within]
    return sorted(near, key=lambda each: abs(each.outcome.due_at - new.due_at))


def has_happened(join: Join, arrival: Arrival | None, at: int) -> bool:
    """Inside the window that ends at `at`."""
    return bool(arrival and arrival.outcome.happened and arrival.outcome.at >= at - join.trigger.definition.within)


def latest(member: Trigger, at: int = 0) -> Outcome | None:
    """The last time that a member happened, if its `all` holds that inside the window which ends at `at`."""
    join = member.parent and member.parent.join
    found = [each.outcome for each in arrivals.held_by(member) if join and has_happened(join, each, at)]
    return max(found, key=lambda outcome: outcome.at, default=None)


def missing(join: Join, found: Mapping[str, Arrival], at: int) -> Iterator[Trigger]:
    return (member for identity, member in join.members.items() if not has_happened(join, found.get(identity), at))


def lacks(join: Join, found: Mapping[str, Arrival], at: int) -> str:
    """Names what is missing, or the first few of it."""
    searched = list(islice(join.members.items(), MAX_SEARCHED))
    absent = [member for identity, member in searched if not has_happened(join, found.get(identity), at)]
    count = len(absent) if len(searched) == len(join.members) else max(len(absent), len(join.members) - len(found))
    named = [awaited(member.definition) for member in absent[:MAX_NAMED]]
    if count > len(named):
        named.append(f"{count - len(named):,} more")
    return listed(named) if named else "its members to happen inside `within`"


def loops(state: State, join: Join) -> Collection[str]:
    """The members that the joining task itself leads to."""
    if join.loops is None or join.loops[0] is not state.catalog:
        reached = {task.definition.name for task in lineage.descendants(state, join.trigger.task)}
        members = join.trigger.members
        join.loops = (
            state.catalog,
            {each.definition.identity for each in members if each.definition.upstream in reached},
        )
    return join.loops[1]


def _every_member(join: Join, outcomes: Mapping[str, Arrival]) -> list[Arrival]:
    if len(outcomes) < len(join.members):
        return []
    found = []
    for identity in join.members:
        arrival = outcomes.get(identity)
        if not (arrival and arrival.outcome.happened):
            return []
        found.append(arrival)
    return found


def _is_inside_window(join: Join, found: Collection[Arrival]) -> bool:
    times = [arrival.outcome.at for arrival in found]
    return max(times) - min(times) <= join.trigger.definition.within


def _nearest(join: Join, others: Iterable[Arrival], to: Outcome) -> Arrival | None:
    """As if all had happened when due: the last one before it, or else the first after."""
    within = join.trigger.definition.within
    near = [
        each for each in others if each.outcome.value == to.value and abs(each.outcome.due_at - to.due_at) <= within
    ]
    return min(
        near, key=lambda each: (each.outcome.due_at > to.due_at, abs(each.outcome.due_at - to.due_at)), default=None
    )


def _may_take(state: State, join: Join, outcome: Outcome, event: Outcome) -> bool:
    """Only `--due` takes an event or a change: one that came after it began, and that no ordinary chain awaits."""
    began = outcome.details.get("dated")
    if began is None or not began <= event.at <= outcome.made_at + join.trigger.definition.within:
        return False
    held = (each for identity, each in join.held[event.value].items() if identity not in loops(state, join))
    if any(each.outcome.run_id and has_happened(join, each, event.at) for each in held):
        return False
    on_the_way = (run for task in lineage.ancestors(state, join.upstream) for run in task.runs.values())
    return all(lineage.is_apart(run.details) for run in on_the_way)
