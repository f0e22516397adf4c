"""Calls on chains, and the approvals that let them go on."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from oncue.client.calls.base import Base, Seconds, When, date_time, enum_value, id_list, seconds, text_list
from oncue.client.errors import WaitTimeoutError
from oncue.client.keys import add_key
from oncue.client.results import BackfillProgress, Chain, Run
from oncue.v1 import chain_service_pb2 as pb
from oncue.v1.run_service_pb2 import ReviewRunsRequest, Runs


class ChainCalls(Base):
    async def chains(
        self,
        *,
        task: str = "",
        status: str | Sequence[str] = (),
        since: When | None = None,
        with_runs: bool = False,
        limit: int | None = 100,
    ) -> list[Chain]:
        """Chains, newest first; with `task`, those that have a run of it. `limit=None` gets all."""
        statuses = [enum_value(pb.Chain.Status, text) for text in text_list(status)]
        request = pb.ListChainsRequest(task=task, statuses=statuses, since=date_time(since), with_runs=with_runs)
        found = await self._pages("ChainService/ListChains", request, pb.ListChainsResponse, "chains", limit)
        return list(map(Chain, found))

    async def backfills(self, *, task: str = "") -> list[BackfillProgress]:
        """The backfills that are under way."""
        request = pb.ListChainsRequest(task=task, page_size=1)
        page = await self._call("ChainService/ListChains", request, pb.ListChainsResponse)
        return list(map(BackfillProgress, page.backfills))

    async def chain(self, id: int) -> Chain:
        """The chain of any run, with its runs and the followers that have not started."""
        return Chain(await self._call("ChainService/GetChain", pb.GetChainRequest(id=id), pb.Chain))

    async def watch_chain(self, id: int, *, timeout: Seconds | None = None) -> AsyncGenerator[Chain, None]:
        """The chain of a run, now and as it changes, until it has completed or failed or `timeout` has passed."""
        deadline = None if timeout is None else time.monotonic() + seconds(timeout)
        request = pb.GetChainRequest(id=id)
        stream = self._transport.stream("ChainService/WatchChain", request, pb.Chain, resumable=True, deadline=deadline)
        async with aclosing(stream):
            async for chain in stream:
                yield Chain(chain)

    async def wait_chain(self, id: int, *, timeout: Seconds | None = None) -> Chain:
        """The chain of a run once it has completed or failed. Raises WaitTimeoutError if `timeout` passes first."""
        async with aclosing(self.watch_chain(id, timeout=timeout)) as states:
            async for chain in states:
                if chain.finished:
                    return chain
        if (chain := await self.chain(id)).finished:
            return chain
        raise WaitTimeoutError(chain.runs[-1], chain)

    async def retry_chain(self, id: int, *, key: str | None = None) -> Chain:
        """Run again what did not complete in the chain of a run, and offer refused followers again."""
        request = pb.RetryChainRequest(id=id)
        add_key(request, key)
        return Chain(await self._call("ChainService/RetryChain", request, pb.Chain))

    async def abort_chain(self, id: int) -> Chain:
        """Abort or cancel all of the chain of a run, and let nothing more follow."""
        return Chain(await self._call("ChainService/AbortChain", pb.GetChainRequest(id=id), pb.Chain))

    async def approve(self, ids: int | Sequence[int], *, comment: str = "") -> list[Run]:
        """Let runs go that await approval, all or none."""
        request = ReviewRunsRequest(ids=id_list(ids), comment=comment)
        return list(map(Run, (await self._call("RunService/ApproveRuns", request, Runs)).runs))

    async def reject(self, ids: int | Sequence[int], *, comment: str = "") -> list[Run]:
        """Cancel runs that await approval, all or none."""
        request = ReviewRunsRequest(ids=id_list(ids), comment=comment)
        return list(map(Run, (await self._call("RunService/RejectRuns", request, Runs)).runs))
