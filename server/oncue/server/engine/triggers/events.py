"""Events that callers fire."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from oncue.server.engine.chains import joins
from oncue.server.engine.chains.joins import Result
from oncue.server.engine.decisions import decide
from oncue.server.engine.details import Details
from oncue.server.engine.memory import Level
from oncue.server.engine.runs import lineage
from oncue.server.engine.state import Run, State, Task, Trigger
from oncue.server.engine.statuses import RUNNING
from oncue.server.engine.watches import watermarks
from oncue.server.errors import Invalid

MIN_ECHOES = 20
NO_HEADERS: Mapping[str, str] = {}


def fire(
    state: State,
    triggers: Sequence[Trigger],
    params: Mapping[str, str],
    payload: bytes,
    level: Level | None,
    headers: Mapping[str, str] = NO_HEADERS,
    by: str = "",
) -> list[tuple[Task, Result]]:
    """Fires the triggers that the caller may. Each task gets the parameters that it declares. `by` is the user."""
    if problem := watermarks.implausible(state, level):
        raise Invalid(problem)
    results: list[tuple[Task, Result]] = []
    started: set[Task] = set()
    # The chains that one event begins are one round.
    shared: Details = {"rounds": [state.next_run_id]} if len(triggers) > 1 else {}
    for trigger in triggers:
        # Two triggers of a task may share a name, as while a password is changed. One event is one run.
        if trigger.parent or trigger.task not in started:
            details = _lineage(state, trigger, shared, by)
            if names := trigger.definition.headers:
                details["headers"] = {name: headers[name.lower()] for name in names if name.lower() in headers}
            result = _fire(state, trigger, params, payload, level, details)
            results.append((trigger.task, result))
            if result.run:
                started.add(trigger.task)
                _listen_for_echo(state, trigger, result.run)
    return results


def fires_itself(state: State, trigger: Trigger) -> bool:
    """Whether the runs of an event's chain seem to fire that event again. Only the timing shows it."""
    return trigger.echoes >= MIN_ECHOES and lineage.is_unfinished(state, trigger.last_chain)


def _listen_for_echo(state: State, trigger: Trigger, run: Run) -> None:
    """Events from outside would sometimes find the last chain ended, or its first run still waiting."""
    first = state.runs.get(trigger.last_chain)
    echo = lineage.is_unfinished(state, trigger.last_chain) and (first is None or first.status == RUNNING)
    alone = len(run.task.runs) <= 2
    trigger.last_chain, trigger.echoes = run.chain, trigger.echoes + 1 if echo and alone else 0


def _lineage(state: State, trigger: Trigger, shared: Details, by: str) -> Details:
    details = lineage.started_by(state, trigger.task, by)
    return details | shared if not trigger.parent and trigger.task.definition.name in state.followers else details


def _fire(
    state: State, trigger: Trigger, params: Mapping[str, str], payload: bytes, level: Level | None, details: Details
) -> Result:
    if own := {name: text for name, text in params.items() if name in trigger.task.definition.params}:
        details["params"] = own
    if trigger.definition.password:
        details["password"] = trigger.definition.password
    if level:
        if problem := watermarks.mismatch(trigger, level):
            return Result(None, decide(state, trigger, "error", problem), True)
        if not watermarks.rises(trigger, level):
            reason = f"the value was not higher than the last, {watermarks.as_text(watermarks.stored(trigger))}"
            return Result(None, decide(state, trigger, "stale", reason), True)
        details["value"] = watermarks.as_text(level)
    result = joins.signal(state, trigger, state.now, details, payload)
    if level and not result.refused:
        trigger.seen = replace(trigger.seen, level=level)
    return result
