"""Retrying runs and chains, and aborting chains."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import partial

from oncue.server import views
from oncue.server.access import OPERATOR, VIEWER, Caller
from oncue.server.api.operations import inputs, lookups
from oncue.server.api.operations.chains import reading
from oncue.server.api.operations.registry import operation
from oncue.server.api.operations.runs.starting import repeated_run
from oncue.server.engine import loop, one_offs
from oncue.server.engine.chains import mending, rounds
from oncue.server.engine.changes import RunRow
from oncue.server.engine.details import from_json
from oncue.server.engine.runs import firing, lineage
from oncue.server.engine.state import Run, State, Task, Trigger
from oncue.server.engine.statuses import COMPLETED
from oncue.server.errors import Denied, NotFound, OverLimit, Refusal, WrongState
from oncue.server.names import bare_name, project_of
from oncue.server.runtime import idempotency
from oncue.server.runtime.core import Core
from oncue.server.store import chains, history
from oncue.v1 import chain_service_pb2 as chain_pb
from oncue.v1 import run_service_pb2 as pb


@operation("RetryRuns")
async def retry_runs(core: Core, caller: Caller, request: pb.RetryRunsRequest) -> pb.Runs:
    caller.require_anywhere(OPERATOR)
    lookups.check_count(len(request.ids), "runs")
    key = idempotency.key_of(request, f"retry {caller.user}")
    async with core.retry_lock:
        if earlier := await core.keys.earlier_answer(key):
            return pb.Runs(runs=[await repeated_run(core, run_id) for run_id in earlier])
        rows = await lookups.stored_rows(core, list(dict.fromkeys(request.ids)))
        for run_id in request.ids:
            lookups.check_run(caller, run_id, rows[run_id].project if run_id in rows else None, OPERATOR)
        latest = await _latest_tries(core, list(rows.values()))
        if not request.force:
            _refuse_second_retries(rows.values(), latest)
        async with _recalled(core, rows.values()):
            with core.command() as state:
                made = _retry_all(core, caller, rows.values(), forced=request.force)
                for run in made:
                    # An earlier retry that failed too is mended by this one.
                    last = latest[run.details["parent"]]
                    if last.finished_at and last.status != COMPLETED:
                        state.changes.retried_runs[last.id] = run.id
                core.keys.put(state, key, [run.id for run in made])
                loop.settle(state)
            response = pb.Runs(runs=[views.live_run(state, run) for run in made])
    await core.commit()
    return response


@operation("RetryChain")
async def retry_chain(core: Core, caller: Caller, request: chain_pb.RetryChainRequest) -> chain_pb.Chain:
    caller.require_anywhere(OPERATOR)
    key = idempotency.key_of(request, f"retry chain {caller.user}")
    async with core.retry_lock:
        if not await core.keys.earlier_answer(key):
            await _mend(core, caller, request.id, key)
    await core.commit()
    return (await reading.find(core, caller, request.id)).message(with_runs=True)


async def _mend(core: Core, caller: Caller, run_id: int, key: idempotency.Key) -> None:
    chain = await reading.find(core, caller, run_id)
    failed, refusals = chain.unmended, chain.refusals
    for project in {row.project for row in failed} | {project_of(note.task) for note in refusals} or {
        chain.rows[0].project
    }:
        caller.require(OPERATOR, project)
    if not (failed or refusals):
        raise WrongState(f"chain {chain.id} has nothing to retry: no run of it has failed, and no follower was refused")
    upstream = await lookups.stored_rows(core, [note.run_id for note in refusals])
    async with _recalled(core, [*failed, *upstream.values()]):
        with core.command() as state:
            offers = [(note, _follower(state, note, upstream.get(note.run_id))) for note in refusals]
            _retry_all(core, caller, failed)
            for note, trigger in offers:
                state.changes.delete("chain_notes", note[:3])
                if trigger:
                    mending.offer_again(state, trigger, upstream[note.run_id])
                    core.audit(caller, project_of(note.task), "retry", f"{bare_name(note.task)} in chain {chain.id}")
            core.keys.put(state, key, chain.id)
            loop.settle(state)


@operation("AbortChain")
async def abort_chain(core: Core, caller: Caller, request: chain_pb.GetChainRequest) -> chain_pb.Chain:
    caller.require_anywhere(OPERATOR)
    chain = await reading.find(core, caller, request.id)
    with core.command() as state:
        # What another project has hung on this chain is for that project to stop.
        runs = [run for run in lineage.unfinished(state, chain.id) if caller.may(VIEWER, run.task.definition.project)]
        projects = {run.task.definition.project for run in runs} | {
            join.task.definition.project for join in chain.awaiting
        }
        for project in projects or {chain.rows[0].project}:
            caller.require(OPERATOR, project)
        if not projects:
            raise WrongState(f"cannot abort chain {chain.id}: it has ended")
        mending.abort_chain(state, chain.id, runs, caller.user, partial(caller.may, OPERATOR))
        for project in sorted(projects):
            core.audit(caller, project, "abort", f"chain {chain.id}")
        loop.settle(state)
    await core.commit()
    return (await reading.find(core, caller, request.id)).message(with_runs=True)


@asynccontextmanager
async def _recalled(core: Core, rows: Iterable[RunRow]) -> AsyncIterator[None]:
    """Gives the rounds of these runs their archived outcomes back, for as long as anything of them is under way."""
    keys = {key for row in rows for key in mending.rounds_of(core.state, row)}
    try:
        with rounds.pinned(core.state, keys):
            if keys:
                await core.commit()
                archived = await core.read(partial(chains.archived_arrivals, rounds=keys))
                with core.command() as state:
                    rounds.recall(state, keys, archived)
            yield
    finally:
        core.commit_soon()


async def _latest_tries(core: Core, rows: Sequence[RunRow]) -> dict[int, RunRow]:
    """For each run the last of its retries, and of theirs; or the run itself."""
    latest = {row.id: row for row in rows}
    while further := await lookups.stored_rows(core, [row.retried_by for row in latest.values() if row.retried_by]):
        latest = {run_id: further.get(row.retried_by, row) for run_id, row in latest.items()}
    return latest


def _refuse_second_retries(rows: Iterable[RunRow], latest: dict[int, RunRow]) -> None:
    asked: dict[int, int] = {}
    for row in rows:
        last = latest[row.id]
        if last.id != row.id and (last.status == COMPLETED or not last.finished_at):
            standing = "has completed" if last.finished_at else "has not finished"
            raise WrongState(
                f"run {row.id} has been retried, as run {last.id}, which {standing}; force it to run once more",
                reason="already_retried",
            )
        if asked.setdefault(last.id, row.id) != row.id:
            raise WrongState(
                f"runs {asked[last.id]} and {row.id} are tries of the same work; retry run {last.id} alone"
            )


def _retry_all(core: Core, caller: Caller, rows: Iterable[RunRow], *, forced: bool = False) -> list[Run]:
    """All or none, the oldest due time first."""
    state = core.state
    wanted = [(_task_for(state, caller, row), row) for row in sorted(rows, key=lambda row: (row.due_at, row.id))]
    if reason := firing.lack_of_room(state, [task for task, _ in wanted]):
        raise OverLimit(reason)
    made = []
    for task, old in wanted:
        made.append(run := mending.retry(state, task, old))
        if old.status == COMPLETED or forced:
            lineage.add_starter(state, run, caller.user)
        if names := mending.attachments_to_copy(run):
            core.write(partial(history.copy_attachments, old_id=old.id, new_id=run.id, names=names))
        core.audit(caller, task.definition.project, "retry", f"run {old.id} as run {run.id}")
    return made


def _task_for(state: State, caller: Caller, old: RunRow) -> Task:
    refusal = f"cannot retry run {old.id}"
    if not old.finished_at:
        raise WrongState(f"{refusal}: it has not finished")
    if old.part_of:
        raise WrongState(f"{refusal}: it is a part of run {old.part_of}; retry that, which keeps its completed parts")
    try:
        task = state.tasks.get(old.task) if old.task else one_offs.task_of(state, old.job, old.project, old.run_as)
    except Refusal as error:
        raise WrongState(f"{refusal}: {error}") from None
    if task is None or task.definition.project != old.project or task.definition.queue not in state.queues:
        raise NotFound(f"{refusal}: its task or queue has been deleted")
    if not old.task and not lookups.admits(caller, state.queues[task.definition.queue], old.project):
        raise Denied(f"{refusal}: queue {task.definition.queue} no longer admits its project")
    # A follower waits for what it needs, which may be being retried with it.
    obstacle = firing.obstacle(
        state, task, force=bool(old.chain_id and lineage.upstream_of(old.trigger, from_json(old.details)))
    )
    if obstacle or not task.active:
        raise WrongState(f"{refusal}: {obstacle[1] if obstacle else firing.why_inactive(task)}")
    if task.definition.param_rules:  # they may have changed since the run
        kept = from_json(old.details).get("params", {})
        inputs.task_params(task.definition, {name: kept[name] for name in kept.keys() & task.definition.params})
    return task


def _follower(state: State, note: chains.Note, upstream: RunRow | None) -> Trigger | None:
    """The trigger that was refused, unless it or the run that it follows is gone."""
    for trigger in state.followers.get(upstream.task, ()) if upstream else ():
        whole = trigger.parent or trigger
        if (trigger.task.definition.name, whole.definition.name) == (note.task, note.trigger):
            return whole
    return None
