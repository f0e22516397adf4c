"""Finds runs by their parameters and by their output."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, select

from oncue.server.engine.changes import RunRow
from oncue.server.engine.details import from_json
from oncue.server.engine.statuses import COMPLETED
from oncue.server.store.tables import output, run_params, runs, settings

# The setting that holds the id from which runs are not yet in `run_params` and `suspect_runs`.
INDEXED_UNTIL = "runs_indexed_until"
UNFINISHED = 0  # stands for the status of a run that may yet end in any way
MAX_INDEX_ROWS = 10_000
MAX_MENTION = 1000  # SQLite refuses a pattern of over 50,000 bytes
MAX_LINE_BYTES = 2000
SEARCH_BYTES_AT_ONCE = 32 << 20


def _digest(name: str, value: str, status: int = COMPLETED) -> int:
    hashed = hashlib.blake2b(f"{name}={value}".encode(), digest_size=8, salt=bytes([status]))
    return int.from_bytes(hashed.digest(), signed=True)


def param_keys(run_id: int, params: Mapping[str, str], status: int = UNFINISHED) -> list[tuple[int, int]]:
    """Every run is found by the key of a completed one. Others get a second, or finding them would read past those."""
    return [(run_id, _digest(*pair, each)) for pair in params.items() for each in {COMPLETED, status}]


def indexed_until(connection: Connection) -> int:
    return int(connection.scalar(select(settings.c.value).where(settings.c.name == INDEXED_UNTIL)) or 0)


def params_to_index(connection: Connection, first_id: int, count: int) -> tuple[list[tuple[int, int]], int]:
    """The keys of `run_params` for up to that many runs from an id on, and the id to go on from."""
    query = select(runs.c.id, runs.c.details, runs.c.status, runs.c.finished_at).where(runs.c.id >= first_id)
    query = query.order_by(runs.c.id).limit(count)
    keys, next_id = list[tuple[int, int]](), first_id
    with connection.execute(query.execution_options(yield_per=256)) as rows:
        for run_id, details, status, finished_at in rows:
            if '"params"' in details:
                keys += param_keys(run_id, from_json(details).get("params", {}), status if finished_at else UNFINISHED)
            next_id = run_id + 1
            if len(keys) >= MAX_INDEX_ROWS:
                break
    return keys, next_id


def param_queries(
    connection: Connection, where: Sequence[Any], params: Mapping[str, str], status: int
) -> list[Select[Any]]:
    """Queries for the runs that may have these parameters, each newest first. `has_params` decides.

    The first finds the runs that are not yet indexed. A run may be found by several of the others.
    """
    border, likely = indexed_until(connection), [_mentions(*pair) for pair in params.items()]
    recent = select(runs).where(*where, *likely, runs.c.id >= border).order_by(runs.c.id.desc())
    # The longest value is the likeliest to be rare.
    pair = max(params.items(), key=lambda pair: len(pair[1]))
    indexed = select(runs).join_from(run_params, runs, runs.c.id == run_params.c.run_id)
    indexed = indexed.where(*where, *likely, run_params.c.run_id < border).order_by(run_params.c.run_id.desc())
    statuses = [COMPLETED] if status in (0, COMPLETED) else [status, UNFINISHED]
    return [recent, *(indexed.where(run_params.c.digest == _digest(*pair, each)) for each in statuses)]


def _mentions(name: str, value: str) -> ColumnElement[bool]:
    pair = f"{json.dumps(name)}:{json.dumps(value)}"[:MAX_MENTION]
    # Releases differ in what they escape, so only text with no escapes can be looked for as it stands.
    return runs.c.details.contains(pair if "\\" not in pair else '"params"', autoescape=True)


def has_params(row: RunRow, params: Mapping[str, str]) -> bool:
    return bool(params.items() <= from_json(row.details).get("params", {}).items())


class Match(NamedTuple):
    run_id: int
    attempt: int
    line: str


def search_output(connection: Connection, ids: Sequence[int], text: bytes, limit: int) -> tuple[list[Match], int]:
    """Up to `limit` lines that hold the text, from the runs in the given order, and how many runs were searched."""
    printed = set(connection.scalars(select(output.c.run_id).where(output.c.run_id.in_(ids)).distinct()))
    matches, size = list[Match](), 0
    for count, run_id in enumerate(ids, 1):
        if run_id not in printed:
            continue
        query = select(output.c.attempt, output.c.position, output.c.data).where(output.c.run_id == run_id)
        query = query.order_by(output.c.attempt, output.c.position).execution_options(yield_per=8)
        with closing(connection.execute(query)) as rows:
            for attempt, pieces in groupby(rows, key=lambda row: row[0]):
                finder = LineFinder(text)
                for line in finder.lines((position, bytes(data)) for _, position, data in pieces):
                    matches.append(Match(run_id, attempt, line.decode(errors="replace")))
                    if len(matches) == limit:
                        return matches, count
                size += finder.offset
        if size > SEARCH_BYTES_AT_ONCE:
            return matches, count
    return matches, len(ids)


class LineFinder:
    """Finds the lines that hold a text in one attempt's output. Of a long line it gives the part around the text."""

    def __init__(self, text: bytes) -> None:
        self._text = text
        self.offset = 0

    def lines(self, pieces: Iterator[tuple[int, bytes]]) -> Iterator[bytes]:
        unfinished = b""
        for position, data in pieces:
            # An agent that restarts may send the same bytes again.
            whole, newline, unfinished = (unfinished + data[max(0, self.offset - position) :]).rpartition(b"\n")
            self.offset = max(self.offset, position + len(data))
            yield from self._matching(whole + newline)
            unfinished = self._shortened(unfinished)
        yield from self._matching(unfinished + b"\n")

    def _matching(self, block: bytes) -> Iterator[bytes]:
        end = 0
        while (found := block.find(self._text, end)) >= 0:
            start, end = block.rfind(b"\n", 0, found) + 1, block.index(b"\n", found)
            yield self._shortened(block[start:end]).removesuffix(b"\r")

    def _shortened(self, line: bytes) -> bytes:
        if len(line) <= MAX_LINE_BYTES:
            return line
        found = line.find(self._text)
        start = len(line) - MAX_LINE_BYTES if found < 0 else max(0, found - MAX_LINE_BYTES // 4)
        return line[start : start + MAX_LINE_BYTES]
