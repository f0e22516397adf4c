"""Limits, with the runs that hold them and wait for them."""

from heapq import nsmallest

from oncue.server.access import VIEWER, Caller
from oncue.server.api.operations import lookups
from oncue.server.api.operations.registry import operation
from oncue.server.engine.queues import usage
from oncue.server.engine.state import Limit, State
from oncue.server.names import bare_name
from oncue.server.runtime.core import Core
from oncue.server.times import stamp
from oncue.v1 import queue_service_pb2 as pb

MAX_VALUES = 100
MAX_RUNS_NAMED = 20


@operation("ListLimits")
async def list_limits(core: Core, caller: Caller, request: pb.ListLimitsRequest) -> pb.ListLimitsResponse:
    caller.require_anywhere(VIEWER)
    size, state = lookups.page_size(request.page_size), core.state
    names = sorted(
        name
        for name, limit in state.catalog.limits.items()
        if name > request.page_token and caller.may(VIEWER, limit.project) and caller.project in ("", limit.project)
    )
    infos = [_describe(state, state.limits[name]) for name in names[:size]]
    await core.sync()
    return pb.ListLimitsResponse(limits=infos, next_page_token=names[size - 1] if len(names) > size else "")


def _describe(state: State, limit: Limit) -> pb.LimitInfo:
    definition, opens_at = limit.definition, usage.opens_at(state, limit)
    info = pb.LimitInfo(
        name=bare_name(definition.name), project=definition.project, summary=definition.summary, per=definition.per
    )
    if opens_at is None or opens_at > state.now:
        info.MergeFrom(pb.LimitInfo(closed=True, opens_at=stamp(opens_at or 0)))
    values = [(value, one, len(one.holders), one.waiting) for value, one in usage.by_value(limit).items()]
    info.running, info.waiting = sum(row[2] for row in values), sum(row[3] for row in values)
    for value, one, running, waiting in nsmallest(MAX_VALUES, values, key=lambda row: (-row[2] - row[3], row[0])):
        info.usage.add(
            value=value,
            running=running,
            holders=nsmallest(MAX_RUNS_NAMED, one.holders),
            waiting=waiting,
            waiters=one.first_waiters(MAX_RUNS_NAMED),
            recent_starts=one.recent_starts,
        )
    return info
