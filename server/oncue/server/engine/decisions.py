"""The record of firings that made no run."""

from collections.abc import Iterable

from oncue.server.engine.state import Decision, State, Task, Trigger


def decide(
    state: State, owner: Task | Trigger, kind: str, reason: str, *, at: int = 0, until: int = 0, count: int = 1
) -> str:
    """Records what `count` firings from `at` to `until` came to, and returns the reason."""
    state.firings[kind] += count
    note(state, owner, kind, reason, at=at, until=until, count=count)
    return reason


def note(
    state: State, owner: Task | Trigger, kind: str, reason: str, *, at: int = 0, until: int = 0, count: int = 1
) -> None:
    """Records something that `why` must know. A repeat of the owner's last record only raises its count."""
    at = at or state.now
    until = until or at
    task, trigger = (owner.task, owner.definition.name) if isinstance(owner, Trigger) else (owner, "")
    last = owner.last_decision
    if last and last.kind == kind and last.reason == reason:
        last.count += count
        last.first_at, last.last_at = min(last.first_at, at), max(last.last_at, until)
    else:
        last = owner.last_decision = Decision(state.next_id("decisions"), kind, reason, count, at, until)
    name, project = task.definition.name, task.definition.project
    state.changes.put(
        "decisions", (last.id,), name, trigger, kind, reason, last.count, last.first_at, last.last_at, project
    )


def note_follower(
    state: State, trigger: Trigger, chains: Iterable[int], run_id: int, reason: str, *, refused: bool = False
) -> None:
    """Records with its chains why a follower of a run did not start. One that is `refused` fails them."""
    name = (trigger.parent or trigger).definition.name
    for chain in chains:
        state.changes.put("chain_notes", (chain, trigger.task.definition.name, name), run_id, +refused, reason)
