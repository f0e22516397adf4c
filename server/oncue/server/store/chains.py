"""Queries over chains and parts. Each uses an index, so its cost does not grow with the history."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, case, delete, exists, func, or_, select

from oncue.server.engine.changes import Row, RunRow
from oncue.server.engine.details import from_json
from oncue.server.store import history
from oncue.server.store.tables import (
    FAILED_IN_BACKFILL,
    FOLLOWER,
    PART,
    REFUSED,
    TASK_RUN,
    UNMENDED,
    arrivals,
    chain_notes,
    joined_runs,
    output,
    runs,
    suspect_runs,
)
from oncue.v1.run_pb2 import Run

MAX_RESULT_SHOWN = 4 << 10
OMITTED = "..."  # stands for a longer result, and is not JSON
MAX_FAILED_DAYS = 1000

_short_result = case((func.length(runs.c.result) > MAX_RESULT_SHOWN, OMITTED), else_=runs.c.result)
_LIGHT = [_short_result if column is runs.c.result else column for column in runs.c]


class Note(NamedTuple):
    chain_id: int
    task: str
    trigger: str
    run_id: int
    refused: int
    reason: str


class StoredChain(NamedTuple):
    id: int
    runs: list[RunRow]  # oldest first, without parts
    notes: list[Note]


class StoredHistory:
    """Answers the engine's lookups."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def runs(self, ids: Sequence[int]) -> dict[int, RunRow]:
        return history.runs_by_id(self._connection, ids)

    def finished_parts(self, run_id: int) -> list[tuple[int, str, str]]:
        query = select(runs.c.status, runs.c.details, runs.c.result)
        rows = self._connection.execute(query.where(runs.c.part_of == run_id, PART, runs.c.finished_at != 0))
        return [(status, details, result) for status, details, result in rows]

    def attachment(self, run_id: int, name: str) -> bytes | None:
        return history.attachment(self._connection, run_id, name)


def load(connection: Connection, ids: Collection[int]) -> dict[int, StoredChain]:
    found = {chain: StoredChain(chain, [], []) for chain in ids}
    for row in _where_in(connection, select(*_LIGHT).where(runs.c.chain_id + 0 == 0), runs.c.id, ids):
        found[row.id].runs.append(RunRow._make(row))
    for row in _where_in(connection, select(*_LIGHT).where(FOLLOWER), runs.c.chain_id, ids):
        found[row.chain_id].runs.append(RunRow._make(row))
    joined = select(joined_runs.c.chain_id, *_LIGHT).join(runs, runs.c.id == joined_runs.c.run_id)
    for chain, *row in _where_in(connection, joined, joined_runs.c.chain_id, ids):
        found[chain].runs.append(RunRow._make(row))
    for row in _where_in(connection, select(chain_notes), chain_notes.c.chain_id, ids):
        found[row.chain_id].notes.append(Note._make(row))
    for each in found.values():
        each.runs.sort()
    return found


def newest(connection: Connection, projects: Collection[str] | None, within: range, limit: int) -> list[int]:
    """The ids of chains, newest first. No index finds those of one project whose first run has been purged."""
    span = within.start, within.stop - 1
    begun = select(runs.c.id).where(runs.c.chain_id + 0 == 0, runs.c.id.between(*span))
    if projects is not None:
        return _merged(connection, [begun.where(runs.c.project == project) for project in projects], limit)
    followed = select(runs.c.chain_id).where(FOLLOWER, runs.c.chain_id.between(*span)).distinct()
    joined = select(joined_runs.c.chain_id).where(joined_runs.c.chain_id.between(*span)).distinct()
    return _merged(connection, [begun, history.in_index_order(followed), history.in_index_order(joined)], limit)


def newest_followed(connection: Connection, projects: Collection[str], within: range, limit: int) -> list[int]:
    """The ids of the chains with a follower in these projects, newest first. It reads past those of the others."""
    query = select(runs.c.chain_id).where(FOLLOWER, runs.c.chain_id.between(within.start, within.stop - 1))
    return _merged(connection, [query.where((runs.c.project + "").in_(projects)).distinct()], limit)


def newest_failed(connection: Connection, within: range, limit: int) -> list[int]:
    """The ids of the chains that may have failed, newest first."""
    first, last = within.start, within.stop - 1
    unmended = select(runs.c.id).where(UNMENDED, runs.c.chain_id > 0)
    queries = [
        select(runs.c.id).where(UNMENDED, runs.c.chain_id == 0, runs.c.id.between(first, last)),
        select(runs.c.chain_id).where(UNMENDED, runs.c.chain_id.between(first, last)).distinct(),
        select(joined_runs.c.chain_id)
        .where(joined_runs.c.run_id.in_(unmended), (joined_runs.c.chain_id + 0).between(first, last))
        .distinct(),
        select(chain_notes.c.chain_id).where(REFUSED, chain_notes.c.chain_id.between(first, last)).distinct(),
    ]
    return _merged(connection, queries, limit)


def of_task(connection: Connection, task: str, within: range, limit: int) -> list[tuple[int, int]]:
    """A task's runs, newest first, each with its chain."""
    query = select(runs.c.id, runs.c.chain_id).where(runs.c.task == task, TASK_RUN)
    query = query.where(runs.c.id.between(within.start, within.stop - 1)).order_by(runs.c.id.desc()).limit(limit)
    return [(run_id, chain or run_id) for run_id, chain in connection.execute(query)]


def parts(
    connection: Connection, whole: int, earlier: Sequence[int], statuses: Collection[int], after: int, limit: int
) -> list[RunRow]:
    """In the order in which they were made. Those that the runs which it retries completed count as its own."""
    found: list[RunRow] = []
    for run_id in (*earlier, whole):
        query = select(*_LIGHT).where(runs.c.part_of == run_id, PART, runs.c.id > after)
        if run_id != whole:
            query = query.where(runs.c.status + 0 == Run.STATUS_COMPLETED)
        if statuses:
            query = query.where((runs.c.status + 0).in_(statuses))
        found += map(RunRow._make, connection.execute(query.order_by(runs.c.id).limit(limit - len(found))))
    return found


def parts_to_read(connection: Connection, whole: int, after: int, limit: int) -> list[tuple[int, str]]:
    """The id and title of each part that has printed something, or still may."""
    may_print = or_(runs.c.finished_at == 0, exists().where(output.c.run_id == runs.c.id))
    query = select(runs.c.id, runs.c.title).where(runs.c.part_of == whole, PART, runs.c.id > after, may_print)
    return [(run_id, title) for run_id, title in connection.execute(query.order_by(runs.c.id).limit(limit))]


def failed_backfill_days(connection: Connection, projects: Collection[str] | None) -> dict[str, dict[int, int]]:
    """By the task that was backfilled: the chain of each due time with a failure that is still open."""
    query = select(*_LIGHT).where(FAILED_IN_BACKFILL).order_by(runs.c.id.desc()).limit(MAX_FAILED_DAYS)
    found: dict[str, dict[int, int]] = {}
    for row in map(RunRow._make, connection.execute(query)):
        if (task := from_json(row.details).get("backfill")) and (projects is None or row.project in projects):
            found.setdefault(task, {}).setdefault(row.due_at, row.chain_id or row.id)
    return {task: dict(sorted(days.items())) for task, days in found.items()}


def forget_runs(connection: Connection, ids: Sequence[int]) -> None:
    """Deletes what the chains hold about runs that are being purged."""
    own = select(runs.c.chain_id).where(runs.c.id.in_(ids))
    joined = select(joined_runs.c.chain_id).where(joined_runs.c.run_id.in_(ids))
    for chains in (ids, own, joined):
        connection.execute(delete(chain_notes).where(chain_notes.c.chain_id.in_(chains), chain_notes.c.run_id.in_(ids)))
    connection.execute(delete(joined_runs).where(joined_runs.c.run_id.in_(ids)))
    connection.execute(delete(suspect_runs).where(suspect_runs.c.id.in_(ids)))
    # An archived outcome is of use only to a retry, and so only while a run from its time is left.
    oldest = select(func.min(runs.c.id)).scalar_subquery()
    connection.execute(delete(arrivals).where(arrivals.c.live == 0, arrivals.c.newest_run <= oldest))


def archived_arrivals(connection: Connection, rounds: Collection[int]) -> list[Row]:
    query = select(arrivals).where(arrivals.c.live + 0 == 0)
    return [tuple(row) for row in _where_in(connection, query, arrivals.c.round, rounds)]


def _merged(connection: Connection, queries: Sequence[Select[Any]], limit: int) -> list[int]:
    pages = (connection.scalars(query.order_by(query.selected_columns[0].desc()).limit(limit)) for query in queries)
    return sorted({chain for page in pages for chain in page}, reverse=True)[:limit]


def _where_in(connection: Connection, query: Select[Any], column: Any, values: Collection[int]) -> Iterator[Any]:
    listed = sorted(values)
    for start in range(0, len(listed), history.IDS_AT_ONCE):
        yield from connection.execute(query.where(column.in_(listed[start : start + history.IDS_AT_ONCE])))
