"""Compares a value, a fingerprint and the newest items with what a trigger has stored."""

from collections.abc import Mapping

from msgspec.structs import replace

from oncue.server.engine.memory import Level, Recent, View
from oncue.server.engine.state import State, Trigger
from oncue.server.engine.watches import ledgers, watermarks
from oncue.v1 import reading_pb2, source_pb2


def fires(state: State, trigger: Trigger, view: View, reading: reading_pb2.Reading) -> bool:
    assert trigger.definition.watch
    seen, level = trigger.seen, watermarks.of(reading.value)
    if _is_empty(reading):
        return False
    if seen.change is None:
        return trigger.definition.watch.message.initial == source_pb2.Watch.INITIAL_FIRE
    return (
        seen.empty
        or (level is not None and watermarks.rises(trigger, level))
        or reading.fingerprint != seen.fingerprint
        or _has_arrival(trigger, ledgers.of(state, view).versions, level, reading.recent)
    )


def store(state: State, trigger: Trigger, view: View, reading: reading_pb2.Reading, *, is_news: bool) -> None:
    """`is_news` is for a first reading, or one that has fired. Any other may be a stale copy of the source."""
    seen = trigger.seen
    seen = replace(seen, empty=True) if _is_empty(reading) else replace(seen, empty=False)
    if not seen.empty:
        seen = replace(seen, fingerprint=reading.fingerprint)
    if is_news or reading.recent.total:  # A total means something only beside the one just before it.
        recent = Recent(reading.recent.floor, reading.recent.total) if reading.HasField("recent") else None
        seen = replace(seen, recent=recent)
        known = ledgers.of(state, view).versions
        items = {name: str(rank) for name, rank in reading.recent.items.items()}
        gone = dict.fromkeys(sorted(known.keys() - items.keys()), "")
        ledgers.record(state, view, gone | {name: rank for name, rank in items.items() if known.get(name) != rank})
    if seen != trigger.seen:
        trigger.seen = seen


def _is_empty(reading: reading_pb2.Reading) -> bool:
    return not reading.value.WhichOneof("kind") and not reading.fingerprint


def _has_arrival(trigger: Trigger, before: Mapping[str, str], level: Level | None, recent: reading_pb2.Recent) -> bool:
    """`before` has the rank of each known item. An item's name is what it is, a space, and its version."""
    stored, items = trigger.seen.recent, dict(recent.items)
    if stored is None:
        return False
    new = {name for name, rank in items.items() if rank >= stored.floor and name not in before}
    if new and level != trigger.seen.level:  # It may be a stale copy, with earlier versions of known items.
        new = {name.partition(" ")[0] for name in new} - {name.partition(" ")[0] for name in before}
    gone = sum(int(before[name]) >= recent.floor for name in before.keys() - items.keys())
    return bool(new) or (stored.total > 0 and recent.total > stored.total - gone)
