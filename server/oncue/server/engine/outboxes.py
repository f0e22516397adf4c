"""Alerts that are due and have not been sent."""

from dataclasses import dataclass, field


@dataclass(slots=True, eq=False)
class Notice:
    """One message. It tells the latest event in full, and counts those that were folded into it."""

    word: str  # of `on`
    title: str
    text: str
    at: int
    run_id: int = 0
    attempt: int = 0
    id: int = 0
    due: int = 0
    first_at: int = 0
    counts: dict[str, int] = field(default_factory=dict)  # by word
    last_trouble: str = ""
    taken: bool = False  # the notifier has begun on it, so nothing more is folded in


@dataclass(slots=True, eq=False)
class Outbox:
    """What one task has to tell one receiver."""

    project: str
    task: str
    secret: str  # holds the address
    waiting: list[Notice] = field(default_factory=list)
    paces: dict[str, tuple[int, int]] = field(default_factory=dict)  # messages in the series, and the last one's time
    problem: str = ""  # with the last delivery
