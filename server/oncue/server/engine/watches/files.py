"""Compares a list of files with what a trigger knows of that folder."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from oncue.server.engine.memory import Ledger, Scope, View
from oncue.server.engine.state import State, Trigger
from oncue.server.engine.watches import ledgers, views
from oncue.taskfile.patterns import Patterns
from oncue.v1 import reading_pb2, source_pb2


class Listed:
    """A listing, read out of its message once for all the triggers of its watch."""

    def __init__(self, message: reading_pb2.Listing) -> None:
        self.message = message

    @cached_property
    def files(self) -> dict[str, str]:
        return dict(self.message.files)

    @cached_property
    def arrived_at(self) -> dict[str, int]:
        """Empty if the agent does not tell."""
        return dict(zip(sorted(self.files), self.message.changed_micros, strict=False))


@dataclass(slots=True)
class Difference:
    """New signatures by path. An empty one stands for a file that has gone."""

    news: dict[str, str] = field(default_factory=dict)  # these fire
    quiet: dict[str, str] = field(default_factory=dict)  # these are only stored


def compare(state: State, trigger: Trigger, view: View, listed: Listed) -> Difference:
    ledger, difference = ledgers.of(state, view), Difference()
    known, files = ledger.versions, listed.files
    is_old = _old_files(trigger, view, listed)
    # Another agent may have read this very folder without either being able to tell.
    others = [ledgers.of(state, other) for other in trigger.seen.views] if trigger.seen.last_view != view.id else []
    for path in [path for path, signature in files.items() if known.get(path) != signature]:
        before, signature = known.get(path, ""), files[path]
        if _is_same(before, signature):
            if len(signature) > len(before):
                difference.quiet[path] = signature
        elif _is_known(others, path, signature) or (not before and is_old(path)):
            difference.quiet[path] = signature
        else:
            difference.news[path] = signature

    # What is known of files outside a narrowed pattern stands: a run may wait for them, or the pattern be widened.
    scope, removals = views.scope_of(trigger), getattr(views.source_of(trigger), "removals", False)
    is_watched, was_watched = _matcher(scope, listed), _matcher(view.scope or scope, listed)
    for path in sorted(known.keys() - files.keys() - set(listed.message.unsettled)):
        if not trigger.seen.edited_at:
            (difference.news if removals else difference.quiet)[path] = ""
        elif is_watched(path):
            (difference.news if removals and was_watched(path) else difference.quiet)[path] = ""
    return difference


def has_owed(state: State, view: View, listed: Listed) -> bool:
    """Whether a listing shows a file that this view still owes to a run."""
    ledger = ledgers.of(state, view)
    return any(_is_same(ledger.versions.get(path, ""), listed.files.get(path, "")) for path in ledger.owed)


def lost_anchor(state: State, view: View, listed: Listed) -> str:
    """Says so if the files seem to have gone only because their mount or remote folder has."""
    before, now = view.anchor, listed.message.anchor
    if not now or now == before or not before.startswith(now):
        return ""
    known = ledgers.of(state, view).versions
    if listed.files and (not known or not known.keys().isdisjoint(listed.files)):
        return ""
    return f"{before} is no longer mounted, or is no longer there; if that is meant, use `oncue trigger reset`"


def _is_same(one: str, other: str) -> bool:
    """A signature may have more words than another of the same file."""
    return bool(one and other) and (f"{one} ".startswith(f"{other} ") or f"{other} ".startswith(f"{one} "))


def _is_known(others: Sequence[Ledger], path: str, signature: str) -> bool:
    return any(_is_same(other.versions.get(path, ""), signature) for other in others)


def _old_files(trigger: Trigger, view: View, listed: Listed) -> Callable[[str], bool]:
    """Tells whether an unknown file was there before the watch began, or before an edit made it match."""
    assert trigger.definition.watch
    seen = trigger.seen
    if trigger.definition.watch.message.initial == source_pb2.Watch.INITIAL_FIRE:
        return lambda _: False
    if not seen.views:
        return lambda path: listed.arrived_at.get(path, 0) <= seen.since
    if view not in seen.views:  # If the agent gives no time, it is safer to offer the file.
        return lambda path: 0 < listed.arrived_at.get(path, 0) <= seen.since
    if view.scope and view.scope != views.scope_of(trigger):
        was_watched = _matcher(view.scope, listed)
        return lambda path: not was_watched(path) and listed.arrived_at.get(path, 0) <= seen.edited_at
    return lambda _: False


def _matcher(scope: Scope, listed: Listed) -> Callable[[str], bool]:
    patterns, root = Patterns(scope.patterns), _plain(listed.message.root).rstrip("/") + "/"

    def matches(line: str) -> bool:
        path = _plain(line)
        inside = path.removeprefix(root) if listed.message.root else path.rpartition("/")[2]
        folder, slash, name = inside.rpartition("/")
        return (scope.recursive or not folder) and patterns.match(folder + slash, name)

    return matches


def _plain(line: str) -> str:
    """A path without the quotes that keep it on one line, and with slashes also if it comes from Windows."""
    if line.startswith('"'):
        with suppress(ValueError):
            line = str(json.loads(line))
    return line if line.startswith("/") else line.replace("\\", "/")
