"""Finds the failed chains of a task, without reading past its other runs or the failures of other tasks.

A chain can fail through any of its runs, so no index of runs can do that. Instead, as each follower is indexed, the
runs of its chain go into `suspect_runs` unless all of them have completed.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Select,
    Text,
    bindparam,
    case,
    insert,
    or_,
    select,
    text,
    union,
)

from oncue.server.engine.statuses import COMPLETED, FINAL
from oncue.server.store import history, search
from oncue.server.store.tables import (
    AT_REST,
    FOLLOWER,
    REFUSED,
    TASK_RUN,
    TROUBLED,
    UNMENDED,
    chain_notes,
    joined_runs,
    runs,
    suspect_runs,
)

FAILING = [status for status in FINAL if status != COMPLETED]
_CHAIN = case((runs.c.chain_id == 0, runs.c.id), else_=runs.c.chain_id)
_IS_FOLLOWER = text("chain_id + 0 <> 0 AND part_of * 1 = 0")  # worded so that no index tempts a planner


def of_task(connection: Connection, task: str, within: range, limit: int) -> list[tuple[int, int]]:
    """A task's runs whose chains may have failed, newest first, each with its chain."""
    values = {"task": task, "first": within.start, "last": within.stop - 1, "limit": limit}
    rows = connection.execute(_of_task(), values | {"border": max(within.start, search.indexed_until(connection))})
    return sorted(((run_id, chain or run_id) for run_id, chain in rows), reverse=True)[:limit]


@cache  # building it takes longer than running it
def _of_task() -> Select[Any, Any]:
    task = bindparam("task", type_=Text)
    first, last, limit, border = (bindparam(name, type_=BigInteger) for name in ("first", "last", "limit", "border"))
    found = select(runs.c.id, runs.c.chain_id)
    own = found.where(runs.c.task == task, TASK_RUN, runs.c.id <= last).order_by(runs.c.id.desc())
    refused = select(chain_notes.c.chain_id).where(REFUSED)
    failed = or_(_has_run(_CHAIN, UNMENDED), _finds(refused.where(chain_notes.c.chain_id == _CHAIN)))
    suspected = found.join_from(suspect_runs, runs, runs.c.id == suspect_runs.c.id).order_by(suspect_runs.c.id.desc())
    queries = [
        *(
            own.where(runs.c.status == status, AT_REST, runs.c.retried_by == 0, runs.c.id >= first)
            for status in FAILING
        ),
        own.where(runs.c.id >= border, failed),
        suspected.where(suspect_runs.c.task == task, suspect_runs.c.id.between(first, last), failed),
    ]
    # A chain that was at rest when it was indexed can still fail: by a newer run, or by a follower that is refused.
    other = runs.alias()
    newer = select(other.c.id, other.c.chain_id).where(TROUBLED, other.c.status.in_(FAILING), other.c.id >= border)
    followers = newer.where(_IS_FOLLOWER, other.c.retried_by == 0).subquery()
    joined = select(joined_runs.c.chain_id).where(joined_runs.c.run_id.in_(select(followers.c.id)))
    for query in _runs_of(found, union(select(followers.c.chain_id), joined, refused)):
        place = runs.c.id + 0
        queries.append(query.where(runs.c.task + "" == task, place.between(first, last)).order_by(place.desc()))
    pages = (select(query.limit(limit).subquery()) for query in queries)
    return history.in_index_order(select(union(*pages).subquery()))


def suspects(connection: Connection, ids: range) -> list[int]:
    """The runs that must be added to `suspect_runs` when these are indexed."""
    other, span = runs.alias(), (ids.start, ids.stop - 1)
    chains = union(
        select(other.c.chain_id).where(other.c.id.between(*span), _IS_FOLLOWER),
        select(joined_runs.c.chain_id).where(joined_runs.c.run_id.between(*span)),
    ).subquery()
    doubtful = select(chains).where(_has_run(chains.c.chain_id, text(f"status + 0 <> {COMPLETED}")))
    new = select(runs.c.id).where(~_finds(select(suspect_runs.c.id).where(suspect_runs.c.id == runs.c.id)))
    return [run_id for query in _runs_of(new, doubtful) for run_id in connection.scalars(history.in_index_order(query))]


def add_suspects(ids: Sequence[int], connection: Connection) -> None:
    """Their tasks are read only now, since one may have been renamed meanwhile."""
    for start in range(0, len(ids), history.IDS_AT_ONCE):
        some = select(runs.c.id, runs.c.task).where(runs.c.id.in_(ids[start : start + history.IDS_AT_ONCE]))
        connection.execute(insert(suspect_runs).from_select(["id", "task"], some))


def _runs_of(query: Select[Any], chains: Any) -> Iterator[Select[Any]]:
    yield query.where(runs.c.id.in_(chains), runs.c.chain_id + 0 == 0)
    yield query.where(runs.c.chain_id.in_(chains), FOLLOWER)


def _has_run(chain: ColumnElement[int], which: Any) -> ColumnElement[bool]:
    other = runs.alias()
    query = select(other.c.id).where(which)
    joined = query.join_from(joined_runs, other, other.c.id == joined_runs.c.run_id)
    followers = query if which is UNMENDED else query.where(FOLLOWER)  # the unmended have a smaller index of their own
    return or_(
        _finds(query.where(other.c.id == chain)),
        _finds(followers.where(other.c.chain_id == chain)),
        _finds(joined.where(joined_runs.c.chain_id == chain)),
    )


def _finds(query: Select[Any]) -> ColumnElement[bool]:
    """As EXISTS, for which PostgreSQL might first read every candidate into a hash table."""
    return query.limit(1).scalar_subquery().is_not(None)
