"""Agents and the audit trail."""

from starlette.responses import Response

from oncue.server.api.console.visit import PAGE_SIZE, Visit, page
from oncue.server.api.operations.admin.audit import list_audit
from oncue.server.api.operations.fleet.agent_admin import forget_agent, list_agents
from oncue.v1.access_service_pb2 import ListAuditRequest
from oncue.v1.queue_service_pb2 import ForgetAgentRequest, ListAgentsRequest


@page("/agents")
async def agents(visit: Visit) -> Response:
    request = ListAgentsRequest(page_size=PAGE_SIZE, page_token=visit.query["page"])
    return visit.page("server/agents.html", found=await visit.call(list_agents, request))


@page("/agents/forget", "POST")
async def forget(visit: Visit) -> Response:
    await visit.call(forget_agent, ForgetAgentRequest(agent=visit.form["agent"]))
    return visit.done("The agent is forgotten")


@page("/audit")
async def audit(visit: Visit) -> Response:
    request = ListAuditRequest(page_size=PAGE_SIZE, page_token=visit.query["page"])
    return visit.page("server/audit.html", found=await visit.call(list_audit, request))
