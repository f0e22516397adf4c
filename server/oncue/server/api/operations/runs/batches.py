"""Many independent calls that share one round trip and one commit."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace

import grpc

from oncue.server.access import Caller
from oncue.server.api.operations import lookups
from oncue.server.api.operations.registry import operation
from oncue.server.api.operations.runs import events, starting, submitting
from oncue.server.errors import Denied, Invalid, OverLimit, Refusal, Unavailable
from oncue.server.runtime.core import Core
from oncue.v1 import run_service_pb2 as pb

MAX_GUESSES = 10


@operation("Batch", token_optional=True)
async def batch(core: Core, caller: Caller, request: pb.BatchRequest) -> pb.BatchResponse:
    lookups.check_count(len(request.calls), "calls")
    response, waits, denied = pb.BatchResponse(), [], 0
    add = response.answers.add
    for call in request.calls:
        try:
            kind = call.WhichOneof("request")
            if kind == "run_task":
                add(run_task=await starting.begin_run_task(core, caller, call.run_task))
            elif kind == "submit":
                add(submit=await submitting.begin_submit(core, caller, call.submit))
            elif kind == "fire":
                if denied >= MAX_GUESSES and call.fire.password:
                    raise OverLimit(f"its password was not tried: {MAX_GUESSES} calls of this batch were denied")
                answer = add(fire=await events.begin_fire(core, caller, call.fire))
                if call.fire.HasField("wait"):
                    waits.append((call.fire, answer.fire))
            else:
                raise Invalid("the call is empty")
        except Unavailable:
            raise
        except Refusal as refusal:
            denied += isinstance(refusal, Denied)
            add(code=grpc.StatusCode[refusal.code].value[0], error=str(refusal), reason=refusal.reason)
    await core.commit()
    if waits:
        await asyncio.gather(*(events.wait_for_runs(core, *wait) for wait in waits))
    return response


@operation("Batches")
async def batches(
    core: Core, caller: Caller, requests: AsyncIterator[pb.BatchRequest]
) -> AsyncIterator[pb.BatchResponse]:
    async for request in requests:
        if any(call.fire.password for call in request.calls):
            raise Invalid("a password cannot be sent on this stream, since guesses are slowed call by call")
        # Losing a role ends the stream, but gaining one does not.
        yield await batch(core, replace(core.access.caller_for_token(caller.token_id), project=caller.project), request)
