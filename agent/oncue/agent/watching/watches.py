"""Reads each watch on its own timing, and reports the readings in batches."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from oncue.agent.watching.sources.reader import Reader
from oncue.v1.agent_service_pb2 import SendReadingsRequest
from oncue.v1.job_pb2 import WatchJob
from oncue.v1.reading_pb2 import Reading

log = logging.getLogger(__name__)

START_GAP = 0.01  # Between watches given together, so that a thousand do not connect in one instant, every time.
QUIET_DELAY = 0.5  # How long "unchanged" may wait for company.
RETRY_DELAY = 1.0
BATCH_BYTES = 1 << 20
MAX_REFRESH = 5.0  # How long the report of a run may wait for a reading of its folder.


class Watches:
    def __init__(self, send: Callable[[SendReadingsRequest], Awaitable[None]], agent_id: str) -> None:
        self._send = send
        self._agent_id = agent_id
        self._running: dict[str, asyncio.Task[None]] = {}
        # By job. One that is stuck or told to wait outlives its watch, so that a new session does not start another.
        self._readers: dict[tuple[bool, bytes], Reader] = {}
        self._watched: dict[str, Reader] = {}
        self._refreshing: set[asyncio.Task[None]] = set()
        self._next_start = 0.0
        self._unsent: dict[str, Reading] = {}
        self._sent: dict[str, Reading] = {}
        self._news = asyncio.Event()
        self._news_taken = asyncio.Event()
        self._reporter: asyncio.Task[None] | None = None

    def start(self, job: WatchJob) -> None:
        """Begins to read a watch, in place of any with its id."""
        self.forget(job.id)
        now = asyncio.get_running_loop().time()
        delay = max(self._next_start - now, 0.0)
        self._next_start = now + delay + START_GAP
        self._running[job.id] = asyncio.create_task(self._watch(job, delay))

    def forget(self, watch_id: str) -> None:
        if task := self._running.pop(watch_id, None):
            task.cancel()
        self._watched.pop(watch_id, None)
        self._unsent.pop(watch_id, None)
        self._sent.pop(watch_id, None)

    def clear(self) -> None:
        for watch_id in list(self._running):
            self.forget(watch_id)
        self._next_start = 0.0
        for refreshing in self._refreshing:
            refreshing.cancel()
        if self._reporter:
            self._reporter.cancel()
            self._reporter = None

    async def probe(self, job: WatchJob) -> Reading:
        """Reads a watch once, apart from its own timing."""
        with self._reader(job, probing=True) as reader:
            return await reader.read()

    def read_now(self, watch_ids: Iterable[str]) -> asyncio.Task[None]:
        """The task ends when the readings are on their way to the server."""
        readers = {watch_id: self._watched[watch_id] for watch_id in watch_ids if watch_id in self._watched}
        task = asyncio.create_task(self._refresh(readers))
        self._refreshing.add(task)
        task.add_done_callback(self._refreshing.discard)
        return task

    async def refresh(self, watch_ids: Iterable[str]) -> None:
        """For the end of a run, which often has moved its files away. One that comes back must not look unchanged."""
        await asyncio.wait([self.read_now(watch_ids)], timeout=MAX_REFRESH)

    async def _refresh(self, readers: dict[str, Reader]) -> None:
        for watch_id, reader in readers.items():
            reading = await reader.read()
            if self._watched.get(watch_id) is reader:
                self._note(watch_id, reading)
        if readers and self._news.is_set():
            await self._news_taken.wait()

    def _reader(self, job: WatchJob, *, probing: bool) -> Reader:
        same = WatchJob(id=job.id, watch=job.watch, connection=job.connection)
        key = probing, same.SerializeToString(deterministic=True)
        if key not in self._readers:
            self._readers[key] = Reader(job, probing=probing, on_idle=lambda: self._readers.pop(key, None))
        return self._readers[key]

    async def _watch(self, job: WatchJob, delay: float) -> None:
        clock = asyncio.get_running_loop().time
        with self._reader(job, probing=False) as reader:
            self._watched[job.id] = reader
            every = reader.every
            await asyncio.sleep(delay % every)
            due = clock()
            while True:
                reading = await self._read(job.id, reader)
                if reading.listing.unsettled and clock() + reader.settle < due + every:
                    await asyncio.sleep(reader.settle)  # A slow watch need not wait a whole turn for these.
                    await self._read(job.id, reader)
                due += every * max(math.ceil((clock() - due) / every), 1)
                await asyncio.sleep(due - clock())

    async def _read(self, watch_id: str, reader: Reader) -> Reading:
        while True:
            reading = await reader.read()
            self._note(watch_id, reading)
            if not reader.is_hashing:
                return reading

    def _note(self, watch_id: str, reading: Reading) -> None:
        if reading == self._sent.get(watch_id):
            reading = self._sent[watch_id]
        else:
            self._news.set()
            self._news_taken.clear()
        self._unsent[watch_id] = reading
        if not self._reporter or self._reporter.done():
            self._reporter = asyncio.create_task(self._report())

    async def _report(self) -> None:
        while self._unsent:
            with suppress(TimeoutError):
                async with asyncio.timeout(QUIET_DELAY):
                    await self._news.wait()
            request, batch = self._take_batch()
            if not batch:
                continue
            try:
                await self._send(request)
            except Exception as error:
                log.warning("Could not report readings, and will try again: %s", error)
                for watch_id, reading in batch.items():
                    # The server may or may not have it, so the next one goes in full.
                    if self._sent.pop(watch_id, None) is not None:
                        self._unsent.setdefault(watch_id, reading)
                await asyncio.sleep(RETRY_DELAY)

    def _take_batch(self) -> tuple[SendReadingsRequest, dict[str, Reading]]:
        request = SendReadingsRequest(agent_id=self._agent_id)
        batch: dict[str, Reading] = {}
        size = 0
        for watch_id, reading in list(self._unsent.items()):
            if reading is self._sent.get(watch_id):
                request.unchanged.append(watch_id)
            else:
                size += reading.ByteSize()
                if request.readings and size > BATCH_BYTES:
                    return request, batch
                request.readings[watch_id].CopyFrom(reading)
            batch[watch_id] = self._sent[watch_id] = self._unsent.pop(watch_id)
        self._news.clear()
        self._news_taken.set()
        return request, batch
