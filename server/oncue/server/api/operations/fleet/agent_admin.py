"""What people do with agents: list, drain, restart and forget them."""

import asyncio

from oncue.server import views
from oncue.server.access import OPERATOR, VIEWER, Caller
from oncue.server.api.operations import lookups
from oncue.server.api.operations.registry import operation
from oncue.server.engine.dispatch import agents
from oncue.server.engine.state import Agent
from oncue.server.errors import Denied, Invalid, NotFound, WrongState
from oncue.server.runtime.core import Core
from oncue.v1 import agent_service_pb2
from oncue.v1 import queue_service_pb2 as pb

RESTART_SECONDS = 25
POLL_SECONDS = 0.05


@operation("ListAgents")
async def list_agents(core: Core, caller: Caller, request: pb.ListAgentsRequest) -> pb.ListAgentsResponse:
    caller.require_anywhere(VIEWER)
    size, skip = lookups.page_size(request.page_size), lookups.page_number(request.page_token)
    usable = _usable_queues(core, caller)
    visible = sorted(_visible(core, usable), key=lambda agent: (agent.name, agent.id))
    infos = [_describe(caller, agent, usable) for agent in visible[skip : skip + size]]
    await core.sync()
    return pb.ListAgentsResponse(agents=infos, next_page_token=str(skip + size) if len(visible) > skip + size else "")


@operation("DrainAgent")
async def drain_agent(core: Core, caller: Caller, request: pb.DrainAgentRequest) -> pb.AgentInfo:
    agent = _find_to_steer(core, caller, request.agent)
    with core.command() as state:
        agents.set_drained(state, agent, not request.resume)
        _audit(core, caller, "resume" if request.resume else "drain", agent)
    info = _describe(caller, agent, _usable_queues(core, caller))
    await core.commit()
    return info


@operation("RestartAgent")
async def restart_agent(core: Core, caller: Caller, request: pb.RestartAgentRequest) -> pb.AgentInfo:
    agent = _find_to_steer(core, caller, request.agent)
    session = core.sessions.open.get(agent)
    if session is None or agent.draining:
        raise WrongState(f"agent {agent.name} is {'stopping' if session else 'not connected'}")
    if "restart" not in agent.capabilities:
        raise WrongState(f"agent {agent.name} cannot be restarted in place; drain it, and restart it on its machine")
    with core.command():
        _audit(core, caller, "restart", agent)
    await core.commit()
    session.send(agent_service_pb2.ServerMessage(restart=True))
    for _ in range(int(RESTART_SECONDS / POLL_SECONDS)):
        await asyncio.sleep(POLL_SECONDS)
        if core.sessions.open.get(agent, session) is not session:
            return _describe(caller, agent, _usable_queues(core, caller))
    what = "has not restarted" if agent.connected else "has not come back"
    raise WrongState(f"agent {agent.name} {what} in {RESTART_SECONDS} s; its log says why")


@operation("ForgetAgent")
async def forget_agent(core: Core, caller: Caller, request: pb.ForgetAgentRequest) -> pb.ForgetAgentResponse:
    caller.require_admin()
    gone = [agent for agent in _named(core, caller, request.agent) if not agent.connected]
    if not gone:
        raise WrongState(f"agent {request.agent} is connected; stop it first")
    with core.command() as state:
        for agent in gone:
            agents.forget(state, agent, f"agent {agent.name} was forgotten by {caller.user}")
            core.audit(caller, "", "forget", f"agent {agent.name}")
    await core.commit()
    return pb.ForgetAgentResponse()


def _usable_queues(core: Core, caller: Caller) -> set[str] | None:
    """None for a caller who sees everything, queues that are not defined yet included."""
    if caller.projects(VIEWER) is None:
        return None
    return {name for name, queue in core.state.queues.items() if lookups.may_use(caller, queue, VIEWER)}


def _visible(core: Core, usable: set[str] | None) -> list[Agent]:
    return [one for one in core.state.agents.values() if usable is None or usable.intersection(views.agent_queues(one))]


def _describe(caller: Caller, agent: Agent, usable: set[str] | None) -> pb.AgentInfo:
    info = views.agent_info(agent)
    if usable is not None:
        info.queues[:] = [name for name in info.queues if name in usable]
        info.running = sum(caller.may(VIEWER, run.task.definition.project) for run in agent.runs.values())
    return info


def _named(core: Core, caller: Caller, name: str) -> list[Agent]:
    visible = _visible(core, _usable_queues(core, caller))
    if named := [agent for agent in visible if name in (agent.id, agent.id[: views.SHOWN_ID], agent.name)]:
        return named
    raise NotFound(f'there is no agent "{name}"')


def _find_to_steer(core: Core, caller: Caller, name: str) -> Agent:
    """A machine may be shared, so it takes the operator role wherever its queues belong."""
    caller.require_anywhere(OPERATOR)
    named = _named(core, caller, name)
    agent, *others = [one for one in named if one.connected] or named
    if others:
        ids = ", ".join(one.id[: views.SHOWN_ID] for one in (agent, *others))
        raise Invalid(f'several agents are named "{name}"; give the id of one: {ids}')
    allowed = caller.projects(OPERATOR)
    if allowed is not None and not _projects(core, agent).issubset(allowed):
        raise Denied(f"this needs the operator role in the project of each queue that agent {agent.name} serves")
    return agent


def _projects(core: Core, agent: Agent) -> set[str]:
    """Those that own its queues, with "" for a queue that is not defined yet."""
    queues = [core.state.queues.get(name) for name in views.agent_queues(agent)]
    return {queue.definition.project if queue else "" for queue in queues} or {""}


def _audit(core: Core, caller: Caller, action: str, agent: Agent) -> None:
    for project in sorted(_projects(core, agent)):
        core.audit(caller, project, action, f"agent {agent.name}")
