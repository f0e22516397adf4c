"""When a round reports to an `all`: once it has no unfinished run that leads to a member."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from oncue.server.engine.chains import arrivals, joins
from oncue.server.engine.changes import Row
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import Join, Round, State, Task


def settle(state: State) -> None:
    while state.dirty_rounds:
        dirty, state.dirty_rounds = state.dirty_rounds, {}
        for each in dirty:
            _report(state, each)
        for each in dirty:
            if not (each.unfinished or each.ready or each.blocked or each.pins):
                _close(state, each)


@contextmanager
def pinned(state: State, keys: Iterable[int]) -> Iterator[None]:
    """Keeps rounds open while their outcomes are read from the store, so that none is archived meanwhile."""
    opened = [lineage.open_round(state, key) for key in keys]
    for each in opened:
        each.pins += 1
    try:
        yield
    finally:
        for each in opened:
            each.pins -= 1
            state.dirty_rounds[each] = None


def recall(state: State, keys: Iterable[int], rows: Iterable[Row]) -> None:
    """Gives pinned rounds their archived outcomes back, for a retry."""
    arrivals.load(state, rows, recalled=True)
    for key in keys:
        for join in list(state.rounds[key].joins):
            for arrival in list(join.rounds.get(key, {}).values()):
                if arrival.outcome.place == "halted":
                    arrivals.move(state, join, arrival, "dropped")


def _report(state: State, each: Round) -> None:
    ready, each.ready = list(each.ready), {}
    if len(ready) > 1:
        # One `all` may start a member of another, and then has fewer tasks before it.
        ready.sort(key=lambda join: sum(1 for _ in lineage.ancestors(state, join.upstream)))
    for join in ready:
        if blocker := _on_the_way(state, each, join):
            each.blocked.setdefault(blocker, {})[join] = None
        else:
            joins.report(state, join, each.key)


def _on_the_way(state: State, each: Round, join: Join) -> Task | None:
    """A task that leads to a member and has an unfinished run in the round. The last to begin tends to end last."""
    if not each.unfinished:
        return None
    newest = next(reversed(each.unfinished))
    if f"after:{newest.definition.name}" in join.members:
        return newest
    return next((task for task in lineage.ancestors(state, join.upstream) if task in each.unfinished), None)


def _close(state: State, each: Round) -> None:
    if state.rounds.get(each.key) is each:
        del state.rounds[each.key]
        for join in each.joins:
            for arrival in list(join.rounds.get(each.key, {}).values()):
                arrivals.archive(state, join, arrival)
