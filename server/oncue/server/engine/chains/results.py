"""The results of the runs that led to a run: for `inputs`, `each.from` and ONCUE_UPSTREAM."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

from msgspec import Raw, json

from oncue.server.definitions.model import ResultPath
from oncue.server.engine.changes import RunRow
from oncue.server.engine.details import from_json
from oncue.server.engine.lookups import History, Lookup
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import Ended, Run, State
from oncue.server.engine.statuses import WORDS
from oncue.server.names import relative_name

MAX_VALUE_BYTES = 64 << 10
MAX_RESULT_FOR_A_PART = 8 << 10
# A follower nearly always asks for what has only just ended, so that is kept at hand. In a backlog that lies
# further back, so more is kept for each chain that is under way: a query for each run would be five times slower.
MAX_RECENT, MORE_FOR_A_CHAIN = 10_000, 4
MAX_RECENT_BYTES, ENTRY_BYTES = 32 << 20, 250


class BadResultError(Exception):
    """Its message says, as a clause, why a result cannot be used."""


def remember(state: State, run: Run) -> None:
    upstream = lineage.upstream_of(run.trigger, run.details)
    new = state.recent[run.id] = Ended(run.id, run.task.definition.name, run.status, run.reason, run.result, upstream)
    state.recent_bytes += _size(new)
    most = MAX_RECENT + MORE_FOR_A_CHAIN * len(state.chains)
    while len(state.recent) > most or state.recent_bytes > MAX_RECENT_BYTES:
        state.recent_bytes -= _size(state.recent.popitem(last=False)[1])


def _size(run: Ended) -> int:
    return ENTRY_BYTES + len(run.reason) + len(run.result)


def ended(row: RunRow) -> Ended:
    upstream = lineage.upstream_of(row.trigger, from_json(row.details))
    return Ended(row.id, row.task, row.status, row.reason, row.result, upstream)


def find(state: State, run: Run, tasks: Collection[str], then: Callable[[dict[str, Ended]], None]) -> None:
    """Calls back with the nearest run of each task among those that led to this one: now, or after a lookup."""
    start = lineage.upstream_of(run.trigger, run.details)
    try:
        found = _search(start, tasks, lambda ids: [state.recent[run_id] for run_id in ids])
    except KeyError:
        state.lookups.append(Lookup(partial(_search_store, start, tasks), then))
    else:
        then(found)


def value_at(path: ResultPath, found: Mapping[str, Ended]) -> bytes:
    """As JSON, with numbers exactly as the job wrote them."""
    source = found.get(path.task)
    if source is None:
        raise BadResultError(f"no run of {path.written} led to this one, or it has been purged")
    if not source.result:
        raise BadResultError(f"run {source.id} gave no result")
    value = source.result.encode()
    for key in path.keys:
        inner: dict[str, Raw] = {}
        if value.startswith(b"{"):
            inner = json.decode(value, type=dict[str, Raw])
        elif value.startswith(b"["):
            inner = {str(place): item for place, item in enumerate(json.decode(value, type=list[Raw]))}
        if key not in inner:
            has = f"; it has {', '.join(name[:40] for name in list(inner)[:10])}" if inner else ""
            raise BadResultError(f'the result of run {source.id} has no "{key}" there{has}')
        value = bytes(inner[key])
    return value


def as_text(value: bytes | Raw) -> str:
    """Text is passed as it is, and anything else as JSON."""
    data = bytes(value)
    text: str = json.decode(data) if data.startswith(b'"') else data.decode()
    if len(text.encode()) > MAX_VALUE_BYTES:
        raise BadResultError("it is over the limit of 64 KiB; write it to a file, and pass the file's name")
    if "\0" in text:
        raise BadResultError("it holds a NUL character, which no variable can")
    return text


def upstream_file(run: Run, upstream: Iterable[Ended]) -> bytes:
    """The content of ONCUE_UPSTREAM."""
    content = {}
    for each in upstream:
        entry = {"id": each.id, "status": WORDS[each.status], "reason": each.reason, "result": Raw("null")}
        if is_omitted(run, each):
            entry["result_omitted"] = True
        elif each.result:
            entry["result"] = Raw(each.result)
        content[relative_name(run.task.definition.project, each.task)] = entry
    return json.encode(content)


def is_omitted(run: Run, upstream: Ended) -> bool:
    """Or each of 100,000 parts would be sent the list of all their items."""
    return bool(run.part_of) and len(upstream.result) > MAX_RESULT_FOR_A_PART


def _search_store(start: Sequence[int], tasks: Collection[str], history: History) -> dict[str, Ended]:
    return _search(start, tasks, lambda ids: [ended(row) for row in history.runs(ids).values()])


def _search(
    start: Sequence[int], tasks: Collection[str], fetch: Callable[[Sequence[int]], list[Ended]]
) -> dict[str, Ended]:
    found: dict[str, Ended] = {}
    seen, levels = set(start), deque([start])
    while levels and len(found) < len(tasks):
        for run in fetch(levels.popleft()):
            if run.task in tasks:
                found.setdefault(run.task, run)
            if further := [run_id for run_id in run.upstream if run_id not in seen]:
                seen.update(further)
                levels.append(further)
    return found
