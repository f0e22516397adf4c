"""Reads from the store what the engine has asked for."""

import asyncio
from collections.abc import Sequence

from oncue.server.engine.lookups import Lookup
from oncue.server.engine.persistence.saving import Batch
from oncue.server.errors import Unavailable
from oncue.server.runtime.core import Core
from oncue.server.store.chains import StoredHistory

RETRY_SECONDS = 1.0


def serve(core: Core, batch: Batch) -> None:
    if batch.lookups:
        core.start_background(_answer(core, batch.lookups))


async def _answer(core: Core, lookups: Sequence[Lookup]) -> None:
    for query, then in lookups:
        while True:
            try:
                answer = await core.read(lambda connection: query(StoredHistory(connection)))  # noqa: B023
                break
            except Unavailable:
                await asyncio.sleep(RETRY_SECONDS)
            except Exception as error:
                return core.fail(error)
        with core.command(new_work=False):
            then(answer)
    return None
