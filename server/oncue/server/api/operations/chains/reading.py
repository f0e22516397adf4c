"""Listing and following chains."""

import asyncio
import contextlib
import heapq
import time
from collections.abc import AsyncIterator, Collection, Iterator
from functools import partial

from oncue.server.access import VIEWER, Caller
from oncue.server.api.operations import inputs, lookups
from oncue.server.api.operations.registry import operation
from oncue.server.engine.chains import backfills
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import Run, State
from oncue.server.errors import Invalid, NotFound
from oncue.server.explain.chains import VisibleChain
from oncue.server.names import bare_name, project_of
from oncue.server.runtime.core import Core
from oncue.server.store import chains, failed_chains, history
from oncue.v1 import chain_service_pb2 as pb

PAGE_BYTES = 3 << 20
MAX_EXAMINED = 2000  # chains, for one page
FEW_RUNS = 10  # a page of larger chains would hold up firings if it were made in one go
MIN_PAUSE_SECONDS = 0.1
MAX_PAUSE_SECONDS = 1.0  # an `all` stops waiting with no commit to show it
RUNNING, FAILED, WAITING, COMPLETED = (
    pb.Chain.STATUS_RUNNING,
    pb.Chain.STATUS_FAILED,
    pb.Chain.STATUS_WAITING,
    pb.Chain.STATUS_COMPLETED,
)


async def load(core: Core, caller: Caller, ids: Collection[int]) -> dict[int, VisibleChain]:
    """Leaves out those of which the caller may see no run."""
    found: dict[int, VisibleChain] = {}
    # The rows are older than the state. A chain that came to rest meanwhile is read again, or it might seem to have
    # completed when its last run is missing.
    while ids:
        busy = [chain for chain in ids if _is_busy(core.state, chain)]
        await core.sync()
        stored = await core.read(partial(chains.load, ids=ids))
        state = core.advance()
        found |= {chain: VisibleChain.of(state, each, partial(caller.may, VIEWER)) for chain, each in stored.items()}
        ids = [chain for chain in busy if not _is_busy(state, chain)]
    return {chain: each for chain, each in found.items() if each.rows}


async def find(core: Core, caller: Caller, run_id: int) -> VisibleChain:
    """The chain of a run. Its first run may have been purged."""
    caller.require_anywhere(VIEWER)
    run = (await lookups.describe_runs(core, [run_id])).get(run_id)
    chain = run.chain_id if run and caller.may(VIEWER, run.project) else run_id
    if found := (await load(core, caller, [chain])).get(chain):
        return found
    raise NotFound(f"there is no run {run_id}")


@operation("GetChain")
async def get_chain(core: Core, caller: Caller, request: pb.GetChainRequest) -> pb.Chain:
    return (await find(core, caller, request.id)).message(with_runs=True)


@operation("WatchChain")
async def watch_chain(core: Core, caller: Caller, request: pb.GetChainRequest) -> AsyncIterator[pb.Chain]:
    chain, last = (await find(core, caller, request.id)).id, None
    with core.feeds.one_chain(chain) as changed:
        while True:
            changed.clear()
            began = time.monotonic()
            message = (await find(core, caller, chain)).message(with_runs=True)
            if message != last:
                yield (last := message)
            if message.status in (COMPLETED, FAILED):
                return
            # Reading a chain must not take the server's time, however large it is, nor delay the news of its end.
            pause = max(MIN_PAUSE_SECONDS, 4 * (time.monotonic() - began))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause + MAX_PAUSE_SECONDS) as limit:
                    resume_at = asyncio.get_running_loop().time() + pause
                    await changed.wait()
                    limit.reschedule(resume_at)
                    while lineage.is_unfinished(core.state, chain):
                        changed.clear()
                        await changed.wait()


@operation("ListChains")
async def list_chains(core: Core, caller: Caller, request: pb.ListChainsRequest) -> pb.ListChainsResponse:
    caller.require_anywhere(VIEWER)
    size, before = lookups.page_size(request.page_size), lookups.page_number(request.page_token)
    statuses: set[int] = set(request.statuses)
    if not statuses <= {RUNNING, FAILED, WAITING, COMPLETED}:
        raise Invalid("that is not a status of a chain")
    await core.sync()
    projects = lookups.chosen_projects(caller, VIEWER, request.task)
    task = await lookups.resolve_past_task(core, caller, request.task)
    response = pb.ListChainsResponse(backfills=[] if before else _backfills(core.state, task, projects))
    first, before, examined = await _first_id(core, request), before or core.state.next_run_id, 0
    while candidates := await _candidates(core, task, projects, statuses, range(first, before), size + 1):
        found = await load(core, caller, {chain for _, chain in candidates if chain >= first})
        for cursor, chain in candidates:
            each = found.get(chain)
            if each and _fits(each, cursor, task, projects) and (not statuses or each.standing()[0] in statuses):
                if len(response.chains) == size or (request.with_runs and response.ByteSize() > PAGE_BYTES):
                    response.next_page_token = str(cursor + 1)
                    return response
                response.chains.append(each.message(with_runs=request.with_runs))
                if len(each.rows) > FEW_RUNS:
                    await asyncio.sleep(0)
        before, examined = candidates[-1][0], examined + len(candidates)
        if examined >= MAX_EXAMINED:
            response.next_page_token = str(before)
            return response
    if task and not examined and not await core.read(partial(history.tasks_with_runs, names=[task])):
        lookups.find_task(core, caller, request.task, VIEWER)  # refuses a mistyped name
    return response


def _is_busy(state: State, chain: int) -> bool:
    return lineage.is_unfinished(state, chain) or chain in state.kept


def _fits(chain: VisibleChain, cursor: int, task: str, projects: Collection[str] | None) -> bool:
    """A chain with several runs of the task is listed once, at the newest."""
    rows = [row for row in chain.rows if projects is None or row.project in projects]
    return max((row.id for row in rows if row.task == task), default=0) == cursor if task else bool(rows)


async def _first_id(core: Core, request: pb.ListChainsRequest) -> int:
    state = core.advance()
    moments = [inputs.list_bound(state, request.since)] if request.HasField("since") else []
    if request.HasField("max_age"):
        moments.append(state.now - request.max_age.ToMicroseconds())
    return await core.read(partial(history.first_id_since, moment=max(moments))) if moments else 1


async def _candidates(
    core: Core, task: str, projects: Collection[str] | None, statuses: set[int], within: range, limit: int
) -> list[tuple[int, int]]:
    """Chains that may fit, newest first, each after the id by which it is paged."""
    if task:
        of_task = failed_chains.of_task if statuses == {FAILED} else chains.of_task
        found = await core.read(partial(of_task, task=task, within=within, limit=limit))
        if statuses == {FAILED}:
            stalled = ((run.id, run.chain) for run in _needing(core.state) if run.task.definition.name == task)
            return heapq.nlargest(limit, {*found, *(pair for pair in stalled if pair[0] in within)})
        return found
    if not statuses or COMPLETED in statuses:
        ids = await core.read(partial(chains.newest, projects=projects, within=within, limit=limit))
        if projects and await _follow_others(core.state, projects):
            followed = await core.read(partial(chains.newest_followed, projects=projects, within=within, limit=limit))
            ids = heapq.nlargest(limit, {*ids, *followed})
        return [(chain, chain) for chain in ids]
    ids = []
    if FAILED in statuses:
        ids = await core.read(partial(chains.newest_failed, within=within, limit=limit))
        ids = heapq.nlargest(limit, {*ids, *(run.chain for run in _needing(core.state) if run.chain in within)})
    if statuses - {FAILED}:
        state = core.state
        async for some in lookups.in_slices(state.runs.values()):
            ids = heapq.nlargest(limit, {*ids, *(run.id for run in some if not run.chain_id and run.id in within)})
        ids = heapq.nlargest(limit, {*ids, *(chain for chain in (*state.chains, *state.kept) if chain in within)})
    return [(chain, chain) for chain in ids]


def _needing(state: State) -> Iterator[Run]:
    """Runs that wait for one that they need. If that failed and has been purged, the store shows no failure."""
    return (run for by_chain in state.needing.values() for runs in by_chain.values() for run in runs.values())


async def _follow_others(state: State, projects: Collection[str]) -> bool:
    """Whether a task of these projects follows one of another, and so has runs in chains that began there."""
    async for some in lookups.in_slices(state.followers):
        others = (name for name in some if project_of(name) not in projects)
        if any(each.task.definition.project in projects for name in others for each in state.followers.get(name, ())):
            return True
    return False


def _backfills(state: State, task: str, projects: Collection[str] | None) -> list[pb.BackfillProgress]:
    found = []
    for each in dict.fromkeys(state.backfill_days.values()):
        name, project, backfill = each.definition.name, each.definition.project, each.memory.backfill
        if backfill and task in ("", name) and (projects is None or project in projects):
            left = len(backfills.remaining(each))
            found.append(
                pb.BackfillProgress(
                    task=bare_name(name), project=project, total=max(backfill.total, left), remaining=left
                )
            )
    return found
