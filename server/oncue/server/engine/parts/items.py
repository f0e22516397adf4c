"""Finds the items that a run with `each` has a part for."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

from msgspec import Raw, json

from oncue.server.definitions.model import MAX_PARTS, ResultPath
from oncue.server.engine.chains import results
from oncue.server.engine.lookups import History, Lookup
from oncue.server.engine.parts import hosts
from oncue.server.engine.state import Ended, Run, State
from oncue.server.engine.watches import run_inputs


class Failure(NamedTuple):
    reason: str


Then: TypeAlias = Callable[[list[str] | Failure], None]


def find(state: State, run: Run, then: Then) -> None:
    """Calls back now, or after a lookup."""
    each = run.task.definition.each
    if each is None:
        then([])
    elif each.source:
        results.find(state, run, [each.source.task], partial(_take_list, each.source, then))
    elif each.of == "files":
        then(_files(state, run))
    elif each.of == "agents":
        then(_agents(state, run))
    elif each.of == "rows":
        state.lookups.append(Lookup(partial(_read_rows, run.id), then))
    else:
        then(list(each.listed))


def _agents(state: State, run: Run) -> list[str] | Failure:
    found = hosts.matching(state, run)
    if not found:
        return Failure(hosts.why_none(run))
    state.amend(run, {"hosts": [agent.id for agent in found]})
    return [agent.name for agent in found]


def _files(state: State, run: Run) -> list[str] | Failure:
    if "watches" not in run.details:
        return Failure("it has no files, because only the firing of its watch brings them")
    run_inputs.attach(state, run)
    files = run_inputs.files_of(state, run)
    return (
        files
        if len(files) <= MAX_PARTS
        else Failure(f"it has {len(files):,} files, and a run has at most {MAX_PARTS:,} parts")
    )


def _take_list(path: ResultPath, then: Then, found: dict[str, Ended]) -> None:
    items: list[str] | Failure
    try:
        value = results.value_at(path, found)
        if not value.startswith(b"["):
            raise results.BadResultError(f"it is not a list, but {value[:60].decode(errors='ignore')}")
        items = _as_items(json.decode(value, type=list[Raw]))
    except results.BadResultError as error:
        items = Failure(f"its items cannot be taken from {path.text}: {error}")
    then(items)


def _read_rows(run_id: int, history: History) -> list[str] | Failure:
    data = history.attachment(run_id, "rows")
    if data is None:
        return Failure("it has no rows, because only the firing of a schedule reads its `if`")
    rows = data.splitlines()
    if any(json.decode(row).get("_cut") is True for row in rows if b'"_cut"' in row):
        return Failure("its `if` found more rows than it can pass on, so some would get no part; narrow it")
    try:
        return _as_items([Raw(row) for row in rows])
    except results.BadResultError as error:
        return Failure(f"its items cannot be taken from its rows: {error}")


def _as_items(values: list[Raw]) -> list[str]:
    if len(values) > MAX_PARTS:
        raise results.BadResultError(f"there are {len(values):,}, and a run has at most {MAX_PARTS:,} parts")
    items = []
    for place, value in enumerate(values):
        try:
            items.append(results.as_text(value))
        except results.BadResultError as error:
            raise results.BadResultError(f"of the item at position {place}, {error}") from None
    return items
