"""What agents call."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from functools import partial

from oncue.server.access import Caller
from oncue.server.api.operations.registry import operation
from oncue.server.engine.chains import results
from oncue.server.engine.dispatch import agents
from oncue.server.engine.queues import trigger_paths
from oncue.server.engine.runs import leases, lineage
from oncue.server.engine.state import Agent, Run
from oncue.server.engine.statuses import RUNNING, WORDS
from oncue.server.engine.watches import readings
from oncue.server.errors import Denied, Invalid, NotFound, Stale, Unavailable
from oncue.server.runtime.core import Core
from oncue.server.runtime.sessions import Session
from oncue.server.store import history, shipped
from oncue.taskfile.repository.manifests import FILES_A_FETCH
from oncue.taskfile.values.labels import BUILT_IN, MAX_LABELS, label_fault
from oncue.v1 import agent_service_pb2 as pb

log = logging.getLogger(__name__)

ATTACHMENT_PIECE = 1 << 20
MAX_NAME = 200


@operation("Session")
async def session(
    core: Core, caller: Caller, incoming: AsyncIterator[pb.AgentMessage]
) -> AsyncIterator[pb.ServerMessage]:
    first = await anext(incoming, None)
    if first is None or not (first.hello.id and first.hello.life):
        raise Invalid("a session begins with a hello that has an id and a life")
    opened = _open(core, caller, first.hello)
    listening = asyncio.create_task(_listen(core, opened, first, incoming))
    try:
        while isinstance(message := await opened.outbox.get(), pb.ServerMessage):
            yield message
        if message:
            raise message
    finally:
        listening.cancel()
        _close(core, opened)


def _open(core: Core, caller: Caller, hello: pb.Hello) -> Session:
    wanted = frozenset(hello.queues) or caller.queues or (None if hello.unclaimed_queues else frozenset(["default"]))
    if max(len(hello.id), len(hello.life), len(hello.name)) > MAX_NAME or hello.slots < 1:
        raise Invalid(f"an agent needs at least one slot, and a name of at most {MAX_NAME} characters")
    if len(hello.labels) > MAX_LABELS + len(BUILT_IN):
        raise Invalid(f"an agent has at most {MAX_LABELS} labels")
    for label, value in hello.labels.items():
        if fault := label_fault(label, value):
            raise Invalid(fault)
    known = core.state.agents.get(hello.id)
    if known and _is_copy(known, hello):
        raise Stale(
            f"the state folder is a copy of that of {known.name}, which is in use", reason="copied_state_folder"
        )
    held = {run.queue.definition.name for run in known.runs.values()} if known else set()
    if caller.queues is not None and (beyond := held.union(wanted or ()) - caller.queues):
        raise Denied(f"the token covers the queues {', '.join(sorted(caller.queues))}, not {', '.join(sorted(beyond))}")
    if not core.store.trusted():
        raise Unavailable("this server cannot tell whether it still leads")
    if known and (earlier := core.sessions.open.get(known)):
        if known.incarnation != hello.life:
            # The old process is dead and its stream will soon break, or an agent of 0.1.0 was copied.
            raise Unavailable(f"an agent with the same state folder, {known.name}, is still connected")
        earlier.end(Unavailable("the agent has opened a newer session"))
    with core.command(new_work=False) as state:
        agent = agents.connect(state, hello, wanted)
        opened = core.sessions.open[agent] = Session(agent, caller)
    if fingerprint := core.access.keyring.fingerprint:
        opened.send(pb.ServerMessage(ca_fingerprint=fingerprint))
    log.info("agent %s connected", agent.name)
    return opened


def _is_copy(known: Agent, hello: pb.Hello) -> bool:
    """Whether the hello comes from another place than the last, while the agent in that place may still be at work."""
    (old, dotted, _), (new, both_dotted, _) = known.incarnation.partition("."), hello.life.partition(".")
    if not (dotted and both_dotted) or old == new:
        return False
    return known.connected or bool(known.runs.keys() - {held.run_id for held in hello.holding})


def _close(core: Core, opened: Session) -> None:
    opened.end()
    if core.sessions.open.get(opened.agent) is opened:
        del core.sessions.open[opened.agent]
        with core.command(new_work=False) as state:
            agents.disconnect(state, opened.agent)
        log.info("agent %s disconnected", opened.agent.name)


async def _listen(
    core: Core, opened: Session, first: pb.AgentMessage, incoming: AsyncIterator[pb.AgentMessage]
) -> None:
    try:
        _take(core, opened, first)
        async for message in incoming:
            if core.sessions.open.get(opened.agent) is not opened:
                break
            _take(core, opened, message)
    except Exception as error:
        opened.end(error)
    else:
        opened.end()


def _take(core: Core, opened: Session, message: pb.AgentMessage) -> None:
    agent = opened.agent
    # A server that may have been replaced must not promise that leases last.
    if message.beat and core.store.trusted():
        opened.send(pb.ServerMessage(heard=message.beat))
    with core.command(new_work=False) as state:
        agents.hear(state, agent)
        if message.draining and not agent.draining:
            agents.drain(state, agent)
        if message.delays:
            agents.note_delays(agent, message.delays)
        for path, exists in message.paths.items():
            trigger_paths.seen(state, agent, path, exists)
        for report in leases.take_reports(state, agent, message.reports):
            _keep_late_report(core, report)
        if message.sequence:
            core.sessions.owed[opened] = message.sequence


def _keep_late_report(core: Core, report: pb.Report) -> None:
    outcome = report.outcome
    text = WORDS.get(report.status, "ended") + (f": {outcome.reason}" if outcome.reason else "")
    attempt = report.run_id, report.token
    core.write(partial(history.record_late_report, attempt=attempt, report=text.replace("\0", "")))
    if outcome.output:
        core.write(
            partial(history.record_late_output, attempt=attempt, offset=outcome.output_offset, data=outcome.output)
        )


@operation("SendOutput")
async def send_output(core: Core, caller: Caller, request: pb.SendOutputRequest) -> pb.Received:
    for chunk in request.chunks:
        if run := _leased(core, caller, chunk.run_id, chunk.token):
            leases.keep_output(core.begin(), run, chunk.offset, chunk.data)
        else:
            core.begin()
            attempt = chunk.run_id, chunk.token
            core.write(partial(history.record_late_output, attempt=attempt, offset=chunk.offset, data=chunk.data))
    await core.commit()
    return pb.Received()


@operation("FetchAttachment")
async def fetch_attachment(
    core: Core, caller: Caller, request: pb.FetchAttachmentRequest
) -> AsyncIterator[pb.AttachmentPart]:
    leased = _leased(core, caller, request.attempt.run_id, request.attempt.token)
    run = leased and (leased.whole or leased)
    data: bytes | None = None
    if leased and run and request.name == "upstream":
        rows = await core.read(partial(history.runs_by_id, ids=lineage.upstream_of(run.trigger, run.details)))
        data = results.upstream_file(leased, map(results.ended, rows.values()))
    elif run and request.name == "headers" and "headers" in run.details:
        data = json.dumps(run.details["headers"]).encode()
    elif run and request.name.startswith("shipped/"):
        digests = request.name.removeprefix("shipped/").split(",", FILES_A_FETCH)
        data = await core.read(partial(shipped.joined, project=run.task.definition.project, digests=digests))
    elif run:
        data = await core.read(partial(history.attachment, run_id=run.id, name=request.name))
    if data is None:
        raise NotFound(f"no running attempt of run {request.attempt.run_id} has that file")
    for start in range(0, len(data), ATTACHMENT_PIECE):
        yield pb.AttachmentPart(data=data[start : start + ATTACHMENT_PIECE])


@operation("SendReadings")
async def send_readings(core: Core, caller: Caller, request: pb.SendReadingsRequest) -> pb.Received:
    agent = core.state.agents.get(request.agent_id)
    opened = agent and core.sessions.open.get(agent)
    if agent and opened and opened.caller.token_id == caller.token_id:
        with core.command() as state:
            for watch_id, reading in request.readings.items():
                readings.take(state, agent, watch_id, reading)
            for watch_id in request.unchanged:
                readings.take(state, agent, watch_id, None)
    return pb.Received()


@operation("SendAnswer")
async def send_answer(core: Core, caller: Caller, request: pb.Answer) -> pb.Received:
    core.sessions.answer(request)
    return pb.Received()


def _leased(core: Core, caller: Caller, run_id: int, token: int) -> Run | None:
    run = core.state.runs.get(run_id)
    if run is None or run.status != RUNNING or run.token != token:
        return None
    return run if caller.queues is None or run.queue.definition.name in caller.queues else None
