"""Queries over runs, output and decisions. Each uses an index, so its cost does not grow with the history."""

import heapq
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Executable,
    Select,
    delete,
    func,
    insert,
    literal,
    select,
    update,
)

from oncue.server.engine.changes import RunRow
from oncue.server.engine.details import Details
from oncue.server.errors import OverLimit
from oncue.server.store import search
from oncue.server.store.tables import (
    AT_REST,
    FINISHED,
    TASK_PART,
    TASK_RUN,
    TROUBLED,
    attachments,
    attempts,
    audit,
    decisions,
    output,
    runs,
)
from oncue.v1 import run_pb2

Query = TypeVar("Query", bound=Executable)

CHUNKS_AT_ONCE = 32
IDS_AT_ONCE = 900
ROWS_AT_ONCE = 128
OUTPUT_BYTES_AT_ONCE = 256 << 10
MAX_NAMED_RUNS_BYTES = 64 << 20
MAX_LIST_BYTES = 4 << 20


class Narrowing(NamedTuple):
    """Further filters of a list of runs."""

    since: int = 0  # made at or after this
    until: int = 0  # made before this
    agent: str = ""  # in the store this finds only finished runs
    params: Mapping[str, str] = {}

    def admits(self, created_at: int, agent: str, details: Details) -> bool:
        return (
            self.since <= created_at
            and (not self.until or created_at < self.until)
            and self.agent in ("", agent)
            and self.params.items() <= details.get("params", {}).items()
        )


NO_NARROWING = Narrowing()


def runs_by_id(connection: Connection, ids: Sequence[int]) -> dict[int, RunRow]:
    found: dict[int, RunRow] = {}
    room = MAX_NAMED_RUNS_BYTES
    for start in range(0, len(ids), IDS_AT_ONCE):
        for row in run_rows(connection, select(runs).where(runs.c.id.in_(ids[start : start + IDS_AT_ONCE])), len(ids)):
            found[row.id] = row
            if (room := room - size_of(row)) < 0:
                raise OverLimit("these runs have over 64 MiB of parameters and results; name fewer at a time")
    return found


def run_rows(connection: Connection, query: Select[Any], most: int) -> Iterator[RunRow]:
    """Fetches a long list a few rows at a time, since each may hold a megabyte and the caller may stop early."""
    with connection.execute(query.execution_options(yield_per=ROWS_AT_ONCE) if most > ROWS_AT_ONCE else query) as rows:
        yield from map(RunRow._make, rows)


def size_of(row: RunRow) -> int:
    return len(row.result) + len(row.details) + len(row.job)


def run_filters(task: str, queue: str, projects: Collection[str] | None) -> list[ColumnElement[bool]]:
    """Adding "" to a column keeps the planner off its index, and so on the narrowest one."""
    where = [runs.c.task == task] if task else []
    if queue:
        where.append(runs.c.queue == queue)
    if projects is not None:
        where.append((runs.c.project + "" if task or queue or len(projects) > 1 else runs.c.project).in_(projects))
    return where


def newest_runs(
    connection: Connection,
    *,
    task: str = "",
    queue: str = "",
    status: int = 0,
    projects: Collection[str] | None = None,
    before: int = 0,
    narrowing: Narrowing = NO_NARROWING,
    limit: int,
) -> list[RunRow]:
    """`status` is neither ready nor running, which have no index. A list for which `is_cut` holds may go on."""
    if projects and len(projects) > 1 and not (task or queue or narrowing.agent or narrowing.params):
        # The index is in order only within one project.
        each = (
            newest_runs(connection, status=status, projects=[one], before=before, narrowing=narrowing, limit=limit)
            for one in projects
        )
        return _first(heapq.merge(*each, reverse=True), limit)
    narrow = projects is not None and bool(narrowing.agent or narrowing.params)
    # Where two indexes fit, the planner is kept on the one that is usually the narrower.
    by_agent = bool(narrowing.agent) and (bool(task) or status in (0, run_pb2.Run.STATUS_COMPLETED))
    by_queue = not (by_agent or (task and status))
    where: list[Any] = run_filters(task, queue if by_queue else "", None if narrow else projects)
    if narrow:
        where.append((runs.c.project + "").in_(projects or ()))  # or the planner would take the project's index
    if queue and not by_queue:
        where.append(runs.c.queue + "" == queue)
    if status:
        where += [runs.c.status == status, AT_REST]
    if status not in (0, run_pb2.Run.STATUS_COMPLETED) and not task and not queue:
        where.append(TROUBLED)
    if before:
        where.append(runs.c.id < before)
    if narrowing.agent:
        where += [(runs.c.agent if by_agent else runs.c.agent + "") == narrowing.agent, FINISHED]
    else:
        where.append(TASK_RUN)  # the list of one agent would be of little use without parts
    if narrowing.since:
        where += [runs.c.id >= first_id_since(connection, narrowing.since), runs.c.created_at >= narrowing.since]
    if narrowing.until:
        where += [runs.c.id < first_id_since(connection, narrowing.until), runs.c.created_at < narrowing.until]
    if not (params := narrowing.params):
        query = in_index_order(select(runs).where(*where).order_by(runs.c.id.desc()).limit(limit))
        return _first(run_rows(connection, query, limit), limit)
    recent, *indexed = (
        run_rows(connection, in_index_order(query), ROWS_AT_ONCE + 1)
        for query in search.param_queries(connection, where, params, status)
    )
    rows = chain(recent, (row for row, _ in groupby(heapq.merge(*indexed, reverse=True))))
    return _first((row for row in rows if search.has_params(row, params)), limit)


def in_index_order(query: Query) -> Query:
    """Marks a query that an index answers in order, so that no database need look for a better plan."""
    return query.execution_options(in_index_order=True)


def _first(rows: Iterable[RunRow], limit: int) -> list[RunRow]:
    found, size = [], 0
    for row in islice(rows, limit):
        found.append(row)
        if (size := size + size_of(row)) > MAX_LIST_BYTES:
            break
    return found


def is_cut(rows: Iterable[RunRow]) -> bool:
    """Whether a list ended because of its size."""
    return sum(map(size_of, rows)) > MAX_LIST_BYTES


class RunTimes(NamedTuple):
    id: int
    status: int
    created_at: int
    started_at: int
    finished_at: int


def newest_times(connection: Connection, task: str, limit: int, before: int = 0, status: int = 0) -> list[RunTimes]:
    """What it takes to draw a task's runs, at far less cost than whole rows. `status` is a finished one."""
    where: list[Any] = [runs.c.task == task, TASK_RUN, *([runs.c.id < before] if before else [])]
    where += [runs.c.status == status, AT_REST] if status else []
    query = select(*(runs.c[name] for name in RunTimes._fields)).where(*where).order_by(runs.c.id.desc())
    return list(map(RunTimes._make, connection.execute(in_index_order(query).limit(limit)).all()))


def newest_ids(
    connection: Connection, task: str, projects: Collection[str] | None, limit: int, before: int = 0
) -> Sequence[int]:
    query = select(runs.c.id).where(*run_filters(task, "", projects), *([runs.c.id < before] if before else []))
    query = query.order_by(runs.c.id.desc()).limit(limit)
    each = [query.where(TASK_RUN), query.where(TASK_PART)] if task else [query]
    return heapq.nlargest(limit, chain.from_iterable(connection.scalars(one).all() for one in each))


def projects_with_runs(connection: Connection) -> list[str]:
    """One step of the index for each project, where DISTINCT would read every run."""
    found = [""]
    while project := connection.scalar(select(func.min(runs.c.project)).where(runs.c.project > found[-1])):
        found.append(project)
    return found[1:]


def tasks_with_runs(connection: Connection, names: Sequence[str]) -> list[str]:
    query = select(runs.c.id).where(TASK_RUN).order_by(runs.c.id).limit(1)
    return [name for name in names if connection.scalar(query.where(runs.c.task == name))]


def first_id_since(connection: Connection, moment: int) -> int:
    """The id from which runs were made at or after a moment."""
    return _first_id_since(connection, runs.c.created_at, moment)


def _first_id_since(connection: Connection, made_at: Column[int], moment: int) -> int:
    """Ids rise with time, so it is found by bisection."""
    ids = made_at.table.c.id
    low, high = 1, (connection.scalar(select(ids).order_by(ids.desc()).limit(1)) or 0) + 1
    while low < high:
        middle = (low + high) // 2
        # The overlay keeps to the index only if what is ordered by is selected too.
        made = connection.scalar(select(made_at, ids).where(ids >= middle).order_by(ids).limit(1))
        low, high = (low, middle) if made is None or made >= moment else (middle + 1, high)
    return low


def last_activity_before(connection: Connection, moment: int) -> int:
    """When the last run or audit entry from before a moment was made, or 0."""
    times = []
    for made_at in (runs.c.created_at, audit.c.at):
        ids = made_at.table.c.id
        earlier = select(made_at).where(ids < _first_id_since(connection, made_at, moment)).order_by(ids.desc())
        times.append(connection.scalar(earlier.limit(1)) or 0)
    return max(times)


def runs_from(connection: Connection, task: str, first_id: int, limit: int) -> list[RunRow]:
    query = select(runs).where(runs.c.task == task, runs.c.id >= first_id, TASK_RUN)
    query = query.order_by(runs.c.id).limit(limit)
    return [RunRow._make(row) for row in connection.execute(query)]


def attempts_of(connection: Connection, run_id: int) -> Sequence[Any]:
    return connection.execute(select(attempts).where(attempts.c.run_id == run_id).order_by(attempts.c.number)).all()


def record_late_output(connection: Connection, attempt: tuple[int, int], offset: int, data: bytes) -> None:
    """Keeps it only if the run id and token are those of an attempt that was given up."""
    if 0 <= offset < 1 << 62 and (
        number := connection.scalar(select(attempts.c.number).where(*_lost_attempt(*attempt)))
    ):
        key = {"run_id": attempt[0], "attempt": number, "position": offset}
        connection.execute(delete(output).filter_by(**key))
        connection.execute(insert(output).values(**key, data=data))


def record_late_report(connection: Connection, attempt: tuple[int, int], report: str) -> None:
    connection.execute(update(attempts).where(*_lost_attempt(*attempt)).values(late_report=report))


def _lost_attempt(run_id: int, token: int) -> list[ColumnElement[bool]]:
    return [attempts.c.run_id == run_id, attempts.c.token == token, attempts.c.status == run_pb2.Run.STATUS_LOST]


def output_from(connection: Connection, run_id: int, attempt: int, offset: int) -> list[tuple[int, bytes]]:
    """Up to 256 KiB of an attempt's output from an offset on, as pieces with their offsets."""
    mine = (output.c.run_id == run_id, output.c.attempt == attempt)
    start = connection.scalar(select(func.max(output.c.position)).where(*mine, output.c.position <= offset)) or 0
    rows = select(output.c.position, func.length(output.c.data)).where(*mine, output.c.position >= start)
    first, wanted = offset, list[int]()
    for position, length in connection.execute(rows.order_by(output.c.position).limit(CHUNKS_AT_ONCE)).all():
        if position + length > offset:
            first = first if wanted else max(position, offset)
            if position >= first + OUTPUT_BYTES_AT_ONCE:
                break
            wanted.append(position)
    if not wanted:
        return []
    query = select(output.c.position, output.c.data).where(*mine, output.c.position.between(wanted[0], wanted[-1]))
    pieces: list[tuple[int, bytearray]] = []
    end = first + OUTPUT_BYTES_AT_ONCE
    # An agent that restarts may send the same bytes again, cut at other places.
    for position, data in connection.execute(query.order_by(output.c.position)):
        if piece := bytes(data[max(0, offset - position) : end - position]):
            # A slow job has a row for each line, and each piece costs its reader a message, so they are joined.
            if not pieces or position > offset:
                pieces.append((max(position, offset), bytearray()))
            pieces[-1][1].extend(piece)
            offset = max(position, offset) + len(piece)
    return [(position, bytes(joined)) for position, joined in pieces]


def output_end(connection: Connection, run_id: int, attempt: int, size: int) -> bytes:
    mine = (output.c.run_id == run_id, output.c.attempt == attempt)
    last = select(output.c.position + func.length(output.c.data)).where(*mine).order_by(output.c.position.desc())
    offset, end = max(0, (connection.scalar(last.limit(1)) or 0) - size), b""
    while pieces := output_from(connection, run_id, attempt, offset):
        end += b"".join(data for _, data in pieces)
        offset = pieces[-1][0] + len(pieces[-1][1])
    return end[-size:]


def attachment(connection: Connection, run_id: int, name: str) -> bytes | None:
    data = connection.scalar(
        select(attachments.c.data).where(attachments.c.run_id == run_id, attachments.c.name == name)
    )
    return None if data is None else bytes(data)


def copy_attachments(connection: Connection, old_id: int, new_id: int, names: Sequence[str]) -> None:
    old = select(literal(new_id), attachments.c.name, attachments.c.data)
    old = old.where(attachments.c.run_id == old_id, attachments.c.name.in_(names))
    connection.execute(insert(attachments).from_select(list(attachments.c.keys()), old))


def _decisions_of(task: str, project: str) -> Select[Any]:
    return select(decisions).where(decisions.c.task == task, decisions.c.project == project)


def newest_decisions(
    connection: Connection,
    task: str,
    project: str,
    *,
    before: int = 0,
    between: tuple[int, int] | None = None,
    limit: int,
) -> Sequence[Any]:
    query = _decisions_of(task, project)
    if before:
        query = query.where(decisions.c.id < before)
    if between:
        query = query.where(decisions.c.last_at >= between[0], decisions.c.first_at < between[1])
    return connection.execute(query.order_by(decisions.c.id.desc()).limit(limit)).all()


def switches_until(connection: Connection, task: str, project: str, moment: int) -> dict[str, Any]:
    """The last switching on or off, by a moment, of the task (under "") and of each of its triggers."""
    query = _decisions_of(task, project).where(decisions.c.kind.in_(["off", "enabled"]), decisions.c.first_at <= moment)
    return {row.trigger: row for row in connection.execute(query.order_by(decisions.c.id))}
