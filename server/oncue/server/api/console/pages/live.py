"""The streams behind live pages: word that something has changed, and a run's output."""

import asyncio
import codecs
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import cast

from starlette.responses import Response

from oncue.server.access import VIEWER
from oncue.server.api.console import output_search
from oncue.server.api.console.forms.form import number
from oncue.server.api.console.pages.runs import find_run
from oncue.server.api.console.streams import EVENTS, Stream, event
from oncue.server.api.console.visit import Visit, page
from oncue.server.api.operations.runs.reading import read_output, watch_runs
from oncue.server.errors import Invalid
from oncue.v1 import run_service_pb2 as pb

MIN_PAUSE = 1.0
# Agents, definitions and lateness change with no run changing.
MAX_PAUSE = 4.0
# An agent sends this much of an attempt's output as it comes, and keeps the tail until the attempt ends.
LIVE_OUTPUT_BYTES = 15 << 20


@page("/changes")
async def changes(visit: Visit) -> Response:
    visit.caller.require_anywhere(VIEWER)
    return Stream(visit, _changes(visit), EVENTS)


async def _changes(visit: Visit) -> AsyncGenerator[bytes, None]:
    """Listens only until the first change of each second, so a flood of runs costs no more than a trickle.

    Each event is sent after listening has begun again, and so stands for whatever happened in between too.
    """
    yield b"retry: 1000\n\n"
    while True:
        began = time.monotonic()
        watching = cast("AsyncGenerator[pb.Runs, None]", visit.call(watch_runs, pb.WatchRunsRequest()))
        async with aclosing(watching):
            await anext(watching)
            yield event("changed")
            with suppress(TimeoutError):
                async with asyncio.timeout(MAX_PAUSE):
                    await anext(watching)
        await asyncio.sleep(max(0, began + MIN_PAUSE - time.monotonic()))


@page("/runs/{name}/output")
async def output(visit: Visit) -> Response:
    run = await find_run(visit)
    disposition = f'attachment; filename="run-{run.id}.log"'
    return Stream(
        visit,
        _as_file(visit, run.id),
        {"Content-Type": "text/plain; charset=utf-8", "Content-Disposition": disposition},
    )


async def _as_file(visit: Visit, run_id: int) -> AsyncGenerator[bytes, None]:
    attempt = 1
    async for piece in visit.call(read_output, pb.ReadOutputRequest(id=run_id)):
        if piece.attempt != attempt:
            attempt = piece.attempt
            yield _separator(attempt).encode()
        yield piece.data


def _separator(attempt: int) -> str:
    return f"\n── attempt {attempt} ──\n"


@page("/runs/{name}/search")
async def search(visit: Visit) -> Response:
    run, text = await find_run(visit), visit.query["text"]
    if not 0 < len(text) <= output_search.CONTEXT:
        raise Invalid(f"search for 1 to {output_search.CONTEXT} characters")
    found = await output_search.search(visit.call(read_output, pb.ReadOutputRequest(id=run.id)), text)
    return visit.page("runs/matches.html", found=found)


@page("/runs/{name}/follow")
async def follow(visit: Visit) -> Response:
    request = pb.ReadOutputRequest(id=(await find_run(visit)).id, follow=True)
    if place := visit.request.headers.get("last-event-id") or visit.query["from"]:
        attempt, _, offset = place.partition(":")
        request.from_attempt, request.from_offset = number(attempt[:9], "an attempt"), number(offset, "an offset")
    return Stream(visit, _as_text(visit, request), EVENTS)


async def _as_text(visit: Visit, request: pb.ReadOutputRequest) -> AsyncGenerator[bytes, None]:
    # A character may be split between two pieces.
    decoder, attempt = codecs.getincrementaldecoder("utf-8")("replace"), request.from_attempt or 1
    async for piece in visit.call(read_output, request):
        heading = ""
        if piece.attempt != attempt:
            heading, attempt = decoder.decode(b"", True) + _separator(piece.attempt), piece.attempt
        text = heading + decoder.decode(piece.data)
        yield event("output", text, f"{attempt}:{piece.offset + len(piece.data) - len(decoder.getstate()[0])}")
        if piece.offset + len(piece.data) == LIVE_OUTPUT_BYTES:
            yield event("paused")
    yield event("end", decoder.decode(b"", True))
