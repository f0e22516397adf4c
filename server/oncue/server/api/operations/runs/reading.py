"""Following a run and its output."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator
from functools import partial

from oncue.server import views
from oncue.server.access import ANONYMOUS, VIEWER, Caller
from oncue.server.api.operations import lookups
from oncue.server.api.operations.registry import operation
from oncue.server.api.operations.runs import from_jobs
from oncue.server.engine.details import Details, from_json
from oncue.server.engine.statuses import RUNNING
from oncue.server.errors import Denied, Invalid, NotFound
from oncue.server.runtime.core import Core
from oncue.server.store import chains, history
from oncue.server.times import SECOND
from oncue.v1 import run_pb2
from oncue.v1 import run_service_pb2 as pb

GATHER_SECONDS = 0.02  # a message for each commit would cost a busy server more than the commits do
CHANGES_IN_A_MESSAGE = 25

PARTS_AT_ONCE = 200


@operation("GetRun")
async def get_run(core: Core, caller: Caller, request: pb.GetRunRequest) -> run_pb2.Run:
    await from_jobs.check_read(core, caller, request.id)
    run = await lookups.find_run(core, caller, request.id)
    if run.attempt > 1 or (run.attempt and run.status not in (RUNNING, run_pb2.Run.STATUS_COMPLETED)):
        run.attempts.extend(map(views.attempt, await core.read(partial(history.attempts_of, run_id=run.id))))
    return run


@operation("WaitRun", token_optional=True)
async def wait_run(core: Core, caller: Caller, request: pb.WaitRunRequest) -> run_pb2.Run:
    await from_jobs.check_read(core, caller, request.id)
    if request.password:
        await _check_password(core, caller, request.id, request.password)
    elif live := core.state.runs.get(request.id):
        caller.require_anywhere(VIEWER)
        lookups.check_run(caller, live.id, live.task.definition.project, VIEWER)
    else:
        ended = await lookups.find_run(core, caller, request.id)
        if not ended.HasField("finished_at"):
            await core.commit()  # its end is not in the store, which is failing
            ended = await lookups.find_run(core, caller, request.id)
        return ended
    seconds = request.timeout.ToMicroseconds() / SECOND if request.HasField("timeout") else None
    if run := await until_finished(core, request.id, seconds, caller):
        return run
    raise NotFound(f"there is no run {request.id}")


async def until_finished(
    core: Core, run_id: int, seconds: float | None, caller: Caller = ANONYMOUS
) -> run_pb2.Run | None:
    run = core.state.runs.get(run_id)
    if run is None:
        return (await lookups.describe_runs(core, [run_id])).get(run_id)
    with core.feeds.one_run(run_id) as changed, contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not run.finished_at:
                await from_jobs.wait_for_change(core, caller, run_id, changed)
                changed.clear()
    message = views.live_run(core.advance(), run)
    await core.commit()
    return message


async def _check_password(core: Core, caller: Caller, run_id: int, password: str) -> None:
    if live := core.state.runs.get(run_id):
        project, details = live.task.definition.project, live.details
    else:
        row = (await lookups.stored_rows(core, [run_id])).get(run_id)
        project, details = (row.project, from_json(row.details)) if row else ("", Details())
    if "password" not in details and project and caller.may(VIEWER, project):
        return  # the event fired this run by the caller's token, and not by the password
    if "password" not in details or not core.access.password_matches(project, details["password"], password):
        await core.access.slow_guess("")
        raise Denied("there is no such run, or that is not the password of its event")


@operation("WatchRuns")
async def watch_runs(core: Core, caller: Caller, request: pb.WatchRunsRequest) -> AsyncIterator[pb.Runs]:
    caller.require_anywhere(VIEWER)
    with core.feeds.all_runs(with_output=request.with_output) as feed:
        yield pb.Runs()
        while await feed.ready.wait():
            changes, skipped = feed.take()
            visible = [change for change in changes if caller.may(VIEWER, change.project)]
            if not request.with_output:
                visible = [change for change in visible if change.run]
            for start in range(0, len(visible), CHANGES_IN_A_MESSAGE):
                some = visible[start : start + CHANGES_IN_A_MESSAGE]
                output = [piece for change in some for piece in change.output] if request.with_output else None
                runs = [change.run for change in some if change.run]
                yield pb.Runs(runs=runs, output=output, skipped=0 if start else skipped)
            await asyncio.sleep(GATHER_SECONDS)


@operation("ReadOutput")
async def read_output(core: Core, caller: Caller, request: pb.ReadOutputRequest) -> AsyncIterator[pb.Output]:
    if min(request.attempt, request.from_attempt, request.from_offset) < 0:
        raise Invalid("an attempt or an offset cannot be negative")
    await from_jobs.check_read(core, caller, request.id)
    async with contextlib.aclosing(_output(core, caller, request)) as pieces:
        async for piece in pieces:
            yield piece


async def _output(core: Core, caller: Caller, request: pb.ReadOutputRequest) -> AsyncGenerator[pb.Output, None]:
    attempt, offset = request.attempt or request.from_attempt or 1, request.from_offset
    with core.feeds.one_run(request.id) as changed:
        while True:
            changed.clear()
            # The run is read first: if it has ended, all its output is in the store by now.
            run = await lookups.find_run(core, caller, request.id)
            if run.HasField("parts") and attempt == run.attempt:
                async with contextlib.aclosing(_output_of_parts(core, caller, run, request.follow)) as of_parts:
                    position = 0
                    async for item, data in of_parts:
                        if rest := data[max(0, offset - position) :]:
                            yield pb.Output(attempt=attempt, offset=max(offset, position), data=rest, item=item)
                        position += len(data)
                return
            while pieces := await core.read(
                partial(history.output_from, run_id=run.id, attempt=attempt, offset=offset)
            ):
                for position, data in pieces:
                    yield pb.Output(attempt=attempt, offset=position, data=data)
                    offset = position + len(data)
            if attempt < run.attempt and not request.attempt:
                attempt, offset = attempt + 1, 0
            elif not request.follow or run.HasField("finished_at") or attempt < run.attempt:
                return
            else:
                await from_jobs.wait_for_change(core, caller, request.id, changed)


async def _output_of_parts(
    core: Core, caller: Caller, whole: run_pb2.Run, follow: bool
) -> AsyncGenerator[tuple[str, bytes], None]:
    """Each line begins with its part's item. Part follows part, so a broken stream can be resumed at an offset."""
    after = 0
    with core.feeds.one_chain(whole.chain_id) as changed:
        while True:
            changed.clear()
            is_over = not follow or whole.id not in core.state.runs
            await core.sync()
            while found := await core.read(
                partial(chains.parts_to_read, whole=whole.id, after=after, limit=PARTS_AT_ONCE)
            ):
                for after, item in found:
                    prefix, at_line_start = f"[{item}] ".encode(), True
                    async with contextlib.aclosing(
                        _output(core, caller, pb.ReadOutputRequest(id=after, follow=follow))
                    ) as pieces:
                        async for piece in pieces:
                            body = piece.data[:-1].replace(b"\n", b"\n" + prefix) + piece.data[-1:]
                            yield item, prefix + body if at_line_start else body
                            at_line_start = body.endswith(b"\n")
                    if not at_line_start:
                        yield item, b"\n"
            if is_over:
                return
            await changed.wait()
