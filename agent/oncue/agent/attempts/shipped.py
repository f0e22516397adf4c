"""Gives each attempt a read-only copy of its task's shipped files, from a cache that is filled from the server.

Each attempt has its own copy, checked as it is made, because a job that runs as root can write to any file.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path

from oncue.agent.attempts.folders import WorkFolder
from oncue.agent.errors import JobError
from oncue.agent.threads import in_thread
from oncue.taskfile.repository.manifests import DIGEST, FILES_A_FETCH, digest_of, read_manifest
from oncue.v1.job_pb2 import Job
from oncue.v1.task_pb2 import Manifest

MAX_CACHE_BYTES = 256 << 20

Fetch = Callable[[str], AsyncIterator[bytes]]  # takes the name of an attachment


class ShippedFiles:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._fetching = asyncio.Lock()  # so that the runs of a new revision do not all fetch it

    async def fill_in(self, job: Job, copy: Path, fetch: Fetch) -> None:
        """Makes the copy, and points the job at it. Raises ConnectionError if the server has gone."""
        if not DIGEST.fullmatch(job.ship):
            raise JobError("its shipped files have no valid digest")
        if not await in_thread(partial(self._copy, job.ship, copy)):
            async with self._fetching:
                await self._fetch_all(job.ship, fetch)
                if not await in_thread(partial(self._copy, job.ship, copy)):
                    raise JobError("its shipped files changed in the agent's cache while they were being copied")
                await in_thread(self._trim)
        job.env["ONCUE_SHIPPED"] = str(copy)
        if not job.cwd and not job.call:  # a function's worker is shared, so it has no folder of its own
            job.cwd = str(copy)
        if (script := job.script or job.update.script) and (copy / script).is_file():
            job.folder = str(copy)

    def _cached(self, digest: str) -> bytes | None:
        try:
            data = (self._cache / digest).read_bytes()
            os.utime(self._cache / digest)
        except FileNotFoundError:
            return None
        return data if digest_of(data) == digest else None

    def _files(self, digest: str) -> list[Manifest.File] | None:
        try:
            return None if (data := self._cached(digest)) is None else list(read_manifest(data).files)
        except ValueError as error:
            raise JobError(str(error)) from None

    def _copy(self, digest: str, copy: Path) -> bool:
        """False, with nothing written, unless the cache holds all of it intact."""
        files = self._files(digest)
        content = {file.digest: self._cached(file.digest) for file in files or ()}
        if not files or None in content.values():
            return False
        try:
            for file in files:
                path = copy / file.path
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as opened:
                    opened.write(content[file.digest] or b"")
                path.chmod(0o555 if file.executable else 0o444)
        except OSError:
            WorkFolder.remove_path(copy)  # so that it can be made again when the disk has room
            raise
        for folder, _, _ in os.walk(copy):
            os.chmod(folder, 0o555)
        return True

    async def _fetch_all(self, manifest: str, fetch: Fetch) -> None:
        async def content(*digests: str) -> bytes:
            return b"".join([piece async for piece in fetch(f"shipped/{','.join(digests)}")])

        if await in_thread(partial(self._cached, manifest)) is None:
            await in_thread(partial(self._keep, [(manifest, await content(manifest))]))
        missing = await in_thread(partial(self._missing, manifest))
        for start in range(0, len(missing), FILES_A_FETCH):
            sizes = dict(missing[start : start + FILES_A_FETCH])
            joined = BytesIO(await content(*sizes))
            await in_thread(partial(self._keep, [(digest, joined.read(size)) for digest, size in sizes.items()]))

    def _missing(self, manifest: str) -> list[tuple[str, int]]:
        """The digest and size of each content that the cache lacks."""
        sizes = {file.digest: file.size for file in self._files(manifest) or ()}
        return [(digest, size) for digest, size in sizes.items() if self._cached(digest) is None]

    def _keep(self, fetched: Iterable[tuple[str, bytes]]) -> None:
        self._cache.mkdir(mode=0o700, exist_ok=True)
        for digest, data in fetched:
            if digest_of(data) != digest:
                raise JobError("a shipped file from the server does not match its digest")
            (self._cache / digest).write_bytes(data)  # one that is cut short fails its check, and is fetched again

    def _trim(self) -> None:
        """Drops the files that were used longest ago."""
        size = 0
        with suppress(FileNotFoundError):
            for path in sorted(self._cache.iterdir(), key=os.path.getmtime, reverse=True):
                if (size := size + path.stat().st_size + 4096) > MAX_CACHE_BYTES:
                    path.unlink()
