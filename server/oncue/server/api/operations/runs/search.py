"""Searching the output of a task's runs."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from weakref import WeakKeyDictionary

from oncue.server.access import VIEWER, Caller
from oncue.server.api.operations import lookups
from oncue.server.api.operations.registry import operation
from oncue.server.errors import Invalid
from oncue.server.runtime.core import Core
from oncue.server.store import history, search
from oncue.v1 import run_service_pb2 as pb

MAX_TEXT_BYTES = 1000
RUNS_AT_ONCE = 200
# A search can read gigabytes, and must leave threads for the store's other readers.
MAX_SEARCHES = 2

_turns: "WeakKeyDictionary[Core, asyncio.Semaphore]" = WeakKeyDictionary()


@operation("SearchOutput")
async def search_output(core: Core, caller: Caller, request: pb.SearchOutputRequest) -> AsyncIterator[pb.OutputLine]:
    caller.require_anywhere(VIEWER)
    text, left = request.text.encode(), lookups.page_size(request.limit)
    if not request.task:
        raise Invalid("name the task whose output to search")
    if not 0 < len(text) <= MAX_TEXT_BYTES or b"\n" in text:
        raise Invalid(f"the text to search for must be one line, of 1 to {MAX_TEXT_BYTES:,} bytes")
    await core.sync()
    task, projects = await lookups.resolve_past_task(core, caller, request.task), caller.projects(VIEWER)
    next_runs = partial(history.newest_ids, task=task, projects=projects, limit=RUNS_AT_ONCE)
    if not (ids := await core.read(next_runs)):
        lookups.find_task(core, caller, request.task, VIEWER)
    while ids and left:
        async with _turns.setdefault(core, asyncio.Semaphore(MAX_SEARCHES)):
            matches, searched = await core.read(partial(search.search_output, ids=ids, text=text, limit=left))
        for match in matches:
            yield pb.OutputLine(run_id=match.run_id, attempt=match.attempt, text=match.line)
        left -= len(matches)
        ids = await core.read(partial(next_runs, before=ids[searched - 1]))
