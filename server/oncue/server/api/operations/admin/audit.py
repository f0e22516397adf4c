"""The audit trail."""

from sqlalchemy import select

from oncue.server.access import ADMIN, Caller
from oncue.server.api.operations import lookups
from oncue.server.api.operations.registry import operation
from oncue.server.runtime.core import Core
from oncue.server.store import tables
from oncue.v1 import access_service_pb2 as pb


@operation("ListAudit")
async def list_audit(core: Core, caller: Caller, request: pb.ListAuditRequest) -> pb.ListAuditResponse:
    caller.require_anywhere(ADMIN)
    size = lookups.page_size(request.page_size)
    query = select(tables.audit).order_by(tables.audit.c.id.desc()).limit(size + 1)
    if request.page_token:
        query = query.where(tables.audit.c.id < lookups.page_number(request.page_token))
    if (projects := caller.projects(ADMIN)) is not None:
        query = query.where(tables.audit.c.project.in_(projects))
    await core.sync()
    rows = await core.read(lambda connection: connection.execute(query).all())
    response = pb.ListAuditResponse(next_page_token=str(rows[size - 1].id) if len(rows) > size else "")
    for row in rows[:size]:
        entry = response.entries.add(user=row.user, project=row.project, action=row.action, subject=row.subject)
        entry.at.FromMicroseconds(row.at)
    return response
