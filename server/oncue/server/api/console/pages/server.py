"""Agents, limits and the audit trail."""

from collections import Counter

from starlette.responses import Response

from oncue.server.api.console.visit import PAGE_SIZE, Visit, page
from oncue.server.api.operations.admin.audit import list_audit
from oncue.server.api.operations.fleet import agent_admin, limits
from oncue.server.api.operations.lookups import MAX_PAGE_SIZE, page_number
from oncue.server.errors import Invalid, NotFound
from oncue.v1 import queue_service_pb2 as pb
from oncue.v1.access_service_pb2 import ListAuditRequest


async def every_agent(visit: Visit) -> list[pb.AgentInfo]:
    request, found = pb.ListAgentsRequest(page_size=MAX_PAGE_SIZE), list[pb.AgentInfo]()
    while True:
        response = await visit.call(agent_admin.list_agents, request)
        found += response.agents
        request.page_token = response.next_page_token
        if not request.page_token:
            return found


@page("/agents")
async def agents(visit: Visit) -> Response:
    """Each word of the search must be in the agent's name, status, a queue or a label."""
    visit.narrow_to_project()
    words, skip = visit.query.text("search").casefold().split(), page_number(visit.query["page"])
    found = [agent for agent in await every_agent(visit) if all(word in _searched(agent) for word in words)]
    token = str(skip + PAGE_SIZE) if len(found) > skip + PAGE_SIZE else ""
    statuses = Counter(agent.status for agent in found)
    return visit.page("server/agents.html", agents=found[skip : skip + PAGE_SIZE], token=token, statuses=statuses)


def _searched(agent: pb.AgentInfo) -> str:
    labels = (f"{name}={value}" for name, value in agent.labels.items())
    return " ".join([agent.name, agent.status, *agent.queues, *labels]).casefold()


@page("/agents/drain", "POST")
async def drain(visit: Visit) -> Response:
    resume = bool(visit.form["resume"])
    agent = await visit.call(agent_admin.drain_agent, pb.DrainAgentRequest(agent=visit.form["agent"], resume=resume))
    return visit.done(f"Agent {agent.name} gets {'work again' if resume else 'no new work until it is resumed'}")


@page("/agents/restart", "POST")
async def restart(visit: Visit) -> Response:
    agent = await visit.call(agent_admin.restart_agent, pb.RestartAgentRequest(agent=visit.form["agent"]))
    return visit.done(f"Agent {agent.name} has restarted")


@page("/agents/forget", "GET", "POST")
async def forget(visit: Visit) -> Response:
    """Its runs may be started again at once, so someone must first confirm that they cannot still be running."""
    visit.caller.require_admin()
    named = visit.form["agent"] or visit.query["agent"]
    agent = next((agent for agent in await every_agent(visit) if agent.id == named), None)
    if agent is None:
        raise NotFound("there is no such agent any more")
    if visit.posted:
        with visit.form.attempt():
            if agent.running and not visit.form["off"]:
                raise Invalid("confirm that its machine is off")
            await visit.call(agent_admin.forget_agent, pb.ForgetAgentRequest(agent=agent.id))
            return visit.done("The agent is forgotten", "/agents")
    return visit.page("server/forget.html", agent=agent)


@page("/limits")
async def limit_list(visit: Visit) -> Response:
    request = pb.ListLimitsRequest(page_size=PAGE_SIZE, page_token=visit.query["page"])
    return visit.page("queues/limits.html", found=await visit.call(limits.list_limits, request))


@page("/audit")
async def audit(visit: Visit) -> Response:
    visit.narrow_to_project()
    request = ListAuditRequest(page_size=PAGE_SIZE, page_token=visit.query["page"])
    return visit.page("server/audit.html", found=await visit.call(list_audit, request))
