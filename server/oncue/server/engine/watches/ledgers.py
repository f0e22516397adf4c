"""The files or items that a watch knows, with a row for each, so that a commit writes only those that changed."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b

from oncue.server.engine.changes import Row
from oncue.server.engine.memory import Ledger, View
from oncue.server.engine.state import State

TABLE = "watch_items"


def of(state: State, view: View) -> Ledger:
    """A view that has no rows has an empty ledger."""
    return state.ledgers.get(view.id) or Ledger()


def record(state: State, view: View, versions: Mapping[str, str], change: int = 0) -> None:
    """Stores versions; an empty one stands for an item that has gone. With a `change`, they are owed to a run."""
    if not versions:
        return
    ledger = state.ledgers.setdefault(view.id, Ledger())
    for name, version in versions.items():
        if version:
            ledger.versions[name] = version
        else:
            ledger.versions.pop(name, None)
            ledger.owed.pop(name, None)
        if change:
            ledger.owed[name] = change
        _save(state, view, ledger, name)


def settle(state: State, view: View, names: Iterable[str]) -> None:
    """Marks files as no longer owed."""
    ledger = of(state, view)
    for name in names:
        del ledger.owed[name]
        _save(state, view, ledger, name)


def move_owed(state: State, source: View, target: View) -> None:
    ledger = of(state, source)
    for name, change in list(ledger.owed.items()):
        record(state, target, {name: ledger.versions.get(name, "")}, change)
        record(state, source, {name: ""})


def delete(state: State, view_id: int) -> None:
    ledger = state.ledgers.pop(view_id, None) or Ledger()
    for name in ledger.versions.keys() | ledger.owed.keys():
        state.changes.delete(TABLE, _key(view_id, name))


def restore(state: State, rows: Iterable[Row]) -> None:
    """The triggers must have been restored."""
    for view_id, _, name, version, change in rows:
        ledger = state.ledgers.get(view_id) or state.ledgers.setdefault(view_id, Ledger())
        if version:
            ledger.versions[name] = version
        if change:
            ledger.owed[name] = change
    if state.ledgers:
        triggers = (trigger for task in state.tasks.values() for trigger in task.every_trigger())
        for view_id in state.ledgers.keys() - {view.id for trigger in triggers for view in trigger.seen.views}:
            delete(state, view_id)


def _save(state: State, view: View, ledger: Ledger, name: str) -> None:
    if name in ledger.versions or name in ledger.owed:
        state.changes.put(TABLE, _key(view.id, name), name, ledger.versions.get(name, ""), ledger.owed.get(name, 0))
    else:
        state.changes.delete(TABLE, _key(view.id, name))


def _key(view_id: int, name: str) -> Row:
    """A digest, because a path can be longer than PostgreSQL allows a key to be."""
    return view_id, blake2b(name.encode(), digest_size=12).hexdigest()
