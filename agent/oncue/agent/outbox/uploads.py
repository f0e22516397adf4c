"""Output on its way to the server, in order, through memory or the spool."""

import asyncio
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from oncue.agent import clock
from oncue.agent.outbox.spool import SPOOL_AFTER, Spool
from oncue.v1.agent_service_pb2 import SendOutputRequest

_REQUEST_BYTES = 2 << 20
_REQUEST_CHUNKS = 2000
_MEMORY_BYTES = 4 << 20


@dataclass(slots=True, eq=False)
class _Chunk:
    run_id: int
    token: int
    offset: int
    size: int
    data: bytes | None
    """None once it is safe on disk, or stored."""
    made: int = 0
    spooled: bool = False
    on_safe: Callable[[], None] | None = None


class Uploads:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._queue = deque(_Chunk(*row, data=None, spooled=True) for row in spool.old_output)
        self._in_memory: deque[_Chunk] = deque()
        self._memory = 0
        self._added = asyncio.Event()
        self._from_last_agent = {(chunk.token, chunk.offset) for chunk in self._queue}
        self.unstored = Counter(chunk.token for chunk in self._queue)
        self.on_stored: Callable[[int], None] = lambda token: None

    @property
    def full(self) -> bool:
        return self._memory > _MEMORY_BYTES

    def add(self, run_id: int, token: int, offset: int, data: bytes, on_safe: Callable[[], None] | None = None) -> None:
        """`on_safe` is called once the chunk is on disk or with the server."""
        if on_safe and (token, offset) in self._from_last_agent:
            return on_safe()
        chunk = _Chunk(run_id, token, offset, len(data), data, clock.now(), on_safe=on_safe)
        self._queue.append(chunk)
        self._in_memory.append(chunk)
        self._memory += chunk.size
        self.unstored[token] += 1
        return self._added.set()

    async def send(self, call: Callable[[SendOutputRequest], Awaitable[None]]) -> None:
        """Sends for ever. `call` returns once the server is done with a request."""
        while True:
            while not self._queue:
                self._added.clear()
                await self._added.wait()
            batch = self._next_batch()
            await call(await self._request(batch))
            if spooled := [(chunk.token, chunk.offset) for chunk in batch if chunk.spooled]:
                self._spool.drop_output(spooled)
            self._free(batch)
            for chunk in batch:
                self._queue.popleft()
                self.unstored[chunk.token] -= 1
                if not self.unstored[chunk.token]:
                    del self.unstored[chunk.token]
                    self.on_stored(chunk.token)

    async def spill(self, *, everything: bool = False) -> None:
        """Moves to disk what has waited too long, or is too much."""
        if not self._in_memory or not (everything or self.full or clock.now() - self._in_memory[0].made > SPOOL_AFTER):
            return
        chunks = list(self._in_memory)
        for chunk in chunks:
            chunk.spooled = True
        if await self._spool.save_output([(c.token, c.offset, c.run_id, c.data) for c in chunks if c.data]):
            self._free(chunks)

    def _next_batch(self) -> list[_Chunk]:
        batch: list[_Chunk] = []
        size = 0
        for chunk in self._queue:
            size += chunk.size
            if size > _REQUEST_BYTES or len(batch) == _REQUEST_CHUNKS:
                break
            batch.append(chunk)
        return batch

    async def _request(self, batch: list[_Chunk]) -> SendOutputRequest:
        contents = [chunk.data for chunk in batch]
        missing = [(chunk.token, chunk.offset) for chunk in batch if chunk.data is None]
        from_disk = iter(await self._spool.read_output(missing) if missing else ())
        request = SendOutputRequest()
        for chunk, data in zip(batch, contents, strict=True):
            request.chunks.add(
                run_id=chunk.run_id, token=chunk.token, offset=chunk.offset, data=data or next(from_disk)
            )
        return request

    def _free(self, chunks: list[_Chunk]) -> None:
        for chunk in chunks:
            if chunk.data is not None:
                chunk.data = None
                self._memory -= chunk.size
                if chunk.on_safe:
                    chunk.on_safe()
        while self._in_memory and self._in_memory[0].data is None:
            self._in_memory.popleft()
