"""Tells those who wait for runs or output what each commit brought."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from oncue.server import views
from oncue.server.engine.persistence.saving import Batch
from oncue.server.engine.state import State
from oncue.v1 import run_pb2

# Describing runs costs more than running them, so a flood is passed on as a count.
MAX_IN_A_COMMIT = 100
MAX_UNREAD = 2000
MAX_UNREAD_BYTES = 1 << 20


class RunFeed:
    def __init__(self) -> None:
        self.runs: list[run_pb2.Run] = []
        self.size = 0
        self.skipped = 0
        self.ready = asyncio.Event()

    def take(self) -> tuple[list[run_pb2.Run], int]:
        """The runs that have changed since the last call, and the number of changes that were left out."""
        taken, self.runs, self.size, self.skipped = (self.runs, self.skipped), [], 0, 0
        return taken


class Feeds:
    def __init__(self) -> None:
        self._by_run: dict[int, set[asyncio.Event]] = {}
        self._feeds: set[RunFeed] = set()

    @contextmanager
    def one_run(self, run_id: int) -> Iterator[asyncio.Event]:
        """An event that is set by each commit that changes the run or adds to its output."""
        event, events = asyncio.Event(), self._by_run.setdefault(run_id, set())
        events.add(event)
        try:
            yield event
        finally:
            events.remove(event)
            if not events:
                del self._by_run[run_id]

    @contextmanager
    def all_runs(self) -> Iterator[RunFeed]:
        feed = RunFeed()
        self._feeds.add(feed)
        try:
            yield feed
        finally:
            self._feeds.remove(feed)

    def prepare(self, state: State, batch: Batch) -> list[run_pb2.Run]:
        """Describes the runs now, as they will have moved on by the end of the commit."""
        return [views.live_run(state, run) for run in batch.runs[:MAX_IN_A_COMMIT]] if self._feeds else []

    def announce(self, batch: Batch, news: list[run_pb2.Run]) -> None:
        if self._by_run:
            changed = {run.id for run in batch.runs}.union(key[0] for key in batch.changes.rows.get("output", ()))
            for run_id in changed & self._by_run.keys():
                for event in self._by_run[run_id]:
                    event.set()
        size = sum(len(run.details_json) + len(run.result) for run in batch.runs[: len(news)])
        for feed in self._feeds if news else ():
            taken = news if len(feed.runs) < MAX_UNREAD and feed.size < MAX_UNREAD_BYTES else []
            feed.runs += taken
            feed.size += size
            feed.skipped += len(batch.runs) - len(taken)
            feed.ready.set()
