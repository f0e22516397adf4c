"""Calls that look at runs and change them."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from oncue.client.calls.base import (
    Base,
    Params,
    Seconds,
    When,
    date_time,
    duration,
    enum_value,
    id_list,
    param_texts,
    seconds,
    text_list,
    words,
)
from oncue.client.errors import WaitTimeoutError
from oncue.client.results import OutputLine, Run, RunChanges
from oncue.v1 import run_pb2
from oncue.v1 import run_service_pb2 as pb

# A long wait is made of short ones, so that one which is sent again after a failover cannot overshoot by much.
_WAIT_SECONDS = 10.0


class RunCalls(Base):
    async def get_run(self, id: int) -> Run:
        """A run as it stands, with its attempts."""
        return Run(await self._call("RunService/GetRun", pb.GetRunRequest(id=id), run_pb2.Run))

    async def wait(self, id: int, *, timeout: Seconds | None = None, password: str = "") -> Run:
        """The run once it has finished, well or not. Raises WaitTimeoutError if `timeout` passes first.

        For a run from this client's `fire`, the event's password is used again.
        """
        request = pb.WaitRunRequest(id=id, password=password or self._passwords.get(id, ""))
        deadline = time.monotonic() + (float("inf") if timeout is None else seconds(timeout))
        while True:
            request.timeout.FromMilliseconds(max(1, round(min(deadline - time.monotonic(), _WAIT_SECONDS) * 1000)))
            run = Run(await self._call("RunService/WaitRun", request, run_pb2.Run))
            if run.finished:
                return run
            if time.monotonic() >= deadline:
                raise WaitTimeoutError(run)

    async def runs(
        self,
        *,
        task: str = "",
        queue: str = "",
        status: str | Sequence[str] = (),
        since: When | None = None,
        until: When | None = None,
        agent: str = "",
        params: Params | None = None,
        chain: int = 0,
        parts_of: int = 0,
        awaiting_approval: bool = False,
        in_start_order: bool = False,
        limit: int | None = 100,
    ) -> list[Run]:
        """Runs, newest first; or with `in_start_order` a queue's unfinished ones. `limit=None` gets all.

        Parts are listed only with `parts_of`, and then oldest first.
        """
        request = pb.ListRunsRequest(
            task=task,
            queue=queue,
            statuses=_statuses(status),
            in_start_order=in_start_order,
            since=date_time(since),
            until=date_time(until),
            agent=agent,
            chain=chain,
            parts_of=parts_of,
            awaiting_approval=awaiting_approval,
            params=param_texts(params),
        )
        return list(map(Run, await self._pages("RunService/ListRuns", request, pb.ListRunsResponse, "runs", limit)))

    async def watch_runs(self, *, output: bool = False) -> AsyncGenerator[RunChanges, None]:
        """Runs as they change. An empty item marks each connection; changes between two connections are not sent."""
        request = pb.WatchRunsRequest(with_output=output)
        stream = self._transport.stream("RunService/WatchRuns", request, pb.Runs, resumable=True)
        async with aclosing(stream):
            async for changes in stream:
                yield RunChanges(changes)

    async def stream_output(self, id: int, *, attempt: int = 0, follow: bool = True) -> AsyncGenerator[bytes, None]:
        """A run's output in pieces, of each attempt in turn unless one is named; with `follow`, until the run ends."""
        request = pb.ReadOutputRequest(id=id, attempt=attempt, follow=follow)
        stream = self._transport.stream("RunService/ReadOutput", request, pb.Output, resumable=True)
        async with aclosing(stream):
            async for piece in stream:
                request.from_attempt, request.from_offset = piece.attempt, piece.offset + len(piece.data)
                yield piece.data

    async def output(self, id: int, *, attempt: int = 0) -> bytes:
        """What a run has printed so far."""
        return b"".join([piece async for piece in self.stream_output(id, attempt=attempt, follow=False)])

    async def search_output(self, task: str, text: str, *, limit: int = 100) -> list[OutputLine]:
        """The lines of a task's output that hold the text, newest run first."""
        request = pb.SearchOutputRequest(task=task, text=text, limit=limit)
        stream = self._transport.stream("RunService/SearchOutput", request, pb.OutputLine)
        return [OutputLine(line) async for line in stream]

    async def hold(self, ids: int | Sequence[int]) -> list[Run]:
        """Keep ready runs from starting. Like the next four, it changes all or none."""
        return await self._change("HoldRuns", pb.RunIds(ids=id_list(ids)))

    async def release(self, ids: int | Sequence[int]) -> list[Run]:
        """Make held runs ready."""
        return await self._change("ReleaseRuns", pb.RunIds(ids=id_list(ids)))

    async def cancel(self, ids: int | Sequence[int]) -> list[Run]:
        """Withdraw held or ready runs for good."""
        return await self._change("CancelRuns", pb.RunIds(ids=id_list(ids)))

    async def abort(self, ids: int | Sequence[int]) -> list[Run]:
        """Stop running runs. They become aborted when their processes have ended."""
        return await self._change("AbortRuns", pb.RunIds(ids=id_list(ids)))

    async def edit(
        self,
        ids: int | Sequence[int],
        *,
        title: str | None = None,
        priority: int | None = None,
        at: When | None = None,
        script: str | None = None,
        args: str | list[str] | None = None,
        params: Params | None = None,
        trigger_path: str | None = None,
        version: int | None = None,
    ) -> list[Run]:
        """Change runs that have not started. With `version`, raise ConflictError if one was edited since."""
        request = pb.EditRunsRequest(
            ids=id_list(ids),
            title=title,
            priority=priority,
            at=date_time(at),
            script=script,
            args=words(args),
            params=param_texts(params),
            trigger_path=trigger_path,
            version=version,
        )
        return await self._change("EditRuns", request)

    async def failures(self, *, task: str = "", limit: int | None = 100) -> list[Run]:
        """Failed and lost runs that nobody has retried or dismissed, newest first."""
        request = pb.ListFailuresRequest(task=task)
        found = await self._pages("RunService/ListFailures", request, pb.ListFailuresResponse, "runs", limit)
        return list(map(Run, found))

    async def dismiss(self, ids: int | Sequence[int] = (), *, task: str = "", all: bool = False) -> int:
        """Say that failures need no retry, which takes them off `failures` and the overview. Returns how many."""
        request = pb.DismissRunsRequest(ids=id_list(ids), task=task, all=all)
        return (await self._call("RunService/DismissRuns", request, pb.DismissRunsResponse)).dismissed

    async def purge(
        self,
        ids: int | Sequence[int] = (),
        *,
        task: str = "",
        queue: str = "",
        status: str | Sequence[str] = (),
        older_than: Seconds | None = None,
        all: bool = False,
        dry_run: bool = False,
    ) -> int:
        """Delete the finished runs that match every argument given, with their output. Returns how many."""
        request = pb.PurgeRequest(
            ids=id_list(ids),
            task=task,
            queue=queue,
            statuses=_statuses(status),
            older_than=duration(older_than),
            all=all,
            dry_run=dry_run,
        )
        return (await self._call("RunService/Purge", request, pb.PurgeResponse)).purged

    async def _change(self, method: str, request: pb.RunIds | pb.EditRunsRequest) -> list[Run]:
        return list(map(Run, (await self._call(f"RunService/{method}", request, pb.Runs)).runs))


def _statuses(status: str | Sequence[str]) -> list[Any]:
    return [enum_value(run_pb2.Run.Status, text) for text in text_list(status)]
