"""Queries over the failures that nobody has retried or dismissed."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Select, func, select, update

from oncue.server.engine.changes import RunRow
from oncue.server.store.history import run_rows
from oncue.server.store.tables import OPEN_FAILURE, runs


def _open(column: Any, task: str, projects: Collection[str] | None) -> Select[Any]:
    """Adding "" or 0 to a column keeps the planner on the small index of open failures, and off the whole history."""
    query = select(column).select_from(runs).where(OPEN_FAILURE)
    if task:
        query = query.where(runs.c.task + "" == task)
    return query if projects is None else query.where(runs.c.project.in_(projects))


def count(connection: Connection, task: str, projects: Collection[str] | None) -> int:
    return connection.scalar(_open(func.count(), task, projects)) or 0


def newest(
    connection: Connection, task: str, projects: Collection[str] | None, before: int, limit: int
) -> list[RunRow]:
    ids = _open(runs.c.id, task, projects).order_by((runs.c.id + 0).desc()).limit(limit)
    chosen = connection.scalars(ids.where(runs.c.id + 0 < before) if before else ids).all()
    query = select(runs).where(runs.c.id.in_(chosen)).order_by(runs.c.id.desc())
    return [row._replace(result="") for row in run_rows(connection, query, limit)]


def ids_by_project(
    connection: Connection, task: str, projects: Collection[str] | None, until: int
) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    query = _open(runs.c.id, task, projects).add_columns(runs.c.project).where(runs.c.finished_at <= until)
    for run_id, project in connection.execute(query):
        found.setdefault(project, []).append(run_id)
    return found


def dismiss(ids: Sequence[int], user: str, connection: Connection) -> None:
    connection.execute(update(runs).where(runs.c.id.in_(ids), runs.c.dismissed_by == "").values(dismissed_by=user))
