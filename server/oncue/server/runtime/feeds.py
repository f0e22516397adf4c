"""Tells those who wait for runs or output what each commit brought."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from oncue.server import views
from oncue.server.engine.persistence.saving import Batch
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import State
from oncue.server.times import SECOND
from oncue.v1 import run_pb2
from oncue.v1.run_service_pb2 import RunOutput

# Describing runs costs more than running them, so a flood is passed on as a count.
MAX_IN_A_COMMIT = 100
MAX_IN_A_BURST, MAX_A_SECOND_AFTER_IT = 6000, 1000
MAX_UNREAD = 2000
MAX_UNREAD_BYTES = 2 << 20
MAX_OUTPUT_OF_AN_ATTEMPT = 256 << 10
MAX_OUTPUT_IN_A_COMMIT = 1 << 20


class Change(NamedTuple):
    """What one commit brought for one run: a new state, output, or both."""

    project: str
    run: run_pb2.Run | None
    output: Sequence[RunOutput]


class News(NamedTuple):
    changes: list[Change]
    skipped: int
    size: int


NO_NEWS = News([], 0, 0)


class RunFeed:
    def __init__(self, with_output: bool) -> None:
        self.with_output = with_output
        self.ready = asyncio.Event()
        self._changes: list[Change] = []
        self._size = 0
        self._skipped = 0

    def add(self, news: News) -> None:
        self._skipped += news.skipped
        if len(self._changes) < MAX_UNREAD and self._size < MAX_UNREAD_BYTES:
            self._changes += news.changes
            self._size += news.size
        else:
            self._skipped += len(news.changes)
        self.ready.set()

    def take(self) -> tuple[list[Change], int]:
        """The changes since the last call, and the number that were left out."""
        self.ready.clear()
        taken, self._changes, self._size, self._skipped = (self._changes, self._skipped), [], 0, 0
        return taken


class Feeds:
    def __init__(self) -> None:
        self._by_run: dict[int, set[asyncio.Event]] = {}
        self._by_chain: dict[int, set[asyncio.Event]] = {}
        self._feeds: set[RunFeed] = set()
        self._allowance, self._allowance_at = 0.0, 0

    @property
    def has_waiters(self) -> bool:
        return bool(self._by_run or self._by_chain)

    def one_run(self, run_id: int) -> AbstractContextManager[asyncio.Event]:
        """An event that is set by each commit that changes the run or adds to its output."""
        return _listening(self._by_run, run_id)

    def one_chain(self, chain: int) -> AbstractContextManager[asyncio.Event]:
        """The same for any run or part of a chain, its output aside."""
        return _listening(self._by_chain, chain)

    @contextmanager
    def all_runs(self, *, with_output: bool = False) -> Iterator[RunFeed]:
        feed = RunFeed(with_output)
        self._feeds.add(feed)
        try:
            yield feed
        finally:
            self._feeds.remove(feed)

    def prepare(self, state: State, batch: Batch) -> News:
        """Describes the runs now, as they will have moved on by the end of the commit."""
        if not self._feeds:
            return NO_NEWS
        output, size = _output_of(batch) if any(feed.with_output for feed in self._feeds) else ({}, 0)
        changes, described = [], batch.runs[: self._may_describe(len(batch.runs), state.now)]
        for run in described:
            changes.append(Change(run.task.definition.project, views.live_run(state, run), output.pop(run.id, ())))
            size += len(run.details_json) + len(run.result)
        for run_id, pieces in output.items():
            if unchanged := state.runs.get(run_id):
                changes.append(Change(unchanged.task.definition.project, None, pieces))
        return News(changes, len(batch.runs) - len(described), size)

    def _may_describe(self, count: int, now: int) -> int:
        """A token bucket. It always lets one change through, which tells followers that there were more."""
        earned = max(0, now - self._allowance_at) / SECOND * MAX_A_SECOND_AFTER_IT
        allowance = min(self._allowance + earned, MAX_IN_A_BURST)
        allowed = min(count, MAX_IN_A_COMMIT, max(1, int(allowance)))
        self._allowance, self._allowance_at = max(0, allowance - allowed), now
        return allowed

    def announce(self, batch: Batch, news: News) -> None:
        if self._by_run:
            changed = {run.id for run in batch.runs}.union(key[0] for key in batch.changes.rows.get("output", ()))
            _wake(self._by_run, changed)
        if self._by_chain:
            noted = (key[0] for key in batch.changes.rows.get("chain_notes", ()))
            _wake(self._by_chain, {chain for run in batch.runs for chain in lineage.chains_of(run)}.union(noted))
        for feed in self._feeds if news.changes else ():
            feed.add(news)


def _output_of(batch: Batch) -> tuple[dict[int, list[RunOutput]], int]:
    """By run, and its size. It comes from the commit itself, so showing it costs no call and no query."""
    by_run: dict[int, list[RunOutput]] = {}
    size = 0
    for run_id, attempt, offset, data in filter(None, batch.changes.rows.get("output", {}).values()):
        if offset <= MAX_OUTPUT_OF_AN_ATTEMPT:
            part = data[: min(MAX_OUTPUT_OF_AN_ATTEMPT - offset, MAX_OUTPUT_IN_A_COMMIT - size)]
            size += len(part)
            piece = RunOutput(run_id=run_id, attempt=attempt, offset=offset, data=part, cut=len(part) < len(data))
            by_run.setdefault(run_id, []).append(piece)
    return by_run, size


@contextmanager
def _listening(listeners: dict[int, set[asyncio.Event]], key: int) -> Iterator[asyncio.Event]:
    event, events = asyncio.Event(), listeners.setdefault(key, set())
    events.add(event)
    try:
        yield event
    finally:
        events.remove(event)
        if not events:
            del listeners[key]


def _wake(listeners: dict[int, set[asyncio.Event]], keys: set[int]) -> None:
    for key in keys & listeners.keys():
        for event in listeners[key]:
            event.set()
