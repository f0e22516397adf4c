"""Checks the labels by which a task chooses its agents."""

from collections.abc import Mapping
from dataclasses import replace

from oncue.server.definitions.model import Selector, TaskDef, TriggerDef
from oncue.server.definitions.validation.scope import Scope
from oncue.taskfile.values.labels import MAX_LABELS, label_fault
from oncue.v1.dataset_pb2 import Texts


def resolve_agents(scope: Scope, agents: Mapping[str, Texts], resolved: TaskDef) -> None:
    if resolved.action == "notify":
        scope.error(("agents",), "`agents` does not go with a task that only notifies, which needs no agent")
    if len(agents) > MAX_LABELS:
        scope.error(("agents",), f"`agents` is over the limit of {MAX_LABELS} labels")
    for label, values in agents.items():
        faults = (label_fault(label, value) for value in values.items or [""])
        if fault := next(filter(None, faults), ""):
            scope.error(("agents", label), fault)
    resolved.agents = selector(agents)
    resolved.triggers = _read_by(resolved.triggers, resolved.agents)


def selector(agents: Mapping[str, Texts]) -> Selector:
    return tuple(sorted((label, tuple(sorted(set(values.items)))) for label, values in agents.items()))


def _read_by(triggers: tuple[TriggerDef, ...], agents: Selector) -> tuple[TriggerDef, ...]:
    """A task's own watches are read by the agents that run it, since other machines have other files."""
    return tuple(
        replace(
            trigger,
            members=_read_by(trigger.members, agents),
            watch=replace(watch, agents=agents) if (watch := trigger.watch) and not watch.shared else watch,
        )
        for trigger in triggers
    )
