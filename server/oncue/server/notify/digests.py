"""Chooses the next message for one address, which many tasks may share.

Each task's notices are paced by the engine. When more than a few tasks have news, it is gathered into digests.
Nothing here is stored: a notice stays in its outbox until it has been sent, alone or in a digest.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from oncue.server.engine.alerts import notices
from oncue.server.engine.outboxes import Notice, Outbox
from oncue.server.engine.state import State
from oncue.server.times import MINUTE, SECOND

FIRST_RETRY_PAUSE = SECOND
MAX_RETRY_PAUSE = 10 * MINUTE

Message = dict[Outbox, list[Notice]]


class Pace(NamedTuple):
    few: int  # so many tasks get messages of their own
    gaps: tuple[int, ...]  # the least time before each digest; the last repeats
    quiet: int  # so long with nothing due ends a series


# They are paced apart, so that routine messages do not hold back news of trouble.
TROUBLE = Pace(5, (10 * SECOND, MINUTE, 5 * MINUTE), 45 * MINUTE)
ROUTINE = Pace(20, (10 * SECOND, MINUTE), 4 * MINUTE)
ROUTINE_WORDS = ("completed", "output")


@dataclass(slots=True)
class Series:
    told: set[Outbox] = field(default_factory=set)
    digests: int = 0
    next_digest_at: int = 0
    busy_at: int = 0


class Retry(NamedTuple):
    pause: int = 0
    at: int = 0


class DigestPlanner:
    """Its times are on the serving clock, which never jumps."""

    def __init__(self) -> None:
        # Each is retried apart, so that a message that the receiver will never take holds up no other task's.
        self._outboxes: dict[Outbox, Retry] = {}
        self._series = {TROUBLE: Series(), ROUTINE: Series()}

    def __len__(self) -> int:
        return len(self._outboxes)

    def add(self, outbox: Outbox) -> None:
        self._outboxes.setdefault(outbox, Retry())

    def remove(self, outbox: Outbox) -> None:
        self._outboxes.pop(outbox, None)

    def take(self, state: State) -> Message:
        """What to send now, if anything. A message that fails counts too, for it may have arrived."""
        due = self._due(state)
        for pace in (TROUBLE, ROUTINE):
            if due[pace] and (message := self._next_of(pace, due[pace], state.served)):
                return message
        return {}

    def tried(self, state: State, message: Message, done: bool) -> None:
        for outbox in message.keys() & self._outboxes.keys():
            pause = 0 if done else min(max(FIRST_RETRY_PAUSE, 2 * self._outboxes[outbox].pause), MAX_RETRY_PAUSE)
            self._outboxes[outbox] = Retry(pause, state.served + pause)
            if not outbox.waiting:
                self.remove(outbox)

    def _due(self, state: State) -> dict[Pace, Message]:
        due: dict[Pace, Message] = defaultdict(dict)
        for outbox, retry in list(self._outboxes.items()):
            if not outbox.waiting:
                self.remove(outbox)  # it was sent to the address that it had before
            elif retry.at <= state.served and not notices.is_held(state, outbox.waiting[0]):
                ready = list(takewhile(lambda notice: not notices.is_held(state, notice), outbox.waiting))
                routine = all(word in ROUTINE_WORDS for notice in ready for word in notice.counts)
                due[ROUTINE if routine else TROUBLE][outbox] = ready
        return due

    def _next_of(self, pace: Pace, due: Message, now: int) -> Message:
        if now - self._series[pace].busy_at >= pace.quiet:
            self._series[pace] = Series()
        series = self._series[pace]
        series.busy_at = now
        if not series.digests and len(series.told | due.keys()) <= pace.few:
            first = min(due, key=lambda outbox: due[outbox][0].id)
            series.told.add(first)
            due = {first: due[first][:1]}
        elif now >= series.next_digest_at:
            series.digests += 1
        else:
            return {}
        series.next_digest_at = now + pace.gaps[min(series.digests, len(pace.gaps) - 1)]
        return due
