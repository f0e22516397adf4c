"""Queries over the failures that nobody has retried or dismissed."""

import heapq
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Select, func, select, update

from oncue.server.engine.changes import RunRow
from oncue.server.store.history import in_index_order, run_rows
from oncue.server.store.tables import OPEN_FAILURE, runs


def _open(column: Any, task: str, projects: Collection[str] | None) -> list[Select[Any]]:
    """Without a task, a query for each project, since its index is in order only within one."""
    query = in_index_order(select(column).select_from(runs).where(OPEN_FAILURE))
    if task:
        query = query.where(runs.c.task == task)
        return [query if projects is None else query.where((runs.c.project + "").in_(projects))]
    return [query] if projects is None else [query.where(runs.c.project == project) for project in projects]


def count(connection: Connection, task: str, projects: Collection[str] | None) -> int:
    return sum(connection.scalar(query) or 0 for query in _open(func.count(), task, projects))


def newest(
    connection: Connection, task: str, projects: Collection[str] | None, before: int, limit: int
) -> list[RunRow]:
    each = (ids.where(runs.c.id < before) if before else ids for ids in _open(runs.c.id, task, projects))
    pages = (connection.scalars(ids.order_by(runs.c.id.desc()).limit(limit)).all() for ids in each)
    chosen = heapq.nlargest(limit, chain.from_iterable(pages))
    query = select(runs).where(runs.c.id.in_(chosen)).order_by(runs.c.id.desc())
    return [row._replace(result="") for row in run_rows(connection, query, limit)]


def ids_by_project(
    connection: Connection, task: str, projects: Collection[str] | None, until: int
) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for query in _open(runs.c.id, task, projects):
        for run_id, project in connection.execute(query.add_columns(runs.c.project).where(runs.c.finished_at <= until)):
            found.setdefault(project, []).append(run_id)
    return found


def dismiss(ids: Sequence[int], user: str, connection: Connection) -> None:
    connection.execute(update(runs).where(runs.c.id.in_(ids), runs.c.dismissed_by == "").values(dismissed_by=user))
