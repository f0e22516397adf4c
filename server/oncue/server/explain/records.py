"""What an explanation may draw on: the state, and the history in the store."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from oncue.server import views
from oncue.server.engine.changes import RunRow
from oncue.server.engine.state import State
from oncue.server.explain.chains import VisibleChain
from oncue.server.store import chains, history
from oncue.v1 import run_pb2

OUTPUT_BYTES = 600
TERMINAL_CODES = re.compile(r"\x1b\[[0-9;:?]*[A-Za-z]")
OUTPUT_LINES = 3


@dataclass(frozen=True, slots=True)
class Records:
    state: State
    read: Callable[[Callable[[Any], Any]], Awaitable[Any]]
    may_see: Callable[[str], bool]  # by project

    def run_of(self, row: RunRow) -> run_pb2.Run:
        live = self.state.runs.get(row.id)
        return views.live_run(self.state, live) if live else views.stored_run(row)

    async def run(self, run_id: int) -> run_pb2.Run | None:
        rows = await self.read(partial(history.runs_by_id, ids=[run_id]))
        run = self.run_of(rows[run_id]) if rows else None
        return run if run and self.may_see(run.project) else None

    async def chain(self, chain: int) -> VisibleChain:
        stored = await self.read(partial(chains.load, ids=[chain]))
        return VisibleChain.of(self.state, stored[chain], self.may_see)

    async def last_lines(self, run: run_pb2.Run) -> list[str]:
        end: bytes = await self.read(partial(history.output_end, run_id=run.id, attempt=run.attempt, size=OUTPUT_BYTES))
        text = TERMINAL_CODES.sub("", end.decode(errors="replace"))
        # Of a progress bar, which redraws its line after a carriage return, only the last state is left.
        lines = (line for row in text.split("\n") for line in row.rstrip().rpartition("\r")[2].splitlines())
        return [line for line in lines if line.strip()][-OUTPUT_LINES:]
