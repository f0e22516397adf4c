"""Makes one reading of a watch: off the event loop, within its time, with any failure as a masked message."""

import asyncio
import importlib
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Self
from urllib.parse import quote, quote_plus

from google.protobuf.duration_pb2 import Duration

from oncue.agent.attempts.masking import Secrets
from oncue.agent.connections.deadline import Deadline
from oncue.agent.connections.errors import MAX_REPLY, SourceError, extra, too_large
from oncue.agent.threads import in_thread
from oncue.agent.watching.sources import MODULES
from oncue.agent.watching.sources.files.hashing import Hashes
from oncue.agent.watching.sources.files.listing import Files
from oncue.agent.watching.sources.poll import Poll
from oncue.agent.watching.sources.values import Values
from oncue.v1.connection_pb2 import Connection
from oncue.v1.job_pb2 import WatchJob
from oncue.v1.reading_pb2 import Reading

DEFAULT_SECONDS = 30.0
DEFAULT_SETTLE = 2.0
MAX_PAUSE = 86_400.0  # A wild Retry-After must not silence a watch for good.
MESSAGE_LENGTH = 400


class Reader:
    """Use it as a context manager. `on_idle` is called when it has no user, no thread and no pause left."""

    def __init__(self, job: WatchJob, *, probing: bool, on_idle: Callable[[], object]) -> None:
        self._job = job
        self._on_idle = on_idle
        self._kind = job.watch.WhichOneof("source") or ""
        self._settings = getattr(job.watch, self._kind, None)
        self._connection = Connection()
        self._connection.CopyFrom(job.connection)
        self._connection.url = job.connection.url or getattr(self._settings, "url", "")
        self._timeout = _seconds(job.watch.timeout) or DEFAULT_SECONDS
        self.every = _seconds(job.watch.every) or DEFAULT_SECONDS
        self.settle = DEFAULT_SETTLE
        if self._settings is not None and hasattr(self._settings, "settle") and self._settings.HasField("settle"):
            self.settle = _seconds(self._settings.settle)
        if probing:  # Somebody is waiting.
            self.settle = min(self.settle, DEFAULT_SETTLE)
        self._files = Files(self.settle)
        self._hashes = Hashes(job.hashed_until_micros * 1000)
        self._memory: dict[type, object] = {Files: self._files, Hashes: self._hashes}
        self._lock = asyncio.Lock()
        self._users = 0
        self._thread: asyncio.Future[Reading] | None = None
        self._paused_until = 0.0
        self._last = Reading()

    @property
    def is_hashing(self) -> bool:
        """Whether a large file that has settled will count after a few more readings."""
        return self._hashes.holds_back and not self._last.error

    def __enter__(self) -> Self:
        self._users += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._users -= 1
        self._check_idle()

    def _check_idle(self) -> None:
        if self._users or self._thread:
            return
        if (pause := self._paused_until - time.monotonic()) > 0:
            asyncio.get_running_loop().call_later(pause, self._check_idle)
        else:
            self._on_idle()

    async def read(self) -> Reading:
        async with self._lock:
            if time.monotonic() >= self._paused_until:
                self._last = await self._poll()
                if not self._last.error and (wait := self._files.until_known()):
                    # Else the files that were always there would settle after the first reading, and count as new.
                    await asyncio.sleep(wait)
                    self._last = await self._poll()
                await _outlast_tick(self._last)
            return self._last

    async def _poll(self) -> Reading:
        deadline = Deadline(self._timeout)
        if self._thread:  # The last one may be stuck for good, as on a dead mount: never start a second.
            await asyncio.wait([self._thread], timeout=self._timeout)
        if self._thread or deadline.passed:
            return self._failure(deadline.error())
        loop = asyncio.get_running_loop()
        done = self._thread = in_thread(lambda: self._read_source(deadline, loop))
        done.add_done_callback(self._thread_ended)
        try:
            await asyncio.wait([done], timeout=self._timeout)
        finally:
            deadline.expire()
        return done.result() if done.done() else self._failure(deadline.error())

    def _thread_ended(self, _: object) -> None:
        self._thread = None
        self._check_idle()

    def _read_source(self, deadline: Deadline, loop: asyncio.AbstractEventLoop) -> Reading:
        try:
            if self._kind not in MODULES:
                raise SourceError("this agent does not know the watch's kind of source: upgrade it")
            values = Values(self._job.watch.timezone, self._job.watch.format)
            poll = Poll(self._connection, deadline, values, self._memory, loop)
            with extra("sql", "reading a database") if self._kind == "sql" else nullcontext():
                source = importlib.import_module(MODULES[self._kind])
            reading: Reading = source.read(self._settings, poll)
            if reading.ByteSize() > MAX_REPLY:
                raise too_large("the list of files")
            if reading.doubt:
                reading.doubt = self._masked(reading.doubt)
            return reading
        except Exception as error:
            if isinstance(error, SourceError) and error.retry_after:
                self._paused_until = time.monotonic() + min(error.retry_after, MAX_PAUSE)
            return self._failure(deadline.error() if deadline.passed else error)
        finally:
            deadline.close()

    def _failure(self, error: Exception) -> Reading:
        if isinstance(error, OSError) and error.strerror:
            message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        else:
            message = str(error) if isinstance(error, SourceError) else f"{type(error).__name__}: {error}"
        return Reading(error=self._masked(message))

    def _masked(self, message: str) -> str:
        # Masked before it is cut or tidied, either of which could leave part of a secret unrecognised.
        in_urls = [form for secret in self._job.secrets for form in (quote(secret, safe=""), quote_plus(secret))]
        message = " ".join(Secrets([*self._job.secrets, *in_urls]).mask(message).replace("\0", " ").split(maxsplit=200))
        return message if len(message) <= MESSAGE_LENGTH else message[:MESSAGE_LENGTH] + "..."


def _seconds(duration: Duration) -> float:
    return duration.ToNanoseconds() / 1e9


async def _outlast_tick(reading: Reading) -> None:
    """A clock that counts whole seconds cannot show a second change in this one, so its run must start after it."""
    micros = reading.value.time_micros
    if micros % 1_000_000 == 0:
        left = micros / 1e6 + 1 - time.time()
        if 0 < left <= 1:
            await asyncio.sleep(left)
