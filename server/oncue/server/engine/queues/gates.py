"""Which gates a run must pass. Dispatch and `why` both ask here, so they cannot disagree.

Queues and agents are gates too; they are in `state.py`. To add a kind, subclass `Gate` and name it in `_task_gates`.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar, cast

from oncue.server.engine.gate import Gate
from oncue.server.engine.queues import limits, requirements
from oncue.server.engine.state import Run, State, Task
from oncue.server.engine.statuses import COMPLETED, how_it_ended

G = TypeVar("G", bound=Gate)


@dataclass(slots=True, eq=False)
class Overlap(Gate):
    """Runs of one task take turns; with `overlap_by`, those that have the same value or agent."""

    key: tuple[str, str, str, str]  # the task, the parameter, its value and the agent's id
    running: int = 0

    def is_shut(self, rank: int) -> bool:
        return self.running > 0

    def acquire(self, run_id: int) -> None:
        self.running += 1

    def release(self, run_id: int) -> None:
        self.running -= 1

    def explain(self, rank: int) -> str:
        task, parameter, value, host = self.key
        task += " on its agent" if host else ""
        return f"for its turn after an earlier run of {task}" + (
            f" with {parameter}={value[:200]}" if parameter else ""
        )


@dataclass(slots=True, eq=False)
class Connection(Gate):
    """One item update at a time on each connection."""

    name: str
    holders: list[int] = field(default_factory=list)

    def is_shut(self, rank: int) -> bool:
        return bool(self.holders)

    def acquire(self, run_id: int) -> None:
        self.holders.append(run_id)

    def release(self, run_id: int) -> None:
        self.holders.remove(run_id)

    def explain(self, rank: int) -> str:
        return f"for run {self.holders[0]} to finish its update on connection {self.name}"


@dataclass(slots=True, eq=False)
class Needs(Gate):
    """Open while a task is idle and its last run completed."""

    name: str
    tasks: Mapping[str, Task]

    def is_shut(self, rank: int) -> bool:
        needed = self.tasks[self.name]
        return needed.begun > 0 or needed.last.status != COMPLETED

    def explain(self, rank: int) -> str:
        needed = self.tasks[self.name]
        return f"for {self.name} to finish, which it needs" if needed.begun else f"because {how_need_fails(needed)}"


@dataclass(slots=True, eq=False)
class Suspended(Gate):
    """The task has left its file, so its agent may now work in the folder of another file."""

    task: str

    def is_shut(self, rank: int) -> bool:
        return True

    def explain(self, rank: int) -> str:
        return f"for {self.task} to be back in its file: it is suspended"


def queue_gate(run: Run) -> Gate:
    return run.queue.gate_for(requirements.of_run(run))


def gates_of(state: State, run: Run) -> tuple[Gate, ...]:
    """Its queue and agent aside, with the most widely shared first. After a change of them, requeue the run."""
    task = run.task
    gates = task.gates
    if gates is None:
        gates = task.gates = _task_gates(state, task, task.definition.params)
    if "params" in run.details and (task.definition.uses or task.definition.overlap_by or "host" in run.details):
        gates = _task_gates(state, task, run.params, run.details.get("host", ""))
    if (
        task.definition.from_app
        and run.trigger == "manual"
        and not (task.definition.overlap or task.definition.overlap_by)
    ):
        gates = tuple(gate for gate in gates if not isinstance(gate, Overlap))  # enqueued runs go side by side
    if run.details and "force" in run.details:
        return tuple(gate for gate in gates if not isinstance(gate, Needs))
    if run.details and (met := run.details.get("met")):
        return tuple(gate for gate in gates if not (isinstance(gate, Needs) and gate.name in met))
    return gates


def _task_gates(state: State, task: Task, params: Mapping[str, str], host: str = "") -> tuple[Gate, ...]:
    definition = task.definition
    gates: list[Gate] = []
    if definition.connection and not definition.each:
        gates.append(shared(state, Connection, definition.connection))
    # A run with parts leaves its limits to them.
    limited, by_value = limits.gates_for(state, () if definition.each else definition.uses, params)
    gates += limited
    if definition.overlap != "allow" and not (definition.overlap_by_agent and definition.each):
        key = definition.name, definition.overlap_by, params.get(definition.overlap_by, ""), host
        (by_value if definition.overlap_by else gates).append(shared(state, Overlap, key))
    gates += [shared(state, Needs, name, state.tasks) for name in reversed(definition.needs)]
    if definition.suspended:
        gates.append(shared(state, Suspended, definition.name))
    return (*gates, *by_value)


def shared(state: State, kind: Callable[..., G], key: Hashable, *more: object) -> G:
    """The one gate of this kind and key. It lasts as long as a task, a line or a running run refers to it."""
    gate = state.gates.get((kind, key))
    if gate is None:
        gate = state.gates[kind, key] = kind(key, *more)
    return cast(G, gate)


def acquire(run: Run, gates: tuple[Gate, ...]) -> None:
    run.gates = gates
    for gate in gates:
        gate.acquire(run.id)


def release(state: State, run: Run) -> None:
    for gate in run.gates:
        gate.release(run.id)
        if gate.parked:
            state.dirty_gates[gate] = None
    run.gates = ()


def task_changed(state: State, task: Task) -> bool:
    """Returns whether its waiting runs must be requeued. Running ones keep what they hold, and count in new gates."""
    before, task.gates, task.runs_by_value = task.gates, None, None
    if not task.runs:
        return False
    for run in task.runs.values():
        if held := run.gates:
            acquire(run, tuple(gate for gate in gates_of(state, run) if gate not in held))
            run.gates = held + run.gates
    task.gates = _task_gates(state, task, task.definition.params)
    return task.gates != before


def wake_dependents(state: State, task: Task) -> None:
    """Call it when a task that others may need has become idle."""
    if task.definition.name and not task.begun and (gate := state.gates.get((Needs, task.definition.name))):
        state.wake(gate)


def unmet_need(state: State, run: Run) -> Task | None:
    needs = (gate for gate in reversed(gates_of(state, run)) if isinstance(gate, Needs))
    return next((state.tasks[gate.name] for gate in needs if gate.is_shut(run.rank)), None)


def how_need_fails(needed: Task) -> str:
    name = needed.definition.name
    if not needed.last.status:
        return f"it needs {name}, which has never run"
    return f"it needs {name}, whose last run, {needed.last.id}, {how_it_ended(needed.last.status)}"
