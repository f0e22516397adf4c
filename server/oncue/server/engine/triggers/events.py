"""Events that callers fire."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from oncue.server.engine.chains import joins
from oncue.server.engine.chains.joins import Outcome
from oncue.server.engine.decisions import decide
from oncue.server.engine.details import Details
from oncue.server.engine.memory import Level
from oncue.server.engine.state import State, Task, Trigger
from oncue.server.engine.watches import watermarks
from oncue.server.errors import Invalid

NO_HEADERS: Mapping[str, str] = {}


def fire(
    state: State,
    triggers: Sequence[Trigger],
    params: Mapping[str, str],
    payload: bytes,
    level: Level | None,
    headers: Mapping[str, str] = NO_HEADERS,
) -> list[tuple[Task, Outcome]]:
    """Fires the triggers that the caller may. Each task gets the parameters that it declares."""
    if problem := watermarks.implausible(state, level):
        raise Invalid(problem)
    outcomes: list[tuple[Task, Outcome]] = []
    started: set[Task] = set()
    for trigger in triggers:
        # Two triggers of a task may share a name, as while a password is changed. One event is one run.
        if trigger.parent or trigger.task not in started:
            outcome = _fire(state, trigger, params, payload, level, headers)
            outcomes.append((trigger.task, outcome))
            if outcome.run:
                started.add(trigger.task)
    return outcomes


def _fire(
    state: State,
    trigger: Trigger,
    params: Mapping[str, str],
    payload: bytes,
    level: Level | None,
    headers: Mapping[str, str],
) -> Outcome:
    details: Details = {}
    if own := {name: text for name, text in params.items() if name in trigger.task.definition.params}:
        details["params"] = own
    if trigger.definition.password:
        details["password"] = trigger.definition.password
    if names := trigger.definition.headers:
        details["headers"] = {name: headers[name.lower()] for name in names if name.lower() in headers}
    if level:
        if problem := watermarks.mismatch(trigger, level):
            return Outcome(None, decide(state, trigger, "error", problem), True)
        if not watermarks.rises(trigger, level):
            reason = f"the value was not higher than the last, {watermarks.as_text(watermarks.stored(trigger))}"
            return Outcome(None, decide(state, trigger, "stale", reason), True)
        details["value"] = watermarks.as_text(level)
    outcome = joins.signal(state, trigger, state.now, details, payload)
    if level and not outcome.refused:
        trigger.seen = replace(trigger.seen, level=level)
    return outcome
