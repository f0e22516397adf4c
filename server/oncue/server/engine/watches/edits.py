"""What becomes of a watch's state, and of its waiting runs, when its trigger is edited, removed or reset."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from oncue.server.engine.state import State, Trigger
from oncue.server.engine.watches import ledgers, run_inputs, views


def carry_over(state: State, old: Sequence[Trigger], new: Sequence[Trigger]) -> None:
    """A new trigger that reads the same place as one that has gone takes its state, whatever else was edited."""
    before, after = set(old), set(new)
    gone = [trigger for trigger in old if trigger.definition.watch and trigger not in after]
    heirs = [trigger for trigger in new if trigger.definition.watch and trigger not in before]
    for same_name in (True, False):
        for heir in list(heirs):
            if found := next((other for other in gone if _is_heir(heir, other, same_name)), None):
                gone.remove(found)
                heirs.remove(heir)
                _inherit(state, heir, found)
    forget(state, gone)


def forget(state: State, triggers: Iterable[Trigger]) -> None:
    """Drops the state of some triggers of one task. Its waiting runs get their files and values first."""
    triggers = [trigger for trigger in triggers if trigger.seen.views]
    for trigger in triggers:
        for view in trigger.seen.views:
            for run, _ in list(run_inputs.runs_of(trigger, view)):
                if not run.attempt:
                    run_inputs.attach(state, run, triggers)
    for trigger in triggers:
        for view in trigger.seen.views:
            ledgers.delete(state, view.id)


def _is_heir(heir: Trigger, other: Trigger, same_name: bool) -> bool:
    assert heir.definition.watch and other.definition.watch
    has_name = heir.definition.name == other.definition.name
    return heir.definition.watch.location == other.definition.watch.location and (has_name or not same_name)


def _inherit(state: State, heir: Trigger, other: Trigger) -> None:
    seen, scope = other.seen, views.scope_of(other)
    if scope != views.scope_of(heir):
        with_scopes = tuple(replace(view, scope=view.scope or scope) for view in seen.views)
        seen = replace(seen, views=with_scopes, edited_at=state.now)
    if other.parent and (seen.change or 0) > seen.done_change:
        # Its `all` has been replaced, and with it what that held.
        in_runs = {cause.change for view in seen.views for _, cause in run_inputs.runs_of(other, view)}
        seen = replace(seen, pending=seen.change not in in_runs)
    heir.seen = seen
