"""Lays out a task's last chains across, and the tasks that follow it down."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from oncue.server.api.console.drawings.chain import NOT_STARTED, Steps
from oncue.server.api.console.links import link
from oncue.server.api.console.rendering import full_name_of, run_state
from oncue.server.names import full_name
from oncue.v1.chain_service_pb2 import Chain
from oncue.v1.run_pb2 import Run

COLUMNS = 36
MAX_ROWS = 40


@dataclass(slots=True)
class Cell:
    state: str
    href: str
    tip: str
    retried: bool = False


@dataclass(slots=True)
class Grid:
    chains: list[Chain]  # oldest first
    rows: dict[str, dict[int, Cell]] = field(default_factory=dict)  # by task, then by chain
    left_out: int = 0


async def draw(task: str, newest_first: Sequence[Chain]) -> Grid:
    grid = Grid(list(reversed(newest_first)), {task: {}})
    for chain in newest_first:
        await asyncio.sleep(0)  # each may have thousands of runs
        steps, following = Steps(chain.runs), dict[int, Run]()
        for run in steps.runs:
            if full_name_of(run) == task or any(other.id in following for other in steps.before(run)):
                following[run.id] = run
        # Of several runs of one task, the one in trouble shows.
        for run in following.values():
            row = grid.rows.setdefault(full_name_of(run) or run.title, {})
            if chain.id not in row or row[chain.id].state == "completed":
                state = run_state(run)
                row[chain.id] = Cell(state, f"/runs/{run.id}", f"run {run.id} {state}", run.trigger == "retry")
        for follower in chain.not_started:
            if any(run.id in following for run in steps.among(follower.upstream_ids)):
                row = grid.rows.setdefault(full_name(follower.project, follower.task), {})
                row.setdefault(chain.id, Cell(NOT_STARTED[follower.kind], link("chains", chain.id), follower.reason))
    grid.left_out = max(0, len(grid.rows) - MAX_ROWS)
    # A row with a red cell must not be among those that are left out.
    kept = set(sorted(grid.rows, key=lambda name: name != task and not _has_trouble(grid.rows[name]))[:MAX_ROWS])
    grid.rows = {name: row for name, row in grid.rows.items() if name in kept}
    return grid


def _has_trouble(row: dict[int, Cell]) -> bool:
    return any(cell.state not in ("completed", "skipped", "pending") for cell in row.values())
