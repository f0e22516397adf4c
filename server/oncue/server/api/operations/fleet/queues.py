"""Queues: their state, their load and their scripts."""

from collections import Counter

from oncue.server import views
from oncue.server.access import OPERATOR, VIEWER, Caller
from oncue.server.api.operations import lookups
from oncue.server.api.operations.registry import operation
from oncue.server.definitions.validation.scope import MAX_SPAN
from oncue.server.engine.queues import pausing
from oncue.server.engine.state import Agent, Queue
from oncue.server.engine.statuses import DISABLED, HELD, OPEN, PAUSED, READY, RUNNING
from oncue.server.errors import Invalid, Unavailable, WrongState
from oncue.server.runtime.core import Core
from oncue.server.schedules import show_time
from oncue.v1 import agent_service_pb2
from oncue.v1 import queue_service_pb2 as pb

STATES = {OPEN: "open", PAUSED: "pause", DISABLED: "disable"}
GRACE_SECONDS = 10


@operation("ListQueues")
async def list_queues(core: Core, caller: Caller, request: pb.ListQueuesRequest) -> pb.ListQueuesResponse:
    caller.require_anywhere(VIEWER)
    size, queues = lookups.page_size(request.page_size), core.state.queues
    names = sorted(
        n for n, queue in queues.items() if n > request.page_token and lookups.may_use(caller, queue, VIEWER)
    )
    infos = [await _describe(caller, queue) for queue in [queues[name] for name in names[:size]]]
    await core.sync()
    return pb.ListQueuesResponse(queues=infos, next_page_token=names[size - 1] if len(names) > size else "")


async def _describe(caller: Caller, queue: Queue) -> pb.QueueInfo:
    """A queue may be shared, and its counts leave out the runs that the caller may not see."""
    info, projects = views.queue_info(queue), caller.projects(VIEWER)
    if projects is not None:
        counts: Counter[int] = Counter()
        async for runs in lookups.in_slices(queue.runs.values()):
            counts += views.count_runs(runs, projects)
        info.running, info.ready, info.held = counts[RUNNING], counts[READY], counts[HELD]
    return info


@operation("SetQueueState")
async def set_queue_state(core: Core, caller: Caller, request: pb.SetQueueStateRequest) -> pb.QueueInfo:
    queue = lookups.find_queue(core, caller, request.queue, OPERATOR)
    caller.require(OPERATOR, queue.definition.project)
    if request.state not in STATES:
        raise Invalid("a queue's state is open, paused or disabled")
    with core.command() as state:
        until = request.until.ToMicroseconds()
        if request.HasField("until") and request.state != PAUSED:
            raise Invalid("only a pause has an end")
        if request.HasField("until") and not state.now < until < state.now + MAX_SPAN:
            raise Invalid("the end of a pause must be in the future, and within 100 years")
        pausing.set_state(state, queue, request.state, until)
        end = f" until {show_time(until, state.catalog.timezone)}" if until else ""
        core.audit(caller, queue.definition.project, STATES[request.state], f"queue {request.queue}{end}")
    info = await _describe(caller, queue)
    await core.commit()
    return info


@operation("ListScripts")
async def list_scripts(core: Core, caller: Caller, request: pb.ListScriptsRequest) -> pb.ListScriptsResponse:
    queue = lookups.find_queue(core, caller, request.queue or "default", VIEWER)
    agent = next((agent for agent in queue.agents if agent.available), None)
    question = agent_service_pb2.Question(scripts_in=queue.definition.folder)
    return pb.ListScriptsResponse(
        scripts=sorted((await ask_agent(core, agent, queue.definition.name, question, 0)).scripts)
    )


async def ask_agent(
    core: Core, agent: Agent | None, queue: str, question: agent_service_pb2.Question, seconds: int
) -> agent_service_pb2.Answer:
    if agent is None:
        raise WrongState(f"no agent of queue {queue} is there to ask")
    try:
        answer = await core.sessions.ask(agent, question, seconds + GRACE_SECONDS)
    except (TimeoutError, Unavailable):
        raise WrongState(f"agent {agent.name} did not answer") from None
    if answer.error:
        raise WrongState(f"agent {agent.name}: {answer.error}")
    return answer
